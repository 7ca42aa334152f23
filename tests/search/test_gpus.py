"""Searches with a stand-in for a GPU: the cuda host, whose launches go to the emulator or fail."""

import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
import pytest

import gpsajax as gp
from gpsajax.evaluate import backends
from gpsajax.model.simulation import simulate
from gpsajax.runtime import compile_cache, sites
from gpsajax.search import helper, recipe, run
from gpsajax.search.cohorts import Cohort, stacked
from gpsajax.search.fronts import Fronts
from gpsajax.signals.dataset import Dataset
from gpsajax.signals.recordings import Recording
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.regress import Regression
from gpsajax.trees.tensors import take

pytest.importorskip("numba_cuda_mlir")
from gpsajax.evaluate.tuned import cuda
from tests.emulator.device import EmulatedHost

X = np.random.default_rng(0).uniform(-2, 2, (40, 2))
Y = np.tanh(X[:, 0] * X[:, 1]) * X[:, 0] + 0.3 * X[:, 1]
SIZES = {"population": 8, "max_nodes": 12, "operators": "+ * tanh"}
ISLANDS = 3  # So many fill one multiprocessor.

card = SimpleNamespace()


class StandIn(EmulatedHost):
    """Compiled programs outlive a test, so `card` says how it behaves now."""

    def launch(self, codes, plan, call):
        card.launches += 1
        if card.launches > card.sound_launches:
            cuda.CudaHost.launch(self, codes, plan, mock.MagicMock(device=0))  # It has a stream.
        else:
            super().launch(codes, plan, call)


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    card.launches, card.sound_launches, card.host = 0, np.inf, StandIn
    real_host, real_name = backends.host_named, compile_cache._lasting_name
    obstacle, cpu = cache(backends.cuda_obstacle.__wrapped__), jax.devices("cpu")[0]
    monkeypatch.setattr(sites, "accelerator_site", lambda *_: sites.gpu_of([cpu], 1, 2**33))
    monkeypatch.setattr(backends, "cuda_obstacle", lambda _: obstacle("gpu"))
    monkeypatch.setattr(
        backends, "host_named", lambda name: card.host() if name == "cuda" else real_host(name)
    )
    # Another process would not know the emulator's handlers.
    monkeypatch.setattr(
        compile_cache,
        "_lasting_name",
        lambda n, key: None if "cuda" in str(key) else real_name(n, key),
    )
    for name in ("Stream", "ObjectCode"):
        monkeypatch.setattr(cuda, name, mock.Mock())
    monkeypatch.setattr(cuda, "_loaded", cuda._loaded.__wrapped__)
    monkeypatch.setattr(cuda, "launch", mock.Mock(side_effect=RuntimeError("LAUNCH_FAILED")))
    yield
    for thread in helpers():
        thread.join()


def helpers():
    return [thread for thread in threading.enumerate() if thread.name == "gpsajax GPU"]


def search(has_ended=None, **options):
    """The model, and what was said. The clock is the budget, but too long to move a last bit."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        if has_ended:
            options |= {"max_seconds": 1e30, "callback": lambda report: has_ended(report, said)}
        model = gp.SymbolicRegressor(random_state=1, **SIZES, **options).fit(X, Y).model_
    return model, [str(warning.message) for warning in said]


def once_it_has_said_why(report, said):
    for thread in helpers():
        thread.join(0.1)
    return bool(said) and report.generation >= 12


def on_the_cpu_alone(model):
    last = model.provenance.generations
    return search(lambda report, _: report.generation >= last, backend="cpu")[0]


def error(model):
    return np.mean((model.predict(X).ravel() - Y) ** 2)


@pytest.mark.parametrize(
    ("stage", "reason"),
    [
        ("import", "numba_cuda_mlir is not installed"),
        ("compile", "no libnvvm"),
        ("load", "NO_BINARY_FOR_GPU"),
        ("launch", "LAUNCH_FAILED"),
        ("a later launch", "LAUNCH_FAILED"),
    ],
)
def test_a_failing_gpu_costs_nothing_and_is_named_once(monkeypatch, stage, reason):
    card.sound_launches = 4 if stage == "a later launch" else 0
    if stage == "import":
        card.host = mock.Mock(side_effect=ModuleNotFoundError(name="numba_cuda_mlir"))
    if stage == "compile":
        monkeypatch.setattr(cuda, "compile_kernel", mock.Mock(side_effect=OSError("no libnvvm")))
    if stage == "load":
        cuda.ObjectCode.from_cubin.side_effect = RuntimeError("NO_BINARY_FOR_GPU")
    model, [said] = search(once_it_has_said_why)
    assert reason in said
    assert ("self-test" in said) == (stage in ("compile", "load", "launch"))
    alone = on_the_cpu_alone(model)
    assert (model.formula, model.provenance.backend) == (alone.formula, "cpu")
    assert model.provenance.evaluations == alone.provenance.evaluations


def test_a_gpu_that_still_compiles_is_not_waited_for():
    compiled = threading.Event()
    card.host = lambda: compiled.wait()
    try:
        model, [said] = search(lambda report, _: bool(helpers()) and report.generation >= 12)
    finally:
        compiled.set()
    assert "not ready in time" in said
    assert model.formula == on_the_cpu_alone(model).formula


def test_a_slow_gpu_is_dropped():
    model, [said] = search(once_it_has_said_why)  # The emulator is slow indeed.
    assert "It was the slower" in said
    assert error(model) < 1e-10


def test_a_gpu_with_wrong_losses_is_dropped(monkeypatch):
    def flattering(islands, real=helper.Islands.own_fronts):
        fronts = real(islands)
        return fronts._replace(losses=fronts.losses / (1 + (islands.count > 1)))

    monkeypatch.setattr(helper.Islands, "own_fronts", flattering)
    model, [said] = search(once_it_has_said_why)
    assert "Its results differ from the CPU's" in said
    assert model.formula == on_the_cpu_alone(model).formula


def test_what_a_gpu_finds_reaches_the_model(monkeypatch):
    """The CPU's islands stand still here, so whatever improves comes from the GPU."""
    best, step = [], Cohort.step
    monkeypatch.setattr(helper, "_require_faster", lambda *_: None)

    def only_on_the_gpu(cohort, numbers, done):
        is_gpu = len(cohort.niches) > 1
        return step(cohort, numbers, done) if is_gpu else cohort.restore(cohort.state)

    def has_improved(report, said):
        time.sleep(0.05)
        best.append(report.best_loss)
        return bool(said) or best[-1] < best[0] / 4 or report.seconds > 120

    monkeypatch.setattr(Cohort, "step", only_on_the_gpu)
    model, said = search(has_improved)
    assert (said, model.provenance.backend) == ([], "cpu and cuda")
    assert error(model) < error(search(generations=0)[0]) / 2


