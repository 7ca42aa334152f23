"""Tables of up to 16 columns and 2,048 rows share one compiled search."""

import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import gpsajax as gp
from tests.cli.running import gpsajax, write_csv

A, B = np.random.default_rng(1).uniform(-2, 2, (2, 300))
QUICK = "--generations", 2, "--seed", 0
FRAME = pd.DataFrame({"a": A, "b": B})


def regressor(generations=8, **settings):
    return gp.SymbolicRegressor(generations=generations, **{"random_state": 0} | settings)


def slope(model, low=0.0, high=1.0):
    return np.diff(model.predict([[low], [high]]).ravel()).item() / (high - low)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass():
    results = check_estimator(gp.SymbolicRegressor(generations=2, random_state=0))
    assert sum(result["status"] == "passed" for result in results) > 50


def test_it_works_in_a_pipeline_a_grid_search_and_cross_validation():
    pipeline = make_pipeline(StandardScaler(), regressor())
    search = GridSearchCV(pipeline, {"symbolicregressor__generations": [0, 8]}, cv=2)
    assert search.fit(FRAME, np.sin(2 * A) + B).best_score_ > 0.999
    assert cross_val_score(regressor(2), FRAME, A * B, cv=3).min() > 0.999


def test_case_loss_agrees(rng, tmp_path):
    a, b = rng.uniform(-3, 3, (2, 400))
    y = 900 * a + np.sin(b) + rng.normal(0, 0.1, 400)
    data, out = write_csv(tmp_path / "d.csv", a=a, b=b, y=y), tmp_path / "m.json"
    shown = gpsajax("regress", data, "--generations", 10, "--seed", 0, "--out", out).out
    assert "against RMSE" in shown
    assert "no penalty" in shown
    y, front = np.loadtxt(data, delimiter=",", skiprows=1)[:, 2], gp.load(out).front
    assert len(front) >= 6
    for entry in front:
        chosen = out, data, "--nodes", len(entry.formula)
        predicted = np.array(gpsajax("predict", *chosen).out.split()[1:], float)
        rmse = np.sqrt(np.mean((predicted - y) ** 2))
        assert entry.training_error == pytest.approx(rmse, rel=1e-4)
        assert json.loads(gpsajax("score", *chosen, "--json").out)["rmse"] == pytest.approx(rmse)


def test_case_seed_formula():
    y = 2 * np.sin(A) + 0.3 * A * B
    assert regressor(15, start="1.5*sin(a)").fit(FRAME, y).score(FRAME, y) > 1 - 1e-9
    with pytest.raises(gp.FormulaError, match=r"no column 'q'. The columns are: a, b, y"):
        regressor(start="sin(q)").fit(FRAME, y)


def test_the_result_is_no_worse_than_a_start_that_parsimony_would_cut(rng):
    noise = rng.normal(size=300)
    gains = np.linalg.lstsq(np.c_[A, B, A * B, np.sin(A)], noise)[0].tolist()
    start = "{}*a + {}*b + {}*a*b + {}*sin(a)".format(*gains)
    typed = gp.Model.from_text(start, ["a", "b"], task="regress").score(FRAME, noise)["r2"]
    assert regressor(2, start=start).fit(FRAME, noise).score(FRAME, noise) >= typed - 1e-9


