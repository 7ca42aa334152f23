"""Which back end runs, and why."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from typing import NamedTuple

import jax

from gpsajax.errors import OptionError
from gpsajax.evaluate import BACKENDS
from gpsajax.evaluate.tuned.host import Host


class BackendWarning(UserWarning):
    """There is a GPU, but the `cuda` back end is not used on it."""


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
    _start_jax()
    device = jax.config.values["jax_default_device"]
    platform = jax.default_backend() if device is None else getattr(device, "platform", device)
    return "gpu" if platform == "cuda" else platform


@cache
def _start_jax() -> None:
    """With a driver that its plugin refuses, JAX would refuse the CPU too."""
    try:
        jax.devices()
    except RuntimeError as error:
        jax.config.update("jax_platforms", "cpu")
        message = f"Using only the CPU, because JAX cannot start its other devices. {error}"
        warnings.warn(message, BackendWarning, stacklevel=2)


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
    """Raise unless the host gives the right outputs and normal equations for a known filter.

    That takes in both precisions, several lanes and windows, feedback, a function and barriers.
    """
    from gpsajax.evaluate.self_test import check_gram, check_outputs

    check_outputs(host)
    with jax.enable_x64():
        check_gram(host)
