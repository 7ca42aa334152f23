"""Write reference.md from the package's docstrings: `python -m docs.reference`."""

import argparse
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gpsajax

_SECTIONS = {
    "estimators": "Estimators",
    "model": "Models",
    "trees": "Formulas",
    "signals": "Channels",
    "evaluate": "Evaluating",
    "learn": "Learning",
    "evolve": "Evolving",
    "runtime": "Devices",
    "settings": "Settings of your own",
    "errors": "Errors",
}
_TABLES = {"CHANNELS": "signals", "LOSSES": "evaluate"}


def page() -> str:
    """Every public name, by package."""
    entries: dict[str, list[str]] = {package: [] for package in _SECTIONS}
    for name in sorted(gpsajax.__all__):  # type: ignore[attr-defined]
        value = getattr(gpsajax, name)
        if name in _TABLES:
            keys = ", ".join(f"`{key}`" for key in value)
            entries[_TABLES[name]] += [f"### {name}", f"A dictionary with the keys {keys}."]
        else:
            entries[value.__module__.split(".")[1]] += [f"### {name}", *_described(name, value)]
    parts = ["# Reference", "The names in `gpsajax`. `docs/reference.py` makes this page."]
    for package, title in _SECTIONS.items():
        parts += [f"## {title}", *entries[package]]
    return "\n\n".join(parts) + "\n"


def _described(name: str, value: Any) -> Iterator[str]:
    if not (inspect.isclass(value) and issubclass(value, Exception)):
        yield f"`{name}{_parameters(value)}`"
    yield inspect.cleandoc(value.__doc__)
    if not inspect.isclass(value):
        return
    own = [base for base in value.__mro__ if base.__module__.startswith("gpsajax.")]
    lines = []
    for member_name in sorted({key for base in own for key in vars(base) if key[0] != "_"}):
        member = inspect.getattr_static(value, member_name)
        function: Any = member.fget if isinstance(member, property) else getattr(value, member_name)
        is_ours = inspect.isroutine(inspect.unwrap(function)) and function.__doc__
        if is_ours and function.__module__.startswith("gpsajax.") and "set_" not in member_name:
            call = member_name + ("" if isinstance(member, property) else _parameters(function))
            lines.append(f"- `{call}`: {' '.join(function.__doc__.split())}")
    if lines:
        yield "\n".join(lines)


def _parameters(function: Any) -> str:
    """Without annotations or long defaults, whose text differs between releases of Python."""

    def bare(parameter: inspect.Parameter) -> inspect.Parameter:
        default = parameter.default
        is_plain = default is parameter.empty or isinstance(default, int | float | str | None)
        return parameter.replace(annotation=parameter.empty, default=default if is_plain else ...)

    parameters = inspect.signature(function).parameters.values()
    signature = inspect.Signature([bare(each) for each in parameters if each.name != "self"])
    return str(signature).replace("Ellipsis", "...")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
