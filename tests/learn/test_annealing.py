import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal, stats

import gpsajax as gp
from gpsajax.learn import draws
from gpsajax.learn.annealing_rules import sparse_steps
from tests.evaluate.cases import random_case

SMOOTH = gp.Vocabulary(("+", "*", "tanh"), 2, output_lags=2)
KEY = jax.random.key(0)


def constant_tree(chains, gain):
    """Its loss is its gain squared."""
    trees = gp.pack([(gp.Node("1"),)], SMOOTH)
    windows = gp.make_windows(np.zeros((1, 2)), np.zeros(1))
    return gp.lower(trees, SMOOTH), jnp.full((1, 1, chains), gain, jnp.float32), windows


def shift_by_scale(m, gain, move):
    return gain + move.scale


@pytest.mark.parametrize("temperature", [0.05, 0.3, 5.0])
def test_a_worse_step_is_taken_as_often_as_the_papers_formula_says(backend, temperature):
    # From gain 1 the first step tries 2. Only from there does the second reach 0, the best.
    schedule = gp.Schedule(jnp.full(2, temperature), jnp.array([1.0, -2.0]))
    chains, rules = 20_000, gp.Rules(shift_by_scale)
    result = gp.anneal(KEY, *constant_tree(chains, 1.0), schedule, rules=rules, backend=backend)
    chance = 1 / (1 + np.exp((1 / (1 + 1) - 1 / (1 + 4)) / temperature))
    assert stats.binomtest(int((result.losses == 0).sum()), chains, chance).pvalue > 0.001


def test_better_steps_are_always_taken_and_the_best_point_is_kept(backend):
    schedule = gp.Schedule(jnp.full(3, 1e9), jnp.array([-1.0, -1.0, 5.0]))
    rules = gp.Rules(shift_by_scale)
    result = gp.anneal(KEY, *constant_tree(50, 2.5), schedule, rules=rules, backend=backend)
    assert [set(np.ravel(field).tolist()) for field in result] == [{0.5}, {0.25}, {6.25}, {3}]


@pytest.mark.parametrize(("chains", "windows"), [(1, 1), (19, 3), (1, 4200)])
def test_results_are_true_losses_and_agree_with_the_reference(backend, chains, windows):
    case = random_case(0, SMOOTH, 7, chains, windows, 9 if windows < 9 else 1, nodes=11)
    steps, live = jnp.arange(7) * 2, jnp.array([chains] * 6 + [0])
    arguments = KEY, *case[1:], gp.fast_schedule(10, 0.05, 0.3)
    result = gp.anneal(*arguments, steps=steps, live=live, backend=backend)
    for losses, gains in ((result.losses, result.gains), (result.first_losses, case.gains)):
        true = gp.losses(case.programs, gains, case.windows, live=live, backend="jax")
        np.testing.assert_allclose(losses, true, rtol=1e-4)
    assert (result.losses <= result.first_losses).all()
    assert (result.losses < result.first_losses).any()
    np.testing.assert_array_equal(result.gains[::6], case.gains[::6])
    reference = gp.anneal(*arguments, steps=steps, live=live, backend="jax")
    assert np.isclose(result.losses, reference.losses, rtol=1e-3).mean() > 0.95


@pytest.mark.parametrize("rules", [gp.Rules(), gp.Rules(sparse_steps)])
def test_annealing_finds_the_papers_filter(backend, rules):
    x = np.random.default_rng(0).normal(size=60)
    formula = gp.parse_paper("+ X0 [0.1] Y1")
    vocabulary = gp.Vocabulary.covering([formula])
    trees, windows = (
        gp.pack([formula], vocabulary),
        gp.make_windows(x, signal.lfilter([1], [1, 0.7], x)),
    )
    gains, schedule = jnp.repeat(trees.gains[..., None], 16, 2), gp.fast_schedule(300, 0.01, 3.0)
    result = gp.anneal(
        KEY, gp.lower(trees, vocabulary), gains, windows, schedule, rules=rules, backend=backend
    )
    root, of_x, of_y = result.gains[0, :, result.losses.argmin()]
    np.testing.assert_allclose([root * of_x, root * of_y], [1, -0.7], atol=0.02)


def test_each_chain_stops_on_its_own_when_good_enough_or_stalled(backend):
    programs, _, windows = constant_tree(3, 0.0)
    schedule = gp.Schedule(jnp.full(9, 1e9), jnp.full(9, -1.0), enough=1.0, patience=2)
    gains = jnp.array([[[0.5, 4.0, -2.0, 50.0]]])
    result = gp.anneal(
        KEY, programs, gains, windows, schedule, rules=gp.Rules(shift_by_scale), backend=backend
    )
    assert result.steps.tolist() == [[0, 3, 2, 9]]
    assert result.gains.tolist() == [[[0.5, 1, -2, 41]]]


def test_draws_are_uniform_independent_and_cauchy():
    bits = draws.derive(
        draws.derive(np.uint32([7]), np.arange(200, dtype=np.uint32))[:, None],
        np.arange(200, dtype=np.uint32),
    )
    uniform = draws.uniform(bits, np.float32)
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.01
    for side in (uniform, uniform.T):
        assert abs(np.corrcoef(side[1:].ravel(), side[:-1].ravel())[0, 1]) < 0.02
    extremes = draws.uniform(np.uint32([0, 2**32 - 1]), np.float32)
    for u in (uniform, extremes):
        np.testing.assert_allclose(draws.cauchy(u), stats.cauchy.ppf(u.astype(float)), rtol=1e-5)


def test_scanning_the_step_is_annealing_in_the_kernel():
    case, schedule = random_case(0, SMOOTH, 6, 3, 1, 20, np.float32), gp.fast_schedule(12)

    def objective(gains):
        return gp.losses(case.programs, gains, case.windows)

    start = gp.AnnealingState.init(KEY, objective, case.gains, case.programs.nodes)
    end, _ = jax.lax.scan(lambda s, _: (s.step(objective, schedule), None), start, length=15)
    wanted = gp.anneal(KEY, case.programs, case.gains, case.windows, schedule)
    np.testing.assert_allclose(end.best_losses, wanted.losses, rtol=1e-3)
    np.testing.assert_array_equal(end.steps, wanted.steps)
    assert (end.best_losses < start.losses).mean() > 0.5


def test_any_function_of_the_gains_can_be_annealed_and_nan_is_its_worst():
    def objective(gains):
        return jnp.sqrt(gains[:, 0] - 1) * 0 + jnp.abs(gains[:, 0] - 2)

    state = gp.AnnealingState.init(KEY, objective, jnp.zeros((1, 2, 8)), jnp.array([1]))
    schedule = gp.fast_schedule(300, 0.01, 3.0)
    state = jax.lax.fori_loop(0, 300, lambda _, s: s.step(objective, schedule), state)
    assert np.median(state.best_gains[0, 0]) == pytest.approx(2, abs=0.01)
    assert not state.gains[0, 1].any()


def test_wrong_shapes_are_named():
    programs, gains, windows = constant_tree(3, 1.0)
    short = windows._replace(weights=jnp.ones((1, 2)))
    for call in (gp.losses, gp.outputs, lambda *a: gp.anneal(KEY, *a, gp.fast_schedule(2))):
        with pytest.raises(gp.OptionError, match=r"Gains must be .*\(1, 3\)"):
            call(programs, gains[0], windows)
        with pytest.raises(gp.OptionError, match="Windows must be"):
            call(programs, gains, short)
    with pytest.raises(gp.OptionError, match="temperatures and scales"):
        gp.anneal(KEY, programs, gains, windows, gp.Schedule(jnp.ones(2), jnp.ones(3)))
