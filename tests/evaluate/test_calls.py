import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal, special

import gpsajax as gp
from gpsajax.trees.primitives import BUILT_IN
from tests import oracle
from tests.evaluate.cases import EVERYTHING, check_against_oracle, random_case


def run_text(text, x, backend, **options):
    formula = gp.parse_paper(text)
    vocabulary = gp.Vocabulary.covering([formula])
    trees = gp.pack([formula], vocabulary)
    windows = gp.make_windows(x, np.zeros_like(x), **options)
    arguments = gp.lower(trees, vocabulary), trees.gains[..., None], windows
    return np.ravel(gp.outputs(*arguments, backend=backend)), gp.losses(*arguments, backend=backend)


def test_the_oracle_knows_every_kind_of_node():
    assert {*oracle.FUNCTIONS, *oracle.LEAVES, "padding"} == BUILT_IN


def test_the_papers_example_is_a_first_order_filter(backend):
    x = np.random.default_rng(0).normal(size=200)
    got, _ = run_text("([0.5] + ([2.0] X0 [-1.4] Y1))", x, backend)
    np.testing.assert_allclose(got, signal.lfilter([1], [1, 0.7], x), atol=1e-5)


def test_a_biquad_is_scipys(backend):
    x = np.random.default_rng(0).normal(size=200)
    got, _ = run_text("([2] biquad ([0.5] K [0.25] K [-1.2] K [0.7] K X0))", x, backend)
    np.testing.assert_allclose(got, signal.lfilter([2, 1, 0.5], [1, -1.2, 0.7], x), atol=1e-4)


@pytest.mark.parametrize(
    ("outputs", "chains", "windows", "samples", "dtype"),
    [
        (1, 1, 1, 23, np.float32),
        (1, 67, 1, 13, np.float32),
        (1, 19, 3, 11, np.float32),
        (1, 1, 131, 1, np.float32),
        (3, 3, 5, 9, np.float32),
        (2, 11, 3, 11, np.float64),
    ],
)
def test_random_trees_match_the_oracle(backend, outputs, chains, windows, samples, dtype):
    vocabulary = dataclasses.replace(EVERYTHING, outputs=outputs)
    with jax.enable_x64(dtype == np.float64):
        case = random_case(chains, vocabulary, 149, chains, windows, samples, dtype)
        finite, blown = check_against_oracle(case, backend)
    assert {node.kind for formula in case.formulas for node in formula} == BUILT_IN - {"padding"}
    assert finite > 60
    assert blown > 5


def test_a_few_trees_on_very_many_windows_match_the_oracle(backend):
    vocabulary = gp.Vocabulary(("+", "*", "tanh"), 2)
    assert check_against_oracle(random_case(0, vocabulary, 3, 1, 4500, 1, nodes=7), backend)[0] == 3


def test_the_hungriest_trees_fit_their_ring(backend):
    x = np.arange(1.0, 41)
    got, _ = run_text("Z " * 30 + "X0", x, backend)
    np.testing.assert_array_equal(got, np.r_[np.zeros(30), x[:10]])
    got, _ = run_text("+ " * 20 + "abs X0 " * 21, x, backend)
    np.testing.assert_array_equal(got, 21 * x)


def test_a_blow_up_counts_where_the_weight_is_zero_but_not_in_padding(backend):
    x = np.array([1.0, 2.0, 0.0, 4.0])
    assert run_text("/ 1 X0", x, backend, weights=[1, 1, 0, 1])[1] == np.inf
    assert run_text("/ 1 X0", x, backend, lengths=2)[1] == 0.625


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("absolute", lambda o, y: np.abs(o - y)),
        ("huber", lambda o, y: special.huber(0.7, o - y)),
        ("logistic", lambda o, y: -y * special.log_expit(o) - (1 - y) * special.log_expit(-o)),
        ("clamped", lambda o, y: np.abs(np.clip(o, 0, 1) - y)),
    ],
)
def test_each_loss_is_its_definition(backend, name, truth):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=50) * 3, rng.integers(2, size=50)
    vocabulary = gp.Vocabulary(("+",))
    trees = gp.pack([gp.parse_paper("X0")], vocabulary)
    loss = dataclasses.replace(gp.LOSSES[name], parameter=0.7)
    gains = np.array([[[1, 3e38]]], np.float32)
    got = gp.losses(
        gp.lower(trees, vocabulary), gains, gp.make_windows(x, y), loss, backend=backend
    )
    np.testing.assert_allclose(got[0], [truth(x, y).mean(), np.inf], rtol=1e-5)


