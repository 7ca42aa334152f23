"""Print models and their figures on stdout."""

from collections.abc import Mapping, Sequence

from gpsajax.errors import DivergenceError
from gpsajax.model.model import Model
from gpsajax.model.records import Entry
from gpsajax.model.scoring import mode, scored_figures
from gpsajax.signals.alphabets import pam_levels
from gpsajax.signals.columns import label_text
from gpsajax.signals.dataset import Dataset

_DIGITS = 5
_PREVIEW_CHARACTERS = 64
_LEGENDS = {
    "lowpass": "s = lowpass(a, r) is s[t] = s[t-1] + r*(a - s[t-1]).",
    "biquad": "biquad(a, b1, b2, a1, a2) filters a by (1 + b1/z + b2/z^2) / (1 + a1/z + a2/z^2).",
}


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
    print(f"Front of size against {_metric(model)}, with no penalty in it (* is the choice):")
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


def print_scores(models: Mapping[str, Model], data: Dataset, horizon: int | None = None) -> None:
    """Each model's main figure on the training data, and on the validation data if there is any."""
    first = next(iter(models.values()))
    name = "accuracy" if first.classes else "ber" if first.alphabet else "rmse"
    sets = {"training": data.recordings} | {"validation data": data.validation}
    sets = {label: recordings for label, recordings in sets.items() if recordings}

    def figure(model: Model, label: str) -> str:
        try:
            return f"{scored_figures(model, sets[label], horizon)[name]:.4g}"
        except DivergenceError:
            return "diverged"

    title = name if first.classes else f"{name.upper()}, {mode(first, horizon)}"
    rows = [[who, *(figure(model, label) for label in sets)] for who, model in models.items()]
    print_table([title, *sets], rows)


def _metric(model: Model) -> str:
    return model.metric or "error"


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
    for kind in sorted(_LEGENDS.keys() & {node.kind for node in model.formula}):
        print(f"  # {_LEGENDS[kind]}")
    if model.indicators:
        print("  # 'name=value' is 1 where that column has that value, and else 0.")
    if len(model.classes) == 2:
        no, yes = map(label_text, model.classes)
        print(f"  # That is the log-odds: above 0 the class is {yes}, and else {no}.")
    elif model.classes:
        print("  # Those are each class's log-odds against the rest, and the largest wins.")
    if model.task == "equalise":
        levels = pam_levels(len(model.alphabet)).tolist()
        meaning = (
            "" if levels == list(model.alphabet) else f", which stand for {_listed(model.alphabet)}"
        )
        print(f"  # Decision delay {model.delay}: take the nearest of {_listed(levels)}{meaning}.")
    print()


def print_provenance(model: Model) -> None:
    """How the search ended."""
    if not (search := model.provenance):
        return
    if not search.evaluations and not search.is_refitted:
        print(
            f"Stopped by {search.stopped_by} before any tuning: the gains are as they were given."
        )
        return
    if not search.evaluations and search.backend != "none":
        print(f"Tuned in {search.seconds:.1f} s (back end {search.backend}).")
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
    if not search.is_refitted:
        print("There was no time for the last refit on all the data; `tune` can make up for that.")


def _listed(numbers: Sequence[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)
