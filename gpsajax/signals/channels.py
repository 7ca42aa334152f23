"""Simulated communication channels."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from gpsajax.errors import OptionError
from gpsajax.signals.alphabets import pam_levels
from gpsajax.signals.recordings import Recording


@dataclass(frozen=True)
class Channel:
    """A filter, then the polynomial p1 v + p2 v^2 + ..., then white Gaussian noise.

    The symbols are PAM with `levels` levels. The first tap is that of the newest symbol.
    """

    taps: tuple[float, ...]
    polynomial: tuple[float, ...] = (1.0,)
    levels: int = 2

    def __post_init__(self) -> None:
        for name in ("taps", "polynomial"):
            values = np.asarray(getattr(self, name), float)
            if not (np.isfinite(values).all() and values.any()):
                raise OptionError(f"A channel's {name} must be finite numbers, and not all 0.")
        pam_levels(self.levels)

    def transmit(self, count: int, snr: float, rng: np.random.Generator) -> Recording:
        """Send random symbols. The input is what is received, and the target what was sent.

        `snr` is in dB: the power of the noiseless received signal over that of the noise.
        """
        if not -100 <= snr <= np.inf:
            raise OptionError(f"The SNR must be a number of dB, -100 or more, not {snr}.")
        symbols = rng.choice(pam_levels(self.levels), count)
        clean = self.respond(symbols)
        noise = rng.normal(size=count) * np.sqrt(self.power * 10 ** (-snr / 10))
        return Recording((clean + noise)[:, None], symbols[:, None])

    def towards(self, other: "Channel", share: float) -> "Channel":
        """The channel that lies this share of the way to another, for a link that drifts."""

        def between(a: tuple[float, ...], b: tuple[float, ...]) -> tuple[float, ...]:
            return tuple(x + share * (y - x) for x, y in zip_longest(a, b, fillvalue=0.0))

        return Channel(
            between(self.taps, other.taps), between(self.polynomial, other.polynomial), self.levels
        )

    def respond(self, symbols: np.ndarray) -> np.ndarray:
        """The noiseless received signal, from rest."""
        filtered = np.convolve(symbols, self.taps)[: len(symbols)]
        return np.polynomial.polynomial.polyval(filtered, (0.0, *self.polynomial))

    @property
    def power(self) -> float:
        """Of the noiseless signal, over a long fixed sequence, so short runs get the same noise."""
        symbols = np.random.default_rng(0).choice(pam_levels(self.levels), 1 << 16)
        return float(np.mean(self.respond(symbols)[len(self.taps) :] ** 2))


CHANNELS = {
    "lc1": Channel((1.0, 0.7)),
    "lc2": Channel((1.0, -0.6)),
    "nlc": Channel((0.3482, 0.8704, 0.3482), (1.0, 0.2)),
    "proakis-a": Channel((0.04, -0.05, 0.07, -0.21, -0.5, 0.72, 0.36, 0.0, 0.21, 0.03, 0.07)),
    "proakis-b": Channel((0.407, 0.815, 0.407)),
    "proakis-c": Channel((0.227, 0.460, 0.688, 0.460, 0.227)),
    # Delayed by two symbols, to make it causal.
    "jaeger-haas": Channel(
        (0.08, -0.12, 1.0, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01), (1.0, 0.036, -0.011), 4
    ),
}


def channel_named(name: str) -> Channel:
    """Look a channel up. Case and separators are free."""
    wanted = "".join(filter(str.isalnum, name.lower()))
    for known, channel in CHANNELS.items():
        if known.replace("-", "") == wanted:
            return channel
    raise OptionError(f"There is no channel {name!r}. Use one of: {', '.join(CHANNELS)}.")
