"""Fit the gains of a formula whose structure is given."""

import dataclasses

import numpy as np

from gpsajax.errors import DataError, DivergenceError, OptionError
from gpsajax.model.model import Model
from gpsajax.search import objective as objectives
from gpsajax.search.budget import Budget
from gpsajax.search.equalisation import as_levels
from gpsajax.search.identification import horizon_for, search_pieces
from gpsajax.search.journal import Journal
from gpsajax.search.options import SearchOptions
from gpsajax.search.problem import Problem
from gpsajax.search.supervisor import Publish, supervise
from gpsajax.signals.dataset import Dataset
from gpsajax.signals.linear_equalisers import aligned
from gpsajax.signals.mixing import mixed
from gpsajax.signals.recordings import total_samples
from gpsajax.signals.time_scales import correlation_time
from gpsajax.trees.formula import MAX_NODES, Formula
from gpsajax.trees.primitives import PRIMITIVES
from gpsajax.trees.vocabulary import Vocabulary

DEFAULT_SECONDS = 300.0

_NUDGED_STARTS, _NUDGE = 14, 0.4
_CLEARLY_BETTER = 0.98


def tuned(model: Model, data: Dataset, budget: Budget) -> Model:
    """The model with other gains, and no worse a loss. If time runs out, it is unchanged."""
    problem = _problem(model, data, budget)
    journal = Journal(problem, budget)
    bare = dataclasses.replace(model, front=(), baseline=None, held_out="", metric="")
    bare = dataclasses.replace(bare, sample_time=data.sample_time or model.sample_time)

    def work(_: Publish) -> Model:
        formula, backend = _fitted(problem)
        found = bare.with_formula(problem.scaling.to_user_units(formula))
        return journal.stamped(found, "convergence", backend=backend)

    return supervise(work, journal.stamped(bare, "", is_refitted=False), budget)


def horizon_of(model: Model, options: SearchOptions) -> int | None:
    """Filters and delays would not settle in short runs, so they are fitted one step ahead."""
    if model.task != "identify":
        if options.horizon:
            raise OptionError(
                "Only a dynamic model reads measured outputs, so only it has a horizon."
            )
        return None
    horizon = horizon_for(options, model.inputs)
    return 1 if horizon and any(PRIMITIVES[node.kind].states for node in model.formula) else horizon


def _problem(model: Model, data: Dataset, budget: Budget) -> Problem:
    options, recordings = budget.options, data.recordings
    if (shortest := min(r.samples for r in recordings)) <= model.warmup + model.delay:
        raise DataError(
            f"A recording has only {shortest} row(s), and this model's warm-up takes "
            f"{model.warmup + model.delay}. Give more rows."
        )
    if model.alphabet or model.classes:
        objectives.require_own_loss_is_unset(options, "This model")
    if model.alphabet:
        recordings = [aligned(as_levels(r, model.alphabet), model.delay) for r in recordings]
    if not model.has_time:
        recordings = [mixed(recordings, options.seed)[0]]
    scaling = objectives.scaling_for(recordings, options)
    if model.alphabet:
        scaling = scaling._replace(targets=np.ones(len(model.outputs)))
    training = [scaling.apply(recording) for recording in recordings]
    time_scale = correlation_time(training) if model.has_time else 1
    pieces = search_pieces(training, model.warmup, time_scale)
    start = scaling.to_search_units(model.formula)
    objective = objectives.fitting_objective(options, scaling, pieces, start, model.warmup)
    return Problem(
        options,
        objectives.class_objective(total_samples(training)) if model.classes else objective,
        model,
        scaling,
        training,
        training,
        [],
        pieces,
        Vocabulary.covering([start], len(model.signals), len(model.results)),
        min(max(1 << (model.nodes - 1).bit_length(), 16), MAX_NODES),
        [start],
        time_scale=time_scale,
        horizon=horizon_of(model, options),
    )


def _fitted(problem: Problem) -> tuple[Formula, str]:
    """A free run's error has many valleys, so other starts are tried beside the given one."""
    from gpsajax.search import recipe, sites
    from gpsajax.search.trials import Trials

    with sites.asked_site(problem).entered() as backend:
        learner = recipe.learner_for(problem, iterations=200, tolerance=1e-9)
        trials = Trials(problem.vocabulary, problem.max_nodes, backend, learner)
        loss, given = recipe.loss_of(problem), problem.starts[0]
        windows = recipe.windows_of(problem, problem.pieces)
        # With the measured outputs fed in throughout, even an unstable guess can be fitted.
        one_step = trials.refitted([given], windows._replace(warmups=windows.lengths), loss)
        rng = np.random.default_rng(problem.options.seed)
        nudged = [
            _nudged(start, rng) for start in (given, *one_step) for _ in range(_NUDGED_STARTS // 2)
        ]
        found = trials.refitted([given, *one_step, *nudged], windows, loss)
        errors = trials.losses(found, windows, loss) + problem.objective.floor
        best = found[int(np.argmax(errors * _CLEARLY_BETTER <= errors.min()))]

        whole = recipe.windows_of(problem, problem.side_by_side(problem.judged(problem.training)))
        found = trials.refitted([best, given], whole, loss)
        errors = trials.losses(found, whole, loss)
    if not np.isfinite(errors.min()):
        raise DivergenceError(
            "The formula is not finite on this data, with its own gains or with any that were "
            "tried. Check its roots, logarithms and divisions, or start from other gains."
        )
    return found[int(errors.argmin())], backend


def _nudged(formula: Formula, rng: np.random.Generator) -> Formula:
    from gpsajax.trees.kinship import free_flags

    factors = np.exp(_NUDGE * rng.normal(size=len(formula)) * free_flags(formula)).tolist()
    return tuple(
        node._replace(gain=node.gain * f) for node, f in zip(formula, factors, strict=True)
    )
