import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gpsajax as gp
from gpsajax.evolve.schemes import SCHEMES
from gpsajax.tasks import options
from tests import oracle

VOCABULARY = gp.Vocabulary(("+", "*", "nl"), input_lags=2, output_lags=2, constants=10)
STEPS, CHAINS, SAMPLES = 20, 2, 40
EVOLUTION = gp.Evolution(
    VOCABULARY, gp.Annealing(gp.fast_schedule(STEPS), CHAINS), population=24, max_nodes=11
)
KEY = jax.random.key(0)


def channel(seed, name="lc1"):
    received, sent = gp.CHANNELS[name].transmit(SAMPLES, 30, np.random.default_rng(seed))
    return gp.make_windows(received, sent)


def true_losses(trees, windows, constants):
    x, y = (np.asarray(side[0], float) for side in windows[:2])
    outputs = [oracle.simulate(f, x, y, constants=np.asarray(constants)) for f in gp.unpack(trees)]
    return np.array([np.mean((output - y) ** 2) for output in outputs])


def gains_of(trees):
    return set(np.asarray(trees.gains)[np.asarray(trees.ops) != 0].tolist())


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_scheme_treats_gains_and_counts_as_the_paper_says(scheme):
    # With no steps taken and only crossover, a child's gains are those it was born with.
    idle = dataclasses.replace(EVOLUTION.learner, probability=0.0)
    crossing = gp.Variation(EVOLUTION.variation.operators, (1.0, 0.0, 0.0, 0.0, 0.0))
    evolution, windows = dataclasses.replace(EVOLUTION, scheme=scheme), channel(0)
    state = evolution.init(KEY, windows)
    newborn = (
        dataclasses.replace(evolution, learner=idle, variation=crossing)
        .step(KEY, state, windows)[1]
        .children
    )
    born, parents = gains_of(newborn.trees), gains_of(state.population.trees)
    assert (born == {1.0}) == (scheme in ("ngnl", "darwinian-ones", "fixed"))
    assert scheme != "darwinian" or not born & parents
    assert scheme not in ("lamarckian", "rgnl") or born <= parents

    following, (children,) = evolution.step(KEY, state, windows)
    learns = scheme not in ("rgnl", "ngnl", "fixed")
    assert (children.fit >= children.fab).all()
    assert (children.fit > children.fab).any() == learns
    wanted = true_losses(children.trees, windows, state.constants)
    np.testing.assert_allclose(children.losses[wanted < 10], wanted[wanted < 10], rtol=1e-3)
    nodes = int(state.population.trees.nodes.sum() + children.trees.nodes.sum())
    assert following.evaluations.value() == nodes * SAMPLES * (
        CHAINS * (STEPS + 1) if learns else 1
    )


@pytest.mark.parametrize("replacement", [gp.Generational(2), gp.SteadyState(8)])
def test_evolution_equalises_a_channel_and_never_loses_its_best(replacement):
    evolution, windows = dataclasses.replace(EVOLUTION, replacement=replacement), channel(0)
    states = [evolution.init(KEY, windows)]
    for key in jax.random.split(KEY, 60):
        states.append(evolution.step(key, states[-1], windows)[0])
    losses = np.array([state.population.losses for state in states])
    kept = 2 if isinstance(replacement, gp.Generational) else 24
    assert (losses[1:, :kept] <= losses[:-1, :kept]).all()
    assert losses[-1, 0] < 0.01
    oracle.assert_valid(states[-1].population.trees, VOCABULARY)

    front = states[-1].front.formulas()
    errors = true_losses(gp.pack(front, VOCABULARY), windows, states[-1].constants)
    assert (np.diff([len(formula) for formula in front]) > 0).all()
    assert errors[-1] == pytest.approx(losses.min(), abs=1e-6)


def test_the_command_line_offers_every_scheme_but_the_1995_one():
    assert set(SCHEMES) - set(options.SCHEMES) == {"fixed"}
    assert set(options.SCHEMES) <= set(SCHEMES)


def test_seeds_join_the_first_population():
    seed = gp.parse_paper("+ X0 [-0.7] Y1")
    state = EVOLUTION.init(KEY, channel(0), gp.pack([seed], VOCABULARY, 11))
    born = oracle.simulate(seed, *(np.asarray(side[0], float) for side in channel(0)[:2]))
    place = np.argmin(
        np.abs(state.population.birth_losses - np.mean((born - channel(0).targets) ** 2))
    )
    assert state.population.birth_losses[place] < 0.01
    assert [node.kind for node in gp.unpack(state.population.trees)[place]] == ["+", "x", "y"]


