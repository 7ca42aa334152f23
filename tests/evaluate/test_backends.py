import os
import subprocess
import sys
from functools import cache

import jax
import jax.numpy as jnp
import pytest

import gpsajax as gp
from gpsajax.evaluate import backends
from gpsajax.evaluate.tuned.cpu import CpuHost


class WrongHost(CpuHost):
    def run(self, kernel, items, effort, scratch, result, buffers):
        return jnp.zeros(result.shape, result.dtype)


def missing_compiler(name):
    raise ModuleNotFoundError(name="numba_cuda_mlir")


@pytest.fixture
def pretended_gpu(monkeypatch):
    monkeypatch.setattr(backends, "default_platform", lambda: "gpu")
    for name in ("_automatic", "cuda_obstacle"):
        monkeypatch.setattr(backends, name, cache(getattr(backends, name).__wrapped__))


def test_a_cpu_gets_the_cpu_back_end_and_refuses_cuda():
    with jax.default_device(jax.devices("cpu")[0]):
        assert backends.choose_backend().name == "cpu"
        with pytest.raises(gp.OptionError, match="no GPU"):
            backends.choose_backend("cuda")
    with pytest.raises(gp.OptionError, match="auto, cuda, cpu, jax"):
        backends.choose_backend("metal")


@pytest.mark.gpu
def test_a_gpu_gets_the_cuda_back_end():
    assert backends.choose_backend().name == "cuda"


@pytest.mark.parametrize(
    ("host", "reason"),
    [
        (missing_compiler, "numba_cuda_mlir is not installed"),
        (lambda _: WrongHost(), "wrong response"),
    ],
)
def test_a_gpu_that_cannot_use_cuda_falls_back_and_says_why_once(
    pretended_gpu, monkeypatch, host, reason
):
    monkeypatch.setattr(backends, "host_named", host)
    chosen = []
    with pytest.warns(backends.BackendWarning, match=reason) as caught:
        jax.jit(lambda: chosen.extend(backends.choose_backend().name for _ in range(3)))()
    assert chosen == ["jax"] * 3
    assert len(caught) == 1


SECOND_START = """
import jax, numba.core.event, numpy as np, gpsajax as gp
from gpsajax.cache import cache_xla_programs
cache_xla_programs()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
misses = []
jax.monitoring.register_event_listener(lambda name, **_: misses.append("cache_misses" in name))
vocabulary = gp.Vocabulary(("+",))
trees = gp.pack([gp.parse_paper("+ X0 X0")], vocabulary)
with numba.core.event.install_recorder("numba:run_pass") as passes:
    loss = gp.losses(gp.lower(trees, vocabulary), trees.gains[..., None], gp.make_windows([2], [1]))
print(loss.item(), bool(passes.buffer), any(misses))
"""


def test_a_second_process_compiles_nothing(tmp_path):
    environment = os.environ | {"GPSAJAX_CACHE_DIR": str(tmp_path), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", SECOND_START]
    runs = [subprocess.check_output(command, env=environment, text=True).split() for _ in range(2)]
    assert runs == [["9.0", "True", "True"], ["9.0", "False", "False"]]


OLD_DRIVER = """
import os, jax._src.xla_bridge as bridge, numpy as np, gpsajax as gp
def refuse():
    raise RuntimeError("CUDA driver version is insufficient")
bridge.register_backend_factory("refusing", refuse, priority=999, fail_quietly=False)
from gpsajax.evaluate.backends import choose_backend
print(choose_backend().name, choose_backend().name, os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"])
"""


def test_a_driver_that_jax_refuses_leaves_the_cpu():
    names = "JAX_PLATFORMS", "XLA_PYTHON_CLIENT_PREALLOCATE"
    environment = {name: value for name, value in os.environ.items() if name not in names}
    result = subprocess.run(
        [sys.executable, "-c", OLD_DRIVER], env=environment, capture_output=True, text=True
    )
    assert result.stdout.split() == ["cpu", "cpu", "false"]
    assert result.stderr.count("driver version is insufficient") == 1
