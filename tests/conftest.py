import gc
import os
from importlib.util import find_spec

import jax
import numpy as np
import pytest
from hypothesis import settings

from gpsajax.evaluate import backends
from gpsajax.runtime.jax_settings import has_nvidia_driver

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Most of the tests' time would go to optimising programs that then run for an instant.
if not has_nvidia_driver():
    os.environ.setdefault(
        "XLA_FLAGS",
        "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
        " --xla_cpu_parallel_codegen_split_count=1",
    )
    os.environ.setdefault("NUMBA_OPT", "1")
gc.set_threshold(50_000)  # As in the command line.

HAS_GPU = jax.default_backend() == "gpu"


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu") and not HAS_GPU:
            item.add_marker(pytest.mark.skip(reason="there is no GPU"))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory, worker_id):
    """Tests neither read nor fill the user's cache. The workers share one."""
    own = tmp_path_factory.getbasetemp()
    folder = own if worker_id == "master" else own.parent
    os.environ.setdefault("GPSAJAX_CACHE_DIR", str(folder / "cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def cuda_compiler():
    if not find_spec("numba_cuda_mlir"):
        pytest.skip("numba-cuda-mlir is not available on this platform")


@pytest.fixture(params=["jax", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    with jax.default_device(jax.devices("cpu")[0] if request.param == "cpu" else None):
        yield request.param


@pytest.fixture
def emulated_cuda(cuda_compiler, monkeypatch):
    """Make the back end 'cuda' run its real PTX in an emulator."""
    from tests.emulator.device import EmulatedHost

    real_host = backends.host_named
    monkeypatch.setattr(backends, "cuda_obstacle", lambda platform: None)
    monkeypatch.setattr(
        backends, "host_named", lambda name: EmulatedHost() if name == "cuda" else real_host(name)
    )
    with jax.default_device(jax.devices("cpu")[0]):
        yield "cuda"
