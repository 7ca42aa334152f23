import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import gpsajax as gp
from tests.cli.running import gpsajax, plant, write_csv

QUICK = "--generations", 6, "--seed", 1


@pytest.fixture(scope="module")
def identified(tmp_path_factory):
    folder = tmp_path_factory.mktemp("identified")
    train, _ = (write_csv(folder / f"{k}.csv", **plant(k)) for k in range(2))
    write_csv(folder / "short.csv", **plant(0, 8))
    result = gpsajax("identify", train, *QUICK, "--out", folder / "m.json", "--log", folder / "log")
    assert result.status == 0, result.err
    return folder, result


def bit_error_rates(text):
    return {
        name: float(rate)
        for name, rate in re.findall(r"^  ([a-z ]+?)  +(\S+) +\S+ to ", text, re.M)
    }


@pytest.mark.quick
def test_identify_finds_the_plant_and_reports_it(identified):
    folder, result = identified
    assert "Target: level. Inputs: drive. Not used: time." in result.err
    for part in (
        "Front of size",
        "level[t] = ",
        "best linear model",
        "limit on generations",
        "seed 1",
    ):
        assert part in result.out
    figures = json.loads(
        gpsajax("score", folder / "m.json", folder / "1.csv", "--warmup", 20, "--json").out
    )
    assert (figures["rows"], figures["mode"]) == (380, "free run")
    assert figures["nodes"] <= 9
    assert figures["r2"] > 0.9999
    log = [json.loads(line) for line in (folder / "log").read_text().splitlines()]
    assert [line["generation"] for line in log] == list(range(7))
    assert set(log[0]) >= {
        "evaluations",
        "seconds",
        "best_loss",
        "median_loss",
        "fab",
        "size",
        "diversity",
    }


def test_the_same_seed_gives_the_same_model(identified, tmp_path):
    folder, _ = identified
    gpsajax("identify", folder / "0.csv", *QUICK, "--out", tmp_path / "m.json")
    first, second = gp.load(folder / "m.json"), gp.load(tmp_path / "m.json")
    assert (first.formula, first.front) == (second.formula, second.front)


def test_predict_reads_no_output_after_the_warm_up_and_agrees_with_score(identified, tmp_path):
    folder, _ = identified
    data = plant(1)
    hidden = write_csv(
        tmp_path / "d.csv",
        level=np.where(np.arange(400) < 5, data["level"], np.nan),
        drive=data["drive"],
    )
    header, *rows = gpsajax("predict", folder / "m.json", hidden, "--warmup", 5).out.splitlines()
    rmse = np.sqrt(
        np.mean(
            (np.array(rows, float) - np.loadtxt(folder / "1.csv", delimiter=",", skiprows=1)[:, 2])[
                5:
            ]
            ** 2
        )
    )
    scored = gpsajax("score", folder / "m.json", folder / "1.csv", "--warmup", 5, "--json")
    assert header == "level"
    assert json.loads(scored.out)["rmse"] == pytest.approx(rmse)


def test_what_show_prints_parses_back(identified):
    folder, _ = identified
    model, data = gp.load(folder / "m.json"), plant(2)
    equation = re.search(r"level\[t\] = .*", gpsajax("show", folder / "m.json").out)[0]
    for text in (equation, gpsajax("show", folder / "m.json", "--paper").out):
        typed = gp.Model.from_text(text, model.inputs, model.outputs)
        np.testing.assert_allclose(
            typed.predict(data["drive"]), model.predict(data["drive"]), atol=1e-9
        )


