import numpy as np
import pytest

from gpsajax.signals.recordings import Recording
from gpsajax.tasks.seeds.powers import power_laws
from tests import oracle


@pytest.mark.parametrize("seed", range(20))
def test_a_product_of_powers_is_among_the_seeds(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.5, 3, (60, 5)) * np.c_[np.ones((60, 4)), rng.choice([-1, 1], 60)]
    halves = np.r_[rng.integers(-6, 7, 4) / 2, rng.integers(-3, 4)]
    powers = [halves, halves + np.array([0.23, 0, 0, 0, 0])]
    y = np.column_stack([-2.5 * np.prod(x**each, axis=1) for each in powers])
    rounded, _, free = power_laws(Recording(x, y))[:3]
    np.testing.assert_allclose(oracle.simulate(rounded, x, y)[:, 0], y[:, 0], rtol=1e-9)
    np.testing.assert_allclose(oracle.simulate(free, x, y), y, rtol=1e-9)


@pytest.mark.parametrize("x", [np.zeros((9, 2)), np.eye(9, 2), np.arange(18.0).reshape(9, 2)])
@pytest.mark.parametrize("y", [np.zeros((9, 1)), np.arange(9.0)[:, None]])
def test_zeros_and_constants_give_finite_gains(x, y):
    assert np.isfinite([node.gain for law in power_laws(Recording(x, y)) for node in law]).all()
