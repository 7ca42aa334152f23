"""How often the search gives back the true structure of a generated system."""

from collections.abc import Sequence
from itertools import product

import jax
import numpy as np

from benchmarks import peers
from benchmarks.systems import SYSTEMS, WARMUP, Generated, generate
from gpsajax.learn.refit import PLAIN, Refit
from gpsajax.model.model import Model
from gpsajax.search.budget import Budget
from gpsajax.search.supervisor import search
from gpsajax.signals.cutting import to_windows
from gpsajax.signals.dataset import Dataset
from gpsajax.tasks.identify import Identification
from gpsajax.tasks.options import SearchOptions
from gpsajax.trees.vocabulary import Vocabulary

_EXACT = 1e-6  # Of the output's standard deviation.
_CAPACITY = 100


def is_true_structure(model: Model, system: Generated) -> bool:
    """No larger than the truth, and exact on fresh inputs once refitted without noise."""
    if model.nodes > system.truth.nodes:
        return False
    limit = _EXACT * system.test.targets.std()
    if not peers.error(model, system.test, WARMUP) < limit:
        refit = Refit(Vocabulary.covering([model.formula], len(model.inputs)), _CAPACITY, "auto")
        with jax.enable_x64():
            windows = to_windows([system.clean], WARMUP, dtype=np.float64)
            model = model.with_formula(refit.refitted([model.formula], windows, PLAIN)[0])
    return peers.error(model, system.test, WARMUP) < limit


def report(seconds: float, seeds: int, names: Sequence[str] | None) -> None:
    """Print each run, then the shares. Errors are relative to the output's standard deviation."""
    found: dict[bool, list[bool]] = {False: [], True: []}
    for is_noisy, name, seed in product(found, names or SYSTEMS, range(seeds)):
        system, options = (
            generate(name, is_noisy=is_noisy, seed=seed),
            SearchOptions(seconds=seconds, seed=seed),
        )
        budget = Budget(options, seconds)
        model = search(
            Identification.pose(Dataset(system.truth.inputs, ("y",), [system.training]), options),
            budget,
        )
        found[is_noisy].append(is_true_structure(model, system))
        ours, arx = (
            peers.error(each, system.test, WARMUP) / system.test.targets.std()
            for each in (model, peers.arx(system.training, WARMUP))
        )
        print(
            f"{name:21} {'noisy' if is_noisy else 'clean'} seed {seed}:",
            f"error {ours:<9.2g} ARX {arx:<9.2g}",
            f"{model.nodes:3} nodes, truth {system.truth.nodes:2},",
            "true structure" if found[is_noisy][-1] else model.equations(3)[0],
            flush=True,
        )
    for is_noisy, results in found.items():
        kind = "with" if is_noisy else "without"
        print(f"True structure {kind} noise: {sum(results)} of {len(results)}")
