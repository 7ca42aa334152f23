"""The protocol of the 1995 paper, for a batch of independent runs, and the rules that they give."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import gpsajax as gp
from experiments.boolean_tasks import Task
from gpsajax.evolve.variation import reproduction
from gpsajax.linear.regression import term_values
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula, inline_constants

_CONSTANTS = 64


def evolution(inputs: int, **changes: Any) -> gp.Evolution:
    """The paper's encoding and operators."""
    settings = gp.Evolution(
        gp.Vocabulary(("+", "-", "*"), inputs, constants=_CONSTANTS),
        population=30,
        max_nodes=127,
        scheme="fixed",
        growth=gp.Percentage(80.0),
        negated=0.5,
        palette=gp.Palette({"x": 3.0, "c": 1.0, "1": 0.0}),
        variation=gp.Variation((gp.RandomWalk(percentage=80.0), reproduction), (0.5, 0.5)),
        selection=gp.Rank(1.75),
        replacement=gp.Generational(elites=0),
        loss=gp.LOSSES["clamped"],
    )
    return dataclasses.replace(settings, **changes)


def constant_tables(kind: str, runs: int, rng: np.random.Generator) -> np.ndarray:
    """For each run, constants that are "0 and 1", or else uniform in (0, 1)."""
    binary = np.tile([0.0, 1.0], (runs, _CONSTANTS // 2))
    return (binary if kind == "0 and 1" else rng.uniform(size=binary.shape)).astype(np.float32)


class Rule(NamedTuple):
    """A run's best expression, and the generations after which it first scored 87.5 and ended."""

    formula: Formula
    generations: int
    generations_to_87: int  # -1 if it never did.


def evolve_rules(
    settings: gp.Evolution,
    keys: jax.Array,
    constants: np.ndarray,
    task: Task,
    generations: int = 2**31 - 1,
    evaluations: int = 2**63,
) -> list[Rule]:
    """One run for each key. A run also ends at 100 %."""
    limits = generations, gp.Count.of(evaluations)
    trees, ended, nearly = _evolve(settings, keys, constants, task.windows(), *limits)
    formulas = map(inline_constants, gp.unpack(trees), constants.tolist())
    return [Rule(*run) for run in zip(formulas, ended.tolist(), nearly.tolist(), strict=True)]


@jax.jit
def _evolve(
    settings: gp.Evolution, keys: jax.Array, constants: Any, windows: gp.Windows, *limits: Any
) -> Any:
    def one(key: jax.Array, table: jax.Array) -> Any:
        first_key, key = jax.random.split(key)

        def until(state: Any, enough: jax.Array) -> Any:
            state = settings.run(key, state, windows, *limits, enough)  # type: ignore[call-arg]
            return state, jnp.where(state.front.losses.min() <= enough, state.generation, -1)

        start = settings.init(first_key, windows, constants=table)
        state, reached = jax.lax.scan(until, start, jnp.array([0.125 + 1e-6, 0.0]))
        return state.front.best()[0], state.generation, reached[0]

    return gp.spread(one)(keys, constants)


def answers(formula: Formula, patterns: np.ndarray) -> np.ndarray:
    """The rule's output for each pattern, clamped to [0, 1]."""
    return np.clip(term_values(formula, Recording(patterns, patterns[:, :1])), 0, 1)


def scores(formula: Formula, task: Task) -> dict[str, float]:
    """Percentages: the paper's fitness, and the share that is right when rounded at 0.5."""
    values = answers(formula, task.patterns)
    trained, unseen = values[task.training], task.unseen
    return {
        # To float32's precision, in which the run judged it.
        "fitness": round(100 * (1 - np.mean(np.abs(trained - task.training_labels))), 4),
        "rounded": 100 * np.mean((trained >= 0.5) == task.training_labels),
        "unseen": 100 * np.mean((values[unseen] >= 0.5) == task.labels[unseen])
        if len(unseen)
        else np.nan,
    }


def pruned(formula: Formula, task: Task) -> Formula:
    """The rule without redundant subexpressions: its answer to every pattern stays as it was."""
    wanted = answers(formula, task.patterns)
    return gp.without_redundancy(
        formula, lambda f: np.abs(answers(f, task.patterns) - wanted).max() < 1e-9
    )


def as_text(formula: Formula, task: Task, digits: int | None = None) -> str:
    """With the paper's names for the inputs."""
    names = [f"I{column + 1}" for column in range(task.patterns.shape[1])]
    return gp.to_infix(formula, names, digits=digits, has_time=False)[0]
