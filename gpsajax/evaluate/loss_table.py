"""The losses, each written once over a maths namespace, like the primitives."""

from collections.abc import Callable
from typing import Any

from jax.typing import ArrayLike

from gpsajax.settings import pytree, static
from gpsajax.trees.primitives import PRIMITIVES, call

LossFunction = Callable[[Any, Any, Any, Any], Any]


@pytree
class Loss:
    """`function(m, output, target, parameter)` is the loss of one sample.

    With a `whitening` w, the output is first corrected by w times the last sample's error, so the
    squared loss is that of e[t] - w e[t-1]. The parameter and the whitening are traced.
    """

    function: LossFunction = static()
    parameter: ArrayLike = 1.0
    whitening: ArrayLike | None = None


def _squared(m: Any, output: Any, target: Any, _: Any) -> Any:
    miss = output - target
    return miss * miss


def _absolute(m: Any, output: Any, target: Any, _: Any) -> Any:
    return m.abs(output - target)


def _huber(m: Any, output: Any, target: Any, delta: Any) -> Any:
    miss = m.abs(output - target)
    inner = m.minimum(miss, delta)
    return inner * (miss - inner * 0.5)


def _logistic(m: Any, logit: Any, label: Any, _: Any) -> Any:
    return m.maximum(logit, 0.0) - logit * label + m.log(1 + m.exp(-m.abs(logit)))


def _doubting(m: Any, logit: Any, side: Any, doubt: Any) -> Any:
    chance = 0.5 + 0.5 * m.tanh(0.5 * logit * side)
    likelihood = (doubt + (1 - 2 * doubt) * chance) / (1 - doubt)
    # The cost on the logit's size keeps gains finite, and a boundary midway between its classes.
    return 0.01 * doubt * m.log(1 + logit * logit) - m.log(likelihood)


def _clamped(m: Any, output: Any, target: Any, _: Any) -> Any:
    return m.abs(m.minimum(m.maximum(output, 0.0), 1.0) - target)


def is_wrong_symbol(m: Any, output: Any, symbol: Any, levels: Any) -> Any:
    """1 where the nearest PAM level is not the symbol, and else 0."""
    decided = call(PRIMITIVES["decide"], m, [output], levels, [], [])[0]
    return m.minimum(m.abs(decided - symbol), 1.0)


SQUARED = Loss(_squared)
LOSSES = {
    "squared": SQUARED,
    "absolute": Loss(_absolute),
    "huber": Loss(_huber),  # The parameter is where it turns linear.
    "logistic": Loss(_logistic),  # The output is a logit, and the target 0 or 1.
    # Logistic, for a target of -1 or 1 that is wrong with the chance that the parameter gives.
    "doubting": Loss(_doubting, 0.01),
    "clamped": Loss(_clamped),  # The absolute error of the output clamped to [0, 1].
}


def residual(m: Any, function: LossFunction, output: Any, target: Any, parameter: Any) -> Any:
    """A root of one sample's loss, so that least squares can minimise any loss."""
    miss = output - target
    if function is _squared:
        return miss
    root = m.sqrt(function(m, output, target, parameter)) + output * 0
    # Where the loss falls to 0 at the target, a signed root has no kink.
    return root if function in (_logistic, _doubting) else m.where(miss < 0, -root, root)


def weighted(m: Any, loss: Any, output: Any, weight: Any) -> Any:
    """One sample's share of the loss. A negative weight marks padding."""
    # 0 * output keeps a blow-up visible where the loss or the weight would hide it.
    return m.where(weight < 0, 0.0, weight * loss + output * 0)
