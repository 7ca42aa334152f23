"""Pictures of a model, of how it fits, and of its search."""

from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from gpsajax.errors import OptionError
from gpsajax.model.description import Description
from gpsajax.model.plots import fits, links, responses, searches
from gpsajax.model.plots.scene import Scene

_FITS, _ALL = ("identify", "regress"), ("identify", "regress", "equalise", "classify")
# How each kind is drawn, and the tasks that it suits.
_KINDS = {
    "fit": (fits.draw_fit, (*_FITS, "classify")),
    "residuals": (fits.draw_residuals, _FITS),
    "bode": (responses.draw_bode, ("identify",)),
    "symbols": (links.draw_symbols, ("equalise",)),
    "snr": (links.draw_error_rates, ("equalise",)),
    "front": (searches.draw_front, _ALL),
    "history": (searches.draw_history, _ALL),
    "tree": (searches.draw_tree, _ALL),
}
_ALIASES = {"histogram": "symbols", "constellation": "symbols", "ber": "snr"}


def figure_of(
    model: Description,
    kind: str,
    inputs: Any,
    measured: Any,
    warmup: int | None = None,
    horizon: int | None = None,
) -> Figure:
    """See `Model.plot`."""
    suited = [name for name, (_, tasks) in _KINDS.items() if model.task in tasks]
    kinds = [_ALIASES.get(kind, kind)]
    if kind == "overview":
        has_data = measured is not None or model.link
        kinds = [name for name in ("fit", "residuals", "symbols") if name in suited and has_data]
        kinds = [*kinds, *["front"] * bool(model.front)] or ["tree"]
    if kinds[0] not in suited:
        raise OptionError(f"This model has no plot {kind!r}. Use: overview, {', '.join(suited)}.")
    scene = Scene(model, inputs, measured, warmup, horizon)
    rows = len(model.outputs) if "fit" in kinds else 1
    size = (9, 1.5 + 2.6 * len(kinds) + 1.3 * (rows - 1) + (kinds[0] in ("bode", "symbols")))
    figure = pyplot.figure(figsize=size, layout="constrained")
    try:
        for name, part in zip(
            kinds, figure.subfigures(len(kinds), squeeze=False).flat, strict=True
        ):
            _KINDS[name][0](part, scene)
    except BaseException:
        pyplot.close(figure)
        raise
    return figure
