"""Random populations with their data, and the check against the oracle."""

from typing import NamedTuple

import jax
import numpy as np

from gpsajax import Vocabulary, losses, lower, make_windows, outputs, pack
from tests import oracle

EVERYTHING = Vocabulary(oracle.FUNCTIONS, 2, 1, input_lags=3, output_lags=3, stack_entries=5)


class Case(NamedTuple):
    formulas: list
    programs: object
    gains: np.ndarray
    windows: object


def random_case(seed, vocabulary, trees, chains, windows, samples, dtype=np.float32, nodes=21):
    rng = np.random.default_rng(seed)
    formulas = [oracle.random_formula(rng, nodes, vocabulary) for _ in range(trees)]
    packed = pack(formulas, vocabulary, nodes, dtype)
    gains = np.asarray(packed.gains)[..., None] * rng.uniform(0.5, 1, (trees, nodes, chains))
    lengths = rng.integers((samples + 1) // 2, samples + 1, windows)
    data = make_windows(
        rng.uniform(-1, 1, (windows, samples, vocabulary.inputs)),
        rng.uniform(-1, 1, (windows, samples, vocabulary.outputs)),
        weights=rng.uniform(0.1, 2, (windows, samples)) * (np.arange(samples) % 4 != 2),
        warmups=rng.integers(0, 3, windows),
        lengths=lengths,
        dtype=dtype,
    )
    return Case(formulas, lower(packed, vocabulary), gains.astype(dtype), data)


def true_outputs(case, tree, chain, jitter=None):
    """`[W, T, outputs]`, NaN in the padding."""
    data = jax.device_get(case.windows)
    gains = case.gains[tree, :, chain].tolist()
    nodes = [node._replace(gain=g) for node, g in zip(case.formulas[tree], gains, strict=False)]
    result = np.full(data.targets.shape, np.nan)
    for w, length in enumerate(data.lengths):
        signals = (side[w, :length].astype(float) for side in (data.inputs, data.targets))
        result[w, :length] = oracle.simulate(nodes, *signals, data.warmups[w], jitter=jitter)
    return result


def check_against_oracle(case, backend):
    """Returns how many trees were held to finite values, and how many blew up."""
    got_losses = np.asarray(losses(case.programs, case.gains, case.windows, backend=backend))
    got_outputs = np.asarray(outputs(case.programs, case.gains, case.windows, backend=backend))
    data, epsilon = jax.device_get(case.windows), np.finfo(case.gains.dtype).eps
    is_sample = np.arange(data.weights.shape[1]) < data.lengths[:, None]
    rng, finite, blown = np.random.default_rng(0), 0, 0
    for tree in range(len(case.formulas)):
        # The last chains lie in a partly filled tile.
        chain = -1 - tree % case.gains.shape[2]
        wanted = true_outputs(case, tree, chain)[is_sample]
        shaken = true_outputs(case, tree, chain, lambda: 1 + 8 * epsilon * rng.normal())[is_sample]
        if not np.isfinite(wanted).all() and not np.isfinite(shaken).all():
            assert got_losses[tree, chain] == np.inf
            blown += 1
            continue
        tolerance = 2000 * epsilon * (np.abs(wanted).max() + 1e-3)
        if not np.abs(shaken - wanted).max() < tolerance / 4 or np.abs(wanted).max() > 1e12:
            continue  # It amplifies rounding, so no two right evaluators need agree.
        np.testing.assert_allclose(got_outputs[tree, chain][is_sample], wanted, 0, tolerance)
        assert np.isnan(got_outputs[tree, chain][~is_sample]).all()
        squares = ((wanted - data.targets[is_sample]) ** 2).mean(axis=1)
        loss = np.average(squares, weights=data.weights[is_sample].astype(float))
        np.testing.assert_allclose(got_losses[tree, chain], loss, rtol=8000 * epsilon)
        finite += 1
    assert finite + blown >= 0.85 * len(case.formulas)
    return finite, blown
