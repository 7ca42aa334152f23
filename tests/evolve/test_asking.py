"""Evolution on objectives of the caller's own, and the selection and replacement that serve it."""

import dataclasses
from collections import Counter
from itertools import permutations

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import gpsajax as gp
from gpsajax.trees.formula import inline_constants

VOCABULARY = gp.Vocabulary(("+", "*"))
EVOLUTION = gp.Evolution(VOCABULARY, population=12, max_nodes=7, replacement=gp.SteadyState(12))
KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=20)
WINDOWS = gp.make_windows(X, X * X + X)


def changed(**settings):
    return dataclasses.replace(EVOLUTION, **settings)


def losses_of(trees):
    return gp.losses(gp.lower(trees, VOCABULARY), trees.gains[..., None], WINDOWS)[:, 0]


def population_with(errors):
    errors = jnp.asarray(errors, float)
    return gp.Population(None, errors.mean(axis=1), None, None, errors)


def test_asking_and_telling_a_loss_on_data_is_stepping():
    trees = EVOLUTION.ask(KEY)
    told, stepped = EVOLUTION.tell(None, trees, losses_of(trees)), EVOLUTION.init(KEY, WINDOWS)
    for key in jax.random.split(KEY, 5):
        trees = EVOLUTION.ask(key, told)
        told = EVOLUTION.tell(told, trees, losses_of(trees))
        stepped, _ = EVOLUTION.step(key, stepped, WINDOWS)
    chex.assert_trees_all_close(told[:4], stepped[:4], rtol=1e-5)


def test_told_losses_rank_as_numbers_do_and_nan_is_last():
    losses = np.array([3, -1e-9, np.nan, -5, 0, 1e-9, -2e6, np.inf, -5.01, 7, 0.5, -0.5])
    state = EVOLUTION.tell(None, EVOLUTION.ask(KEY), losses)
    np.testing.assert_allclose(state.population.losses, np.sort(np.fmin(losses, np.inf)))
    assert state.front.best()[1] == -2e6


def test_what_cannot_be_asked_or_told_is_named():
    trees = EVOLUTION.ask(KEY)
    with pytest.raises(gp.OptionError, match="for each tree"):
        EVOLUTION.tell(None, trees, np.ones(11))
    state = EVOLUTION.tell(None, trees, np.ones(12))
    with pytest.raises(gp.OptionError, match="each case's error"):
        changed(selection=gp.Lexicase()).ask(KEY, state)
    with pytest.raises(gp.OptionError, match="looks at the data"):
        changed(variation=gp.Variation((gp.Screened(),), (1.0,))).ask(KEY, state)


@pytest.mark.parametrize("newcomers_win", [False, True])
def test_a_tie_goes_to_the_parent_or_to_the_newcomer(newcomers_win):
    evolution = changed(replacement=gp.SteadyState(12, newcomers_win=newcomers_win))
    parents = evolution.ask(KEY)
    state = evolution.tell(None, parents, np.ones(12))
    children = evolution.ask(KEY, state)
    survivors = evolution.tell(state, children, np.ones(12)).population.trees
    chex.assert_trees_all_equal(survivors, children if newcomers_win else parents)


def test_of_one_structure_only_the_best_keeps_its_place():
    texts = ["x + x", "2*x + x", "x*x", "3*x + x", "x", "4*x"]
    trees = gp.pack([gp.parse_infix(text) for text in texts], VOCABULARY, 7)
    evolution = changed(population=6, replacement=gp.Generational(distinct=True))
    state = evolution.tell(None, trees, np.array([2.0, 1, 9, 3, 8, 7]))
    assert state.population.losses.tolist() == [1, 7, 9, 2, 3, 8]


@pytest.mark.parametrize("epsilon", [0.0, 1.0])
def test_lexicase_picks_as_often_as_going_through_every_order_says(epsilon):
    errors = np.random.default_rng(1).integers(0, 8, (9, 4)).astype(float)
    margins, wanted = epsilon * stats.median_abs_deviation(errors), Counter()
    for order in permutations(range(4)):
        left = np.arange(9)
        for case in order:
            left = left[errors[left, case] <= errors[left, case].min() + margins[case]]
        wanted.update(dict.fromkeys(left.tolist(), 1 / len(left) / 24))
    population = population_with([*errors, [np.inf] * 4])
    picked = Counter(gp.Lexicase(epsilon).parents(KEY, population, 3000).ravel().tolist())
    assert set(picked) == set(wanted)
    assert (
        stats.chisquare([picked[k] for k in wanted], [6000 * p for p in wanted.values()])[1] > 1e-3
    )


