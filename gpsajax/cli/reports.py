"""Print models and their figures on stdout."""

from collections.abc import Sequence

from gpsajax.model.model import Entry, Model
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
    rows = []
    for entry in model.front:
        text = "; ".join(model.with_formula(entry.formula).expressions(3))
        text = text if len(text) <= _PREVIEW_CHARACTERS else f"{text[: _PREVIEW_CHARACTERS - 3]}..."
        mark = " *" * (entry.formula == model.formula)
        rows.append([f"{len(entry.formula)}{mark}", *_errors(model, entry).values(), text])
    print(f"Front of size against {_metric(model)} (* is the choice):")
    print_table(["nodes", *_errors(model, model.front[0]), "formula (rounded)"], rows)


def print_beside_baseline(model: Model) -> None:
    """The chosen formula's errors, and the best linear model's."""
    if not model.baseline:
        return
    chosen = next(entry for entry in model.front if entry.formula == model.formula)
    entries = {"this formula": chosen, "best linear model": model.baseline}
    columns = _errors(model, chosen)
    if len(columns) == 1:
        print("Nothing was held out, so these are training errors:")
    elif model.held_out == "cross-validation":
        print(
            "Each eighth of the data was held out in turn from a refit, though not from the search:"
        )
    rows = [[name, str(len(e.formula)), *_errors(model, e).values()] for name, e in entries.items()]
    print_table([_metric(model), "nodes", *columns], rows)


def _metric(model: Model) -> str:
    metric = {"equalise": "symbol error rate", "identify": "free-run RMSE"}.get(model.task, "RMSE")
    return f"{metric}, in units of each target's size" if len(model.outputs) > 1 else metric


def _errors(model: Model, entry: Entry) -> dict[str, str]:
    errors = {"training": entry.training_error}
    if any(other.held_out_error is not None for other in model.front):
        errors[model.held_out] = entry.held_out_error
    return {name: "diverged" if error is None else f"{error:.4g}" for name, error in errors.items()}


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
        f"generation{'s' * (search.generations != 1)} and "
        f"{search.evaluations:.3g} node evaluations "
        f"(seed {search.seed}, back end {search.backend})."
    )


def _listed(numbers: Sequence[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)
