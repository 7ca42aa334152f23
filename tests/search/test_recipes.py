"""Whole searches, on systems of one shape so that they share their compiled code."""

import pytest

from benchmarks import peers
from benchmarks.recovery import is_true_structure
from benchmarks.systems import WARMUP, generate
from gpsajax.search.budget import Budget
from gpsajax.search.supervisor import search
from gpsajax.signals.dataset import Dataset
from gpsajax.tasks.identify import Identification
from gpsajax.tasks.options import SearchOptions


def identify(recordings, inputs, outputs, generations):
    options = SearchOptions(generations=generations, seed=0)
    return search(
        Identification.pose(Dataset(inputs, outputs, recordings), options), Budget(options, 0)
    )


@pytest.mark.parametrize("name", ["Hammerstein, tanh", "Wiener", "Bilinear"])
def test_the_true_structure_comes_back(name):
    system = generate(name, is_noisy=False, seed=0)
    assert is_true_structure(identify([system.training], ["u"], ["y"], 20), system)
    assert not is_true_structure(peers.arx(system.training, 1), system)


def test_a_noisy_resonator_is_no_worse_than_the_best_arx_model():
    system = generate("Resonator of order 8", is_noisy=True, seed=0)
    models = identify([system.training], ["u"], ["y"], 60), peers.arx(system.training, WARMUP)
    ours, arx = (peers.error(model, system.test, WARMUP) for model in models)
    assert ours <= arx


def test_a_long_dead_time_is_among_the_seeds():
    system = generate("Dead time", is_noisy=False, seed=0)
    baseline = Identification.pose(
        Dataset(("u",), ("y",), [system.training]), SearchOptions()
    ).baseline
    assert baseline.score(*system.test)["r2"] > 1 - 1e-12
