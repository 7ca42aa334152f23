"""The kernels in which a team works on one tree: on the CPU, as emulated PTX, and on a GPU."""

import dataclasses
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gpsajax as gp
from gpsajax.evaluate.elimination import eliminate
from gpsajax.learn.learners import Lesson
from tests.evaluate.cases import random_case
from tests.learn.test_least_squares import SMOOTH, lesson_for, true_residuals

KEY = jax.random.key(0)
WHITENED = dataclasses.replace(gp.LOSSES["squared"], whitening=0.6)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture(params=["emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def gpu(request):
    return request.getfixturevalue("emulated_cuda") if request.param == "emulated" else "cuda"


def fitted(lesson, backend, iterations=3):
    with jax.default_device(jax.devices("cpu")[0] if backend == "cpu" else None):
        lesson = dataclasses.replace(jax.device_get(lesson), backend=backend)
        return jax.device_get(gp.LeastSquares(iterations)(KEY, lesson))


@pytest.mark.parametrize(("windows", "samples"), [(4, 40), (7, 9), (301, 1)])
def test_a_gpu_fits_the_gains_that_the_cpu_does(gpu, monkeypatch, windows, samples):
    monkeypatch.setattr("gpsajax.evaluate.tuned.cuda.FAR_BYTES", 1 << 20)  # A block has many trees.
    case = random_case(0, SMOOTH, 30, 1, windows, samples, np.float64)
    trees, is_live = gp.pack(case.formulas, SMOOTH, 21, np.float64), np.arange(30) != 4
    lesson = Lesson(trees, case.programs, case.windows, WHITENED, is_live, np.full(30, np.inf), gpu)
    got, wanted = fitted(lesson, gpu), fitted(lesson, "cpu")
    # Where a gain has almost no effect of its own, rounding decides it, and no two runs need agree.
    is_firm, rng = np.ones(30, bool), np.random.default_rng(0)
    for _ in range(6):
        nudged = case.windows._replace(targets=rng.normal(case.windows.targets, 1e-13))
        others = fitted(dataclasses.replace(lesson, windows=nudged), "cpu")
        is_firm &= np.isclose(others.gains, wanted.gains, 0, 1e-4).all(axis=1)
    assert np.sum(is_firm & (wanted.losses < wanted.first_losses)) >= 10
    np.testing.assert_allclose(got.first_losses, wanted.first_losses, rtol=1e-12)
    np.testing.assert_array_equal(got.passes, wanted.passes)
    np.testing.assert_allclose(got.losses[is_firm], wanted.losses[is_firm], rtol=1e-5)
    np.testing.assert_allclose(got.gains[is_firm], wanted.gains[is_firm], atol=2e-3)


@pytest.mark.parametrize("terms", [3, 30, 80])
def test_trees_too_large_for_shared_memory_reach_the_linear_optimum(gpu, terms):
    x, y = np.random.default_rng(0).normal(size=(2, 3, 120, 1))
    formula = gp.parse_infix(" + ".join(f"x[t-{lag}]" for lag in range(terms)))
    padded = np.pad(x[..., 0], ((0, 0), (terms, 0)))
    lagged = np.stack([padded[:, terms - lag :][:, :120].ravel() for lag in range(terms)], axis=1)
    wanted = np.linalg.lstsq(lagged, y.ravel(), rcond=None)[0]
    for backend in (gpu, "cpu"):
        gains = fitted(lesson_for([formula], x, y, backend), backend).gains[0]
        np.testing.assert_allclose(gains[[n.kind == "x" for n in formula]], wanted, atol=1e-6)


@pytest.mark.quick
@pytest.mark.parametrize(
    "which", ["jax", "cpu", "emulated", pytest.param("cuda", marks=pytest.mark.gpu)]
)
def test_elimination_is_that_of_the_oracles_jacobian(which, request):
    backend = request.getfixturevalue("emulated_cuda") if which == "emulated" else which
    texts = [
        "0.1*a + 0.2*b + 0.4*y[t-1] + tanh(1.5*a[t-1]) + 0.3*b[t-1]",
        "0.5*b[t-1] + 0.7*a*b + 0.9*tanh(2*a) + 0.2",
    ]
    vocabulary = dataclasses.replace(SMOOTH, outputs=2)
    formulas = [
        gp.parse_infix(text, ["a", "b"]) + gp.parse_infix("a", ["a", "b"]) for text in texts
    ]
    trees = gp.pack(formulas, vocabulary, 21, np.float64)
    case = random_case(0, vocabulary, 2, 1, 5, 30, np.float64)
    case = case._replace(formulas=formulas, programs=gp.lower(trees, vocabulary))
    leaves = [[k for k, n in enumerate(f) if n.kind in "xy1"] for f in formulas]
    leaves[1].pop(1)  # One factor of the product.
    counts = np.array(list(map(len, leaves)), np.int32)
    free = np.array([np.pad(own, (0, 8 - len(own))) for own in leaves], np.int32)
    bonuses = np.where(np.arange(8) < counts[:, None] - 1, 0.01 * np.arange(8), -np.inf)
    with jax.default_device(None if which == "cuda" else jax.devices("cpu")[0]):
        inputs = jax.device_get((case.programs, trees.gains, free, counts))
        data = jax.device_get(case.windows)
        got = eliminate(*inputs, 2, bonuses, data, WHITENED, jnp.ones(2, bool), backend)

    for tree, own in enumerate(leaves):
        gains = np.asarray(trees.gains)
        residuals = true_residuals(case, tree, gains, 0.6)
        moved = [true_residuals(case, tree, gains + 1e-7 * np.eye(21)[k], 0.6) for k in own]
        slopes = (np.array(moved) - residuals).T / 1e-7
        scales = 1 / np.linalg.norm(slopes, axis=0)
        probes, followers = np.split(slopes * scales, [2], axis=1)
        rest = probes - followers @ np.linalg.lstsq(followers, probes, rcond=None)[0]
        inverse = np.linalg.inv(followers.T @ followers)
        added = (gains[tree, own] / scales)[2:] ** 2 / np.diag(inverse) / (residuals @ residuals)
        lost = np.argmax(bonuses[tree, 2 : len(own)] - np.log1p(added))
        assert (got.loss[tree], got.lost[tree]) == (pytest.approx(residuals @ residuals), 2 + lost)
        wanted = scales, residuals @ rest, [*(rest**2).sum(axis=0), *np.diag(inverse)]
        for field, values in zip(got[2:], (*wanted, [0, 0, *inverse[lost]]), strict=True):
            np.testing.assert_allclose(field[tree, : len(values)], values, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("pattern", "damage", "complaint"),
    [
        (r"bar\.sync\s+0;", "", "race"),
        (r"near_memory\[\d+\]", "near_memory[64]", "out of bounds"),
    ],
)
def test_the_emulator_notices_a_broken_kernel(
    emulated_cuda, monkeypatch, pattern, damage, complaint
):
    from tests.emulator import device

    whole = device.translate
    monkeypatch.setattr(device, "translate", lambda ptx: whole(re.sub(pattern, damage, ptx)))
    x, y = np.random.default_rng(0).normal(size=(2, 3, 120, 1))
    with pytest.raises((ValueError, RuntimeError), match=complaint):
        fitted(lesson_for([gp.parse_infix("x + x[t-1] + x[t-2]")], x, y, "cuda"), "cuda")
