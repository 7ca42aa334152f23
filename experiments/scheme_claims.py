"""The claims of the 1997 paper, each held against the runs by a measure fixed beforehand."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, product

import numpy as np

from experiments.equalisers import SCHEMES, SUCCESS, Outcome
from experiments.histories import CHECKPOINTS, EARLY, EQUAL_GENERATIONS, History
from experiments.script import table
from experiments.statistics import Effect, difference, mean, overall, superiority

_LEARNING, _NOT_LEARNING = ("darwinian", "lamarckian"), ("rgnl", "ngnl")
_WITH_GAINS = (*_LEARNING, "rgnl")
_UP, _DOWN, _TIE = Effect.is_above, Effect.is_below, Effect.is_absent

ModelSelection = Callable[[Effect], str]
Pairs = Iterable[Sequence[str]]
Part = tuple[str, Effect, ModelSelection]


def report(
    outcomes: dict[tuple[str, str], Outcome], histories: dict[str, History], change: str
) -> str:
    """A table of claims and their parts."""
    rows: list[Sequence[object]] = []
    for claim, parts in _claims(outcomes, histories, change).items():
        verdicts = [judge(effect) for _, effect, judge in parts]
        rows.append([f"**{claim}**", "", f"**{overall(verdicts)}**"])
        rows += [[*part[:2], verdict] for part, verdict in zip(parts, verdicts, strict=True)]
    return (
        "A(p, q) is the chance that a run of p scores above a run of q; 0.5 is a tie. Intervals "
        "are 95 % bootstrap intervals. A part is held if its interval lies on the claimed side, "
        "and not held if it lies on the other. A tie is held if its interval holds 0.5 and stays "
        "within 0.29 to 0.71.\n\n"
        + table(["claim, and its parts", "effect (interval)", "verdict"], rows)
    )


def _claims(
    outcomes: dict[tuple[str, str], Outcome], histories: dict[str, History], change: str
) -> dict[str, list[Part]]:
    studies = "LC1", "NLC", change

    def versus(
        what: str, of: Callable[[str], np.ndarray], pairs: Pairs, judge: ModelSelection
    ) -> list[Part]:
        return [
            (f"A({SCHEMES[p]}, {SCHEMES[q]}), {what}", superiority(of(p), of(q)), judge)
            for p, q in pairs
        ]

    def in_test(study: str, pairs: Pairs, judge: ModelSelection) -> list[Part]:
        return versus("test fitness", lambda s: outcomes[study, s].test_fitness, pairs, judge)

    def d(study: str, schemes: tuple[str, ...]) -> np.ndarray:
        return np.concatenate([outcomes[study, scheme].discrepancy for scheme in schemes])

    def failures(scheme: str) -> np.ndarray:
        return np.concatenate([outcomes[study, scheme].test_fitness < SUCCESS for study in studies])

    def smallest(scheme: str) -> np.ndarray:
        sizes = outcomes["LC1", scheme].smallest_success
        return sizes[sizes > 0]

    def rise(values: np.ndarray) -> Effect:
        return mean(values[-1].mean(axis=1) - values[0].mean(axis=1))

    darwinian, early = histories["darwinian"], f"at {CHECKPOINTS[EARLY]:.0e} evaluations"
    equal, pairs = f"at generation {EQUAL_GENERATIONS}", list(product(_LEARNING, ["rgnl"]))
    return {
        "On LC1, Darwinian, Lamarckian and RGNL cannot be told apart, and each beats NGNL": [
            *in_test("LC1", combinations(_WITH_GAINS, 2), _TIE),
            *in_test("LC1", product(_WITH_GAINS, ["ngnl"]), _UP),
        ],
        "On NLC, Darwinian beats RGNL, and both learning schemes beat NGNL": in_test(
            "NLC", [("darwinian", "rgnl"), *product(_LEARNING, ["ngnl"])], _UP
        ),
        "After the change, the learning schemes tie, both beat RGNL, and RGNL beats NGNL": [
            *in_test(change, [_LEARNING], _TIE),
            *in_test(change, [*pairs, _NOT_LEARNING], _UP),
        ],
        "Learning lowers d": [
            (
                f"d with learning less d without, {s}",
                difference(d(s, _LEARNING), d(s, _NOT_LEARNING)),
                _DOWN,
            )
            for s in studies
        ],
        "fit rises fastest under RGNL; fab piles up at 0 under Darwinian learning and rises under "
        "Lamarckian": [
            *versus(
                f"mean fit {early}",
                lambda s: histories[s].fit[EARLY].mean(axis=1),
                product(["rgnl"], _LEARNING),
                _UP,
            ),
            ("Darwinian: rise in the share with fab under 0.05", rise(darwinian.fab < 0.05), _UP),
            ("Lamarckian: rise in mean fab", rise(histories["lamarckian"].fab), _UP),
        ],
        "Gains let shorter trees do the same job": [
            (
                f"{SCHEMES[s]} less NGNL: fewest nodes that succeed on LC1",
                difference(smallest(s), smallest("ngnl")),
                _DOWN,
            )
            for s in _WITH_GAINS
        ],
        "Learning narrows differences in fitness, and so keeps structures diverse": [
            *versus(f"spread of fit {equal}", lambda s: histories[s].fit_spread, pairs, _DOWN),
            *versus(f"distinct structures {equal}", lambda s: histories[s].diversity, pairs, _UP),
        ],
        "Lamarckian learning is faster, Darwinian more robust": [
            *versus(
                f"best fit {early}",
                lambda s: histories[s].fit[EARLY].max(axis=1),
                [_LEARNING[::-1]],
                _UP,
            ),
            (
                f"Darwinian less Lamarckian: share of all runs with test fitness under {SUCCESS}",
                difference(*map(failures, _LEARNING)),
                _DOWN,
            ),
        ],
        "Without a cost of learning there is no Baldwin effect": [
            ("Darwinian: rise in mean fab, the paper's measure", rise(darwinian.fab), _DOWN),
            (
                "Darwinian: rise in the steps that structures need to succeed",
                mean(darwinian.last_steps - darwinian.first_steps),
                _UP,
            ),
        ],
    }
