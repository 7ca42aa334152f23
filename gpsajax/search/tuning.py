"""Fit the gains of a formula whose structure is given."""

import dataclasses

import numpy as np

from gpsajax.errors import DataError, DivergenceError
from gpsajax.learn.refit import Refit
from gpsajax.model.model import Model
from gpsajax.runtime import sites
from gpsajax.search.budget import Budget
from gpsajax.search.journal import Journal
from gpsajax.search.supervisor import Publish, supervise
from gpsajax.signals.dataset import Dataset
from gpsajax.tasks import task_named
from gpsajax.tasks.task import Task
from gpsajax.trees.formula import Formula
from gpsajax.trees.free_parameters import free_flags

DEFAULT_SECONDS = 300.0

_NUDGED_STARTS, _NUDGE = 14, 0.4
_CLEARLY_BETTER = 0.98


def tuned(model: Model, data: Dataset, budget: Budget) -> Model:
    """The model with other gains, and no worse a loss. If time runs out, it is unchanged."""
    if (shortest := min(r.samples for r in data.recordings)) <= model.warmup + model.delay:
        raise DataError(
            f"A recording has only {shortest} row(s), and this model's warm-up takes "
            f"{model.warmup + model.delay}. Give more rows."
        )
    task = task_named(model.task).pose_tuning(model, data, budget.options)
    journal = Journal(task, budget)
    bare = dataclasses.replace(model, front=(), baseline=None, held_out="", metric="")
    bare = dataclasses.replace(bare, sample_time=data.sample_time or model.sample_time)

    def work(_: Publish) -> Model:
        formula, backend = _fitted(task)
        found = bare.with_formula(task.scaling.to_user_units(formula))
        return journal.stamped(found, "convergence", backend=backend)

    return supervise(work, journal.stamped(bare, "", is_refitted=False), budget)


def _fitted(task: Task) -> tuple[Formula, str]:
    """A free run's error has many valleys, so other starts are tried beside the given one."""
    with sites.asked_site(task.options.backend, sites.cpu_site(task.backend)).entered() as backend:
        learner = task.objective.learner(iterations=200, tolerance=1e-9)
        refit = Refit(task.vocabulary, task.max_nodes, backend, learner)
        loss, given = task.loss(), task.starts[0]
        windows = task.windows(task.pieces)
        # With the measured outputs fed in throughout, even an unstable guess can be fitted.
        one_step = refit.refitted([given], windows._replace(warmups=windows.lengths), loss)
        rng = np.random.default_rng(task.options.seed)
        nudged = [
            _nudged(start, rng) for start in (given, *one_step) for _ in range(_NUDGED_STARTS // 2)
        ]
        found = refit.refitted([given, *one_step, *nudged], windows, loss)
        errors = refit.losses(found, windows, loss) + task.objective.floor
        best = found[int(np.argmax(errors * _CLEARLY_BETTER <= errors.min()))]

        whole = task.refit_windows
        found = refit.refitted([best, given], whole, loss)
        errors = refit.losses(found, whole, loss)
    if not np.isfinite(errors.min()):
        raise DivergenceError(
            "The formula is not finite on this data, with its own gains or with any that were "
            "tried. Check its roots, logarithms and divisions, or start from other gains."
        )
    return found[int(errors.argmin())], backend


def _nudged(formula: Formula, rng: np.random.Generator) -> Formula:
    factors = np.exp(_NUDGE * rng.normal(size=len(formula)) * free_flags(formula)).tolist()
    return tuple(
        node._replace(gain=node.gain * f) for node, f in zip(formula, factors, strict=True)
    )
