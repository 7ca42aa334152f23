import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gpsajax as gp
from gpsajax.evolve.grafts import Context
from gpsajax.trees.tensors import take
from tests import oracle

VOCABULARY = gp.Vocabulary(("+", "*", "/", "tanh"), 4, output_lags=1, constants=0)
NAMES = ["a", "b", "c", "d"]
INPUTS = np.random.default_rng(0).uniform(-1, 1, (80, 4))
KEYS = jax.random.split(jax.random.key(0), 64)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


def packed(*texts, capacity=20):
    return gp.pack(
        [gp.parse_infix(text, NAMES) for text in texts], VOCABULARY, capacity, np.float64
    )


def output(formula):
    return oracle.simulate(formula, INPUTS, INPUTS[:, :1])


@partial(jax.jit, static_argnums=0)
def breed(operator, mother, context):
    return jax.vmap(gp.Variation((operator,), (1.0,)), (0, None, None, None))(
        KEYS, mother, mother, context
    )


def children_of(text, truth, operator, backend):
    windows = gp.make_windows(INPUTS, output(gp.parse_infix(truth, NAMES)), dtype=np.float64)
    palette = gp.Palette(factors=gp.Stock(packed(*NAMES, capacity=1), jnp.ones(4)))
    context = Context(VOCABULARY, palette, windows, parsimony=0.01, backend=backend)
    children, costs = breed(operator, take(packed(text), 0), context)
    oracle.assert_valid(children, VOCABULARY)
    assert (costs > 0).all()
    return gp.unpack(children)


def test_growth_is_neutral_and_finds_the_missing_term(backend):
    mother = "0.5*y[t-1] + tanh(a)"
    children = children_of(mother, f"{mother} + 0.1*c", gp.Screened(pruning=0.0), backend)
    for child in children:
        assert len(child) > 4
        np.testing.assert_allclose(output(child), output(gp.parse_infix(mother, NAMES)), atol=1e-3)
    # One draw in nine is this term; a choice among twelve finds it far more often.
    assert (
        np.mean([gp.Node("x", 0.0, 0, 2) in child and len(child) == 6 for child in children]) > 0.55
    )


def test_pruning_drops_the_term_that_others_make_up_for(backend):
    truth = "2*a - 3*b + 0.1*c*d"
    children = children_of("0.5*a - (3*b - 1.5*a)", truth, gp.Screened(pruning=1.0), backend)
    pruned = [child for child in children if len(child) == 3]
    assert len(pruned) > 25
    for child in pruned:
        np.testing.assert_allclose(
            output(child), output(gp.parse_infix("2*a - 3*b", NAMES)), atol=1e-3
        )


def test_merging_keeps_only_the_smallest_of_equal_models():
    windows = gp.make_windows(INPUTS, INPUTS[:, :1] + 0.1, dtype=np.float64)
    seeds = packed("0.5*a + 0.5*a", "a", "2*a - a", "b", "c")
    evolution = gp.Evolution(VOCABULARY, population=5, max_nodes=20, parsimony=0.01)
    orders = [
        dataclasses.replace(evolution, merging=merging)
        .init(KEYS[0], windows, seeds)
        .population.trees.nodes.tolist()
        for merging in (None, 1e-3)
    ]
    assert orders == [[1, 3, 3, 1, 1], [1, 1, 1, 3, 3]]
