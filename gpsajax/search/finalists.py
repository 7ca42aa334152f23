"""Which of the niches' formulas are worth a refit on all the data."""

from collections.abc import Sequence

import numpy as np

from gpsajax.tasks.task import Finalist, Task
from gpsajax.trees.formula import Formula

_LIKELY, _FROM_ONE_NICHE, _SPREAD = 20, 8, 12


def shortlist(task: Task, fronts: Sequence[Sequence[tuple[Formula, float]]]) -> list[Finalist]:
    """The likeliest winners, from several niches, and a spread of sizes from the merged front."""
    entries = [
        (error, len(formula), which, Finalist(formula, task.niches[which].whitening))
        for which, front in enumerate(fronts)
        for formula, error in front
    ]
    likely, taken = [], [0] * len(fronts)
    for *_, which, finalist in sorted(entries, key=lambda e: e[0] + task.final_parsimony * e[1]):
        taken[which] += 1
        if taken[which] <= _FROM_ONE_NICHE:
            likely.append(finalist)
    merged, lowest = [], np.inf
    for error, *_, finalist in sorted(entries, key=lambda e: (e[1], e[0])):
        if error < lowest:
            merged.append(finalist)
            lowest = error
    spread = np.linspace(0, len(merged) - 1, min(_SPREAD, len(merged))).astype(int)
    return list(dict.fromkeys([*likely[:_LIKELY], *(merged[k] for k in spread)]))
