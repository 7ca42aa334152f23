"""One search with four islands, on other devices and in real processes that meet on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

import gpsajax as gp
from gpsajax.runtime import hosts, sites
from gpsajax.search import checkpoint
from gpsajax.search.budget import Budget
from gpsajax.search.islands import ROUND, Islands
from gpsajax.signals.dataset import Dataset
from gpsajax.signals.recordings import Recording
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.regress import Regression
from gpsajax.trees.tensors import take
from tests.cli.running import gpsajax, write_csv

A, B, NOISE = np.random.default_rng(0).uniform(-2, 2, (3, 200))
Y = np.sin(A * B) * A + 0.1 * NOISE


def command(folder, *more, islands=4):
    words = "regress", folder / "d.csv", "--generations", 32, "--backend", "cpu"
    return [*words, *(["--islands", islands] if islands else []), *more]


def essence(path):
    """The count of evaluations and the history change with the last bit of any fit."""
    model = gp.load(path)
    return model.formula, model.front, model.provenance.evaluations, model.provenance.history


@contextmanager
def started(words, devices=1):
    with subprocess.Popen(
        [sys.executable, "-m", "gpsajax", *map(str, words)],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def two_processes(words, only_second=()):
    with socket.create_server(("127.0.0.1", 0)) as server:
        shared = "--coordinator", f"127.0.0.1:{server.getsockname()[1]}", "--processes", 2
    with ExitStack() as stack:
        yield [
            stack.enter_context(started([*words, *shared, "--process-id", k, *only_second * k]))
            for k in range(2)
        ]


def ended(process, seconds=200):
    out, err = process.communicate(timeout=seconds)
    return process.returncode, out, err


def wait_for(process, generation):
    next(line for line in process.stderr if f'"generation": {generation},' in line)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("islands")
    write_csv(folder / "d.csv", a=A, b=B, y=Y)
    assert gpsajax(*command(folder, "--seed", 5, "--out", folder / "whole.json")).status == 0
    return folder


def test_a_seed_gives_one_model_on_one_two_and_four_devices(folder):
    for devices, islands in ((2, 4), (4, None)):
        out = folder / f"{devices}.json"
        with started(command(folder, "--seed", 5, "--out", out, islands=islands), devices) as run:
            assert ended(run)[0] == 0
        assert essence(out) == essence(folder / "whole.json")


def test_islands_need_not_divide_among_the_devices(folder):
    words = command(folder, "--seed", 5, "--generations", 11, islands=3)
    with started([*words, "--out", folder / "ragged.json"], 2) as ragged:
        gpsajax(*words, "--out", folder / "3.json")
        assert ended(ragged)[0] == 0
    assert essence(folder / "ragged.json") == essence(folder / "3.json")


def test_when_a_process_is_killed_the_other_says_so_and_a_restart_resumes(folder):
    kept, out, log = folder / "kept", folder / "resumed.json", folder / "log"
    words = command(folder, "--checkpoint", kept, "--out", out)
    with two_processes([*words, "--seed", 5, "--log", "/dev/stderr"]) as (first, second):
        wait_for(first, 2 * ROUND)
        second.kill()
        status, _, err = ended(first, 2 * hosts.SILENT_SECONDS)
    assert (status, out.exists()) == (2, False)
    assert "Error: Another process of this search was lost" in err
    shutil.copytree(kept, folder / "copy")

    with two_processes([*words, "--log", log], ("--out", folder / "never.json")) as (first, second):
        (status, shown, _), quiet = ended(first), ended(second)
    assert (status, shown.startswith("Front of size"), quiet) == (0, True, (0, "", ""))
    assert not (folder / "never.json").exists()
    assert json.loads(log.read_text().splitlines()[0])["generation"] > ROUND
    assert essence(out) == essence(folder / "whole.json")

    # On one device, where the default would be one island.
    alone = command(folder, "--checkpoint", folder / "copy", "--out", out, islands=None)
    assert "has --islands 4" in gpsajax(*alone, "--islands", 2).err
    out.unlink()
    gpsajax(*alone)
    assert essence(out) == essence(folder / "whole.json")


def test_a_signal_to_one_process_stops_both_with_a_model(folder):
    out = folder / "stopped.json"
    words = command(
        folder, "--seed", 5, "--generations", 10**6, "--log", "/dev/stderr", "--out", out
    )
    with two_processes(words) as (first, second):
        wait_for(first, ROUND)
        second.send_signal(signal.SIGTERM)
        assert (ended(first)[0], ended(second)[0]) == (0, 0)
    assert gp.load(out).provenance.stopped_by == "an interrupt"


def test_processes_with_other_options_are_refused(folder):
    with two_processes(command(folder), ("--loss", "huber")) as (first, _):
        status, _, err = ended(first)
    assert (status, "Processes 0 and 1 differ in --loss" in err) == (2, True)


def test_a_checkpoint_of_version_1_opens_whole(tmp_path):
    stored = shutil.copytree(Path(__file__).with_name("checkpoint_1"), tmp_path / "stored")
    words = "regress", stored / "data.csv", "--population", 3, "--max-nodes", 3, "--generations", 5
    result = gpsajax(*words, "--checkpoint", stored)
    assert "y = 3*a*b" in result.out.replace("b*a", "a*b")
    assert "seed 7" in result.out

    options = SearchOptions(seed=7, islands=2, population=3, max_nodes=3)
    task = Regression.pose(
        Dataset(("a", "b"), ("y",), [Recording(np.c_[A, B], Y[:, None])]), options
    )
    saved = checkpoint.open_checkpoint(stored)
    with Islands(task, sites.cpu_site()) as islands:
        islands.restore(saved.turn, saved.evaluations, checkpoint.resume(stored, saved.identity)[1])
        fronts = islands.states().front
    assert (islands.generation, fronts.losses.shape) == (5, (2, 4, 3))
    best = np.unravel_index(fronts.losses[..., 2].argmin(), (2, 4))
    assert [node.kind for node in gp.unpack(take(fronts.trees, (*best, 2)))[0]] == ["*", "x", "x"]


def test_migrants_go_round_the_ring_and_the_merged_front_has_every_islands_best():
    options = SearchOptions(seed=5, islands=4, backend="cpu")
    task = Regression.pose(
        Dataset(("a", "b"), ("y",), [Recording(np.c_[A, B], Y[:, None])]), options
    )
    with Islands(task, sites.cpu_site()) as islands:
        budget = Budget(options, 60)
        islands.populate(budget)
        islands.advance(0.0, budget)
        # Each island's best is made unbeatable, and told apart by its loss.
        states = islands.states()
        states.population.losses[:, :, 0] = 10.0 ** -(8 + np.arange(4)[:, None])
        arrays = jax.tree.leaves([take(states, np.s_[:, n]) for n in range(len(task.niches))])
        islands.restore(islands.turn, 0, arrays)
        islands.migrate()
        fronts, states = islands.fronts(), islands.states()
    for niche, front in enumerate(fronts):
        for island, losses in enumerate(states.population.losses[:, niche]):
            assert {round(-np.log10(loss)) - 8 for loss in losses[:2]} == {island, (island - 1) % 4}
        each = states.front.losses[:, niche]
        assert len({row.tobytes() for row in each}) == 4
        for formula, error in front:
            assert error == pytest.approx(np.log(each[:, len(formula) - 1].min()))
        assert front[-1][1] == pytest.approx(np.log(each.min()))


@pytest.mark.parametrize(("visible", "taken"), [("3", [0]), ("0,1", None), ("", None)])
def test_a_task_that_sees_one_gpu_takes_that_one(monkeypatch, visible, taken):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with mock.patch("jax.distributed.initialize") as initialize, mock.patch("jax.config.update"):
        hosts.join(None, None, None)
    assert initialize.call_args.kwargs["local_device_ids"] == taken
