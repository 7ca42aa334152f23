"""Run one function on each of several devices, for independent runs."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from gpsajax.evaluate.backends import default_platform
from gpsajax.trees.tensors import take


def spread(function: Callable[..., Any], in_axes: Sequence[int | None] | int = 0) -> Any:
    """Like `jax.jit(jax.vmap(function, in_axes))`, with the batch shared among all the devices.

    `in_axes` has a 0 or a None for each argument. The batch may have any size. Each device
    leaves a `while_loop` as soon as its own runs are done.
    """

    @jax.jit
    @wraps(function)
    def batched(*arguments: Any) -> Any:
        axes = [in_axes] * len(arguments) if isinstance(in_axes, int) else list(in_axes)
        if len(axes) != len(arguments) or 0 not in axes or set(axes) - {0, None}:
            raise ValueError("in_axes needs a 0 or a None for each argument, and at least one 0.")
        own = {k: argument for k, argument in enumerate(arguments) if axes[k] == 0}
        shared = {k: argument for k, argument in enumerate(arguments) if k not in own}
        runs = len(jax.tree.leaves(own)[0])
        # Among several processes, no device may sit out.
        devices = jax.devices(default_platform())[: runs if jax.process_count() == 1 else None]
        mesh, whole, split = Mesh(devices, ("devices",)), PartitionSpec(), PartitionSpec("devices")
        # The last device is filled up with repeats, whose results are dropped.
        places = np.minimum(np.arange(runs + -runs % mesh.size), runs - 1)

        def local(shared: dict[int, Any], own: dict[int, Any]) -> Any:
            return jax.vmap(function, tuple(axes))(*map((shared | own).get, range(len(axes))))

        # A kernel's call says nothing of which axes its result varies over, so that goes unchecked.
        specs: Any = {"in_specs": (whole, split), "out_specs": split, "check_vma": False}
        results = jax.shard_map(local, mesh=mesh, **specs)(shared, take(own, places))
        return take(results, slice(runs))

    return batched