def test_options_bound_the_search_and_validation_chooses(identified, tmp_path):
    folder, _ = identified
    limits = "--max-nodes", 5, "--operators", "+,sin", "--lags", 2, "--scheme", "darwinian"
    limits += "--seed", 0
    result = gpsajax(
        "identify", folder / "0.csv", "--evaluations", "1e7", *limits, "--start", "sin(drive[t-1])",
        "--validate", folder / "1.csv", "--out", tmp_path / "m.json",
    )  # fmt: skip
    assert "limit on evaluations" in result.out
    model = gp.load(tmp_path / "m.json")
    for entry in model.front:
        assert len(entry.formula) <= 5
        assert all(
            node.kind in ("+", "sin", "x", "y", "1") and node.n <= 2 for node in entry.formula
        )
        data = plant(1)
        figures = model.with_formula(entry.formula).score(data["drive"], data["level"])
        assert entry.held_out_error == pytest.approx(figures["rmse"], rel=1e-4)


def test_regress_recovers_a_law_and_lists_true_errors(tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 5, (2, 300))
    y = 900 * a * b + 500 * np.exp(-b) + rng.normal(0, 0.1, 300)
    data = write_csv(tmp_path / "d.csv", row=np.arange(300), a=a, b=b, y=y)
    result = gpsajax(
        "regress", data, "--generations", 25, "--seed", 0, "--out", tmp_path / "m.json"
    )
    assert "Not used: row" in result.err
    model = gp.load(tmp_path / "m.json")
    assert "[t]" not in str(model)
    assert model.nodes <= 8
    assert model.score(np.c_[a, b], y)["rmse"] < 0.11
    for entry in (*model.front, model.baseline):
        rmse = model.with_formula(entry.formula).score(np.c_[a, b], y)["rmse"]
        assert entry.training_error == pytest.approx(rmse, rel=1e-4)


def test_an_equaliser_beats_the_linear_one_on_a_noisy_channel():
    result = gpsajax("equalise", "--channel", "nlc", "--snr", 15, "--generations", 2, "--seed", 0)
    rates = bit_error_rates(result.out)
    assert list(rates) == ["this formula", "no equaliser", "linear", "decision feedback"]
    assert 0 < rates["this formula"] < 0.8 * rates["linear"] < 0.01 < rates["no equaliser"]


def test_a_recorded_link_is_equalised_in_its_own_symbols(tmp_path):
    link = gp.Channel((0.0, 0.0, 0.3, 1.0, 0.4), levels=4)
    files = []
    for seed in range(2):
        received, sent = link.transmit(3000, 30, np.random.default_rng(seed))
        files.append(
            write_csv(tmp_path / f"{seed}.csv", symbol=(sent + 3) / 2, rx=-0.01 * received)
        )
    gpsajax(
        "equalise",
        files[0],
        "--target",
        "symbol",
        "--generations",
        2,
        "--seed",
        0,
        "--out",
        tmp_path / "m.json",
    )
    figures = json.loads(gpsajax("score", tmp_path / "m.json", files[1], "--json").out)
    assert figures["delay"] >= 3
    assert figures["ber"] <= figures["ser"] < 0.005
    decided = gpsajax(
        "predict", tmp_path / "m.json", write_csv(tmp_path / "rx.csv", rx=-0.01 * received)
    )
    assert np.mean(np.array(decided.out.split()[1:], float) == (sent[:, 0] + 3) / 2) > 0.99


def test_with_no_time_to_search_the_result_is_the_baseline(identified, tmp_path):
    command = [
        sys.executable,
        "-m",
        "gpsajax",
        "identify",
        identified[0] / "0.csv",
        "--seconds",
        "0.01",
    ]
    done = subprocess.run(
        [*command, "--out", tmp_path / "m.json"], capture_output=True, text=True, check=True
    )
    assert "this is the linear baseline" in done.stdout
    assert {node.kind for node in gp.load(tmp_path / "m.json").formula} <= {"+", "x", "y", "1"}


@pytest.mark.quick
def test_ctrl_c_keeps_the_best_model_so_far(identified, tmp_path):
    command = [sys.executable, "-m", "gpsajax", "identify", identified[0] / "0.csv"]
    command += [
        "--seed=0",
        "--generations=1000000",
        "--log",
        "/dev/stderr",
        "--out",
        tmp_path / "m.json",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if '"generation": 2,' in line)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate()
    assert (process.returncode, "Stopped by an interrupt" in out) == (0, True)
    assert gp.load(tmp_path / "m.json").provenance.generations >= 2


