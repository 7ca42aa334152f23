"""Who breeds and who survives. Populations are kept sorted, best first, so both work on ranks."""

from typing import Protocol

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from gpsajax.errors import OptionError
from gpsajax.settings import pytree, static


class Selection(Protocol):
    """A pytree of settings that picks parents."""

    def __call__(self, luck: Array) -> Array:
        """Map numbers that are uniform in [0, 1) to places in [0, 1), 0 being the best."""
        ...


@pytree
class Tournament:
    """The best of `size` individuals, drawn with replacement."""

    size: ArrayLike = 4

    def __call__(self, luck: Array) -> Array:
        """The least of `size` uniform numbers has this distribution, so none need be drawn."""
        return -jnp.expm1(jnp.log1p(-luck) / self.size)


@pytree
class Rank:
    """Whitley's linear ranking. The best is `bias` times as likely as the median, from 1 to 2."""

    bias: ArrayLike = 1.75

    def __call__(self, luck: Array) -> Array:
        """(b - sqrt(b^2 - 4 (b - 1) u)) / (2 (b - 1)), in a form that also holds at b = 1."""
        bias = jnp.asarray(self.bias)
        return 2 * luck / (bias + jnp.sqrt(bias**2 - 4 * (bias - 1) * luck))


class Replacement(Protocol):
    """How a generation turns over. The best of the parents that stay and the children survive."""

    def counts(self, population: int) -> tuple[int, int]:
        """How many of the best parents stay in the running, and how many children are born."""
        ...


@pytree
class Generational:
    """Children replace all but the `elites`."""

    elites: int = static(1)

    def counts(self, population: int) -> tuple[int, int]:
        """See `Replacement`."""
        if not 0 <= self.elites < population:
            raise OptionError(f"There must be fewer elites than the {population} individuals.")
        return self.elites, population - self.elites


@pytree
class SteadyState:
    """A batch of children is born, and each that beats one of the worst takes its place."""

    children: int = static(32)

    def counts(self, population: int) -> tuple[int, int]:
        """See `Replacement`."""
        if self.children < 1:
            raise OptionError("A steady-state batch needs at least one child.")
        return population, self.children
