"""How populations develop during runs on LC1: section 6.3 of the 1997 paper."""

import copy
from typing import NamedTuple

import jax
import numpy as np

import gpsajax as gp
from experiments.equalisers import Runs, evolution
from experiments.script import Script

CHECKPOINTS = (0.0, 1e7, 3e7, 1.5e8, 3e8)  # Node evaluations.
EARLY = 1  # The checkpoint at which speeds are compared.
EQUAL_GENERATIONS = 15


class History(NamedTuple):
    """`fit` and `fab` are `[checkpoints, runs, population]`, and the rest `[runs]`."""

    fit: np.ndarray
    fab: np.ndarray
    fit_spread: np.ndarray  # The standard deviation of fit, after `EQUAL_GENERATIONS`.
    diversity: np.ndarray  # The share of structures that are distinct, at the same time.
    first_steps: np.ndarray  # See `Runs.steps_to_succeed`.
    last_steps: np.ndarray

    def rows(self, **labels: object) -> list[dict[str, object]]:
        """One for each run, with the population's means."""
        columns = {name: getattr(self, name) for name in self._fields[2:]}
        for name in ("fit", "fab"):
            means = getattr(self, name).mean(axis=2)
            columns |= {
                f"{name}_at_{at:g}": mean for at, mean in zip(CHECKPOINTS, means, strict=True)
            }
        runs = range(len(self.diversity))
        return [labels | {"run": k} | {name: c[k] for name, c in columns.items()} for k in runs]


def history(script: Script, scheme: str) -> History:
    """The paper's 24 runs of one scheme."""
    runs = Runs(script, "history", evolution(scheme), 24, gp.CHANNELS["lc1"])
    # A budget buys far more generations without learning, and any population converges with time.
    aside = jax.device_get(copy.copy(runs).run(generations=EQUAL_GENERATIONS).state.population)
    structures = np.concatenate(aside.trees[:2], axis=2)
    diversity = [len(np.unique(run, axis=0)) / len(run) for run in structures]

    first_steps = runs.steps_to_succeed()
    populations = [jax.device_get(runs.run(budget).state.population) for budget in CHECKPOINTS]
    return History(
        np.array([population.fit for population in populations]),
        np.array([population.fab for population in populations]),
        np.asarray(aside.fit).std(axis=1),
        np.array(diversity),
        first_steps,
        runs.steps_to_succeed(),
    )
