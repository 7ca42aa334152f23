import hashlib
import json
import os
import subprocess
import sys

import jax
import numpy as np

import gpsajax as gp
from gpsajax import cache
from gpsajax.learn.refit import Refit

START = """
import json, sys, jax, numba.core.event, numpy as np, gpsajax as gp
from gpsajax.learn.refit import Refit
if "read-only" in sys.argv:  # Permissions do not bind the superuser.
    import gpsajax.cache
    gpsajax.cache.cache_folder = lambda name="": None
traced = []
jax.monitoring.register_event_duration_secs_listener(lambda *_, **k: traced.extend(k.values()))
with jax.enable_x64(), numba.core.event.install_recorder("numba:run_pass") as passes:
    windows = gp.make_windows([2], [1], dtype=float)
    loss = Refit(gp.Vocabulary(("+",)), 3, "cpu").losses([gp.parse_paper("+ X0 X0")], windows)
print(json.dumps([loss.item(), bool(passes.buffer), "_losses" in traced]))
"""


def test_the_cache_survives_a_race_and_damage_and_serves_when_read_only(tmp_path):
    def start(*words):
        environment = os.environ | {"GPSAJAX_CACHE_DIR": str(tmp_path), "JAX_PLATFORMS": "cpu"}
        command = [sys.executable, "-W", "error", "-c", START, *words]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)

    def result(process):
        return json.loads(process.communicate()[0])

    assert [result(racer)[0] for racer in [start(), start()]] == [9, 9]
    assert result(start("read-only")) == [9, False, False]
    for path in tmp_path.glob("*/*"):
        path.write_bytes(path.read_bytes()[:-9])
    assert result(start()) == [9, True, True]
    assert all(cache_is_whole(path) for path in tmp_path.glob("*/*"))


def cache_is_whole(path):
    content = path.read_bytes()
    return hashlib.sha256(content[32:]).digest() == content[:32]


def test_a_cache_that_cannot_be_made_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPSAJAX_CACHE_DIR", str(tmp_path / "file" / "cache"))
    cache.write("kernels", "name", b"code")
    assert cache.read("kernels", "name") is None


def test_a_program_is_not_taken_for_one_with_another_function_of_the_same_name():
    def measured(operator, loss):
        gp.define_operator(operator, "bend")
        formula, trials = gp.parse_infix("bend(x)"), Refit(gp.Vocabulary(("bend",)), 2, "jax")
        with jax.enable_x64():
            windows = gp.make_windows([3], [1], dtype=np.float64)
            return trials.losses([formula], windows, loss).item()

    squared = gp.LOSSES["squared"]
    assert [measured(f, squared) for f in (lambda x: 2 * x, lambda x: x * x)] == [25, 64]
    own = gp.Loss(lambda m, a, b, _: a - b), gp.Loss(lambda m, a, b, _: a + b)
    assert [measured(lambda x: x * x, loss) for loss in own] == [8, 10]
