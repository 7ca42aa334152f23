"""The speed benchmarks at a tiny size, for their own checks and counts. No time is judged."""

import pytest

from benchmarks import generation_cost, scaling, throughput


def test_throughput_checks_its_results_and_counts_its_work(monkeypatch):
    monkeypatch.setattr(throughput, "_SHAPES", {"cpu": [(40, 9, 16, True)]})
    monkeypatch.setattr("benchmarks.timing.median_seconds", lambda call: 1.0)
    (row,) = throughput.measure("cpu", "cpu")
    assert row["agreeing"] == "32/32"
    assert 15 <= row["evaluation"] / (40 * 9 * 16) <= 47
    assert row["annealing"] == 51 * row["evaluation"]


def test_a_generation_is_shared_out_whole_and_drawn(monkeypatch):
    monkeypatch.setattr(generation_cost, "cache_xla_programs", lambda: None)
    row = generation_cost.measure(population=8, samples=100, nodes=7, chains=16, runs=2)
    assert 0 < row["evaluations"] <= 2 * 7 * 100 * 7 * 16 * (generation_cost.STEPS + 1)
    assert set(row["shares"]) == set(scaling._PARTS)
    assert sum(row["shares"].values()) == pytest.approx(1)
    rows = [row | {"sweep": name, "value": 2} for name in ("runs", "cores")]
    assert len(scaling.draw(rows).axes) == 6
