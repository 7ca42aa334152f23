"""The machine, written once for the CPU and the GPU.

A worker runs one tree on a tile of lanes: lane `w * chains + c` is gain vector c on window w.
Functions marked `inline` are straight-line vector arithmetic (see `lanes`); those marked `jit` are
ordinary Numba code that only passes the vectors around.
"""

from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from gpsajax.evaluate import machine
from gpsajax.evaluate.loss_table import residual, weighted
from gpsajax.evaluate.tuned.host import Compiler, Kernel
from gpsajax.evaluate.tuned.lanes import Lanes, Pointer, Value
from gpsajax.trees.primitives import PRIMITIVES, Primitive, call

# Entries of `sizes`, which all trees share.
CAPACITY, CHAINS, WINDOW_TILES, PARTS, SAMPLES, HISTORY, WIDTH, GROUPS, RING, SETTINGS, JOB = range(
    11
)
# Entries of a tree's job. Each output's stop and root follow, then whatever a kernel adds.
DATASET, LIVE, LENGTH, USED_TILES, NODES, RING_MASK, REMEMBERED, OUTPUT_CELLS, STOPS = range(9)
# Entries of a data set's settings. Whatever a kernel adds follows.
LOSS_PARAMETER, WHITENING, OWN_SETTINGS = range(3)

# Losses are summed in two levels, or a float32 total would swallow a long record's last samples.
_SAMPLES_PER_SUM = 256


class Interpreter(NamedTuple):
    """The compiled parts of which kernels are made. See `build_interpreter` for each."""

    advance: Any
    load_chains: Any
    store_chains: Any
    locate: Any
    set_gain: Any
    load_gains: Any
    simulate: Any


