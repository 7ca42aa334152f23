import dataclasses

import jax
import numpy as np
import pytest

import gpsajax as gp
from gpsajax.learn.refit import PLAIN, Refit
from gpsajax.search.finalists import Finalist
from gpsajax.search.selection import ModelSelection
from gpsajax.signals.cutting import rows_to_windows, to_windows
from gpsajax.signals.dataset import Dataset
from gpsajax.signals.recordings import Recording
from gpsajax.tasks.identify import Identification
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.seeds.friction import friction_seeds


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


def recording_of(text, noise, rows=400):
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, (rows, 1))
    return Recording(u, gp.Model.from_text(text).predict(u) + rng.normal(0, noise, (rows, 1)))


def chosen_among(recording, *texts):
    task = Identification.pose(Dataset(("x",), ("y",), [recording]), SearchOptions(seed=0))
    finalists = [Finalist(task.scaling.to_search_units(gp.parse_infix(text))) for text in texts]
    return ModelSelection(task, "auto", refits=True).choose(finalists)


@pytest.mark.parametrize(
    "as_windows",
    [lambda r: to_windows([r], 0, dtype=np.float64), lambda r: rows_to_windows([r], np.float64)],
)
def test_cross_validating_a_linear_model_is_refitting_it_eight_times(as_windows):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 3)), rng.normal(size=(40, 1))
    misses = []
    for block in np.split(np.arange(40), 8):
        gains = np.linalg.lstsq(np.delete(x, block, 0), np.delete(y, block, 0))[0]
        misses.append(x[block] @ gains - y[block])
    refit, formula = (
        Refit(gp.Vocabulary(("+",), 3), 5, "auto"),
        gp.parse_infix("a + b + c", list("abc")),
    )
    got = refit.cross_validated([formula], as_windows(Recording(x, y)), PLAIN)
    assert got[0] == pytest.approx(np.mean(np.square(misses)), rel=1e-4)


def test_the_true_form_is_refitted_and_beats_both_a_padded_one_and_the_baseline():
    guess = "0.5*y[t-1] + tanh(x[t-1])"
    model = chosen_among(
        recording_of("0.8*y[t-1] + 0.5*tanh(3*x[t-1])", 0.02), f"{guess} + 0.1*x[t-5]*x[t-7]", guess
    )
    assert [node.gain for node in model.formula] == pytest.approx([1, 0.8, 0.5, 3], rel=0.03)


def test_on_a_slow_record_a_formula_that_input_noise_ruins_is_passed_over():
    time, rng = np.arange(3000)[:, None], np.random.default_rng(0)
    u = np.sin(time / 400) + 0.3 * np.sin(time / 90)
    sturdy = "0.99*y[t-1] + 0.01*x[t-1]"
    fragile = f"{sturdy} + 30*x[t] - 60*x[t-1] + 30*x[t-2]"
    recording = Recording(u, rng.normal(gp.Model.from_text(fragile).predict(u), 0.01))
    task = Identification.pose(Dataset(("x",), ("y",), [recording]), SearchOptions(seed=0))
    finalists = [Finalist(task.scaling.to_search_units(gp.parse_infix(sturdy)))]
    finalists.append(Finalist(task.scaling.to_search_units(gp.parse_infix(fragile))))
    shaken, errors = rng.normal(u, 0.015), []
    for each in (task, dataclasses.replace(task, jitter=0.0)):
        model = ModelSelection(each, "auto", refits=False).choose(finalists)
        errors.append(model.score(shaken, recording.targets)["rmse"])
    assert errors[0] < 0.2 < errors[1]


def test_a_seed_is_the_mass_with_drag_that_made_the_data():
    text = "1.9*y[t-1] - 0.91*y[t-2] + 0.01*x[t-1] - 3*(y[t-1] - y[t-2])*abs(y[t-1] - y[t-2])"
    recording = recording_of(text, 0.0)
    seed = gp.Model.from_text("x").with_formula(friction_seeds([recording], [0], 2)[-1])
    np.testing.assert_allclose(seed.predict(recording.inputs), recording.targets, atol=1e-9)


def test_a_formula_whose_error_hangs_on_rounding_is_not_listed():
    text = "0.8*y[t-1] + x[t-1] + sin(1e30*x[t])"
    recording = recording_of("0.8*y[t-1] + x[t-1] + x[t]*x[t]", 0.0)
    task = Identification.pose(Dataset(("x",), ("y",), [recording]), SearchOptions(start=(text,)))
    refit = Refit(task.vocabulary, task.max_nodes, "auto")
    formulas = task.scaling.to_search_units(task.baseline.formula), gp.simplify(*task.starts)
    training = task.score(refit, [*map(Finalist, formulas)], False).training
    assert np.isinf(training).tolist() == [False, True]


def test_the_baseline_wins_when_nothing_beats_it():
    model = chosen_among(recording_of("0.8*y[t-1] + 0.5*x[t-1]", 0.0), "tanh(x[t-3])")
    assert model.formula == model.baseline.formula
    assert model.baseline.training_error < 1e-9


def test_a_model_that_fits_best_but_diverges_on_like_inputs_is_passed_over():
    # The input only ever rises, so nothing in the record shows that a fall has no root.
    u = np.cumsum(np.random.default_rng(0).uniform(0.01, 1, (400, 1)), axis=0)
    fragile = "0.5*y[t-1] + sqrt(x[t] - x[t-1])"
    model = chosen_among(Recording(u, gp.Model.from_text(fragile).predict(u)), fragile)
    assert min(entry.training_error for entry in model.front) < 1e-3 * model.baseline.training_error
    assert model.formula == model.baseline.formula
