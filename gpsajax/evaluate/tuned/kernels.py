"""The kernels behind `losses` and `outputs`."""

from typing import Any

from jax import Array

from gpsajax.evaluate.loss_table import SQUARED, Loss
from gpsajax.evaluate.machine import Programs
from gpsajax.evaluate.tuned.host import Compiler, Host, Kernel
from gpsajax.evaluate.tuned.interpreter import (
    CAPACITY,
    CHAINS,
    DATASET,
    LENGTH,
    LIVE,
    NODES,
    PARTS,
    SAMPLES,
    SETTINGS,
    WINDOW_TILES,
    build_interpreter,
)
from gpsajax.evaluate.tuned.launch import Launch


def losses(
    host: Host, programs: Programs, gains: Array, rows: Array, loss: Loss, live: Array
) -> Array:
    """`[P, C]`; not finite where a tree blew up, and undefined in lanes that are not live."""
    launch = Launch(host, programs, gains, rows, live)
    shape = launch.tiling.parts, launch.chain_tiles * launch.tiling.chains
    shares = launch.run(build_losses, loss, shape)
    return shares.sum(axis=1)[:, : gains.shape[2]]


def outputs(host: Host, programs: Programs, gains: Array, rows: Array, live: Array) -> Array:
    """`[P, C, W, T, outputs]`, undefined in lanes that are not live."""
    launch = Launch(host, programs, gains, rows, live)
    tiling, sample_shape = launch.tiling, (launch.samples, programs.vocabulary.outputs)
    shape = launch.chain_tiles, launch.window_tiles, *sample_shape, tiling.windows, tiling.chains
    values = launch.run(build_outputs, SQUARED, shape).transpose(0, 1, 6, 2, 5, 3, 4)
    values = values.reshape(len(gains), launch.chain_tiles * tiling.chains, -1, *sample_shape)
    return values[:, : gains.shape[2], : len(rows)]


def build_losses(compiler: Compiler, kernel: Kernel) -> Any:
    """Sum the kernel's loss."""
    return _build(compiler, kernel, records=False)


def build_outputs(compiler: Compiler, kernel: Kernel) -> Any:
    """Record the outputs."""
    return _build(compiler, kernel, records=True)


def _build(compiler: Compiler, kernel: Kernel, *, records: bool) -> Any:
    chains = kernel.chains
    recorded = kernel.outputs * chains * kernel.windows if records else 0
    advance, load_chains, store_chains, locate, own_memory, set_gain, simulate = build_interpreter(
        compiler, kernel, "outputs" if records else "losses"
    )

    @compiler.merge
    def work(
        item: int, worker: int, near: Any, far: Any, result: Any, code: Any, jobs: Any,
        factors: Any, gains: Any, data: Any, settings: Any, sizes: Any,
    ) -> None:  # fmt: skip
        tree, job, part, chain = locate(item, jobs, sizes)
        if chain < job[LIVE]:
            capacity, all_chains = sizes[CAPACITY], sizes[CHAINS]
            own_gains = advance(advance(gains, tree, capacity * all_chains), chain, 1)
            own_factors = advance(factors, tree, capacity)
            ring, running = own_memory(worker, near, far, job, sizes)
            for node in range(job[NODES]):
                set_gain(running, own_factors, node, load_chains(own_gains, node * all_chains))
            last = sizes[WINDOW_TILES]
            tile = (tree * (all_chains // chains) + chain // chains) * last + part
            record = advance(result, tile, sizes[SAMPLES] * recorded)
            program = advance(code, tree, 4 * capacity)
            own_settings = advance(settings, job[DATASET], sizes[SETTINGS])
            loss = simulate(
                ring, running, program, job, data, own_settings, sizes,
                part, last, sizes[PARTS], 0, job[LENGTH], record, sizes[SAMPLES],
            )  # fmt: skip
            if not records:
                store_chains(advance(result, tree * sizes[PARTS] + part, all_chains), chain, loss)

    return work