def build_interpreter(
    compiler: Compiler, kernel: Kernel, result: Literal["losses", "outputs", "residuals"] = "losses"
) -> Interpreter:
    """Specialise the interpreter to sum losses, or to record outputs or weighted residuals."""
    jit, inline = compiler
    chains, windows, group, outputs = kernel.chains, kernel.windows, kernel.group, kernel.outputs
    lanes = chains * windows
    records_padding, whitened = result == "outputs", outputs * kernel.whitens
    window_of, chain_of = zip(*(divmod(lane, chains) for lane in range(lanes)), strict=True)

    def gain(m: Lanes, gains: Pointer, node: Value) -> Value:
        return m.shuffle(m.load(gains, node * chains, chains), chain_of)

    def signal(m: Lanes, rows: Pointer, at: Value | int) -> Value:
        return m.shuffle(m.load(rows, at * group, windows), window_of)

    def cell(m: Lanes, ring: Pointer, head: Value, mask: Value, at: Value) -> Value:
        return m.load(ring, ((head + at) & mask) * lanes, lanes)

    def set_cell(m: Lanes, ring: Pointer, head: Value, mask: Value, at: Value, new: Value) -> None:
        m.store(ring, ((head + at) & mask) * lanes, new)

    read_signal, read_cell, write_cell = inline(signal), inline(cell), inline(set_cell)

    @inline
    def zeros(m: Lanes) -> Value:
        return m.constant(0, kernel.dtype, lanes)

    @inline
    def add(m: Lanes, a: Value, b: Value) -> Value:
        return a + b

    @inline
    def advance(m: Lanes, pointer: Pointer, count: Value, size: Value) -> Pointer:
        """Step over `count` blocks of `size` numbers; in 64 bits, as buffers can be that large."""
        return m.offset(pointer, count.astype(np.int64) * size.astype(np.int64))

    @inline
    def load_chains(m: Lanes, pointer: Pointer, at: Value) -> Value:
        return m.load(pointer, at, chains)

    @inline
    def store_chains(m: Lanes, pointer: Pointer, at: Value, value: Value) -> None:
        m.store(pointer, at, value)

    @inline
    def set_gain(m: Lanes, gains: Pointer, factors: Pointer, node: Value, value: Value) -> None:
        m.store(gains, node * chains, value * m.load(factors, node))

    @inline
    def operate(
        m: Lanes, word: Value, extra: Value, accumulator: Value, gains: Pointer, rows: Pointer,
        ring: Pointer, head: Value, mask: Value,
    ) -> Value:  # fmt: skip
        """Jump to the instruction's row of the primitive table."""
        first = word >> machine.FIELD_BITS & machine.FIELD_MASK
        place = ring, head, mask

        def apply(row: Primitive, flags: int) -> Value:
            operands = [accumulator * gain(m, gains, first)]
            if row.operands == 2:
                in_cell = flags & machine.SECOND_IS_CELL
                other = cell(m, *place, extra) if in_cell else signal(m, rows, extra)
                operands.append(other * gain(m, gains, word >> 2 * machine.FIELD_BITS))
            result, states = call(
                row,
                m,
                operands[::-1] if flags & machine.IS_SWAPPED else operands,
                extra.astype(kernel.dtype),
                [gain(m, gains, first - j) for j in range(row.coefficients, 0, -1)],
                [cell(m, *place, extra + (j + 1)) for j in range(row.states)],
            )
            for j, state in enumerate(states):
                set_cell(m, *place, extra + j, state)
            return result

        cases = {
            machine.FORMS * (number + 1) + flags: partial(apply, PRIMITIVES[name], flags)
            for number, name in enumerate(kernel.functions)
            for flags in range(machine.FORMS if PRIMITIVES[name].operands == 2 else 1)
        }
        return m.switch(word & machine.FIELD_MASK, cases, accumulator)

    @inline
    def times_gain(m: Lanes, value: Value, gains: Pointer, node: Value) -> Value:
        return value * gain(m, gains, node)

    @inline
    def fed_back(m: Lanes, value: Value, row: Pointer, output: Value) -> Value:
        is_warmup = signal(m, row, machine.IS_WARMUP) > 0
        return m.where(is_warmup, signal(m, row, output + machine.TARGETS), value)

    @inline
    def observe(
        m: Lanes, total: Value, value: Value, row: Pointer, output: Value, settings: Pointer,
        errors: Pointer, record: Pointer,
    ) -> Value:  # fmt: skip
        if result == "outputs":
            m.store(record, output * lanes, value)
            return total
        target, weight = signal(m, row, output + machine.TARGETS), signal(m, row, machine.WEIGHT)
        if kernel.whitens:
            last_error = m.load(errors, output * lanes, lanes)
            m.store(errors, output * lanes, value - target)
            value = value - m.load(settings, WHITENING) * last_error
        parameter = m.load(settings, LOSS_PARAMETER)
        if result == "residuals":
            miss = residual(m, kernel.rules[0], value, target, parameter)
            root = m.shuffle(m.sqrt(m.load(row, machine.WEIGHT * group, windows)), window_of)
            m.store(record, output * lanes, m.where(weight < 0, 0.0, root * miss))
            return total
        loss = kernel.rules[0](m, value, target, parameter)
        return total + weighted(m, loss, value, weight)

    @inline
    def sum_windows(m: Lanes, total: Value) -> Value:
        return m.sum_halves(total, chains)

    @jit
    def locate(item: int, jobs: Any, sizes: Any) -> tuple[int, Any, int, int]:
        """A work item's tree, that tree's job, its part of the windows, and its first chain."""
        tiles = sizes[CHAINS] // chains
        share = item // tiles
        tree = share // sizes[PARTS]
        job = advance(jobs, tree, sizes[JOB])
        return tree, job, share - tree * sizes[PARTS], (item - share * tiles) * chains

    @jit
    def load_gains(scratch: Any, gains: Any, factors: Any, job: Any, sizes: Any) -> None:
        """Scratch memory holds the ring and the last errors, then the gains for `simulate`."""
        tile = advance(scratch, sizes[RING], lanes)
        for node in range(job[NODES]):
            set_gain(tile, factors, node, load_chains(gains, node * sizes[CHAINS]))

    @jit
    def simulate(
        ring: Any, code: Any, job: Any, first: int, last: int, data: Any, settings: Any, sizes: Any,
        record: Any,
    ) -> Any:  # fmt: skip
        """Run one tree on its part of the window tiles from `first` to before `last`.

        Returns each chain's share of the loss. `record` is where tile `first` is written.
        """
        gains, mask = advance(ring, sizes[RING], lanes), job[RING_MASK]
        errors = advance(gains, -outputs, lanes)
        recorded = sizes[SAMPLES] if records_padding else job[LENGTH]
        samples, history, row_step = sizes[SAMPLES], sizes[HISTORY], sizes[WIDTH] * group
        total, recent, summed = zeros(), zeros(), 0
        tile = first
        while tile < last and tile < job[USED_TILES]:
            window = tile * windows
            block = job[DATASET] * sizes[GROUPS] + window // group
            rows = advance(advance(data, block, (history + samples) * row_step), window % group, 1)
            written = advance(record, tile - first, recorded * outputs * lanes)
            for at in range(whitened):
                write_cell(errors, 0, -1, at, zeros())
            for at in range(job[REMEMBERED]):
                write_cell(ring, 0, mask, at, zeros())
            for t in range(job[LENGTH]):
                row, pc = advance(rows, history, row_step), 0
                for turn in range(outputs):
                    accumulator, stop = zeros(), job[STOPS + 2 * turn]
                    while pc < stop:
                        instruction = advance(code, pc, 4)
                        word, load = instruction[0], instruction[1]
                        spill, extra = instruction[2], instruction[3]
                        if load != 0:
                            if spill != 0:
                                write_cell(ring, -t, mask, spill, accumulator)
                            if load > 0:
                                accumulator = read_signal(rows, load)
                            else:
                                accumulator = read_cell(ring, -t, mask, ~load)
                        accumulator = operate(word, extra, accumulator, gains, rows, ring, -t, mask)
                        pc += 1
                    output = outputs - 1 - turn
                    value = times_gain(accumulator, gains, job[STOPS + 2 * turn + 1])
                    recent = observe(recent, value, row, output, settings, errors, written)
                    if job[OUTPUT_CELLS] > 1:
                        at = output * job[OUTPUT_CELLS]
                        write_cell(ring, -t, mask, at, fed_back(value, row, output))
                rows, written = advance(rows, 1, row_step), advance(written, outputs, lanes)
                summed += 1
                if summed == _SAMPLES_PER_SUM:
                    total, recent, summed = add(total, recent), zeros(), 0
            tile += sizes[PARTS]
        return sum_windows(add(total, recent))

    return Interpreter(advance, load_chains, store_chains, locate, set_gain, load_gains, simulate)
