"""A model's difference equations for a paper or a notebook."""

import re
import unicodedata
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter, translate

from gpsajax.model.description import Description
from gpsajax.model.exports.symbolic import equations_over

# Forms that LaTeX and MathJax both know in maths mode.
_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"}
_ESCAPES |= {"\\": r"\backslash ", "^": r"\hat{\ }", "~": r"\sim ", " ": r"\ "}


def latex_source(model: Description, digits: int) -> str:
    """An `aligned` block, which needs amsmath."""
    spellings: dict[Any, str] = {}

    def signal(name: str, lag: int) -> Any:
        symbol = sympy.Symbol(f"{name} {lag:04}")
        spellings[symbol] = _spelt(name) + (f"[t-{lag}]" if lag else "[t]") * model.has_time
        return symbol

    class Rounding(LatexPrinter):
        def _print_Float(self, number: Any) -> str:
            return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", f"{float(number):.{digits}g}")

    sides = equations_over(model, signal)
    printer = Rounding({"symbol_names": spellings, "mul_symbol": r" \, "})
    rows = " \\\\\n".join(f"{printer.doprint(a)} &= {printer.doprint(b)}" for a, b in sides)
    return f"\\begin{{aligned}}\n{rows}\n\\end{{aligned}}\n"


def source(model: Description, name: str) -> str:
    """A displayed equation."""
    return f"% Numbers are rounded to 5 digits.\n\\[\n{latex_source(model, 5)}\\]\n"


def _spelt(name: str) -> str:
    if short := re.fullmatch(r"([A-Za-z])([0-9]*)", name):
        return f"{short[1]}_{{{short[2]}}}" if short[2] else short[1]
    return rf"\mathrm{{{''.join(map(_character, name))}}}"


def _character(character: str) -> str:
    if not character.isprintable():
        return r"\ "
    if character.isascii():
        return _ESCAPES.get(character, character)
    title = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "")
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", title):
        letter = greek[2].lower().replace("lamda", "lambda")
        return f"{{{translate(letter if greek[1] == 'SMALL' else letter.title())}}}"
    return rf"\text{{{character}}}"
