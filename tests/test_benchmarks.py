"""The speed benchmarks at a tiny size, for their own checks and counts. No time is judged."""

import os
import time

import pytest

from benchmarks import dry_run, generation_cost, gpu, jobs, scaling, throughput
from benchmarks.commands import call_apart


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


def test_the_readmes_search_compiles_for_an_h100_within_its_estimate(cuda_compiler):
    plan = call_apart(dry_run.plan, "nlc", "", {}, cores=sorted(os.sched_getaffinity(0)))
    assert plan["peak_gib"] <= min(plan["estimate_gib"], 4)
    assert plan["estimate_gib"] <= 2 * plan["peak_gib"]
    # With no loop in the step, neither the population nor the iterations can add a launch.
    assert (plan["cohorts"], plan["own_launches"], plan["loops"]) == (1, 2, 0)
    assert plan["kernels"]["least_squares"]["blocks_on_a_multiprocessor"] >= 7


def test_a_part_that_fails_or_is_late_does_not_stop_the_rest():
    report, good = {}, gpu.Part(("a", "good"), jobs.words_of, ("nlc", ""))
    parts = [gpu.Part(("a", "bad"), jobs.words_of, ("nothing", "")), good]
    gpu.run_parts(parts, report, time.monotonic() + 300)
    gpu.run_parts([good._replace(name=["late"])], report, time.monotonic())
    assert "KeyError: 'nothing'" in report["a"]["bad"]["error"]
    assert report["a"]["good"] == ["equalise", "--channel", "nlc"]
    assert report["late"] == {"error": "It ran out of time."}