def test_case_warm_start(rng, tmp_path):
    y = np.sin(A * B) * np.exp(A) + rng.normal(0, 0.05, 300)
    first = regressor(20, warm_start=True).fit(FRAME, y)
    (tmp_path / "saved").write_bytes(pickle.dumps((first, FRAME, y)))
    code = (
        "import pickle; e, x, y = pickle.load(open('saved', 'rb')); seen = [];"
        "e.set_params(callback=lambda r: seen.append(r.generation)).fit(x, y).model_.save('m');"
        "print(seen[0], seen[-1], end='')"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert done.stdout + done.stderr == b"20 40"
    second = gp.load(tmp_path / "m")
    assert (second.provenance.generations, second.provenance.history[0].generation) == (40, 0)
    assert second.score(FRAME, y)["rmse"] <= first.model_.score(FRAME, y)["rmse"] * (1 + 1e-9)
    with pytest.raises(ValueError, match="feature names"):
        first.fit(FRAME.rename(columns={"b": "c"}), y)
    other = write_csv(tmp_path / "other.csv", a=A, c=B, y=y)
    assert "no column 'b'" in gpsajax("regress", other, "--start", tmp_path / "m").err


def test_case_weights(rng, tmp_path):
    x, weights = rng.uniform(0, 1, (200, 1)), np.r_[np.ones(160), np.zeros(40)]
    y = np.where(weights > 0, 2 * x[:, 0], 50)
    model = regressor(2).fit(x, y, sample_weight=weights).model_
    assert slope(model) == pytest.approx(2, abs=1e-3)
    assert model.front[0].training_error < 1e-9
    data = write_csv(tmp_path / "d.csv", x=x, y=y, w=weights)
    gpsajax("regress", data, "--weight", "w", *QUICK, "--out", tmp_path / "m.json")
    saved = gp.load(tmp_path / "m.json")
    assert (saved.inputs, slope(saved)) == (("x",), pytest.approx(2, abs=1e-3))
    for bad, cause in ((weights - 0.5, "negative"), (0 * weights, "all zero")):
        with pytest.raises(gp.DataError, match=cause):
            regressor().fit(x, y, sample_weight=bad)


def test_uneven_weights_reach_the_fit_and_the_reported_error(rng):
    weights, y = rng.uniform(0, 1, 300) ** 4, 2 * A + rng.normal(size=300)
    model = regressor(1).fit(FRAME[["a"]], y, sample_weight=weights).model_
    for entry in model.front:
        rmse = model.with_formula(entry.formula).score(FRAME, y, weights=weights)["rmse"]
        assert entry.training_error == pytest.approx(rmse, rel=1e-6)
    assert slope(model.pick(1)) == pytest.approx((weights * A) @ y / ((weights * A) @ A), rel=1e-3)


def softclip(x):
    return x / (1 + jnp.abs(x))


def test_case_own_parts(rng, tmp_path):
    settings = {"loss": "absolute", "operators": ["+", "*", softclip]}
    x = rng.uniform(0, 2, (200, 1))
    model = regressor(3, **settings).fit(x, 3 * x[:, 0] + 100 * (np.arange(200) < 10)).model_
    assert slope(model) == pytest.approx(3, abs=0.01)
    assert {node.kind for e in model.front for node in e.formula} <= {
        "+",
        "*",
        "softclip",
        "x",
        "1",
    }

    fitted = regressor(**settings).fit(FRAME, 2 * np.asarray(softclip(3 * A)))
    assert (fitted.model_.nodes, "softclip(" in str(fitted.model_)) == (2, True)
    assert fitted.predict(pd.DataFrame({"b": [0], "a": [1]})) == pytest.approx([1.5], rel=1e-4)
    fitted.model_.save(tmp_path / "m.json")
    done = subprocess.run(
        [sys.executable, "-m", "gpsajax", "show", tmp_path / "m.json"], capture_output=True
    )
    assert (done.returncode, b"'softclip'" in done.stderr) == (2, True)


def test_case_names(rng):
    names = ["N", "a b", "x1", "x10", "Z", "Δθ"]
    frame = pd.DataFrame(rng.uniform(-2, 2, (200, 6)), columns=names)
    model = regressor(3).fit(frame, frame["N"] * frame["Z"] + frame["Δθ"]).model_
    assert model.equations(5) in (["y = Δθ + N*Z"], ["y = Δθ + Z*N"])
    typed = gp.Model.from_text(f"{model} + 'a b'*x10 - x1", names, task="regress")
    wanted = frame["N"] * frame["Z"] + frame["Δθ"] + frame["a b"] * frame["x10"] - frame["x1"]
    np.testing.assert_allclose(typed.predict(frame)[:, 0], wanted, atol=1e-9)


@pytest.mark.parametrize(
    ("low", "high", "gain", "offset"),
    [(1e-20, 5e-20, 3e40, 0), (0, 1, 0.5, 1e8), (0, 1, 0.5, 1e11), (1e9, 1e9 + 1, 2, -2e9)],
)
def test_case_range(rng, low, high, gain, offset):
    x = rng.uniform(low, high, (100, 1))
    model = regressor(2).fit(x, offset + gain * x[:, 0]).model_
    typed = gp.Model.from_text(str(model), ["x0"], task="regress")
    assert slope(typed, low, high) == pytest.approx(gain, rel=1e-3)


@pytest.mark.parametrize("start", [1.7e9, 1.7e11])
def test_a_noisy_trend_in_a_clock_is_found(rng, start):
    seconds = rng.uniform(0, 1, 100)
    model = regressor(2).fit(start + seconds[:, None], 2 * seconds + rng.normal(0, 0.1, 100)).model_
    assert slope(model, start, start + 1) == pytest.approx(2, rel=0.05)


def test_an_offset_that_float64_cannot_hold_gets_a_message():
    with pytest.warns(UserWarning, match="Subtract its offset"):
        regressor(1).fit(FRAME, 1e15 + A)


@pytest.mark.parametrize(
    ("x", "y", "wanted"),
    [
        ([[1, 5], [2, 5], [3, 5], [4, 5]], [2, 4, 6, 8], "y = 2*x0"),
        ([[1], [2], [7]], [3, 3, 3], "y = 3"),
        ([[1], [2], [7]], [0, 0, 0], "y = 0"),
        ([[5], [5]], [1, 3], "y = 2"),
        ([["red"], ["blue"], ["red"]], [4, 0, 4], "y = 4*'x0=red'"),
    ],
)
def test_degenerate_tables_work_and_hold_nothing_out(x, y, wanted):
    model = regressor(1).fit(x, y).model_
    assert (model.equations(5), model.held_out) == ([wanted], "")


def test_case_size_limit(tmp_path):
    data = write_csv(tmp_path / "d.csv", a=A, y=np.polyval([1, -2, 3, 1, -5, 2, 4, -1], A))
    command = "regress", data, "--max-nodes", 9, "--generations", 10, "--seed", 0
    gpsajax(*command, "--out", tmp_path / "m.json")
    model = gp.load(tmp_path / "m.json")
    assert 7 <= max(len(entry.formula) for entry in model.front) <= 9
    assert f"Formula ({model.nodes} nodes)" in gpsajax("show", tmp_path / "m.json").out
    assert "14 nodes, but --max-nodes is 9" in gpsajax(*command, "--start", "sin(a)" + "*a" * 6).err


def test_case_held_out(rng):
    x = np.r_[rng.uniform(-2, -0.5, 30), rng.uniform(0.5, 2, 30)][:, None]
    y = x[:, 0] ** 2 + rng.normal(0, 0.3, 60) + 1 / x[:, 0]
    check = rng.uniform(-0.5, 0.5, (40, 1))
    fitted = regressor(start="x0**2 + 1/x0").fit(x, y, validation=(check, check[:, 0] ** 2))
    model, front = fitted.model_, fitted.model_.front
    best_in_training = min(front, key=lambda entry: entry.training_error)
    assert model.score(check, check**2)["rmse"] < 1 < best_in_training.held_out_error
    for entry in front:
        rmse = fitted.pick(len(entry.formula)).model_.score(check, check**2)["rmse"]
        assert entry.held_out_error == pytest.approx(rmse, rel=1e-4)
    again = regressor(start="x0**2 + 1/x0").fit(x, y, validation=(check, 0 * check[:, 0]))
    assert again.model_.front[-1].formula == front[-1].formula


def test_case_same_seed(tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda _: 12345)
    data = write_csv(tmp_path / "d.csv", a=A[:200], b=B[:200], y=np.sin(A * B)[:200])
    command = "regress", data, "--generations", 15, "--out"
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    gpsajax(*command, tmp_path / "first.json")
    first = gp.load(tmp_path / "first.json")
    assert first.provenance.seed == 12345
    seeded = [*command, tmp_path / "second.json", "--seed", first.provenance.seed]
    subprocess.run([sys.executable, "-m", "gpsajax", *map(str, seeded)], check=True)
    assert gp.load(tmp_path / "second.json").front == first.front
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@pytest.mark.parametrize("scheme", [None, "lamarckian"])
def test_case_recompile(caplog, capfd, scheme):
    regressor(2, scheme=scheme).fit(FRAME, A)
    with caplog.at_level("DEBUG", "jax._src.interpreters.pxla"):
        for seed in range(5):
            x = np.random.default_rng(seed).normal(size=(240, 3))
            settings = {"scheme": scheme, "temperature": scheme and 0.1 / (1 + seed)}
            regressor(2, random_state=seed, **settings).fit(x, x[:, 0] * np.tanh(x[:, 1]))
        assert "Compiling" not in caplog.text
        jax.jit(lambda a: a + 1)(1)
        assert "Compiling" in caplog.text
    assert capfd.readouterr() == ("", "")


def test_case_stop(rng, request):
    # A shell's background job starts with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    x = rng.uniform(-2, 2, (200_000, 2))
    y = np.sin(x[:, 0] * x[:, 1])

    def press_ctrl_c(report):
        if report.generation == 3:
            os.kill(os.getpid(), signal.SIGINT)

    stopped = regressor(2000, callback=press_ctrl_c).fit(x, y)
    assert stopped.model_.provenance.stopped_by == "an interrupt"
    assert stopped.model_.provenance.generations >= 3
    assert stopped.score(x, y) > 0.3
    for thread in threading.enumerate():
        if thread.name == "gpsajax search":
            thread.join()
    timed = regressor(10**6, max_seconds=5).fit(x, y)
    assert (timed.model_.provenance.stopped_by, timed.score(x, y) > 0.3) == ("the time limit", True)


def test_a_callback_can_end_the_search_and_its_error_comes_through():
    fitted = regressor(99, callback=lambda report: report.generation == 2).fit(FRAME, A)
    assert (fitted.model_.provenance.stopped_by, fitted.model_.provenance.generations) == (
        "the callback",
        2,
    )
    with pytest.raises(ZeroDivisionError):
        regressor(callback=lambda report: 1 / 0).fit(FRAME, A)


def test_case_memory():
    """Fits leave nothing on the device; benchmarks/memory.py measures the process."""
    counts = []
    for seed in range(10):
        regressor(1, random_state=seed).fit(FRAME, A * B)
        gc.collect()
        counts.append(len(jax.live_arrays()))
    # XLA's threads let go of a last array or two in their own time. A leak would add one a fit.
    assert min(counts[-3:]) - max(counts[:3]) < 4
    with pytest.raises(gp.OptionError, match="Lower --population"):
        regressor(population=2**24, max_nodes=1000).fit(FRAME, A)


def test_a_killed_run_resumes_to_the_model_of_an_unbroken_one(rng, tmp_path):
    data = write_csv(tmp_path / "d.csv", a=A, b=B, y=np.sin(A * B) * A + rng.normal(0, 0.1, 300))
    command = ["regress", data, "--generations", 120, "--checkpoint", tmp_path / "kept"]
    process = [
        sys.executable,
        "-m",
        "gpsajax",
        *map(str, command),
        "--seed=3",
        "--log",
        "/dev/stdout",
    ]
    with subprocess.Popen(process, stdout=subprocess.PIPE, text=True) as child:
        next(line for line in child.stdout if '"generation": 5,' in line)
        child.kill()
    gpsajax(*command, "--out", tmp_path / "resumed.json", "--log", tmp_path / "log")
    resumed = gp.load(tmp_path / "resumed.json")
    assert json.loads((tmp_path / "log").read_text().split("\n")[0])["generation"] > 1
    gpsajax(*command[:4], "--seed", resumed.provenance.seed, "--out", tmp_path / "whole.json")
    whole = gp.load(tmp_path / "whole.json")
    assert (resumed.front, resumed.provenance.evaluations) == (
        whole.front,
        whole.provenance.evaluations,
    )

    gpsajax(*command, "--out", tmp_path / "again.json")
    assert gp.load(tmp_path / "again.json") == resumed
    assert " s, 133 generations and " in gpsajax(*command, "--generations", 133).out
    assert "--loss has changed" in gpsajax(*command, "--loss", "huber").err
    assert "choice of columns has changed" in gpsajax(*command, "--input", "a").err
    write_csv(data, a=A, b=B, y=A)
    assert "the data has changed" in gpsajax(*command).err
    saved = tmp_path / "kept" / "search.npz"
    saved.write_bytes(saved.read_bytes()[:999])
    assert "cannot be read" in gpsajax(*command).err
