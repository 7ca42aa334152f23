import csv
import re
import sys
from importlib import import_module

import pytest


def run_quickly(name, folder, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--quick", "--seed", "3", "--out", str(folder)])
    import_module(f"experiments.{name}").main()
    assert "[1/" in capsys.readouterr().err
    report = (folder / "report.md").read_text()
    assert all(
        (folder / picture).stat().st_size for picture in re.findall(r"\((\w+\.png)\)", report)
    )
    return report


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_learning_schemes_reports_every_table_and_spends_each_budget(tmp_path, monkeypatch, capsys):
    report = run_quickly("learning_schemes", tmp_path, monkeypatch, capsys)
    assert re.findall(r"## (?:Table|Figure) (\d)", report) == list("1234567834")
    assert len(re.findall(r"\| \*\*(?:held|not held|undecided)\*\*", report)) == 9
    runs = rows_of(tmp_path / "runs.csv")
    assert len(runs) == 3 * 4 * 4
    assert all(int(run["evaluations"]) >= (1e6 if run["study"] == "LC1" else 3e6) for run in runs)


def test_learning_rules_gives_rules_that_do_what_they_score(tmp_path, monkeypatch, capsys):
    run_quickly("learning_rules", tmp_path, monkeypatch, capsys)
    runs = [run for run in rows_of(tmp_path / "runs.csv") if run["task"] == "OR"]
    assert any(float(run["fitness"]) == 100 for run in runs)
    for run in runs:
        assert int(run["pruned_nodes"]) <= int(run["nodes"])
        for rule in (run["rule"], run["pruned_rule"]):
            misses = [
                abs(min(max(eval(rule, {"I1": a, "I2": b}), 0), 1) - (a or b))
                for a in (0, 1)
                for b in (0, 1)
            ]
            assert 100 - 25 * sum(misses) == pytest.approx(float(run["fitness"]), abs=0.01)


def test_each_open_study_has_a_figure_and_a_conclusion(tmp_path, monkeypatch, capsys):
    sections = run_quickly("open_studies.__main__", tmp_path, monkeypatch, capsys).split("\n## ")[
        1:
    ]
    assert [".png" in section and "\n- " in section for section in sections] == [True] * 5
