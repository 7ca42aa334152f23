import os
import subprocess
import sys

import pytest

import gpsajax as gp

SPREAD = """
import jax, numpy as np, gpsajax as gp
vocabulary = gp.Vocabulary(("+",))
trees = gp.pack([gp.parse_paper("+ X0 X0")], vocabulary)

def run(gain, windows):
    gains = trees.gains[..., None].at[0, 0].set(gain)
    loss = gp.losses(gp.lower(trees, vocabulary), gains, windows)
    return loss[0, 0], jax.lax.axis_index("devices")

losses, devices = gp.spread(run, (0, None))(np.arange(7.0), gp.make_windows([2], [1]))
print(losses.tolist(), devices.tolist())
"""


def test_runs_are_shared_among_the_devices_and_come_back_in_order():
    flags = f"{os.environ.get('XLA_FLAGS', '')} --xla_force_host_platform_device_count=3"
    environment = os.environ | {"XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"}
    printed = subprocess.check_output([sys.executable, "-c", SPREAD], env=environment, text=True)
    assert printed == f"{[(4.0 * gain - 1) ** 2 for gain in range(7)]} [0, 0, 0, 1, 1, 1, 2]\n"


def test_axes_must_match_the_arguments():
    with pytest.raises(ValueError, match="a 0 or a None for each"):
        gp.spread(max, (0, 1))(1, 2)
