"""Error rate against SNR, beside the best DFE: `python -m benchmarks.channels`."""

import argparse

import numpy as np

from gpsajax.linear.equalisers import LinearEqualisers
from gpsajax.model.model import Model
from gpsajax.search.budget import Budget
from gpsajax.search.supervisor import search
from gpsajax.signals.alphabets import pam_levels
from gpsajax.signals.channels import CHANNELS
from gpsajax.signals.dataset import Dataset
from gpsajax.signals.recordings import Recording
from gpsajax.tasks.equalise import Equalisation
from gpsajax.tasks.options import SearchOptions

_SNRS = {"jaeger-haas": (12, 22, 32), "proakis-b": (8, 12, 16), "proakis-c": (12, 16, 20)}
_TRAINING, _FRESH = 100_000, 2_000_000
_RIVAL_TAPS = (5, 4), (10, 10), (20, 12), (30, 20)


def best_feedback_error(training: Recording, fresh: Recording, levels: int) -> float:
    """The lowest symbol error rate of several sizes, chosen on the fresh symbols in its favour."""
    longest, feedback = _RIVAL_TAPS[-1]
    plain, alphabet = (
        LinearEqualisers([training], levels, longest, feedback, longest),
        tuple(pam_levels(levels)),
    )
    rivals = (plain.best(*taps) for taps in _RIVAL_TAPS)
    models = (Model("equalise", ("x",), ("y",), r.formula, 50, r.delay, alphabet) for r in rivals)
    return min(model.score(*fresh)["ser"] for model in models)


def main() -> None:
    """Print each point as it is measured."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    options = SearchOptions(seconds=given.seconds, seed=given.seed)
    for name, snrs in _SNRS.items():
        for snr in snrs:
            channel, rng = CHANNELS[name], np.random.default_rng([given.seed, snr])
            training, fresh = (channel.transmit(count, snr, rng) for count in (_TRAINING, _FRESH))
            budget = Budget(options, given.seconds)
            model = search(Equalisation.pose(Dataset(("x",), ("y",), [training]), options), budget)
            ours, rival = (
                model.score(*fresh)["ser"],
                best_feedback_error(training, fresh, channel.levels),
            )
            print(
                f"{name:12} {snr} dB: SER {ours:<10.3g} DFE {rival:<10.3g} {model.nodes} nodes",
                flush=True,
            )


if __name__ == "__main__":
    main()
