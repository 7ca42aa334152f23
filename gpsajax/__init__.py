"""Evolve small, readable formulas with delays and feedback from measured signals.

Names load when they are first used, so that importing the package is quick and starts no JAX.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "errors": [
        "GpsajaxError",
        "ClusterError",
        "DataError",
        "DivergenceError",
        "FormulaError",
        "ModelFileError",
        "OptionError",
    ],
    "estimators.dynamic": ["Equaliser", "SystemIdentifier"],
    "estimators.tabular": ["SymbolicClassifier", "SymbolicRegressor"],
    "estimators.tuning": ["tune"],
    "trees.own_operators": ["define_operator"],
    "trees.formula": ["Node"],
    "trees.paper_notation": ["parse_paper", "to_paper"],
    "trees.infix_parser": ["parse_infix"],
    "trees.infix_printer": ["to_infix"],
    "trees.vocabulary": ["Vocabulary"],
    "trees.tensors": ["Trees", "pack", "unpack"],
    "evaluate.windows": ["Windows", "make_windows"],
    "evaluate.lowering": ["lower"],
    "evaluate.loss_table": ["LOSSES", "Loss"],
    "evaluate.calls": ["losses", "outputs"],
    "learn.annealing": ["anneal"],
    "learn.annealing_rules": ["Rules", "Schedule", "fast_schedule"],
    "learn.learners": ["Annealing", "Chain", "NoLearning"],
    "learn.descent": ["Descent"],
    "learn.least_squares": ["LeastSquares"],
    "evaluate.normal_equations": ["normal_equations"],
    "evolve.screening": ["Screened"],
    "evolve.counts": ["Count"],
    "evolve.devices": ["spread"],
    "evolve.evolution": ["Evolution"],
    "evolve.growth": ["Percentage", "Ramped"],
    "evolve.random_walk": ["RandomWalk"],
    "trees.simplify": ["simplify"],
    "trees.redundancy": ["without_redundancy"],
    "evolve.sampling": ["Palette", "Stock"],
    "evolve.selection": ["Generational", "Rank", "SteadyState", "Tournament"],
    "evolve.variation": ["Variation"],
    "signals.channels": ["CHANNELS", "Channel"],
    "model.model": ["Model"],
    "model.file": ["load"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpsajax' has no attribute {name!r}")
    return getattr(import_module(f"gpsajax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
