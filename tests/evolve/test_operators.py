from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import gpsajax as gp
from gpsajax.evolve import gentle_mutations, variation
from gpsajax.evolve.grafts import Context
from gpsajax.evolve.growth import grow
from gpsajax.evolve.prng import fast_key
from tests import oracle

KEYS = jax.random.split(fast_key(jax.random.key(0)), 600)
OPERATORS = (
    *gp.Variation().operators,
    gp.RandomWalk(),
    gentle_mutations.wrap_mutation,
    gentle_mutations.unwrap_mutation,
    gentle_mutations.factor_mutation,
    gentle_mutations.lag_mutation,
)


def vocabulary_of(outputs):
    return gp.Vocabulary(oracle.FUNCTIONS, 2, outputs, input_lags=3, output_lags=2, stack_entries=2)


def stock_of(vocabulary, *texts):
    return gp.Stock(
        gp.pack([gp.parse_paper(text) for text in texts], vocabulary, 4, trees=1),
        jnp.ones(len(texts)),
    )


def children_of(operator, vocabulary, capacity):
    rng = np.random.default_rng(0)
    mothers, fathers = (
        [oracle.random_formula(rng, capacity, vocabulary) for _ in KEYS] for _ in "ab"
    )
    vary = gp.Variation((operator,), (1.0,))
    factors, wrappers = (
        stock_of(vocabulary, "X0", "tanh X1_1"),
        stock_of(vocabulary, "[2] tanh [0.5] 1", "lowpass K 1"),
    )
    context = Context(vocabulary, gp.Palette(None, factors, wrappers))
    children = jax.jit(jax.vmap(lambda *each: vary(*each, context)[0]))(
        KEYS, *(gp.pack(side, vocabulary, capacity) for side in (mothers, fathers))
    )
    oracle.assert_valid(children, vocabulary)
    return list(zip(gp.unpack(children), mothers, fathers, strict=True))


def depth(nodes, at=0):
    children = [at + 1, oracle.subtree_end(nodes, at + 1)] if oracle.arity(nodes[at].kind) else []
    return max((1 + depth(nodes, child) for child in children), default=0)


@pytest.mark.parametrize(("outputs", "capacity"), [(1, 1), (1, 6), (3, 3), (3, 20), (1, 100)])
def test_growth_gives_valid_trees_of_every_node(outputs, capacity):
    vocabulary = vocabulary_of(outputs)
    trees = jax.vmap(
        lambda key: grow(
            key,
            vocabulary,
            gp.Palette(),
            gp.Ramped(0, 9)(jax.random.fold_in(key, 1)),
            capacity,
            trees=outputs,
        )
    )(KEYS)
    oracle.assert_valid(trees, vocabulary)
    if capacity >= 20:
        kinds = {node.kind for formula in gp.unpack(trees) for node in formula}
        assert kinds == {*oracle.FUNCTIONS, *oracle.LEAVES}


def test_ramped_growth_spans_its_depths_with_full_and_ragged_trees():
    vocabulary = gp.Vocabulary(("+", "*"))
    trees = jax.vmap(
        lambda key: grow(
            key, vocabulary, gp.Palette({"*": 0.0}), gp.Ramped(2, 4)(jax.random.fold_in(key, 1)), 31
        )
    )(KEYS)
    formulas = gp.unpack(trees)
    assert {depth(formula) for formula in formulas} == {1, 2, 3, 4}
    assert {len(formula) for formula in formulas} >= {7, 9, 15, 17, 31}
    assert not any(node.kind == "*" for formula in formulas for node in formula)


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize(("outputs", "capacity"), [(1, 2), (2, 16)])
def test_every_operator_gives_valid_trees_and_changes_many(operator, outputs, capacity):
    families = children_of(operator, vocabulary_of(outputs), capacity)
    # Most cuts hold no lag that can move.
    least = 0.15 if operator is gentle_mutations.lag_mutation else 0.6
    assert capacity < 3 or np.mean([child != mother for child, mother, _ in families]) > least


