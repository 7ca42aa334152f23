"""Run one function on each of several devices, for islands and for independent runs."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gpsajax.evaluate.backends import default_platform
from gpsajax.trees.tensors import PyTree, take

AXIS = "devices"


def mesh_of(most: int | None = None) -> Mesh:
    """The devices of the default kind, up to `most`. Among several processes none may sit out."""
    devices = jax.devices(default_platform())
    return Mesh(devices[:most] if jax.process_count() == 1 else devices, (AXIS,))


def on_each_device(function: Callable[[Any, Any], Any], mesh: Mesh, shared: Any, own: Any) -> Any:
    """`function(shared, own[d])` on each device d, stacked. It may use collectives over `AXIS`."""

    def local(shared: Any, own: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf[None], function(shared, take(own, 0)))

    whole, split = PartitionSpec(), PartitionSpec(AXIS)
    # A kernel's call says nothing of which axes its result varies over, so that goes unchecked.
    return jax.shard_map(
        local, mesh=mesh, in_specs=(whole, split), out_specs=split, check_vma=False
    )(shared, own)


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
        mesh = mesh_of(runs)
        # The last device is filled up with repeats, whose results are dropped.
        places = np.minimum(np.arange(runs + -runs % mesh.size), runs - 1).reshape(mesh.size, -1)

        def local(shared: dict[int, Any], own: dict[int, Any]) -> Any:
            return jax.vmap(function, tuple(axes))(*map((shared | own).get, range(len(axes))))

        results = on_each_device(local, mesh, shared, take(own, places))
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[:runs], results)

    return batched


def placed(tree: PyTree, mesh: Mesh, *, is_split: bool) -> PyTree:
    """Arrays that every process holds whole, as a copy or else a row on each device."""
    sharding = NamedSharding(mesh, PartitionSpec(AXIS) if is_split else PartitionSpec())

    def place(leaf: Any) -> Any:
        if not jnp.ndim(leaf):
            return leaf
        return jax.make_array_from_callback(leaf.shape, sharding, np.asarray(leaf).__getitem__)

    return jax.tree.map(place, tree)


def part_on(mesh: Mesh, tree: PyTree) -> PyTree:
    """Of arrays on a larger mesh, what the only device of this one holds. Nothing is copied."""
    [device] = mesh.local_devices

    def part(leaf: Any) -> Any:
        if not isinstance(getattr(leaf, "sharding", None), NamedSharding):
            return leaf
        data = next(shard.data for shard in leaf.addressable_shards if shard.device == device)
        sharding = NamedSharding(mesh, leaf.sharding.spec)
        return jax.make_array_from_single_device_arrays(data.shape, sharding, [data])

    return jax.tree.map(part, tree)


def joined_rows(parts: Sequence[PyTree], mesh: Mesh) -> PyTree:
    """The rows on each of this process's devices, as arrays that are split over the whole mesh."""
    sharding = NamedSharding(mesh, PartitionSpec(AXIS))

    def join(*rows: Any) -> Any:
        shape = mesh.size, *rows[0].shape[1:]
        return jax.make_array_from_single_device_arrays(shape, sharding, list(rows))

    return jax.tree.map(join, *parts)


def local_rows(tree: PyTree) -> PyTree:
    """On the host, the rows that this process's devices hold."""
    return jax.tree.map(
        lambda leaf: np.concatenate([shard.data for shard in leaf.addressable_shards]), tree
    )
