"""The record of a search, which carries on from a checkpoint or from an earlier model."""

import dataclasses
import math

import numpy as np

import gpsajax
from gpsajax.model.model import Model
from gpsajax.model.records import Milestone, Provenance
from gpsajax.runtime import hosts
from gpsajax.search import checkpoint
from gpsajax.search.budget import Budget
from gpsajax.search.progress import Report
from gpsajax.tasks.task import Task

_MOST_MILESTONES = 200


class Journal:
    """`resumed` and `arrays` are what the checkpoint held, if there was one."""

    def __init__(self, task: Task, budget: Budget) -> None:
        options = task.options
        self._budget, self._seed = budget, options.seed
        is_compared = options.checkpoint or hosts.are_several()
        self.identity = checkpoint.identity_of(task) if is_compared else {}
        found = checkpoint.resume(options.checkpoint, self.identity) if options.checkpoint else None
        self.resumed: checkpoint.Saved | None = found[0] if found else None
        self.arrays: list[np.ndarray] = found[1] if found else []
        counts = ("generations", "evaluations", "islands", "population", "backend")
        hosts.require_agreement(
            self.identity
            | {f"--{name}": repr(getattr(options, name)) for name in counts}
            | {"the checkpoint": repr(options.checkpoint and self.resumed and self.resumed.turn)}
            | {"--checkpoint": repr(bool(options.checkpoint)), "the release": gpsajax.__version__}
        )
        self._before = options.earlier.provenance if options.earlier else None
        last = self.resumed.latest.provenance if self.resumed else self._before
        self._history = list(last.history) if last else []

    @property
    def finished(self) -> Model | None:
        """The model with which the checkpoint's search last reached its limit."""
        return self.resumed.finished if self.resumed else None

    @property
    def first_stage(self) -> float:
        """How far the search had come when this run took it up."""
        return min(self.resumed.stage, 1.0) if self.resumed else 0.0

    def noted(self, report: Report) -> Report:
        """The report, with its counts carried on from an earlier model's."""
        if before := self._before:
            report = report._replace(
                generation=report.generation + before.generations,
                evaluations=report.evaluations + before.evaluations,
            )
        losses = (x if math.isfinite(x) else None for x in (report.best_loss, report.median_loss))
        self._history.append(Milestone(report.generation, *losses))
        # The last milestone stays only if it is far enough from the one before.
        marks = [milestone.generation for milestone in self._history[-3:]]
        if len(marks) == 3 and marks[1] - marks[0] < marks[2] / _MOST_MILESTONES:
            del self._history[-2]
        if len(self._history) > 2 * _MOST_MILESTONES:
            del self._history[1:-1:2]
        return report

    def stamped(
        self,
        model: Model,
        reason: str,
        generations: int = 0,
        evaluations: int = 0,
        backend: str = "none",
        *,
        is_refitted: bool = True,
    ) -> Model:
        """The model with its provenance."""
        if before := self._before:
            generations += before.generations
            evaluations += before.evaluations
        provenance = Provenance(
            self._seed, generations, evaluations, self._budget.elapsed, reason, backend,
            gpsajax.__version__, tuple(self._history), is_refitted,
        )  # fmt: skip
        return dataclasses.replace(model, provenance=provenance)
