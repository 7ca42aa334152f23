"""The machine, written once for the CPU and the GPU.

A worker runs one tree on a tile of lanes: lane `w * chains + c` is gain vector c on window w.
Functions marked `inline` are straight-line vector arithmetic (see `lanes`); those marked `jit` are
ordinary Numba code that only passes the vectors around.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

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
    own_memory: Any
    set_gain: Any
    simulate: Any


def _taking_lane(which: int) -> Callable[[Lanes, Value], Value]:
    return lambda m, value: m.lane(value, which)


def build_interpreter(
    compiler: Compiler, kernel: Kernel, result: Literal["losses", "outputs", "residuals"] = "losses"
) -> Interpreter:
    """Specialise the interpreter to sum losses, or to record outputs or weighted residuals."""
    jit, inline, _, _ = compiler
    chains, windows, group, outputs = kernel.chains, kernel.windows, kernel.group, kernel.outputs
    lanes, whitened = chains * windows, outputs * kernel.whitens
    cell_step, gain_step = lanes * kernel.block.weave, chains * kernel.block.weave
    near_rings, near_gains = kernel.block.near_rings, kernel.block.near - kernel.block.near_rings
    # A CPU reads ahead by itself, and a GPU would wait for each instruction's words.
    is_gpu = kernel.block.near > 0
    window_of, chain_of = zip(*(divmod(lane, chains) for lane in range(lanes)), strict=True)

    def gain(m: Lanes, gains: Pointer, node: Value) -> Value:
        return m.shuffle(m.load(m.step_over(gains, node, gain_step), 0, chains), chain_of)

    def signal(m: Lanes, rows: Pointer, at: Value | int) -> Value:
        return m.shuffle(m.load(rows, at * group, windows), window_of)

    def cell(m: Lanes, ring: Pointer, head: Value, mask: Value, at: Value) -> Value:
        return m.load(m.step_over(ring, (head + at) & mask, cell_step), 0, lanes)

    def set_cell(m: Lanes, ring: Pointer, head: Value, mask: Value, at: Value, new: Value) -> None:
        m.store(m.step_over(ring, (head + at) & mask, cell_step), 0, new)

    read_signal, read_cell, write_cell = inline(signal), inline(cell), inline(set_cell)

    @inline
    def zeros(m: Lanes) -> Value:
        return m.constant(0, kernel.dtype, lanes)

    @inline
    def add(m: Lanes, a: Value, b: Value) -> Value:
        return a + b

    advance, pinned = inline(Lanes.step_over), inline(lambda m, pointer: m.pinned(pointer))

    @inline
    def load_chains(m: Lanes, pointer: Pointer, at: Value) -> Value:
        return m.load(pointer, at, chains)

    @inline
    def store_chains(m: Lanes, pointer: Pointer, at: Value, value: Value) -> None:
        m.store(pointer, at, value)

    @inline
    def set_gain(m: Lanes, gains: Pointer, factors: Pointer, node: Value, value: Value) -> None:
        m.store(gains, node * gain_step, value * m.load(factors, node))

    # Numba would count in 64 bits, which takes a GPU two instructions. A CPU is faster with 64.
    narrow = inline(lambda m, count: count) if is_gpu else jit(lambda count: count)
    fetch = inline(lambda m, code, pc: m.load(m.step_over(code, pc, 4), 0, 4))
    wrapped = inline(lambda m, pc, instructions: m.where(pc < instructions, pc, 0))
    word_of, load_of, spill_of, extra_of = (inline(_taking_lane(k)) for k in range(4))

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
            last_error = m.load(errors, output * cell_step, lanes)
            m.store(errors, output * cell_step, value - target)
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
    def own_memory(worker: int, near: Any, far: Any, job: Any, sizes: Any) -> tuple[Any, Any]:
        """The ring and the gains of a worker that works alone. Each is near if it fits there."""
        rings, gains = far, advance(far, sizes[RING], cell_step)
        if is_gpu:
            if (job[RING_MASK] + 1 + whitened) * cell_step <= near_rings:
                rings = near
            if job[NODES] * gain_step <= near_gains:
                gains = advance(near, near_rings, 1)
        return advance(rings, worker, lanes), advance(gains, worker, chains)

    @jit
    def simulate(
        ring: Any, gains: Any, code: Any, job: Any, data: Any, settings: Any, sizes: Any,
        first: int, last: int, stride: int, begin: int, end: int, record: Any, recorded: int,
    ) -> Any:  # fmt: skip
        """Run one tree on the window tiles `first:last:stride`, for the samples `begin:end`.

        Returns each chain's share of the loss. The last errors lie behind the ring, so one tile's
        run can go on in another call. `record` has `recorded` samples of each tile from `first` on.
        """
        ring, gains, code = pinned(ring), pinned(gains), pinned(code)
        mask, output_cells = job[RING_MASK], job[OUTPUT_CELLS]
        errors, instructions = advance(ring, mask + 1, cell_step), job[STOPS + 2 * outputs - 2]
        samples, history, row_step = sizes[SAMPLES], sizes[HISTORY], sizes[WIDTH] * group
        total, recent, summed = zeros(), zeros(), 0
        tile, ahead = first, fetch(code, 0)
        while tile < last and tile < job[USED_TILES]:
            window = tile * windows
            block = job[DATASET] * sizes[GROUPS] + window // group
            rows = advance(advance(data, block, (history + samples) * row_step), window % group, 1)
            rows = advance(rows, begin, row_step)
            written = advance(record, tile - first, recorded * outputs * lanes)
            if begin == 0:
                for at in range(whitened):
                    write_cell(errors, 0, -1, at, zeros())
                for at in range(job[REMEMBERED]):
                    write_cell(ring, 0, mask, at, zeros())
            for t in range(begin, end):
                row, pc = advance(rows, history, row_step), narrow(0)
                for turn in range(outputs):
                    accumulator, stop = zeros(), job[STOPS + 2 * turn]
                    while pc < stop:
                        if is_gpu:
                            word, load = word_of(ahead), load_of(ahead)
                            spill, extra = spill_of(ahead), extra_of(ahead)
                            ahead = fetch(code, wrapped(pc + 1, instructions))
                        else:
                            words = advance(code, pc, 4)
                            word, load, spill, extra = words[0], words[1], words[2], words[3]
                        if load != 0:
                            if spill != 0:
                                write_cell(ring, -t, mask, spill, accumulator)
                            if load > 0:
                                accumulator = read_signal(rows, load)
                            else:
                                accumulator = read_cell(ring, -t, mask, ~load)
                        accumulator = operate(word, extra, accumulator, gains, rows, ring, -t, mask)
                        pc = narrow(pc + 1)
                    output = outputs - 1 - turn
                    value = times_gain(accumulator, gains, job[STOPS + 2 * turn + 1])
                    recent = observe(recent, value, row, output, settings, errors, written)
                    if output_cells > 1:
                        at = output * output_cells
                        write_cell(ring, -t, mask, at, fed_back(value, row, output))
                rows, written = advance(rows, 1, row_step), advance(written, outputs, lanes)
                summed += 1
                if summed == _SAMPLES_PER_SUM:
                    total, recent, summed = add(total, recent), zeros(), 0
            tile += stride
        return sum_windows(add(total, recent))

    return Interpreter(advance, load_chains, store_chains, locate, own_memory, set_gain, simulate)
