"""What the tasks on tables with no time share."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.evaluate.windows import Windows
from gpsajax.linear.narx import polynomial_models
from gpsajax.linear.regression import CONSTANT, LinearRegression, lagged_terms
from gpsajax.model.model import Model
from gpsajax.signals.cutting import rows_to_windows
from gpsajax.signals.dataset import Dataset
from gpsajax.signals.mixing import mixed
from gpsajax.signals.recordings import Recording, joined
from gpsajax.tasks import limits
from gpsajax.tasks.cross_validated import CrossValidated, StressTests
from gpsajax.tasks.objective import fitting_objective
from gpsajax.tasks.options import SearchOptions
from gpsajax.trees.formula import MAX_NODES, Formula, number
from gpsajax.trees.primitives import PRIMITIVES
from gpsajax.trees.vocabulary import Vocabulary

MAX_SIGNALS = 1024

_NODES_FOR_EACH_OUTPUT = 40
_SEARCHED_ROWS = 2048  # Shorter tables are padded to that, so that all share compiled code.
_BASELINE_WORK = 2e9  # Rows times columns squared.
# A pole between the rows all but rules a formula out, and one just outside them counts for little.
_POLE_BETWEEN, _POLES_OUTSIDE = 3.0, {1.05: 0.2, 1.3: 0.05}


class Tabular(CrossValidated):
    @classmethod
    def pose_table(
        cls, table: Recording, data: Dataset, options: SearchOptions, operators: tuple[str, ...],
        least_width: int = 16,
    ) -> tuple[Self, list[Formula], list[Formula]]:  # fmt: skip
        """The task but for its niches and penalties, its linear seeds, and all of its seeds."""
        inputs, outputs = tuple(data.signals), tuple(data.results)
        if not 0 < len(inputs) <= MAX_SIGNALS:
            raise DataError(
                f"There are {len(inputs)} input columns, categories counted, and there must be "
                f"from 1 to {MAX_SIGNALS}. Name them with --input."
            )
        starts = limits.starting_formulas(options, inputs, outputs)
        default = Vocabulary(operators, len(inputs), len(outputs), constants=0)
        vocabulary = limits.vocabulary_for(dataclasses.replace(options, lags=0), default, starts)
        has_states = any(PRIMITIVES[name].states for name in vocabulary.functions)
        if options.lags or options.horizon or has_states:
            raise OptionError("A table has no time, so no lags, delays or filters. Use `identify`.")
        default_nodes = min(_NODES_FOR_EACH_OUTPUT * len(outputs), MAX_NODES // 2)
        max_nodes = limits.size_limit(options, default_nodes, starts, len(outputs))

        scaling = cls.scaling_of([table], options)
        table = scaling.apply(table)
        terms = lagged_terms("x", len(inputs), [0])
        terms = [terms[k] for k in np.flatnonzero(np.ptp(table.inputs, axis=0))] or terms
        sample = table.rows(0, max(int(_BASELINE_WORK / (len(terms) + 60) ** 2), _SEARCHED_ROWS))
        fit = LinearRegression([CONSTANT, *terms], [sample], 0)
        orders = fit.greedy_orders(min((max_nodes // len(outputs) + 1) // 2, table.samples))
        linear = [*fit.nested_sums(orders), number(0) * len(outputs)]
        linear = limits.usable(linear, vocabulary, max_nodes)
        useful = dict.fromkeys([*(k - 1 for o in orders for k in o if k), *range(len(terms))])
        terms, pieces = [terms[k] for k in useful], [table.rows(0, _SEARCHED_ROWS)]
        curved = polynomial_models(terms, [table.rows(0, 4 * _SEARCHED_ROWS)], 0, max_nodes)
        # Tables of a like width share their compiled code, with columns repeated to fill it.
        width = max(1 << (len(inputs) - 1).bit_length(), least_width)
        task = cls(
            options=options, scaling=scaling, training=[table], pieces=pieces, max_nodes=max_nodes,
            objective=fitting_objective(options, scaling, pieces, linear[0]),
            baseline=Model("regress", inputs, outputs, scaling.to_user_units(linear[0])),
            validation=[scaling.apply(recording) for recording in data.validation],
            vocabulary=dataclasses.replace(vocabulary, inputs=width),
            starts=[scaling.to_search_units(start) for start in starts],
            leaves=[(term, 1 / (1 + place / 10)) for place, term in enumerate(terms)],
        )  # fmt: skip
        return task, linear, [*linear, *limits.usable(curved, vocabulary, max_nodes)]

    @classmethod
    def pose_tuning(cls, model: Model, data: Dataset, options: SearchOptions) -> Self:
        table, _ = mixed(data.recordings, options.seed)
        return super().pose_tuning(model, dataclasses.replace(data, recordings=[table]), options)

    def windows(self, pieces: Sequence[Recording], **_: bool) -> Windows:
        columns = np.arange(self.vocabulary.inputs) % pieces[0].inputs.shape[1]
        wide = [dataclasses.replace(piece, inputs=piece.inputs[:, columns]) for piece in pieces]
        return rows_to_windows(wide, np.float64, _SEARCHED_ROWS * (self.backend != "jax"))

    def stress_tests(self, pieces: Sequence[Recording]) -> StressTests:
        rng, centre = np.random.default_rng(0), joined(pieces).inputs.mean(axis=0)
        for _ in range(3):
            yield [Recording(_between(x, rng), y) for x, y in pieces], _POLE_BETWEEN
        for scale, penalty in _POLES_OUTSIDE.items():
            yield [Recording(centre + scale * (x - centre), y) for x, y in pieces], penalty


def _between(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points on the lines between rows."""
    return rows + rng.uniform(0, 0.5, (len(rows), 1)) * (rng.permutation(rows) - rows)
