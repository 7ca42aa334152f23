import numpy as np
import pytest
from scipy import stats

from experiments import statistics
from experiments.boolean_tasks import monk, paper_tasks
from experiments.statistics import Effect


@pytest.mark.parametrize(
    ("runs", "interval"),
    [(50, (2240.68, 2809.31)), (24, (492.95, 683.05)), (51, (2333.64, 2919.36))],
)
def test_the_critical_intervals_are_the_papers(runs, interval):
    assert statistics.critical_interval(runs, runs) == pytest.approx(interval, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_the_statistic_is_scipys_with_ties(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(12, size=24), rng.integers(9, size=31)
    u = stats.mannwhitneyu(first, second).statistic
    assert statistics.rank_sum(first, second) == u + 24 * 25 / 2
    assert statistics.superiority(first, second).value == pytest.approx(u / (24 * 31))


def test_bootstrap_intervals_are_near_the_t_interval():
    first, second = np.random.default_rng(0).normal(size=(2, 200))
    wanted = stats.ttest_ind(first, second).confidence_interval()
    assert statistics.difference(first, second)[1:3] == pytest.approx(tuple(wanted), abs=0.02)


def test_verdicts_follow_the_intervals():
    effects = [
        Effect(0.5, low, high, 0.5)
        for low, high in ((0.6, 0.8), (0.4, 0.6), (0.2, 0.6), (0.2, 0.4))
    ]
    assert [e.is_above() for e in effects] == ["held", "undecided", "undecided", "not held"]
    assert [e.is_absent() for e in effects] == ["not held", "held", "undecided", "not held"]
    assert statistics.overall(["held", "undecided"]) == "undecided"


def test_the_tasks_have_their_known_counts():
    rng = np.random.default_rng(0)
    monks = [monk(number, rng) for number in (1, 2, 3)]
    assert [task.labels.sum() for task in monks] == [216, 142, 228]
    assert [(task.labels[task.training] != task.training_labels).sum() for task in monks] == [
        0,
        0,
        6,
    ]
    tasks = paper_tasks(rng)
    assert [task.labels.sum() for task in tasks.values()] == [3, 1, 2, 16, 1, 16, 22, 4]
    assert [len(task.unseen) for task in tasks.values()] == [0, 0, 0, 20, 20, 20, 20, 0]
