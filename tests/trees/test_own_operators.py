import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gpsajax as gp
from gpsajax.trees.redundancy import with_squares
from gpsajax.trees.translation import translate
from tests.model.cases import finite_models

X = np.linspace(-3, 3, 25)


def deadband(a, b):
    return jnp.where((jnp.abs(a) > 0.5) & (a != b), jax.nn.softplus(a) * b**2, 1.0)


@pytest.mark.parametrize(
    "function",
    [
        *(
            getattr(jax.nn, name)
            for name in ("relu", "sigmoid", "softplus", "gelu", "elu", "soft_sign")
        ),
        *(getattr(jnp, name) for name in ("tan", "sinh", "cosh", "arcsinh", "ceil", "expm1")),
        lambda a: jnp.clip(a, -1, 0.5) + (a > 1) - 2.0**a + (a + 9) ** -2 + a**3.0,
        lambda a: jnp.mean(jnp.where(~(a < 0) | (a == -1), 2.0, a)),
    ],
)
def test_a_translated_function_gives_what_jax_does(function):
    with jax.enable_x64():
        np.testing.assert_allclose(
            translate(function, 1)(np, X), jax.vmap(function)(X), 1e-9, 1e-12
        )


def run_on(backend):
    gp.define_operator(deadband)
    formula = gp.parse_infix("deadband(2*x, x[t-1])")
    vocabulary = gp.Vocabulary.covering([formula])
    trees = gp.pack([formula], vocabulary)
    got = gp.outputs(
        gp.lower(trees, vocabulary), trees.gains[..., None], gp.make_windows(X, X), backend=backend
    )
    np.testing.assert_allclose(np.ravel(got), deadband(2 * X, np.r_[0, X[:-1]]), rtol=1e-5)


def test_an_own_operator_runs_on_each_back_end(backend):
    run_on(backend)


def test_an_own_operator_runs_as_ptx(emulated_cuda):
    run_on(emulated_cuda)


def test_defining_a_name_again_changes_what_it_does():
    for factor in (2.0, 3.0):
        gp.define_operator(lambda a, factor=factor: factor * a, "again")
        model = gp.Model.from_text("again(x) + 0*y[t-1]")
        vocabulary = gp.Vocabulary.covering([model.formula])
        trees = gp.pack([model.formula], vocabulary)
        got = gp.outputs(
            gp.lower(trees, vocabulary), trees.gains[..., None], gp.make_windows([1], [1])
        )
        assert got.item() == model.predict([1]).item() == factor


@pytest.mark.parametrize(
    ("function", "name", "cause"),
    [
        (lambda a: a, None, "cannot be named"),
        (lambda a: a, "tanh", "cannot be named"),
        (lambda a: a, "X1", "cannot be named"),
        (lambda a, b, c: a, "three", "1 or 2 arguments"),
        (lambda a: a if a > 0 else 0, "branch", "no `if`"),
        (lambda a: np.tanh(a), "host", "jax.numpy"),
        (lambda a: jax.scipy.special.erf(a), "bell", "uses erf"),
    ],
)
def test_an_operator_that_cannot_work_is_refused(function, name, cause):
    with pytest.raises(gp.OptionError, match=cause):
        gp.define_operator(function, name)


def test_repeated_factors_become_squares_with_the_same_values():
    assert gp.to_infix(with_squares(gp.simplify(gp.parse_infix("2*x*y[t-1]*x")))) == [
        "2*square(x[t])*y[t-1]"
    ]
    for model, x, first, wanted in finite_models(200):
        squared = model.with_formula(with_squares(gp.simplify(model.formula)))
        assert squared.nodes <= model.nodes
        np.testing.assert_allclose(
            squared.predict(x, first, warmup=2), wanted, rtol=1e-7, atol=1e-9
        )
