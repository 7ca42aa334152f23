import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, signal

import gpsajax as gp
from gpsajax.learn.learners import Lesson
from gpsajax.trees.free_parameters import is_free
from gpsajax.trees.tensors import take
from tests import oracle
from tests.evaluate.cases import random_case, true_outputs

KEY = jax.random.key(0)
SMOOTH = gp.Vocabulary(("+", "*", "tanh", "lowpass"), 2, 2, input_lags=1, output_lags=2)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


def lesson_for(formulas, x, y, backend, dtype=np.float64, loss=gp.LOSSES["squared"], bars=np.inf):
    vocabulary = gp.Vocabulary.covering(formulas)
    trees, count = gp.pack(formulas, vocabulary, dtype=dtype), len(formulas)
    windows, bars = gp.make_windows(x, y, dtype=dtype), jnp.full(count, bars)
    return Lesson(
        trees, gp.lower(trees, vocabulary), windows, loss, jnp.ones(count, bool), bars, backend
    )


def true_residuals(case, tree, gains, whitening):
    data = jax.device_get(case.windows)
    errors = true_outputs(case._replace(gains=gains[..., None]), tree, 0) - data.targets
    errors = signal.lfilter([1, -whitening], 1, errors, axis=1)
    weights = data.weights.astype(float)
    return np.nan_to_num(errors * np.sqrt(weights / weights.sum() / 2)[..., None]).ravel()


@pytest.mark.parametrize(
    ("windows", "samples", "dtype", "tolerance"),
    [(1, 14, np.float64, 1e-4), (7, 5, np.float32, 2e-2), (1100, 1, np.float64, 1e-4)],
)
def test_normal_equations_are_those_of_the_oracles_jacobian(
    backend, windows, samples, dtype, tolerance
):
    case = random_case(3, SMOOTH, 2 if samples == 1 else 8, 1, windows, samples, dtype, nodes=30)
    gains, loss = case.gains[..., 0], dataclasses.replace(gp.LOSSES["squared"], whitening=0.6)
    counts = np.array([min(len(f), 4 if samples == 1 else 19) for f in case.formulas], np.int32)
    free = np.maximum(counts[:, None] - 1 - np.arange(19, dtype=np.int32), 0)
    got = gp.normal_equations(
        case.programs, gains, free, counts, case.windows, loss, backend=backend
    )
    np.testing.assert_allclose(
        got.loss, gp.losses(*case[1:], loss, backend=backend)[:, 0], rtol=1e-5
    )
    for tree, count in enumerate(counts):
        residuals = true_residuals(case, tree, gains.astype(float), 0.6)
        moves = 1e-7 * np.eye(30)[free[tree, :count]]
        slopes = np.zeros((19, len(residuals)))
        slopes[:count] = [
            (true_residuals(case, tree, gains + move, 0.6) - residuals) / 1e-7 for move in moves
        ]
        wanted = slopes @ slopes.T
        np.testing.assert_allclose(got.loss[tree], residuals @ residuals, rtol=1e-5)
        np.testing.assert_allclose(got.matrix[tree], wanted, atol=tolerance * (wanted.max() + 0.1))
        np.testing.assert_allclose(
            got.gradient[tree], slopes @ residuals, atol=tolerance * (wanted.max() + 1)
        )


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-5), (np.float32, 2e-3)])
def test_a_fit_with_feedback_reaches_scipys_optimum(backend, dtype, tolerance):
    rng = np.random.default_rng(0)
    u = rng.normal(size=300)

    def response(a, b, c):
        return signal.lfilter([0, b], [1, -a], np.tanh(c * u))

    y = response(0.82, 0.37, 1.5) + 0.05 * rng.normal(size=300)
    wanted = optimize.least_squares(
        lambda p: response(*p) - y, [0.5, 1, 1], xtol=1e-12, ftol=1e-14
    ).x
    lesson = lesson_for([gp.parse_infix("0.5*y[t-1] + tanh(x[t-1])")], u, y, backend, dtype)
    learned = gp.LeastSquares(30, 1e-12)(KEY, lesson)
    np.testing.assert_allclose(learned.gains[0], [1, *wanted], rtol=tolerance)
    assert learned.losses[0] == pytest.approx(np.mean((response(*wanted) - y) ** 2), rel=tolerance)
    assert learned.first_losses[0] == pytest.approx(
        np.mean((response(0.5, 1, 1) - y) ** 2), rel=1e-5
    )