def test_crossover_grafts_one_subtree_with_its_gains():
    for child, mother, father in children_of(variation.crossover, vocabulary_of(1), 12):
        assert any(
            child
            == mother[:cut]
            + father[root : oracle.subtree_end(father, root)]
            + mother[oracle.subtree_end(mother, cut) :]
            for cut in range(len(mother))
            for root in range(len(father))
        )


def test_mutations_change_only_what_they_name():
    for child, mother, _ in children_of(variation.point_mutation, vocabulary_of(1), 12):
        assert [node.gain for node in child] == [node.gain for node in mother]
        assert sum(a != b for a, b in zip(child, mother, strict=True)) <= 1
    for child, mother, _ in children_of(variation.gain_mutation, vocabulary_of(1), 12):
        changed = [(a, b) for a, b in zip(child, mother, strict=True) if a != b]
        assert [a._replace(gain=b.gain) == b for a, b in changed] == [True]
    for child, mother, _ in children_of(variation.hoist_mutation, vocabulary_of(1), 12):
        assert set(child) <= set(mother)
        assert len(child) < max(len(mother), 2)


def test_the_walk_swaps_parts_at_one_place_in_both_parents_as_often_as_figure_2_says():
    vocabulary, full = gp.Vocabulary(("+",), 8), "+ + {} {} + {} {}"
    mother, father = (
        gp.parse_paper(full.format(*(f"X0_{k + first}" for k in range(4)))) for first in (0, 4)
    )
    trees = (
        jax.tree.map(lambda field: field[0], gp.pack([f], vocabulary)) for f in (mother, father)
    )
    walk = partial(gp.RandomWalk(down=0.7, left=0.8, mutation=0.0), context=Context(vocabulary))
    grafts = jax.vmap(walk, (0, None, None))(KEYS, *trees)
    np.testing.assert_array_equal(grafts.cut, grafts.root)
    left, right = 0.7 * 0.8, 0.7 * 0.2
    chances = [0.3, 0.3 * left, left * left, left * right, 0.3 * right, right * left, right * right]
    assert (
        stats.chisquare(np.bincount(grafts.cut, minlength=7), np.array(chances) * len(KEYS)).pvalue
        > 0.001
    )


def test_percentage_growth_has_the_mean_size_of_its_branching_process():
    vocabulary = gp.Vocabulary(("+",))
    trees = jax.vmap(
        lambda key: grow(key, vocabulary, gp.Palette(), gp.Percentage(75.0)(key), 127)
    )(KEYS)
    wanted = 1 + np.cumprod(2 * 0.75 ** np.arange(30)).sum()
    assert stats.ttest_1samp(trees.nodes, wanted).pvalue > 0.001


def test_selection_has_the_distributions_of_its_definitions():
    rng = np.random.default_rng(0)
    luck = rng.uniform(size=20_000)
    assert (
        stats.ks_2samp(gp.Tournament(3)(luck), rng.uniform(size=(3, 20_000)).min(axis=0)).pvalue
        > 0.01
    )
    whitley = (1.5 - np.sqrt(1.5**2 - 4 * 0.5 * luck)) / (2 * 0.5)
    np.testing.assert_allclose(gp.Rank(1.5)(luck), whitley, atol=1e-6)


def test_light_keys_give_uniform_and_distinct_streams():
    numbers = np.asarray(jax.vmap(lambda key: jax.random.uniform(key, (50,)))(KEYS))
    assert stats.kstest(numbers.ravel(), "uniform").pvalue > 0.01
    assert np.abs(np.corrcoef(numbers.T) - np.eye(50)).max() < 0.2
    assert len(np.unique(numbers, axis=0)) == len(KEYS)


def test_counts_are_exact_past_32_bits():
    a, b = np.random.default_rng(0).integers(2**26, size=(2, 100), dtype=np.uint32)
    a[0] = b[1] = 2**32 - 1
    total = jax.jit(lambda a, b: gp.Count.product(a, b).total().times(jnp.int32(9)))(a, b)
    wanted = 9 * sum(x * y for x, y in zip(a.tolist(), b.tolist(), strict=True))
    assert int(total.value()) == wanted
    assert total.is_below(gp.Count.of(wanted + 1))
    assert not total.is_below(gp.Count.of(wanted))