def test_on_data_lexicase_sees_each_samples_loss_and_pays_a_pass():
    evolution = changed(selection=gp.Lexicase())
    state, _ = evolution.step(KEY, evolution.init(KEY, WINDOWS), WINDOWS)
    best = gp.Model.from_text("x").with_formula(
        inline_constants(gp.unpack(state.population.trees)[0], state.constants.tolist())
    )
    wanted = (best.predict(X)[:, 0] - X * X - X) ** 2
    np.testing.assert_allclose(state.population.errors[0], wanted, rtol=1e-3, atol=1e-5)
    assert set(state.population.passes.tolist()) == {2}


@pytest.mark.parametrize("seed", range(4))
def test_nsga2_sorts_as_debs_paper_does(seed):
    values = np.random.default_rng(seed).uniform(size=(40, 2 + seed % 2)).astype(np.float32)
    left, keys = set(range(40)), {}
    while left:
        front = [i for i in left if not any((values[j] < values[i]).all() for j in left)]
        distances = dict.fromkeys(front, 0.0)
        for column in values.T:
            ordered = sorted(front, key=column.__getitem__)
            distances[ordered[0]] = distances[ordered[-1]] = np.inf
            for low, middle, high in zip(ordered, ordered[1:], ordered[2:], strict=False):
                distances[middle] += (column[high] - column[low]) / np.ptp(column[front])
        keys |= {i: (-len(left), -distances[i], i) for i in front}
        left -= set(front)
    population = population_with([*values, [0] * (values.shape[1] - 1) + [np.inf]])
    scores = gp.NSGA2(lambda population: population.errors).scores(population)
    assert np.argsort(scores).tolist() == [*sorted(keys, key=keys.get), 40]


def test_nsga2_keeps_both_the_smallest_and_the_best():
    evolution = changed(selection=gp.NSGA2())
    state = evolution.run(KEY, evolution.init(KEY, WINDOWS), WINDOWS, 30)
    assert state.population.trees.nodes.min() == 1
    assert state.population.losses.min() == state.front.losses.min() < state.front.losses[0] / 2


def test_a_history_has_each_generations_figures_and_then_repeats_the_last():
    states = [EVOLUTION.init(KEY, WINDOWS)]
    end, history = EVOLUTION.run(KEY, states[0], WINDOWS, 4, history=6)
    for generation in range(4):
        states.append(EVOLUTION.step(jax.random.fold_in(KEY, generation), states[-1], WINDOWS)[0])
    chex.assert_trees_all_close(end, states[-1], rtol=1e-5)
    for row, state in enumerate([*states, end, end]):
        formulas = gp.unpack(state.population.trees)
        structures = {tuple(node._replace(gain=0) for node in f) for f in formulas}
        assert history.best_loss[row] == pytest.approx(state.front.losses.min())
        assert history.size[row] == pytest.approx(np.mean(list(map(len, formulas))))
        assert history.diversity[row] == pytest.approx(len(structures) / 12)
        assert history.evaluations.value()[row] == state.evaluations.value()


def test_a_random_walks_rates_are_traced():
    @jax.jit
    @chex.assert_max_traces(1)
    def children(evolution, state):
        return evolution.ask(KEY, state)

    state = EVOLUTION.init(KEY, WINDOWS)
    walks = gp.RandomWalk(down=0.0, mutation=0.0), gp.RandomWalk(down=0.9, mutation=1.0)
    copied, mutated = (
        children(changed(variation=gp.Variation((w,), (1.0,))), state) for w in walks
    )
    parents = set(gp.unpack(state.population.trees))
    assert set(gp.unpack(copied)) <= parents
    assert not set(gp.unpack(mutated)) <= parents
