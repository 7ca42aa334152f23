"""The `jax` back end: the machine in plain JAX. It is differentiable, and runs on any device."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gpsajax.evaluate import machine
from gpsajax.evaluate.backends import default_platform
from gpsajax.evaluate.loss_table import Loss, weighted
from gpsajax.evaluate.machine import Programs
from gpsajax.trees.primitives import PRIMITIVES, call

# Trees run in batches whose rings hold about this many numbers.
_BATCH_NUMBERS = {"cpu": 1 << 20}
_ACCELERATOR_BATCH_NUMBERS = 1 << 28


def losses(programs: Programs, gains: Array, rows: Array, loss: Loss) -> Array:
    """`[P, C]`, not finite where a tree blew up."""
    parameter = jnp.asarray(loss.parameter, gains.dtype)

    def share(values: Array, row: Array, last_errors: Array) -> Array:
        targets = row[machine.TARGETS :][: len(values), None]
        if loss.whitening is not None:
            values = values - jnp.asarray(loss.whitening, gains.dtype) * last_errors
        each = loss.function(jnp, values, targets, parameter)
        return weighted(jnp, each, values, row[machine.WEIGHT]).sum(axis=(0, 2))

    return _run(programs, gains, rows, share, lambda shares: shares.sum(axis=0))


def outputs(programs: Programs, gains: Array, rows: Array) -> Array:
    """`[P, C, W, T, outputs]`."""
    return _run(programs, gains, rows, lambda values, *_: values, lambda y: y.transpose(2, 3, 0, 1))


def _run(
    programs: Programs,
    gains: Array,
    rows: Array,
    observe: Callable[[Array, Array, Array], Array],
    finish: Callable[[Array], Array],
) -> Array:
    """For each tree, `finish` of `observe(values[outputs, C, W], row, last errors)` over time."""
    vocabulary = programs.vocabulary
    population, capacity, chains = gains.shape
    rows = rows.transpose(1, 2, 0)
    span, windows = vocabulary.input_lags + 1, rows.shape[2]
    ring_shape = machine.ring_cells(vocabulary, capacity), chains, windows
    longest = jnp.max(programs.stops)

    def run_tree(tree: tuple[Programs, Array]) -> Array:
        program, own_gains = tree
        own_gains = (own_gains * program.factors[:, None])[:, :, None]

        def sample(state: tuple[Array, Array], t: Array) -> tuple[tuple[Array, Array], Array]:
            ring, last_errors = state
            recent = lax.dynamic_slice_in_dim(rows, t, span)
            ring, values = _execute(program, own_gains, ring, -t, recent, longest)
            row = recent[-1]
            targets = row[machine.TARGETS :][: vocabulary.outputs, None]
            cells = jnp.arange(vocabulary.outputs, dtype=jnp.int32) * program.output_cells - t
            fed = jnp.where(row[machine.IS_WARMUP] > 0, targets, values)
            ring = ring.at[cells & program.ring_mask].set(fed)
            return (ring, values - targets), observe(values, row, last_errors)

        time = jnp.arange(len(rows) - span + 1, dtype=jnp.int32)
        ring = jnp.zeros(ring_shape, gains.dtype)
        return finish(lax.scan(sample, (ring, ring[: vocabulary.outputs]), time)[1])

    numbers = _BATCH_NUMBERS.get(default_platform(), _ACCELERATOR_BATCH_NUMBERS)
    batch = max(1, min(population, numbers // (ring_shape[0] * chains * windows)))
    # Whole batches only: a remainder would be compiled a second time.
    padded = jnp.arange(-(-population // batch) * batch) % population
    trees = jax.tree.map(lambda field: field[padded], (programs, gains))
    return lax.map(run_tree, trees, batch_size=batch)[:population]


def _execute(
    program: Programs, gains: Array, ring: Array, head: Array, recent: Array, longest: Array
) -> tuple[Array, Array]:
    """Run one tree on one sample. Returns the ring and the outputs."""
    signals = recent.reshape(-1, 1, recent.shape[-1])
    functions = [PRIMITIVES[name] for name in program.vocabulary.functions]

    def read(ring: Array, cell: Array) -> Array:
        return ring[(head + cell) & program.ring_mask]

    def write(ring: Array, cell: Array, value: Array, is_wanted: Array) -> Array:
        place = jnp.where(is_wanted, (head + cell) & program.ring_mask, len(ring))
        return ring.at[place].set(value, mode="drop")

    def instruction(state: Any, pc: Array) -> Any:
        ring, accumulator, results = state
        word, load, spill, extra = program.code[pc]
        opcode, first, second = (
            word >> shift * machine.FIELD_BITS & machine.FIELD_MASK for shift in range(3)
        )
        ring = write(ring, spill, accumulator, spill > 0)
        accumulator = jnp.where(load > 0, signals[jnp.maximum(load, 0)], accumulator)
        accumulator = jnp.where(load < 0, read(ring, ~load), accumulator)
        other = jnp.where(opcode & machine.SECOND_IS_CELL, read(ring, extra), signals[extra])
        is_swapped = opcode & machine.IS_SWAPPED > 0

        new_states: dict[int, tuple[Array, Array]] = {}
        for place, row in enumerate(functions):
            is_it = opcode // machine.FORMS == place + 1
            # Functions that are not chosen get 1, or their NaNs would reach the gradient.
            a = jnp.where(is_it, accumulator, 1) * jnp.where(is_it, gains[first], 1)
            b = jnp.where(is_it, other, 1) * jnp.where(is_it, gains[second], 1)
            operands = [jnp.where(is_swapped, b, a), jnp.where(is_swapped, a, b)]
            coefficients = [gains[first - row.coefficients + j] for j in range(row.coefficients)]
            states = [read(ring, extra + j + 1) for j in range(row.states)]
            value, states = call(
                row, jnp, operands[: row.operands], extra.astype(a.dtype), coefficients, states
            )
            accumulator = jnp.where(is_it, value, accumulator)
            for j, new in enumerate(states):
                earlier, is_written = new_states.get(j, (new, is_it))
                new_states[j] = jnp.where(is_it, new, earlier), is_written | is_it
        for j, (new, is_written) in new_states.items():
            ring = write(ring, extra + j, new, is_written)
        results = jnp.where((program.stops == pc + 1)[:, None, None], accumulator, results)
        return ring, accumulator, results

    def step(state: Any, pc: Array) -> tuple[Any, None]:
        return lax.cond(pc < longest, instruction, lambda state, _: state, state, pc), None

    blank = jnp.zeros((len(program.stops), *ring.shape[1:]), ring.dtype)
    counters = jnp.arange(len(program.code), dtype=jnp.int32)
    (ring, _, results), _ = lax.scan(step, (ring, blank[0], blank), counters)
    return ring, (results * gains[program.roots])[::-1]
