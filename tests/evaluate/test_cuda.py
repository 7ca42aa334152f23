"""The cuda back end without a GPU: its kernels compile, and their PTX computes the right thing."""

import dataclasses
import subprocess

import jax
import numpy as np
import pytest
from scipy import signal

import gpsajax as gp
from gpsajax.evaluate import backends
from gpsajax.evaluate.tuned import kernels
from gpsajax.evaluate.tuned.host import Kernel
from gpsajax.learn.annealing_kernel import build_annealing
from tests.evaluate.cases import EVERYTHING, check_against_oracle, random_case
from tests.learn.test_least_squares import lesson_for
from tests.oracle import FUNCTIONS

SQUARED = gp.LOSSES["squared"].function
KINDS = {
    "losses": (kernels.build_losses, (SQUARED,)),
    "outputs": (kernels.build_outputs, (SQUARED,)),
    "annealing": (build_annealing, (SQUARED, *gp.Rules())),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("dtype", "tile", "capability"),
    [
        ("float32", (4, 1, 1), (9, 0)),
        ("float64", (1, 2, 64), (7, 5)),
        ("float32", (2, 2, 2), (12, 0)),
    ],
)
def test_kernels_compile_to_ptx_that_assembles(
    cuda_compiler, tmp_path, kind, dtype, tile, capability
):
    from cuda.pathfinder import find_nvidia_binary_utility

    from gpsajax.evaluate.tuned.ptx import kernel_ptx

    source = tmp_path / "kernel.ptx"
    source.write_text(
        kernel_ptx(Kernel(*KINDS[kind], FUNCTIONS, 2, dtype, *tile), 1024, capability)
    )
    target = "-arch=sm_{}{}".format(*capability)
    command = [find_nvidia_binary_utility("ptxas"), "-v", target, source, "-o", tmp_path / "cubin"]
    assert "registers" in subprocess.run(command, check=True, capture_output=True, text=True).stderr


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
