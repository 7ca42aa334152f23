import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import gpsajax as gp
from gpsajax.search import fitting
from gpsajax.trees.primitives import PRIMITIVES
from tests.cli.running import gpsajax, write_csv


def identifier(generations=4, **settings):
    return gp.SystemIdentifier(generations=generations, random_state=0, **settings)


def gains(model):
    return {(n.kind, n.column, n.n): n.gain for n in model.formula if n.kind in ("x", "y")}


def test_case_recordings(rng):
    u = [rng.normal(size=rows) for rows in (300, 450, 120)]
    y = [lfilter([0, 0.2], [1, -0.9], x, zi=[y0])[0] for x, y0 in zip(u, (0, 40, -15), strict=True)]
    fitted = identifier().fit(u, y)
    assert gains(fitted.model_) == pytest.approx({("y", 0, 1): 0.9, ("x", 0, 1): 0.2}, abs=1e-3)
    assert fitted.score(u, y) == pytest.approx(fitted.score(u[::-1], y[::-1])) == 1

    copy = pickle.loads(pickle.dumps(fitted))
    for got, wanted in zip(copy.predict(u, [each[:1] for each in y]), y, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-6)
    np.testing.assert_allclose(copy.predict(u[1][9:], y_past=y[1][:9], u_past=u[1][:9]), y[1][9:])
    assert copy.predict(u[0], y=y[0] + 1, horizon=1)[99] == pytest.approx(y[0][99] + 0.9)
    pieces = [copy.step(u[0][:7]), copy.step(u[0][7]), copy.step(u[0][8:])]
    np.testing.assert_allclose(np.concatenate(pieces), y[0], atol=1e-6)
    assert copy.reset().step([1, 0]) == pytest.approx([0, 0.2])
    assert not hasattr(clone(fitted), "model_")


def test_case_lags(rng, monkeypatch):
    frame = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["u", "v"])
    y = lfilter([0] * 17 + [0.5], [1, -0.8], frame["u"]) + lfilter([0.3], [1, -0.8], frame["v"])
    wanted = {("y", 0, 1): 0.8, ("x", 0, 17): 0.5, ("x", 1, 0): 0.3}
    assert gains(identifier(lags=20).fit(frame, y).model_) == pytest.approx(wanted)

    def baseline(problem, *_):
        assert problem.vocabulary.output_lags == 0
        assert not any(PRIMITIVES[name].states for name in problem.vocabulary.functions)
        return problem.baseline

    monkeypatch.setattr(fitting, "search", baseline)
    forward = identifier(lags=20, feedback=False).fit(frame, y)
    assert not any(node.kind == "y" for node in forward.model_.formula)
    assert forward.score(frame[["v", "u"]], y) > 0.8


def test_case_no_input(tmp_path):
    y = [0.2]
    while len(y) < 410:
        y.append(3.7 * y[-1] * (1 - y[-1]))
    fitted = identifier().fit(None, y[:400])
    assert fitted.model_.score(None, y, horizon=1)["rmse"] < 1e-4
    np.testing.assert_allclose(fitted.predict(steps=10), y[400:], atol=1e-6)
    data, out = write_csv(tmp_path / "d.csv", y=y[:400]), tmp_path / "m.json"
    shown = gpsajax("identify", data, "--generations", 4, "--seed", 0, "--out", out).out
    assert "1 to 5 steps ahead" in shown
    forecast = np.array(gpsajax("predict", out, data, "--steps", 10).out.split()[1:], float)
    np.testing.assert_allclose(forecast, y[400:], atol=1e-5)


def test_case_outputs_and_complex_signals(rng):
    u = rng.normal(size=800)
    p = lfilter([0, 1], [1, -0.7], u)
    targets = pd.DataFrame({"p": p, "q": lfilter([0, 400], [1, -0.5], p)})
    model = identifier().fit(u, targets).model_
    assert [equation[:7] for equation in model.equations()] == ["p[t] = ", "q[t] = "]
    hidden = targets.assign(p=np.where(np.arange(800) < model.warmup, p, 0))
    assert model.score(u, hidden)["targets"]["q"]["r2"] > 1 - 1e-9
    assert model.score(u, targets)["targets"]["p"]["r2"] > 1 - 1e-9
    both = p + 1j * targets["q"].to_numpy()
    np.testing.assert_allclose(identifier().fit(u, both).predict(u), both, rtol=1e-6, atol=1e-6)


