"""The one change of shape that every variation operator is made of."""

import jax
import jax.numpy as jnp
from jax import Array

from gpsajax.trees.tensors import Trees


def splice(host: Trees, cut: Array | int, donor: Trees, root: Array | int) -> tuple[Trees, Array]:
    """Put `donor`'s subtree at `root` in place of `host`'s subtree at `cut`, gains and all.

    Works on one individual. Returns `(child, fits)`; a child that would not fit is `host`.
    """
    capacity = host.capacity
    removed, added = host.sizes[cut], donor.sizes[root]
    fits = host.nodes - removed + added <= capacity
    removed, added = removed * fits, added * fits

    slot = jnp.arange(capacity, dtype=jnp.int32)
    is_ancestor = (slot < cut) & (slot + host.sizes > cut)
    host = host._replace(sizes=host.sizes + is_ancestor * (added - removed))

    # Positions in the host, then one slot of padding, then the donor.
    from_tail = jnp.minimum(slot - added + removed, capacity)
    from_donor = capacity + 1 + root + slot - cut
    source = jnp.where(slot < cut, slot, jnp.where(slot < cut + added, from_donor, from_tail))

    def gather(own: Array, given: Array) -> Array:
        return jnp.take(jnp.concatenate([own, jnp.zeros(1, own.dtype), given]), source, mode="clip")

    return jax.tree.map(gather, host, donor), fits
