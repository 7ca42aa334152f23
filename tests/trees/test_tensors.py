import jax
import numpy as np
import pytest

import gpsajax as gp
from gpsajax.trees.splice import splice
from tests import oracle

VOCABULARY = gp.Vocabulary(
    oracle.FUNCTIONS, 300, 2, input_lags=1023, output_lags=3, stack_entries=4
)


def test_packing_keeps_every_node():
    rng = np.random.default_rng(0)
    formulas = [oracle.random_formula(rng, 30, VOCABULARY) for _ in range(100)]
    trees = gp.pack(formulas, VOCABULARY, 30)
    assert gp.unpack(trees) == formulas
    oracle.assert_valid(trees, VOCABULARY)


def test_packing_refuses_what_does_not_belong():
    formula = gp.parse_paper("+ X0 sin X3")
    with pytest.raises(gp.FormulaError, match="operator 'sin'"):
        gp.pack([formula], gp.Vocabulary(("+",), input_lags=3))
    with pytest.raises(gp.FormulaError, match="leaf x3"):
        gp.pack([formula], gp.Vocabulary(("+", "sin")))
    with pytest.raises(gp.FormulaError, match="4 nodes, but the limit is 3"):
        gp.pack([formula], gp.Vocabulary.covering([formula]), 3)


def test_splice_equals_list_slicing_or_keeps_the_host():
    rng, capacity = np.random.default_rng(0), 14
    hosts, donors = (
        [oracle.random_formula(rng, capacity, VOCABULARY) for _ in range(500)] for _ in "ab"
    )
    cuts, roots = (
        np.array([rng.choice([k for k, node in enumerate(f) if node.kind != "k"]) for f in side])
        for side in (hosts, donors)
    )
    grafted = [
        host[:cut]
        + donor[root : oracle.subtree_end(donor, root)]
        + host[oracle.subtree_end(host, cut) :]
        for host, cut, donor, root in zip(hosts, cuts, donors, roots, strict=True)
    ]
    children, fits = jax.jit(jax.vmap(splice))(
        gp.pack(hosts, VOCABULARY, capacity), cuts, gp.pack(donors, VOCABULARY, capacity), roots
    )
    assert fits.tolist() == [len(nodes) <= capacity for nodes in grafted]
    assert not fits.all()
    assert gp.unpack(children) == [
        g if ok else h for g, h, ok in zip(grafted, hosts, fits, strict=True)
    ]
    oracle.assert_valid(children, VOCABULARY)