def test_random_trees_never_get_worse_and_both_ways_of_fitting_agree(backend):
    case = random_case(0, SMOOTH, 40, 1, 3, 30, np.float64)
    trees = gp.pack(case.formulas, SMOOTH, 21, np.float64)
    is_live, bars = jnp.arange(40) > 0, jnp.full(40, np.inf)
    lesson = Lesson(
        trees, case.programs, case.windows, gp.LOSSES["squared"], is_live, bars, backend
    )
    got, wanted = (
        gp.LeastSquares(3)(KEY, dataclasses.replace(lesson, backend=b)) for b in (backend, "jax")
    )
    true = gp.losses(
        case.programs, got.gains[..., None], case.windows, live=is_live, backend="jax"
    )[:, 0]
    np.testing.assert_allclose(got.losses, true, rtol=1e-6)
    assert (got.losses <= got.first_losses).all()
    assert np.mean(got.losses < got.first_losses) > 0.85
    assert (got.passes[0], got.losses[0]) == (0, np.inf)
    assert (
        np.mean(np.isclose(got.losses, wanted.losses, rtol=0.02) & (got.passes == wanted.passes))
        > 0.75
    )


def test_a_fit_gives_up_when_it_cannot_reach_its_bar(backend):
    x = np.linspace(-2, 2, 50)
    formula, y = gp.parse_infix("sin(2.5*x) + 0.1*tanh(x)"), np.sin(3 * x) + np.cos(9 * x)
    passes = [
        gp.LeastSquares(30, 1e-9)(KEY, lesson_for([formula], x, y, backend, bars=bar)).passes[0]
        for bar in (np.inf, 1e-9)
    ]
    assert passes[1] == (4 + 1) + 8 < passes[0] / 2


@pytest.mark.parametrize("scheme", ["darwinian", "lamarckian"])
def test_learners_chain_under_either_scheme_in_float32(scheme):
    x = np.random.default_rng(0).normal(size=60)
    windows = gp.make_windows(x, signal.lfilter([0.3], [1, -0.6], x))
    learner = gp.Chain((gp.Annealing(gp.fast_schedule(5)), gp.LeastSquares()))
    vocabulary = gp.Vocabulary(("+", "*"), output_lags=1)
    evolution = gp.Evolution(vocabulary, learner, population=40, max_nodes=7, scheme=scheme)
    state = evolution.run(KEY, evolution.init(KEY, windows), windows, 3)
    assert state.population.losses.dtype == np.float32
    assert state.population.losses[0] < 1e-10
    assert (state.population.passes > 6).all()


def test_the_free_gains_can_do_all_that_the_others_can():
    rng = np.random.default_rng(0)
    vocabulary = gp.Vocabulary(("+", "-", "*", "tanh", "Z", "square", "lowpass"), 2, input_lags=2)
    signals, freed, total = (rng.uniform(-1, 1, (40, 2)), np.zeros((40, 1))), 0, 0
    for _ in range(40):
        formula = oracle.random_formula(rng, 12, vocabulary)
        flags = np.asarray(is_free(take(gp.pack([formula], vocabulary, 12), 0)))[: len(formula)]

        def output(gains, formula=formula):
            nodes = [node._replace(gain=gain) for node, gain in zip(formula, gains, strict=True)]
            return oracle.simulate(nodes, *signals)[:, 0]

        gains = np.array([node.gain for node in formula])
        slopes = np.array(
            [(output(gains + h) - output(gains - h)) / 2e-6 for h in 1e-6 * np.eye(len(gains))]
        ).T
        rest = slopes - slopes[:, flags] @ np.linalg.lstsq(slopes[:, flags], slopes, rcond=None)[0]
        assert np.abs(rest).max() <= 1e-5 * np.abs(slopes).max() + 1e-9
        freed, total = freed + flags.sum(), total + len(flags)
    assert freed < 0.55 * total


def test_least_squares_refuses_a_lack_of_float64():
    lesson = lesson_for([gp.parse_infix("x")], [1.0], [1.0], "auto", np.float32)
    with jax.enable_x64(False), pytest.raises(gp.OptionError, match="enable_x64"):
        gp.LeastSquares()(KEY, lesson)
