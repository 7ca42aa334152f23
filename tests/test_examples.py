import re
import shutil
import sys
from importlib import import_module

import numpy as np
import pytest

import gpsajax as gp


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def quickly(name):
        monkeypatch.setattr(sys, "argv", [name, "--quick", "--out", str(tmp_path)])
        import_module(f"examples.{name}").main()
        printed = capsys.readouterr().out
        return printed, {k: float(v) for k, v in re.findall(r"^(.*): (\S+)$", printed, re.M)}

    return quickly


@pytest.mark.skipif(not shutil.which("cc"), reason="cc is not installed")
def test_the_pendulum_is_identified_and_its_c_agrees(run):
    _, figures = run("identify_plant")
    assert figures["R² on a third recording"] > 0.99
    assert figures["C differs from predict by"] < 1e-9


def test_the_link_is_equalised_and_plotted(run, tmp_path):
    _, figures = run("equalise_link")
    assert figures["Bit error rate"] < figures["With linear decision feedback"]
    assert (tmp_path / "error_rate.png").stat().st_size


def test_the_law_comes_back(run):
    printed, figures = run("recover_law")
    assert figures["Least R² of a fold"] > 0.99
    law = gp.Model.from_text(printed.splitlines()[-1], ["tension", "length", "mass"], ["speed"])
    assert law.nodes == 6
    assert law.predict([[800, 2, 1]]).item() == pytest.approx(40, rel=0.002)


def test_each_scheme_makes_fifty_runs_that_beat_doing_nothing(run, tmp_path):
    printed, _ = run("own_scheme")
    assert "Share 0.0: median loss" in printed
    losses = np.loadtxt(tmp_path / "schemes.csv", delimiter=",", skiprows=1)
    assert (losses.shape, np.unique(losses).size > 100, losses.max() < 1) == ((50, 3), True, True)


def test_the_controller_swings_the_pendulum_up(run):
    _, figures = run("control_pendulum")
    assert figures["Cost"] < 0.5 * figures["With no torque"]
