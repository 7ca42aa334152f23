"""The 1997 paper's schemes: where a child's gains come from, and whether it learns."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from gpsajax.errors import OptionError
from gpsajax.evolve.sampling import random_gains
from gpsajax.trees.tensors import Trees


class Scheme(NamedTuple):
    """Gains that are not inherited are drawn at random, or else are all 1."""

    inherits: bool
    has_random_gains: bool
    learns: bool

    def first_gains(self, key: Array, trees: Trees) -> Trees:
        """The trees with gains that owe nothing to a parent."""
        gains = jnp.ones_like(trees.gains)
        if self.has_random_gains:
            gains = random_gains(key, gains.shape, gains.dtype)
        return trees._replace(gains=jnp.where(trees.ops != 0, gains, 0))

    def at_birth(self, key: Array, children: Trees) -> Trees:
        """The children with the gains that they are born with."""
        return children if self.inherits else self.first_gains(key, children)


SCHEMES = {
    "darwinian": Scheme(inherits=False, has_random_gains=True, learns=True),
    "darwinian-ones": Scheme(inherits=False, has_random_gains=False, learns=True),
    "lamarckian": Scheme(inherits=True, has_random_gains=True, learns=True),
    "rgnl": Scheme(inherits=True, has_random_gains=True, learns=False),
    "ngnl": Scheme(inherits=False, has_random_gains=False, learns=False),
    # For the 1995 paper, whose only gain other than 1 is the -1 of a negated expression.
    "fixed": Scheme(inherits=True, has_random_gains=False, learns=False),
}


def scheme_named(name: str) -> Scheme:
    """Look a scheme up."""
    if name.lower() not in SCHEMES:
        raise OptionError(f"There is no scheme {name!r}. Use one of: {', '.join(SCHEMES)}.")
    return SCHEMES[name.lower()]
