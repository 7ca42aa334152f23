"""A model as a JAX function, to differentiate, batch or put inside a larger program."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from gpsajax.errors import DataError
from gpsajax.model.description import Description
from gpsajax.model.prediction import trace_decisions
from gpsajax.model.sample import Line, trace_sample
from gpsajax.model.source_text import line_lengths
from gpsajax.signals.categories import trace_signals
from gpsajax.trees.formula import Formula

State = dict[Line, Array]  # Each line's past, the newest first.


def resting_state(formula: Formula, dtype: Any) -> State:
    """All zeros."""
    return {line: jnp.zeros(length, dtype) for line, length in line_lengths(formula).items()}


def stepped(
    formula: Formula, state: State, signals: Sequence[Array], fed: Any = None
) -> tuple[State, list[Array]]:
    """The next state and this sample's values. Later samples read `fed` in the place of those."""

    def read(line: Line, lag: int) -> Array:
        return state[line][lag - 1] if lag else signals[line.number]

    sample = trace_sample(formula, jnp, read, jnp.asarray)
    following = {
        line: jnp.roll(state[line], 1)
        .at[0]
        .set(fed[line.number] if line.kind == "y" and fed is not None else newest)
        for line, newest in sample.newest.items()
    }
    return following, sample.outputs


def jax_function(model: Description, *, decides: bool) -> Callable[..., Array]:
    """See `Model.to_jax`. Text inputs and labels are places, as in the other exports."""

    def run(inputs: Any, measured: Any = None) -> Array:
        x = jnp.empty((inputs, 0)) if isinstance(inputs, int) else jnp.asarray(inputs, float)
        x = x[:, None] if x.ndim == 1 else x
        if x.ndim != 2 or x.shape[1] != len(model.inputs):
            raise DataError(f"The inputs must have the columns {list(model.inputs)}.")
        x = jnp.pad(x, ((0, model.delay), (0, 0)), mode="edge") if model.delay else x
        known = jnp.asarray([] if measured is None else measured, x.dtype)
        known = known.reshape(-1, len(model.results))[: len(x)]

        def sample(state: State, row: Any) -> tuple[State, Array]:
            now, target, is_warmup = row
            signals = trace_signals(jnp, model.inputs, model.indicators, list(now))
            results = jnp.stack(stepped(model.formula, state, signals)[1]).astype(x.dtype)
            results = jnp.where(is_warmup, target, results)
            return stepped(model.formula, state, signals, results)[0], results

        rows = (
            x,
            jnp.pad(known, ((0, len(x) - len(known)), (0, 0))),
            jnp.arange(len(x)) < len(known),
        )
        values = jax.lax.scan(sample, resting_state(model.formula, x.dtype), rows)[1][model.delay :]
        return jnp.stack(trace_decisions(model, jnp, list(values.T)), 1) if decides else values

    return run
