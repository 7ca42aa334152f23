"""What the interpreter asks of a compiler, and what a launch asks of a device."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax import Array

from gpsajax.trees.translation import Translation

FAR_BYTES = 1 << 29  # The most far memory that one launch on a GPU takes.


class Block(NamedTuple):
    """Workers that share scratch memory: a GPU's thread block, or one thread of a CPU.

    Sizes count numbers. What does not fit in the near memory, which is a GPU's shared memory, lies
    in the far memory.
    """

    workers: int = 1
    team: int = 1  # How many of the workers share one item: one, or all.
    weave: int = 1  # The rows of so many workers lie side by side, each in its own banks.
    near: int = 0
    near_rings: int = 0  # The part of `near` for the rings of workers that work alone.
    recorded: int = 0  # The residuals that a team holds at once.


class Tiling(NamedTuple):
    """A worker runs one tree on `chains` gain vectors by `windows` windows at once.

    Signals of `group` windows lie side by side. A tree's windows are shared by `parts` items.
    """

    chains: int
    windows: int
    group: int
    parts: int
    block: Block = Block()


class Demand(NamedTuple):
    """The sizes of a launch."""

    trees: int
    chains: int
    windows: int
    nodes: int  # At most.
    cells: int  # In most trees' rings.
    itemsize: int


class Kernel(NamedTuple):
    """All that compiled code depends on. `build(compiler, kernel)` returns its `work` function."""

    build: Callable[["Compiler", "Kernel"], Any]
    rules: tuple[Callable[..., Any], ...]  # The loss, and whatever else `build` applies.
    functions: tuple[str, ...]
    outputs: int
    dtype: str
    chains: int
    windows: int
    group: int
    block: Block = Block()
    whitens: bool = False
    own_operators: tuple[Any, ...] = ()  # Their names alone do not say what they do.


class Compiler(NamedTuple):
    """`jit` compiles control flow. `inline` traces `function(m, *arguments)` into its caller.

    `merge` is `jit` for a function with one caller, which is then compiled only as part of that.
    In compiled code, `barrier()` waits for the whole block, and makes its writes visible.
    """

    jit: Callable[[Any], Any]
    inline: Callable[[Any], Any]
    barrier: Callable[[], None]
    merge: Callable[[Any], Any]


class Host(Protocol):
    """A device that runs kernels on XLA's buffers."""

    def tiling(self, demand: Demand) -> Tiling:
        """How to spread the work among workers that each work alone."""
        ...

    def team_tiling(self, demand: Demand) -> Tiling:
        """How a team shares the columns of one tree's Jacobian, and its windows."""
        ...

    def run(
        self,
        kernel: Kernel,
        items: int,
        effort: int,
        scratch: int,
        result: jax.ShapeDtypeStruct,
        buffers: Sequence[Array],
    ) -> Array:
        """Call `work(item, worker, near, far, result, *buffers)` for each item.

        `scratch` counts the numbers of a block's far memory, and `effort` is at most the
        instructions that one item runs.
        """
        ...


def ceil_div(count: int, size: int) -> int:
    """How many pieces of `size` hold `count`."""
    return -(-count // size)


def power_of_two(at_least: int) -> int:
    """The least power of two that is `at_least` or more."""
    return 1 << (at_least - 1).bit_length()


def fingerprint(kernel: Kernel, *more: object) -> tuple[str, bool]:
    """A name for a kernel's compiled code, and whether that name holds in another process.

    It does not with a user's Python function, whose meaning can change while its name stays.
    """
    functions = kernel.build, *kernel.rules
    names = [_lasting_name(function) or id(function) for function in functions]
    text = repr((source_fingerprint(), names, kernel[2:], more))
    return hashlib.sha256(text.encode()).hexdigest()[:32], all(map(_lasting_name, functions))


def _lasting_name(function: Any) -> str | None:
    if isinstance(function, Translation):
        return repr(function)
    module = getattr(function, "__module__", None) or ""
    name = getattr(function, "__qualname__", "")
    is_ours = module.startswith("gpsajax.") and getattr(sys.modules[module], name, None) is function
    return f"{module}.{name}" if is_ours else None


@cache
def source_fingerprint(*more_packages: str) -> str:
    """Changes with any source that can end up in a kernel, or that lies in those packages."""
    digest = hashlib.sha256(f"{version('numba')} {np.__version__} {sys.version}".encode())
    package = Path(__file__).parents[2]
    for folder in ("trees", "evaluate", "learn", *more_packages):
        for path in sorted((package / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