def test_case_iq(rng, tmp_path):
    def link():
        sent = np.exp(1j * np.pi * (rng.integers(4, size=4000) / 2 + 0.25))
        clean = lfilter([1, 0.5 + 0.6j], 1, sent)
        return clean + rng.normal(0, np.sqrt(1.61 / 2 / 10**2.5), (4000, 2)) @ [1, 1j], sent

    (r, s), (fresh_r, fresh_s) = link(), link()
    assert np.mean(~np.isclose(np.sign(r.real) + 1j * np.sign(r.imag), s * np.sqrt(2))) > 0.4
    fitted = gp.Equaliser(generations=1, random_state=0).fit(r[:3200], s[:3200])
    assert fitted.score(fresh_r, fresh_s) > 0.999
    assert np.mean(np.isclose(fitted.predict(fresh_r), fresh_s)) > 0.995
    data = write_csv(tmp_path / "d.csv", i=r.real, q=r.imag, si=s.real, sq=s.imag)
    shown = gpsajax("equalise", data, "--generations", 1, "--seed", 0, "--out", tmp_path / "m.json")
    assert "Decision delay" in shown.out
    assert gp.load(tmp_path / "m.json").score(fresh_r, fresh_s)["ser"] < 0.001


def test_case_tune_fixed(rng, tmp_path):
    def data(name, pole, gain):
        u = rng.uniform(-2, 2, 500)
        return write_csv(
            tmp_path / name, u=u, spare=u[::-1], y=lfilter([0, 0, gain], [1, -pole], np.tanh(u))
        )

    text, out, first = (
        "y[t] = 0.5*y[t-1] + 1.0*tanh(u[t-2])",
        tmp_path / "m.json",
        data("1.csv", 0.82, 0.37),
    )
    assert "r2: 0." in gpsajax("score", text.replace("1.0", "0.5"), first).out
    for start, file, wanted in (
        (text, first, [1, 0.82, 0.37, 1]),
        (out, data("2.csv", -0.3, 2), [1, -0.3, 2, 1]),
        ("-9*y[t-1] + tanh(u[t-2])", first, [1, 0.82, 0.37, 1]),
    ):
        assert "tuned" in gpsajax("tune", start, file, "--out", out).out
        formula = gp.load(out).formula
        assert [node.kind for node in formula] == ["+", "y", "tanh", "x"]
        assert [node.gain for node in formula] == pytest.approx(wanted, abs=1e-3)


def pinball(prediction, target):
    return jnp.maximum(0.9 * (target - prediction), 0.1 * (prediction - target))


@pytest.mark.parametrize("backend", ["auto", "jax"])
def test_a_users_own_loss_is_minimised_in_the_users_units(rng, backend):
    x, noise = rng.uniform(0, 1, 60), rng.uniform(0, 100, 60)
    model = gp.tune("250*u + 50", x, 300 * x + noise, loss=pinball, backend=backend)
    assert np.mean(model.predict(x)[:, 0] > 300 * x + noise) == pytest.approx(0.9, abs=0.04)
    with pytest.raises(gp.OptionError, match="never be negative"):
        gp.tune("u", x, x, loss=lambda a, b: a - b)


def test_huber_loss_is_scipys(rng):
    from scipy.optimize import least_squares

    x = rng.uniform(0, 1, 200)
    y = 300 * x + 10 * rng.standard_cauchy(200)
    wanted = least_squares(lambda g: g * x - y, [1.0], loss="huber", f_scale=7).x[0]
    assert gp.tune("u", x, y, loss="huber", huber_delta=7).formula[0].gain == pytest.approx(
        wanted, rel=1e-4
    )


@pytest.fixture
def linear_only(monkeypatch):
    """These are checks of the interface, and each shape of data would compile a search."""
    monkeypatch.setattr(fitting, "search", lambda problem, *_: problem.baseline)


def test_a_long_season_is_within_reach_of_the_lags(rng, linear_only):
    y = np.tile(rng.normal(size=52), 12)
    np.testing.assert_allclose(
        identifier(lags=60).fit(None, y).predict(steps=60), y[:60], atol=1e-9
    )


def test_cross_validation_takes_blocks_of_a_series(rng, linear_only):
    u = rng.normal(size=900)
    assert cross_val_score(identifier(), u, lfilter([1], [1, -0.5], u), cv=3).min() > 0.99


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 9])
def test_a_handful_of_samples_works_or_names_the_rows_needed(rng, linear_only, rows):
    u = rng.normal(size=rows)
    if rows < 3:
        with pytest.raises(gp.DataError, match="need 3"):
            identifier().fit(u, 2 * u)
    else:
        assert np.isfinite(identifier().fit(u, np.ones(rows)).predict(u)).all()


# docs/estimators.md gives the reasons.
CANNOT_APPLY = {
    "check_complex_data",
    "check_dtype_object",
    "check_estimators_empty_data_messages",
    "check_fit1d",
    "check_fit2d_1sample",
    "check_fit2d_predict1d",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_sample_weight_equivalence_on_dense_data",
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [gp.SystemIdentifier, gp.Equaliser])
def test_scikit_learns_checks_pass_where_they_apply(estimator):
    small = {"generations": 0, "operators": "+", "lags": 1, "max_nodes": 21, "random_state": 0}
    results = check_estimator(estimator(**small), on_fail=None)
    assert {each["check_name"] for each in results if each["status"] == "failed"} <= CANNOT_APPLY
    assert sum(each["status"] == "passed" for each in results) > 40