def test_a_whole_search_on_the_ptx_goes_as_on_the_cpu():
    reports = {"cuda": [], "cpu": []}
    for backend, own in reports.items():
        model, said = search(backend=backend, islands=ISLANDS, generations=11, callback=own.append)
        assert (said, model.provenance.backend) == ([], backend)
    # The self-test, the first fit, and a screening and a fit for each step of all 12 populations.
    assert 2 + 1 + 2 * 11 <= card.launches <= 2 + 1 + 2 * 11 * 3
    (first, *_, last), wanted = reports.values()
    assert (first.best_loss, first.size) == pytest.approx((wanted[0].best_loss, wanted[0].size))
    assert last.best_loss < first.best_loss / 2


def test_a_large_search_starts_on_the_gpu_and_goes_on_without_it(monkeypatch):
    monkeypatch.setattr(run, "_LARGE", ISLANDS * SIZES["population"])
    assert search(islands=ISLANDS, generations=1)[0].provenance.backend == "cuda"
    card.sound_launches = card.launches + 4
    model, [said] = search(islands=ISLANDS, generations=11)
    assert "LAUNCH_FAILED" in said
    assert (model.provenance.backend, model.provenance.generations) == ("cpu", 11)


def test_a_counted_search_repeats_with_or_without_a_gpu():
    (model, said), (alone, _) = (search(generations=5, backend=name) for name in ("auto", "cpu"))
    assert (model.formula, said, card.launches) == (alone.formula, [], 0)


def test_each_population_of_a_launch_has_its_own_weights():
    options = SearchOptions(seed=0, population=8, max_nodes=12, operators=("+", "*", "tanh"))
    task = Regression.pose(Dataset(("a", "b"), ("y",), [Recording(X, Y[:, None])]), options)
    site, windows = sites.accelerator_site(), Fronts(task).windows
    niches = len(task.niches)
    windows.weights[...] *= np.random.default_rng(0).integers(0, 3, windows.weights.shape)
    with ThreadPoolExecutor(1) as thread, site.entered():
        rows = np.divmod(np.arange(ISLANDS * niches), niches)
        evolutions = stacked(recipe.evolutions(task, "cuda"))
        cohort = Cohort(site, site.devices[0], thread, *rows, 0, evolutions, windows)
        cohort.populate(stacked(recipe.seeds_of(task, 8)))
        cohort.step(np.arange(niches)[:, None], 0.0)
        populations = jax.device_get(cohort.state.population)
    for row, niche in enumerate(cohort.niches):
        own = take(windows, niche)
        [formula] = gp.unpack(take(populations.trees, (row, slice(1))))
        errors = simulate(formula, own.inputs[:40, 0]) - own.targets[:40, 0]
        wanted = np.average(errors.ravel() ** 2, weights=own.weights[:40, 0])
        assert populations.losses[row, 0] == pytest.approx(wanted, abs=1e-12)
