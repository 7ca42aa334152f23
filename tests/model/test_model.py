import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpsajax as gp
from gpsajax.model import simulation
from gpsajax.model.records import Entry, Provenance
from tests import oracle
from tests.cli.running import gpsajax
from tests.model.cases import classifier, random_models


@pytest.mark.parametrize(("threshold", "count"), [(np.inf, 300), (0, 6)], ids=["python", "numba"])
def test_predictions_are_the_oracles(monkeypatch, threshold, count):
    monkeypatch.setattr(simulation, "_WORTH_COMPILING", threshold)
    for model, x, y in random_models(count):
        wanted = np.r_[y[:2], oracle.simulate(model.formula, x, y, 2)[2:]]
        if np.isfinite(wanted).all():
            np.testing.assert_allclose(
                model.predict(x, y[:2], warmup=2), wanted, rtol=1e-6, atol=1e-9
            )
        else:
            row = np.flatnonzero(~np.isfinite(wanted).all(axis=1))[0] + 1
            with pytest.raises(gp.DivergenceError, match=f"row {row}\\."):
                model.predict(x, y[:2], warmup=2)


def test_k_steps_ahead_is_a_longer_warm_up_for_each_row():
    compared = 0
    for model, x, y in random_models(60):
        wanted = [oracle.simulate(model.formula, x, y, max(t - 2, 1))[t] for t in range(1, 9)]
        if np.isfinite(wanted).all():
            np.testing.assert_allclose(
                model.predict(x, y, warmup=1, horizon=3)[1:], wanted, rtol=1e-6
            )
            compared += 1
    assert compared > 25


@pytest.mark.parametrize(
    ("horizon", "mode", "wanted"),
    [
        (None, "free run", [1, 1.5, 1.75, 1.875]),
        (1, "1 step ahead", [1, 2, 2, 2]),
        (2, "2 steps ahead", [1, 1.5, 2, 2]),
    ],
)
def test_case_horizon(horizon, mode, wanted):
    model, u, y = gp.Model.from_text("0.5*y[t-1] + u[t-1]", ["u"]), np.ones(5), [0, 2, 2, 2, 2]
    assert model.predict(u, y, horizon=horizon)[:, 0].tolist() == [0, *wanted]
    rmse = np.sqrt(np.mean((np.array(wanted) - 2) ** 2))
    figures = model.score(u, y, horizon=horizon)
    assert [figures[k] for k in ("nodes", "rows", "mode", "r2")] == [3, 4, mode, 0]
    assert [figures["rmse"], figures["nmse_db"]] == pytest.approx([rmse, 20 * np.log10(rmse / 2)])


def test_an_equaliser_lines_its_decisions_up_and_reads_no_symbol():
    symbols = np.array([0, 1, 1, 0, 1, 0, 0, 0.0])
    received = np.r_[0, 0, 2 * symbols[:-2] - 1] * 0.3
    model = gp.Model(
        "equalise", ("r",), ("s",), gp.parse_infix("r", ["r"]), delay=2, alphabet=(0.0, 1.0)
    )
    assert model.predict(received, 1 - symbols)[:6, 0].tolist() == symbols[:6].tolist()
    symbols[1] = 0
    figures = model.score(received, symbols)
    assert (figures["rows"], figures["ber"], figures["ser"]) == (6, 1 / 6, 1 / 6)
    with pytest.raises(gp.DataError, match="alphabet"):
        model.score(received, 2 * symbols - 1)


def test_a_data_frames_columns_are_matched_by_name():
    model = gp.Model.from_text("a - b", ["a", "b"])
    assert model.predict(pd.DataFrame({"note": ["x"], "b": [1], "a": [5]})).item() == 4
    with pytest.raises(gp.DataError, match="no column 'b'"):
        model.predict(pd.DataFrame({"a": [1], "c": [1]}))


@pytest.mark.parametrize("task", ["identify", "regress", "equalise", "classify"])
def test_case_old_file(task):
    folder = Path(__file__).with_name("format_1")
    model, data = gp.load(folder / f"{task}.json"), pd.read_csv(folder / f"{task}.csv")
    assert (model.task, bool(model.front), bool(model.provenance)) == (task, True, True)
    assert model.predict(data)[:, 0].tolist() == [
        value if task == "classify" else pytest.approx(value, rel=1e-9)
        for value in data["predicted"]
    ]


def test_a_saved_model_loads_equal(tmp_path):
    formula = gp.parse_infix("0.33333334*y[t-1] + 3.2e-9*biquad(x, 1, 2, 0.1, 0.2)")
    provenance = Provenance(1, 2, 2**40, 1.5, "the time limit", "cpu", "0")
    model = gp.Model(
        "identify",
        ("Δ x",),
        ("y",),
        formula,
        3,
        front=(Entry(formula, 0.1),),
        provenance=provenance,
    )
    model.save(tmp_path / "model.json")
    assert gp.load(tmp_path / "model.json") == model
    classifier().save(tmp_path / "model.json")
    reformatted = json.dumps(
        json.loads((tmp_path / "model.json").read_text()), indent=2, sort_keys=True
    )
    (tmp_path / "model.json").write_text(reformatted.replace("1.0,", "1,"))
    assert gp.load(tmp_path / "model.json") == classifier()
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not a whole"),
        (lambda text: json.dumps(json.loads(text) | {"version": 99}), "upgrade gpsajax"),
        (lambda text: text.replace('"tanh"', '"os.system"'), "no node 'os.system'"),
        (lambda text: text.replace('["x"]', "[]"), "lacks"),
        (lambda text: text.replace("1.0", "1.5"), "has changed since it was saved"),
        (lambda text: "[]", "not a whole"),
    ],
)
def test_a_spoilt_file_names_its_fault(tmp_path, spoil, cause):
    path = tmp_path / "model.json"
    gp.Model.from_text("tanh(x)").save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(gp.ModelFileError, match=cause):
        gp.load(path)


def test_case_parse_back(tmp_path):
    text = "-41.75*u + 3.2e-9*delay(tanh(delay(u*u))) + 0.33333334*y[t-1]"
    model, u = gp.Model.from_text(text, ["u"]), np.r_[1e6, np.zeros(3), 0.3]
    model.save(tmp_path / "m.json")
    title, shown = gpsajax("show", tmp_path / "m.json").out.split("\n", 1)
    assert "rounded" not in title
    assert "3.2e-09*" in shown
    np.testing.assert_array_equal(gp.Model.from_text(shown, ["u"]).predict(u), model.predict(u))


def test_using_a_model_imports_no_compiler_and_prints_nothing():
    code = (
        "import sys, gpsajax, gpsajax.cli.main; gpsajax.Model.from_text('x').predict([1]); "
        "gpsajax.load; print(*{'jax', 'numba', 'scipy'} & set(sys.modules), end='')"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


def test_every_public_name_loads():
    assert all(getattr(gp, name) is not None for name in gp.__all__)