def test_a_whitened_loss_is_that_of_the_filtered_error(backend):
    x, y = np.random.default_rng(0).normal(size=(2, 3, 20, 1))
    vocabulary = gp.Vocabulary(("+",))
    trees, loss = (
        gp.pack([gp.parse_paper("X0")], vocabulary),
        dataclasses.replace(gp.LOSSES["squared"], whitening=0.8),
    )
    got = gp.losses(
        gp.lower(trees, vocabulary),
        trees.gains[..., None],
        gp.make_windows(x, y),
        loss,
        backend=backend,
    )
    np.testing.assert_allclose(
        got, np.mean(signal.lfilter([1, -0.8], 1, x - y, axis=1) ** 2), rtol=1e-5
    )


def test_lanes_that_are_not_live_get_the_worst_loss_and_change_no_other(backend):
    case = random_case(19, EVERYTHING, 149, 19, 3, 11)
    live = np.arange(149, dtype=np.int32) % 21
    whole = gp.losses(*case[1:], backend=backend)
    part = gp.losses(*case[1:], live=live, backend=backend)
    np.testing.assert_array_equal(part, np.where(np.arange(19) < live[:, None], whole, np.inf))


def test_a_tree_outside_the_vocabulary_is_not_run(backend):
    wide, narrow = gp.Vocabulary(("+", "sin"), 9, input_lags=900), gp.Vocabulary(("+",))
    trees = gp.pack([gp.parse_paper(text) for text in ("X900", "X0_8", "sin X0", "X0")], wide)
    windows = gp.make_windows(np.ones(5), np.zeros(5))
    got = gp.losses(gp.lower(trees, narrow), trees.gains[..., None], windows, backend=backend)
    assert np.ravel(got).tolist() == [np.inf, np.inf, np.inf, 1]


def test_nested_vmap_equals_a_loop_whichever_arguments_it_maps(backend):
    vocabulary = gp.Vocabulary(("+", "*", "tanh"), 2, output_lags=2)
    cases = [random_case(seed, vocabulary, 5, 3, 2, 7) for seed in range(3)]
    programs, gains, windows = jax.tree.map(lambda *x: jnp.stack(x), *(c[1:] for c in cases))

    def loss(programs, gains, windows):
        return gp.losses(programs, gains, windows, backend=backend)

    wanted = np.array([[loss(a.programs, a.gains, b.windows) for b in cases] for a in cases])
    by_trees, by_data = (0, 0, None), (None, None, 0)
    got = jax.vmap(jax.vmap(loss, by_data), by_trees)(programs, gains, windows)
    np.testing.assert_allclose(got, wanted, rtol=1e-5)
    got = jax.vmap(jax.vmap(loss, by_trees), by_data)(programs, gains, windows)
    np.testing.assert_allclose(got, wanted.swapaxes(0, 1), rtol=1e-5)


def test_a_long_record_keeps_its_last_samples_in_float32(backend):
    _, loss = run_text("X0", np.full(300_000, 1.1), backend)
    np.testing.assert_allclose(loss, 1.21, rtol=3e-5)


def test_the_jax_back_end_has_the_gradient_of_finite_differences():
    vocabulary = dataclasses.replace(EVERYTHING, inputs=1)
    with jax.enable_x64():
        trees = gp.pack([gp.parse_paper("+ [-0.5] X1 [0.3] tanh Z Y1")], vocabulary, 8, np.float64)
        x = np.random.default_rng(0).normal(size=(2, 12))
        windows, programs = gp.make_windows(*x, dtype=np.float64), gp.lower(trees, vocabulary)

        def loss(gains):
            return gp.losses(programs, gains[None, :, None], windows, backend="jax").sum()

        gains = trees.gains[0]
        wanted = [(loss(gains + step) - loss(gains - step)) / 2e-6 for step in 1e-6 * np.eye(8)]
        np.testing.assert_allclose(jax.grad(loss)(gains), wanted, atol=1e-7)


def test_mistaken_arguments_are_named():
    case = random_case(0, EVERYTHING, 2, 1, 1, 4)
    with pytest.raises(gp.OptionError, match=r"\[P, L, C\]"):
        gp.losses(case.programs, case.gains[..., 0], case.windows)
    with pytest.raises(gp.DataError, match="1 input"):
        gp.losses(case.programs, case.gains, gp.make_windows(np.ones(4), np.ones(4)))
    with pytest.raises(gp.OptionError, match="enable_x64"):
        gp.make_windows(np.ones(4), np.ones(4), dtype=np.float64)
    with pytest.raises(gp.DataError, match="not finite in float32"):
        gp.make_windows([1e60], [1.0])
    with pytest.raises(gp.DataError, match="Weights"):
        gp.make_windows([1.0], [1.0], weights=[-1])
