"""What a search minimises, and how its errors are shown."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from gpsajax.errors import DivergenceError, OptionError
from gpsajax.evaluate.backends import default_platform
from gpsajax.learn.descent import Descent
from gpsajax.learn.learners import Learner
from gpsajax.learn.least_squares import LeastSquares
from gpsajax.model.simulation import simulate
from gpsajax.signals.recordings import Recording, joined
from gpsajax.signals.scaling import Scaling
from gpsajax.tasks.options import SearchOptions
from gpsajax.trees.formula import Formula
from gpsajax.trees.translation import translate

# Below these shares of the target's variance and of its mean square, errors are only rounding, or
# the last of a filter's settling, and no node is worth adding for them.
_FLOOR, _LEAST_FLOOR = 1e-16, 1e-30


@dataclass(frozen=True)
class Objective:
    """`loss` is a name in the table of losses, or a function of that table's form.

    Losses under `floor` count as equal. An error is shown as `unit` times the loss to the `power`.
    """

    metric: str
    loss: str | Callable[..., Any] = "squared"
    parameter: float = 1.0
    floor: float = _FLOOR
    unit: float = 1.0
    power: float = 1.0

    @property
    def needs_gradients(self) -> bool:
        """Whether only the `jax` back end can work the loss out."""
        return isinstance(self.loss, _JaxLoss)

    def log_error(self, loss: np.ndarray) -> np.ndarray:
        """What finalists are ranked by. A classifier's loss is a logarithm already."""
        return 2 * loss if self.loss == "doubting" else np.log(loss + self.floor)

    def learner(self, iterations: int, tolerance: float) -> Learner:
        """Least squares, unless the loss leaves only gradient descent."""
        if self.needs_gradients:
            return Descent(min(2 * iterations, 200))
        return LeastSquares(iterations, tolerance)

    def shown(self, loss: float) -> float | None:
        """None for a loss that is not finite."""
        error = self.unit * float(loss) ** self.power
        return error if math.isfinite(error) else None


def fitting_objective(
    options: SearchOptions,
    scaling: Scaling,
    pieces: Sequence[Recording],
    guess: Formula,
    warmup: int = 0,
    manner: str = "{}",
) -> Objective:
    """For targets that are amounts. The pieces and guess are scaled; `manner` takes a metric."""
    data = joined(pieces)
    targets = data.targets[data.row_weights > 0]
    floor = max(_FLOOR * float(targets.var(axis=0).min()), _LEAST_FLOOR)
    is_shared = len(set(scaling.targets)) == 1
    unit = float(scaling.targets[0]) if is_shared else 1.0
    manner += "" if is_shared else ", in units of each target's size"
    if callable(options.loss):
        own = _own_loss(options.loss, options.backend, targets[:64, 0] * unit)
        return Objective(manner.format("mean loss"), own, unit, 1e-300)
    if options.loss == "absolute":
        root = math.sqrt(floor)
        return Objective(manner.format("mean absolute error"), "absolute", 1.0, root, unit)
    if options.loss == "huber":
        delta = (options.huber_delta or 0) / unit or _usual_miss(guess, pieces, warmup)
        metric = manner.format("mean Huber loss") + f" (delta {delta * unit:.4g})"
        return Objective(metric, "huber", delta, floor, unit * unit)
    return Objective(manner.format("RMSE"), "squared", 1.0, floor, unit, 0.5)


def require_own_loss_is_unset(options: SearchOptions, task: str) -> None:
    """For a task whose loss is fixed."""
    if options.loss != "squared":
        raise OptionError(f"{task} has a loss of its own, so it takes no --loss.")


def _usual_miss(guess: Formula, pieces: Sequence[Recording], warmup: int) -> float:
    """Twice the median absolute residual, which for Gaussian noise is Huber's 1.345 sigma."""
    try:
        misses = [(simulate(guess, x, y, warmup) - y)[warmup:] for x, y in pieces]
    except DivergenceError:
        misses = [piece.targets - piece.targets.mean(axis=0) for piece in pieces]
    return max(2 * float(np.median(np.abs(np.concatenate(misses)))), 1e-12)


@dataclass(frozen=True)
class _JaxLoss:
    function: Callable[[Any, Any], Any]

    def __call__(self, m: Any, output: Any, target: Any, scale: Any) -> Any:
        return m.vectorize(self.function)(output * scale, target * scale)


def _own_loss(
    function: Callable[..., Any], backend: str, targets: np.ndarray
) -> Callable[..., Any]:
    """Translated for the tuned back ends if it can be, as they are many times faster."""
    default_platform()  # It starts JAX, on the CPU if its GPU is broken.
    loss = _JaxLoss(function)
    try:
        with jax.enable_x64():
            trial = np.asarray(loss(jax.numpy, targets[:, None], targets, 1.0))
    except (TypeError, ValueError) as error:
        raise OptionError(
            "The loss must be a JAX function of one prediction and one target. Calling it gave: "
            + str(error).splitlines()[0]
        ) from None
    if (trial < 0).any():
        raise OptionError("The loss must never be negative. Add a constant to it.")
    if backend == "jax":
        return loss

    def the_loss(output: Any, target: Any, scale: Any) -> Any:
        return function(output * scale, target * scale)

    try:
        return translate(the_loss, 3)
    except OptionError:
        if backend == "auto":
            return loss
        raise
