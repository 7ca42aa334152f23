"""Who breeds and who survives. Populations are kept sorted, best first, so both work on ranks."""

from typing import Protocol

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from gpsajax.errors import OptionError
from gpsajax.evolve import sampling
from gpsajax.evolve.population import Population
from gpsajax.settings import pytree, static


class Selection:
    """The base of a pytree of settings that picks parents, and may rank individuals its own way.

    If it `sees_errors`, a population on data holds each sample's loss, at the cost of one pass.
    """

    sees_errors = False

    def __call__(self, luck: Array) -> Array:
        """Map numbers that are uniform in [0, 1) to places in [0, 1), 0 being the best."""
        return luck

    def parents(self, key: Array, population: Population, count: int) -> Array:
        """`[count, 2]` places in the population. By default, a call of this object gives them."""
        size = len(population.losses)
        places = self(sampling.uniform(key, (2, count)).T) * size
        return jnp.minimum(places.astype(jnp.int32), size - 1)

    def scores(self, pool: Population) -> Array | None:
        """What the pool is sorted by, the lowest surviving. None is the penalised loss."""
        return None


@pytree
class Tournament(Selection):
    """The best of `size` individuals, drawn with replacement."""

    size: ArrayLike = 4

    def __call__(self, luck: Array) -> Array:
        """The least of `size` uniform numbers has this distribution, so none need be drawn."""
        return -jnp.expm1(jnp.log1p(-luck) / self.size)


@pytree
class Rank(Selection):
    """Whitley's linear ranking. The best is `bias` times as likely as the median, from 1 to 2."""

    bias: ArrayLike = 1.75

    def __call__(self, luck: Array) -> Array:
        """(b - sqrt(b^2 - 4 (b - 1) u)) / (2 (b - 1)), in a form that also holds at b = 1."""
        bias = jnp.asarray(self.bias)
        return 2 * luck / (bias + jnp.sqrt(bias**2 - 4 * (bias - 1) * luck))


class Replacement(Protocol):
    """How a generation turns over. The best of the parents that stay and the children survive."""

    @property
    def distinct(self) -> bool: ...

    @property
    def newcomers_win(self) -> bool: ...

    def counts(self, population: int) -> tuple[int, int]:
        """How many of the best parents stay in the running, and how many children are born."""
        ...


@pytree
class Generational:
    """Children replace all but the `elites`. See `SteadyState` for the other settings."""

    elites: int = static(1)
    distinct: bool = static(False)
    newcomers_win: bool = static(False)

    def counts(self, population: int) -> tuple[int, int]:
        """See `Replacement`."""
        if not 0 <= self.elites < population:
            raise OptionError(f"There must be fewer elites than the {population} individuals.")
        return self.elites, population - self.elites


@pytree
class SteadyState:
    """A batch of children is born, and each that beats one of the worst takes its place.

    With `distinct`, of those that differ only in their gains, all but the best rank last. With
    `newcomers_win`, a child wins a tie with a parent, so that neutral changes can drift.
    """

    children: int = static(32)
    distinct: bool = static(False)
    newcomers_win: bool = static(False)

    def counts(self, population: int) -> tuple[int, int]:
        """See `Replacement`."""
        if self.children < 1:
            raise OptionError("A steady-state batch needs at least one child.")
        return population, self.children
