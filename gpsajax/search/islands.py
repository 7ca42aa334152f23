"""Share a budget among sub-populations: equally at first, then to the two that lead."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from gpsajax.evaluate.calls import losses
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve.evolution import Evolution, State
from gpsajax.search import recipe
from gpsajax.search.budget import Budget
from gpsajax.search.problem import Problem, Report
from gpsajax.trees.formula import Formula, inline_constants
from gpsajax.trees.tensors import take, unpack

_EQUAL_SHARE, _RANKINGS = 0.45, 6


class Islands:
    """A generation is as many steps as there are islands, wherever they are spent."""

    def __init__(self, problem: Problem, evolutions: Sequence[Evolution], seed: int) -> None:
        self._problem, self._evolutions, self._seed = problem, evolutions, seed
        self._windows = recipe.windows_of(problem, problem.pieces)
        self.states: list[State] = []
        self.steps, self._ranking, self._leaders = 0, -1, [0]

    @property
    def generation(self) -> int:
        """How many are complete."""
        return self.steps // len(self._evolutions)

    @property
    def evaluations(self) -> int:
        """Over all islands. This waits for the steps that are under way."""
        return sum(int(state.evaluations.value()) for state in self.states)

    @property
    def is_populated(self) -> bool:
        """Whether every island has its first population."""
        return len(self.states) == len(self._evolutions)

    def advance(self, done: float) -> None:
        """Populate or step one island, `done` being the share of the budget that is used."""
        if not self.is_populated:
            which = len(self.states)
            evolution, island = self._evolutions[which], self._problem.islands[which]
            seeds = recipe.seeds_of(self._problem, island, evolution.population)
            self.states.append(evolution.init(self._key(which), self._windows, seeds))
            return
        which = self._turn(done)
        key = self._key(len(self.states) + self.steps)
        evolution = recipe.eased(self._evolutions[which], done)
        self.states[which], _ = evolution.step(key, self.states[which], self._windows)
        self.steps += 1

    def fronts(self) -> list[list[tuple[Formula, float]]]:
        """Each island's undominated formulas, with their log errors by a measure that all share."""
        whitening = max(island.whitening for island in self._problem.islands)
        fronts = []
        for evolution, state in zip(self._evolutions, self.states, strict=False):
            errors = np.asarray(_common_errors(evolution, state, self._windows, whitening))
            kept, constants = np.isfinite(errors), np.asarray(state.constants).tolist()
            formulas = [
                inline_constants(f, constants)
                for f in unpack(take(jax.device_get(state.front.trees), kept))
            ]
            fronts.append(list(zip(formulas, errors[kept].tolist(), strict=True)))
        return fronts

    def report(self, budget: Budget) -> Report:
        """The islands as one population."""
        populations = jax.device_get([state.population for state in self.states])
        everyone = jax.tree.map(lambda *fields: np.concatenate(fields), *populations)
        structures = {row.tobytes() for row in np.concatenate(everyone.trees[:2], axis=1)}
        return Report(
            self.generation,
            self.evaluations,
            budget.elapsed,
            float(everyone.losses.min()),
            float(np.median(everyone.losses)),
            float(everyone.fab.mean()),
            float(np.count_nonzero(everyone.trees.ops) / len(everyone.losses)),
            len(structures) / len(everyone.losses),
            budget.done(self.generation, self.evaluations),
        )

    def _key(self, number: int) -> jax.Array:
        return _key(np.uint32(self._seed), np.uint32(number))

    def _turn(self, done: float) -> int:
        if done < _EQUAL_SHARE:
            return self.steps % len(self.states)
        ranking = int((done - _EQUAL_SHARE) / (1 - _EQUAL_SHARE) * _RANKINGS)
        if ranking != self._ranking:
            parsimony = self._problem.parsimony
            scores = [
                min((e + parsimony * len(f) for f, e in front), default=np.inf)
                for front in self.fronts()
            ]
            self._ranking, self._leaders = ranking, np.argsort(scores)[:2].tolist()
        return self._leaders[-1 if self.steps % 3 == 1 else 0]


@jax.jit
def _key(seed: jax.Array, number: jax.Array) -> jax.Array:
    return jax.random.fold_in(jax.random.key(seed), number)


@jax.jit
def _common_errors(
    evolution: Evolution, state: State, windows: Windows, whitening: float
) -> jax.Array:
    """The mean of the logs of the plain and the whitened loss; infinite for dominated rows."""
    trees = state.front.trees
    programs, live = (
        lower(trees, evolution.vocabulary, state.constants),
        state.front.is_undominated(),
    )
    plain, whitened = (
        losses(
            programs,
            trees.gains[..., None],
            windows,
            recipe.whitened(w),
            live=live,
            backend=evolution.backend,
        )[:, 0]
        for w in (0.0, whitening)
    )
    return (jnp.log(plain + recipe.LOSS_FLOOR) + jnp.log(whitened + recipe.LOSS_FLOOR)) / 2
