"""The front, the course of the search, and the formula's tree."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from gpsajax.errors import OptionError
from gpsajax.model.drawing import vertices
from gpsajax.model.plots.scene import Scene, literal


def draw_front(figure: Any, scene: Scene) -> None:
    """Size against error."""
    model = scene.model
    if not model.front:
        raise OptionError("This model has no front, as no whole search made it.")
    axes, sizes = figure.subplots(), [len(entry.formula) for entry in model.front]
    curves = {
        "training": np.array([entry.training_error for entry in model.front], float),
        model.held_out: np.array([entry.held_out_error for entry in model.front], float),
    }
    for label, errors in curves.items():
        if np.isfinite(errors).any():
            axes.plot(sizes, errors, "o-", drawstyle="steps-post", markersize=4, label=label)
    axes.axvline(model.nodes, color="0.3", linewidth=0.8, label="chosen")
    if model.baseline and model.baseline.training_error is not None:
        axes.axhline(model.baseline.training_error, color="0.5", linestyle="--", label="baseline")
    _scale(axes, np.concatenate(list(curves.values())))
    axes.set(xlabel="nodes", title=f"Front of size against {literal(model.metric or 'error')}")
    axes.legend()


def draw_history(figure: Any, scene: Scene) -> None:
    """The best and the median loss."""
    if not (scene.model.provenance and scene.model.provenance.history):
        raise OptionError("This model has no history, as no search made it.")
    history, axes = np.array(scene.model.provenance.history, float), figure.subplots()
    axes.plot(history[:, 0], history[:, 1:], ".-", markersize=3, label=["best", "median"])
    _scale(axes, history[:, 1:])
    axes.set(xlabel="generation", ylabel="loss on the scaled data", title="The search")
    axes.legend()


def draw_tree(figure: Any, scene: Scene) -> None:
    """From the result at the left to the leaves at the right. Edges show gains."""
    tree, axes = vertices(scene.model), figure.subplots()
    across, rows = [0.0] * len(tree), [[] for _ in tree]  # type: ignore[var-annotated]
    for number, vertex in enumerate(tree):
        if vertex.parent is not None:
            step = 1.1 + 0.075 * (len(tree[vertex.parent].label) + len(vertex.label)) / 2
            across[number] = across[vertex.parent] + step
    leaves = [number for number, vertex in enumerate(tree) if vertex.is_leaf]
    for row, number in enumerate(leaves):
        rows[number].append(-row)
    for number, vertex in reversed(list(enumerate(tree))):
        if vertex.parent is not None:
            rows[vertex.parent].append(np.mean(rows[number]))
    points = np.array([across, [np.mean(each) for each in rows]]).T
    for vertex, point in zip(tree, points, strict=True):
        colour = "white" if vertex.parent is None else "#e8f0dd" if vertex.is_leaf else "#dde8f5"
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "0.6"}
        axes.text(*point, literal(vertex.label), ha="center", va="center", size=8, bbox=box)
        if vertex.parent is not None:
            parent = points[vertex.parent]
            axes.plot(
                [parent[0], parent[0], point[0]], [parent[1], point[1], point[1]], color="0.6"
            )
            middle = (parent[0] + point[0]) / 2 + 0.02 * (
                len(tree[vertex.parent].label) - len(vertex.label)
            )
            axes.text(middle, point[1] + 0.05, vertex.gain, ha="center", va="bottom", size=7)
    axes.set(xlim=(-0.8, max(across) + 0.9), ylim=(0.3 - len(leaves), 0.7))
    axes.set_axis_off()
    size = 0.8 * (max(across) + 1.7), 0.36 * len(leaves) + 0.8
    figure.get_figure().set_size_inches(np.minimum(size, 60))


def _scale(axes: Any, errors: np.ndarray) -> None:
    """Logarithmic, where an error of exactly 0 allows it."""
    positive = errors[errors > 0]
    if (errors == 0).any():
        axes.set_yscale("symlog", linthresh=positive.min() if len(positive) else 1)
        axes.set_ylim(bottom=0)
    elif len(positive):
        axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
