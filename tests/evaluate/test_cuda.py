"""The cuda back end without a GPU: its kernels compile, and their PTX computes the right thing."""

import dataclasses
import subprocess
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest
from scipy import signal

import gpsajax as gp
from gpsajax.evaluate import backends
from gpsajax.evaluate.tuned import ffi, kernels
from gpsajax.evaluate.tuned.elimination import build_elimination
from gpsajax.evaluate.tuned.host import Demand, Kernel
from gpsajax.learn.annealing_kernel import build_annealing
from gpsajax.learn.least_squares_kernel import build_least_squares
from tests.evaluate.cases import EVERYTHING, check_against_oracle, random_case
from tests.learn.test_least_squares import lesson_for
from tests.oracle import FUNCTIONS

SQUARED = gp.LOSSES["squared"].function
KINDS = {
    "losses": (kernels.build_losses, (SQUARED,)),
    "outputs": (kernels.build_outputs, (SQUARED,)),
    "annealing": (build_annealing, (SQUARED, *gp.Rules())),
    "least squares": (build_least_squares, (SQUARED,)),
    "elimination": (build_elimination, (SQUARED,)),
}
TARGETS = [("float32", 64, 1, (9, 0)), ("float64", 1, 999, (7, 5)), ("float32", 2, 70, (12, 0))]


@pytest.mark.parametrize(
    ("kind", "dtype", "chains", "windows", "capability"),
    [
        *((kind, *target) for kind in list(KINDS)[:3] for target in TARGETS),
        ("least squares", *TARGETS[2]),
        ("elimination", *TARGETS[1]),
    ],
)
def test_kernels_compile_for_each_generation_with_no_device(
    cuda_compiler, tmp_path, kind, dtype, chains, windows, capability
):
    from cuda.pathfinder import find_nvidia_binary_utility

    from gpsajax.evaluate.tuned.cubins import compile_kernel
    from gpsajax.evaluate.tuned.cuda import HOST

    demand = Demand(1000, chains, windows, 31, 10, np.dtype(dtype).itemsize)
    tiling = HOST.tiling(demand) if kind in list(KINDS)[:3] else HOST.team_tiling(demand)
    kernel = Kernel(*KINDS[kind], FUNCTIONS, 2, dtype, *tiling[:3], tiling.block)
    code = compile_kernel(kernel, capability)
    (tmp_path / "cubin").write_bytes(code.cubin)
    command = [find_nvidia_binary_utility("nvdisasm"), "-c", tmp_path / "cubin"]
    listing = subprocess.check_output(command, text=True)
    assert "sm_{}{}".format(*capability) in listing
    assert code.entry in listing


@pytest.mark.quick
def test_the_handlers_layout_is_checked_against_the_header():
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text()
    assert ffi.moved_fields(header) == []
    grown = header.replace("  XLA_FFI_Rets rets;", "  void* more;\n  XLA_FFI_Rets rets;")
    assert ffi.moved_fields(grown) == ["CallFrame.rets.rets", "CallFrame.future"]


@pytest.mark.quick
def test_a_launch_gives_the_driver_the_cubin_the_stream_and_the_buffers(cuda_compiler, monkeypatch):
    from gpsajax.evaluate.tuned import cuda
    from gpsajax.evaluate.tuned.cubins import Code

    for name in ("launch", "Stream", "ObjectCode"):
        monkeypatch.setattr(cuda, name, mock.Mock())
    call = mock.Mock(stream=77, device=1, addresses=lambda *counts: [sum(counts), *counts])
    codes = {0: Code(b"first card", "", "a"), 1: Code(b"second card", "", "b")}
    cuda.HOST.launch(codes, cuda.Plan(5, 64, 9, 100, (8,) * 9), call)
    cuda.Stream.from_handle.assert_called_once_with(77)
    cuda.ObjectCode.from_cubin.assert_called_once_with(b"second card")
    _, config, _, *arguments = cuda.launch.call_args.args
    assert (config.grid, config.block, arguments) == ((5, 1, 1), (64, 1, 1), [9, 100, 9, 2, 7])


@pytest.mark.parametrize(
    ("outputs", "trees", "chains", "windows", "samples", "dtype"),
    [
        (1, 60, 1, 1, 7, np.float32),
        (1, 6, 67, 1, 4, np.float32),
        (1, 6, 1, 133, 1, np.float32),
        (2, 6, 2, 35, 3, np.float32),
        (2, 12, 11, 3, 3, np.float64),
    ],
)
def test_the_ptx_matches_the_oracle(emulated_cuda, outputs, trees, chains, windows, samples, dtype):
    vocabulary = dataclasses.replace(EVERYTHING, outputs=outputs)
    with jax.enable_x64(dtype == np.float64):
        case = random_case(1, vocabulary, trees, chains, windows, samples, dtype)
        assert check_against_oracle(case, emulated_cuda)[0] >= trees // 3


@pytest.mark.parametrize("chains", [1, 37])
def test_the_ptx_anneals_as_jax_does(emulated_cuda, chains):
    case = random_case(
        0, gp.Vocabulary(("+", "*", "tanh"), 2, output_lags=2), 4, chains, 1, 5, nodes=9
    )
    arguments = jax.random.key(0), *case[1:], gp.fast_schedule(4, 0.1, 0.2)
    got, wanted = (gp.anneal(*arguments, backend=name) for name in (emulated_cuda, "jax"))
    assert (wanted.losses < wanted.first_losses).any()
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-5), got, wanted)


def test_least_squares_runs_on_the_ptx(emulated_cuda):
    x = np.random.default_rng(0).normal(size=8)
    with jax.enable_x64():
        lesson = lesson_for(
            [gp.parse_infix("0.3*y[t-1] + x")], x, signal.lfilter([2], [1, -0.5], x), emulated_cuda
        )
        lesson = dataclasses.replace(lesson, loss=dataclasses.replace(lesson.loss, whitening=0.5))
        np.testing.assert_allclose(
            gp.LeastSquares(6)(jax.random.key(0), lesson).gains[0], [1, 0.5, 2], rtol=1e-6
        )


def test_the_self_test_passes_on_the_ptx(emulated_cuda):
    backends.self_test(backends.host_named("cuda"))
