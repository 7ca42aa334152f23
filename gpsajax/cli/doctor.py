"""`gpsajax doctor`."""

import platform
import warnings

_PACKAGES = ("jax", "jaxlib", "numba", "numpy", "scipy", "numba-cuda-mlir", "cuda-core")


def doctor() -> None:
    """Show the devices, the back end in use and why, and the versions."""
    from importlib import metadata

    import jax

    import gpsajax
    from gpsajax.cache import cache_folder
    from gpsajax.evaluate import backends

    with warnings.catch_warnings(action="ignore", category=backends.BackendWarning):
        name, reason = backends.choose_backend()
    print("gpsajax", gpsajax.__version__, "on Python", platform.python_version())
    print("devices:", ", ".join(f"{device} ({device.device_kind})" for device in jax.devices()))
    print(f"back end: {name}, because {reason}")
    if host := backends.tuned_host(name):
        backends.self_test(host)
        print("self-test: passed")
    if name == "cpu":
        print("cuda: not used, because", backends.cuda_obstacle("cpu"))
    elif name == "jax":
        print("searches: on the cpu back end, unless --backend names another")
    print(
        "cache:", cache_folder() or "none, as its folder cannot be written (set GPSAJAX_CACHE_DIR)"
    )
    for package in _PACKAGES:
        try:
            print(f"{package}: {metadata.version(package)}")
        except metadata.PackageNotFoundError:
            print(f"{package}: not installed")