def test_the_shipped_optimisation_levels_find_the_plant_too(identified, tmp_path):
    """The other tests compile with less care."""
    shipped = {k: v for k, v in os.environ.items() if k not in ("XLA_FLAGS", "NUMBA_OPT")}
    words = ["identify", identified[0] / "0.csv", *QUICK, "--out", tmp_path / "m.json"]
    subprocess.run(
        [sys.executable, "-m", "gpsajax", *map(str, words)],
        env=shipped | {"GPSAJAX_CACHE_DIR": str(tmp_path)},
        check=True,
    )
    model, data = gp.load(tmp_path / "m.json"), plant(1)
    assert model.nodes <= 9
    assert model.score(data["drive"], data["level"])["r2"] > 0.9999


@pytest.mark.quick
def test_doctor_names_the_back_end_and_why():
    assert re.search(r"back end: \w+, because .*\nself-test: passed", gpsajax("doctor").out)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (
            "identify 0.csv --target flow",
            "no column 'flow'. Its columns are: 'time', 'drive', 'level'",
        ),
        ("identify 0.csv --input level", "both an input and a target"),
        ("identify none.csv", "none.csv cannot be read"),
        ("identify m.json", "not a table"),
        ("identify 0.csv --operators +,cosh", "no operator 'cosh'"),
        ("identify 0.csv --scheme baldwin", "no scheme 'baldwin'"),
        ("identify 0.csv --backend tpu", "no backend 'tpu'"),
        ("identify 0.csv --seconds 0", "--seconds must be"),
        ("identify 0.csv --population 1", "--population must be"),
        ("identify short.csv --lags 9", "lower --lags"),
        ("identify 0.csv --start sin(q)", "no column 'q'"),
        ("identify 0.csv --start drive+drive --max-nodes 2", "3 nodes, but --max-nodes is 2"),
        ("identify 0.csv --start sin(drive) --operators +", "operator 'sin'"),
        ("identify 0.csv --out missing/m.json", "cannot be written"),
        ("identify 0.csv --out 0.csv", "would overwrite"),
        ("identify 0.csv --islands 0", "--islands must be"),
        ("identify 0.csv --processes 2", "Give all of --coordinator"),
        ("identify 0.csv --coordinator localhost --processes 2 --process-id 0", "HOST:PORT"),
        ("identify 0.csv --coordinator localhost:1 --processes 2 --process-id 2", "from 0 to one"),
        ("tune drive 0.csv --distributed", "takes no --distributed"),
        ("regress 0.csv --operators +,Z", "no time"),
        ("equalise", "--channel NAME"),
        ("equalise --channel mud", "no channel 'mud'"),
        ("equalise --taps 1,a", "--taps takes numbers"),
        ("equalise --channel nlc --snr nan", "SNR must be"),
        ("equalise 0.csv", "distinct value"),
        ("score 0.csv 0.csv", "not a whole gpsajax model"),
        ("score m.json 0.csv --warmup 400", "leaves none"),
        ("predict m.json short.csv", "leaves no row"),
        ("predict m.json 0.csv --horizon 0", "horizon 1 or more"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(identified, monkeypatch, command, cause):
    monkeypatch.chdir(identified[0])
    status, out, err = gpsajax(*command.split())
    assert (status, out, err.count("Error: ")) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize(("cell", "cause"), [("", "is empty"), ("inf", "'inf'"), ("3 l", "'3 l'")])
def test_a_bad_cell_is_named_and_never_read_as_zero(tmp_path, cell, cause):
    (tmp_path / "d.csv").write_text("flow,y\n" + "1,2\n5,3\n" * 8 + f"{cell},1\n")
    status, _, err = gpsajax("identify", tmp_path / "d.csv")
    assert status == 2
    assert "column 'flow', row 17" in err
    assert cause in err