def test_vmapped_runs_equal_single_ones_and_stop_at_their_own_budgets(backend):
    evolution, budget = dataclasses.replace(EVOLUTION, backend=backend), 2_000_000

    def search(key, windows):
        return evolution.run(
            key, evolution.init(key, windows), windows, evaluations=gp.Count.of(budget)
        )

    keys, data = jax.random.split(KEY, 3), [channel(seed) for seed in range(3)]
    batch = jax.vmap(search)(keys, jax.tree.map(lambda *sides: jnp.stack(sides), *data))
    assert len(set(batch.evaluations.value().tolist())) == 3
    assert (batch.evaluations.value() >= budget).all()
    assert (batch.evaluations.value() < budget + 23 * 11 * SAMPLES * CHAINS * (STEPS + 1)).all()
    for run in range(3):
        single = search(keys[run], data[run])
        jax.tree.map(
            lambda a, b, run=run: np.testing.assert_allclose(a[run], b, 1e-4, 1e-6), batch, single
        )


def test_a_new_seed_new_data_and_new_rates_compile_nothing():
    @jax.jit
    @chex.assert_max_traces(1)
    def search(key, windows, evolution):
        return evolution.step(key, evolution.init(key, windows), windows)[0].population.losses

    hotter = gp.Annealing(gp.fast_schedule(STEPS, 0.5), CHAINS)
    other = dataclasses.replace(
        EVOLUTION, learner=hotter, selection=gp.Tournament(7), parsimony=0.1
    )
    first, second = search(KEY, channel(1), EVOLUTION), search(jax.random.key(2), channel(2), other)
    assert (first != second).any()
    with pytest.raises(AssertionError, match="traced > 1"):
        search(KEY, channel(1), dataclasses.replace(EVOLUTION, population=9))


def test_relearning_follows_new_data_and_is_counted():
    state = EVOLUTION.init(KEY, channel(0))
    changed = channel(1, "lc2")
    after = EVOLUTION.relearn(KEY, state, changed)
    assert after.evaluations.value() == 2 * state.evaluations.value()
    wanted = true_losses(after.population.trees, changed, state.constants)
    np.testing.assert_allclose(after.population.losses[:8], wanted[:8], rtol=1e-3)


def test_a_cost_of_learning_ranks_quick_learners_first():
    schedule = gp.fast_schedule(STEPS)._replace(enough=0.5)
    evolution = dataclasses.replace(
        EVOLUTION, learner=gp.Annealing(schedule, CHAINS), learning_cost=0.2
    )
    state = evolution.init(KEY, channel(0))
    trees, losses, _, passes, _ = jax.device_get(state.population)
    assert len(set(passes)) > 2
    assert (
        np.diff(np.log(losses[np.isfinite(losses)]) + 0.2 * passes[np.isfinite(losses)]) > -1e-5
    ).all()
    assert state.evaluations.value() == SAMPLES * (trees.nodes * passes).sum()


def test_a_share_of_the_population_learns():
    learner = dataclasses.replace(EVOLUTION.learner, probability=0.25)
    evolution = dataclasses.replace(EVOLUTION, learner=learner)
    passes = np.ravel(
        [evolution.init(key, channel(0)).population.passes for key in jax.random.split(KEY, 40)]
    )
    assert set(passes) == {1, CHAINS * (STEPS + 1)}
    assert np.mean(passes > 1) == pytest.approx(0.25, abs=0.04)


def test_several_outputs_evolve_in_float64():
    vocabulary = gp.Vocabulary(("+", "*"), outputs=2, output_lags=1)
    x = np.random.default_rng(0).normal(size=30)
    with jax.enable_x64():
        evolution = dataclasses.replace(EVOLUTION, vocabulary=vocabulary)
        windows = gp.make_windows(x, np.c_[2 * x, np.r_[0, x[:-1]]], dtype=np.float64)
        state = evolution.run(KEY, evolution.init(KEY, windows), windows, 40)
    assert state.population.losses.dtype == np.float64
    assert np.asarray(state.population.losses)[0] < 0.01


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scheme": "baldwin"}, "lamarckian"),
        ({"population": 1}, "at least 2"),
        ({"max_nodes": 0}, "size limit"),
    ],
)
def test_bad_settings_are_named(change, cause):
    with pytest.raises(gp.OptionError, match=cause):
        dataclasses.replace(EVOLUTION, **change)
