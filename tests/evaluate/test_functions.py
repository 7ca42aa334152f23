"""The transcendental functions of the tuned back ends, against arbitrary precision."""

import jax
import mpmath
import numpy as np
import pytest

import gpsajax as gp

NAMES = ("tanh", "sin", "cos", "exp", "log", "sqrt")
TUNED = pytest.mark.parametrize(
    "backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True
)


def apply_all(x, backend):
    vocabulary = gp.Vocabulary(NAMES)
    with jax.enable_x64(x.dtype == np.float64):
        trees = gp.pack([gp.parse_paper(f"{name} X0") for name in NAMES], vocabulary, 2, x.dtype)
        zeros = np.zeros((len(x), 1, 1))
        windows = gp.make_windows(zeros, zeros, dtype=x.dtype)._replace(inputs=x[:, None, None])
        got = gp.outputs(
            gp.lower(trees, vocabulary), trees.gains[..., None], windows, backend=backend
        )
    return dict(zip(NAMES, np.asarray(got).reshape(len(NAMES), -1), strict=True))


@TUNED
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_are_within_four_ulp_everywhere(backend, dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    reach = np.log(info.max)
    parts = [
        rng.uniform(-4, 4, 1500),
        rng.uniform(-reach, reach, 500),
        np.exp(rng.uniform(-reach + 3, reach, 700)) * rng.choice([-1, 1], 700),
        np.round(np.exp(rng.uniform(0, 25, 500))) * np.pi / 2,  # The zeros of sin and cos.
        1 + rng.normal(size=300) * 1e-3,
    ]
    x = np.concatenate(parts).astype(dtype)
    for name, got in apply_all(x, backend).items():
        is_defined = {"log": x > 0, "sqrt": x > 0, "exp": np.abs(x) < reach - 2}.get(name, x == x)
        with mpmath.workprec(120):
            wanted = [getattr(mpmath, name)(value) for value in x[is_defined].tolist()]
            misses = [abs(g - w) for g, w in zip(got[is_defined].tolist(), wanted, strict=True)]
        ulps = np.array(misses, float) / np.spacing(np.abs(np.array(wanted, float).astype(dtype)))
        assert ulps.max() <= 4, (name, x[is_defined][ulps.argmax()])


@TUNED
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_special_values_are_numpys(backend, dtype):
    x = np.resize(np.array([0, np.inf, -np.inf, np.nan, -1, 1e4, -1e4], dtype), 3500)
    with np.errstate(all="ignore"):
        for name, got in apply_all(x, backend).items():
            np.testing.assert_allclose(got, getattr(np, name)(x), rtol=1e-6, err_msg=name)
