"""Scale data by powers of two, which fold back exactly into a formula's gains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpsajax.signals.metrics import root_mean_square
from gpsajax.signals.recordings import Recording, joined
from gpsajax.trees.formula import Formula, scaled, trees_of


class Scaling(NamedTuple):
    """The search sees each column divided by its scale."""

    inputs: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, recordings: Sequence[Recording]) -> "Scaling":
        """The powers of two nearest to the columns' root mean squares."""
        data = joined(recordings)
        return cls(
            *(_scales(side if data.weights is None else side[data.weights > 0]) for side in data)
        )

    def apply(self, recording: Recording) -> Recording:
        """The scaled data."""
        return Recording(
            recording.inputs / self.inputs, recording.targets / self.targets, recording.weights
        )

    def to_user_units(self, formula: Formula) -> Formula:
        """The formula that does on raw data what `formula` does on scaled data."""
        leaf_scales = {"x": self.inputs, "y": self.targets}
        nodes = tuple(
            node._replace(gain=node.gain / float(leaf_scales[node.kind][node.column]))
            if node.kind in leaf_scales
            else node
            for node in formula
        )
        trees = zip(trees_of(nodes), self.targets.tolist(), strict=True)
        return tuple(node for tree, scale in trees for node in scaled(tree, scale))

    def to_search_units(self, formula: Formula) -> Formula:
        """The inverse of `to_user_units`."""
        return Scaling(1 / self.inputs, 1 / self.targets).to_user_units(formula)


def _scales(columns: np.ndarray) -> np.ndarray:
    return 2.0 ** np.round(np.log2([root_mean_square(column) or 1 for column in columns.T]))
