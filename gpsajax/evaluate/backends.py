"""Which back end runs, and why."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from typing import NamedTuple

import jax
import numpy as np

from gpsajax.errors import OptionError
from gpsajax.evaluate import BACKENDS
from gpsajax.evaluate.tuned.host import Host


class BackendWarning(UserWarning):
    """A GPU cannot use the `cuda` back end, and so runs the slower `jax` one."""


class Choice(NamedTuple):
    """A back end, never `auto`, and the reason for it."""

    name: str
    reason: str


def choose_backend(name: str = "auto") -> Choice:
    """Resolve `auto` for JAX's default device, or check that the named back end can run on it."""
    if name not in BACKENDS:
        raise OptionError(f"There is no back end {name!r}. Use one of: {', '.join(BACKENDS)}.")
    platform = default_platform()
    if name == "auto":
        return _automatic(platform)
    if name == "cpu" and platform != "cpu":
        raise OptionError(
            "The cpu back end needs its arrays on the CPU: "
            "work inside `with jax.default_device('cpu'):`."
        )
    if name == "cuda" and (obstacle := cuda_obstacle(platform)):
        raise OptionError(f"The cuda back end cannot run: {obstacle}. Use the back end 'auto'.")
    return Choice(name, "it was asked for")


def tuned_host(name: str) -> Host | None:
    """The host of a tuned back end, or None for `jax`. Compilers are imported only now."""
    chosen = choose_backend(name).name
    return None if chosen == "jax" else host_named(chosen)


def host_named(name: str) -> Host:
    """The host of `cpu` or `cuda`, whether it can run here or not."""
    return import_module(f"gpsajax.evaluate.tuned.{name}").HOST


def default_platform() -> str:
    """That of JAX's default device."""
    device = jax.config.values["jax_default_device"]
    platform = jax.default_backend() if device is None else getattr(device, "platform", device)
    return "gpu" if platform == "cuda" else platform


@cache
def _automatic(platform: str) -> Choice:
    if platform == "cpu":
        return Choice("cpu", "JAX's default device is the CPU")
    if platform != "gpu":
        return Choice("jax", f"there is no tuned back end for a {platform} device")
    if obstacle := cuda_obstacle(platform):
        message = f"Using the slower jax back end on this GPU, because {obstacle}."
        warnings.warn(message, BackendWarning, stacklevel=2)
        return Choice("jax", obstacle)
    return Choice("cuda", "the GPU passed a self-test")


@cache
def cuda_obstacle(platform: str) -> str | None:
    if platform != "gpu":
        return "JAX has no GPU (for an NVIDIA one, install the cuda12 or cuda13 extra)"
    try:
        # A new thread is outside whatever JAX is tracing now, so the test really runs.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(lambda: self_test(host_named("cuda"))).result()
    except ImportError as error:
        return f"{error.name} is not installed (install the cuda12 or cuda13 extra)"
    except Exception as error:  # A driver or a compiler can fail in any way.
        return f"its self-test failed ({type(error).__name__}: {error})"
    return None


def self_test(host: Host) -> None:
    """Raise unless the host compiles and runs y[t] = x[t] - 0.7 y[t-1] rightly."""
    from gpsajax.evaluate.lowering import lower
    from gpsajax.evaluate.machine import signal_rows
    from gpsajax.evaluate.tuned import kernels
    from gpsajax.evaluate.windows import make_windows
    from gpsajax.trees.paper_notation import parse_paper
    from gpsajax.trees.tensors import pack
    from gpsajax.trees.vocabulary import Vocabulary

    formula = parse_paper("([0.5] + ([2.0] X0 [-1.4] Y1))")
    vocabulary = Vocabulary.covering([formula])
    trees, impulse = pack([formula], vocabulary), np.eye(8)[0]
    rows = signal_rows(make_windows(impulse, impulse), vocabulary, trees.gains.dtype)
    live = jax.numpy.ones(1, np.int32)
    response = kernels.outputs(host, lower(trees, vocabulary), trees.gains[..., None], rows, live)
    if not np.allclose(np.ravel(response), (-0.7) ** np.arange(8), rtol=1e-5):
        raise RuntimeError("a known filter gave a wrong response")
