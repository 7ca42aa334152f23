"""Whole searches, on systems of one shape so that they share their compiled code."""

import numpy as np
import pytest

import gpsajax as gp
from benchmarks import peers
from benchmarks.recovery import is_true_structure
from benchmarks.systems import WARMUP, generate
from gpsajax.search.budget import Budget
from gpsajax.search.identification import identification_problem
from gpsajax.search.options import SearchOptions
from gpsajax.search.supervisor import search
from gpsajax.signals.recordings import Recording


def identify(recordings, inputs, outputs, generations):
    options = SearchOptions(generations=generations, seed=0)
    return search(identification_problem(recordings, inputs, outputs, options), Budget(options, 0))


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
    baseline = identification_problem([system.training], ["u"], ["y"], SearchOptions()).baseline
    assert baseline.score(*system.test)["r2"] > 1 - 1e-12


def test_coupled_outputs_of_unlike_sizes_are_found_from_several_recordings():
    truth = gp.Model.from_text(
        "0.7*p[t-1] + tanh(u[t-1]); 0.5*q[t-1] + 400*p[t-1]", ["u"], ["p", "q"]
    )
    inputs = [np.random.default_rng(rows).uniform(-2, 2, (rows, 1)) for rows in (150, 220, 100)]
    *training, test = (Recording(u, truth.predict(u, [[3.0, -900.0]], warmup=1)) for u in inputs)
    figures = identify(training, ["u"], ["p", "q"], 12).score(*test)["targets"]
    assert min(figures["p"]["r2"], figures["q"]["r2"]) > 0.9999
