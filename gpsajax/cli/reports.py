"""Print models and their figures on stdout."""

from collections.abc import Sequence

from gpsajax.model.model import Model
from gpsajax.signals.alphabets import pam_levels

_DIGITS = 5
_PREVIEW_CHARACTERS = 64


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Plain columns, which survive a pipe and any user's names."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        print("  " + "  ".join(cell.ljust(w) for cell, w in zip(row, widths, strict=True)).rstrip())
    print()


def print_front(model: Model) -> None:
    """Size against error, with the chosen formula marked."""
    if not model.front:
        return
    is_validated = any(entry.validation_error is not None for entry in model.front)
    metric = "symbol error rate" if model.task == "equalise" else "free-run RMSE"
    print(f"Front of size against {metric} (* is the choice):")
    rows = []
    for entry in model.front:
        text = "; ".join(
            line.split("[t] = ", 1)[1] for line in model.with_formula(entry.formula).equations(3)
        )
        checked = "diverged" if entry.validation_error is None else f"{entry.validation_error:.4g}"
        rows.append(
            [
                f"{len(entry.formula)}{' *' * (entry.formula == model.formula)}",
                f"{entry.training_error:.4g}",
                *[checked] * is_validated,
                text
                if len(text) <= _PREVIEW_CHARACTERS
                else f"{text[: _PREVIEW_CHARACTERS - 3]}...",
            ]
        )
    print_table(["nodes", "training", *["validation"] * is_validated, "formula (rounded)"], rows)


def print_formula(model: Model, *, is_exact: bool = False) -> None:
    """The chosen formula, and how to read an equaliser's."""
    rounding = "" if is_exact else f", rounded to {_DIGITS} digits"
    print(f"Formula ({model.nodes} node{'s' * (model.nodes > 1)}{rounding}):")
    for equation in model.equations(None if is_exact else _DIGITS):
        print(f"  {equation}")
    if model.task == "equalise":
        levels = pam_levels(len(model.alphabet)).tolist()
        meaning = (
            "" if levels == list(model.alphabet) else f", which stand for {_listed(model.alphabet)}"
        )
        print(f"  Decision delay {model.delay}: take the nearest of {_listed(levels)}{meaning}.")
    print()


def print_provenance(model: Model) -> None:
    """How the search ended."""
    if not (search := model.provenance):
        return
    if not search.evaluations:
        print(
            f"Stopped by {search.stopped_by} before the first generation: "
            "this is the linear baseline."
        )
        return
    print(
        f"Stopped by {search.stopped_by} after {search.seconds:.1f} s, {search.generations} "
        f"generations and {search.evaluations:.3g} node evaluations "
        f"(seed {search.seed}, back end {search.backend})."
    )


def _listed(numbers: Sequence[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)
