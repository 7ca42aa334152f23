"""The protocol of the 1997 paper, for a batch of independent runs."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import gpsajax as gp
from experiments.script import Script
from gpsajax.evolve.evolution import State
from gpsajax.evolve.population import fitness
from gpsajax.evolve.sampling import random_gains
from gpsajax.signals.recordings import delayed

SCHEMES = {"darwinian": "Darwinian", "lamarckian": "Lamarckian", "rgnl": "RGNL", "ngnl": "NGNL"}
SUCCESS = 0.9  # Of training fitness.
SUCCESS_LOSS = 1 / SUCCESS - 1
STEPS = 50
# The paper's channels are solved by two nodes under every scheme, which leaves nothing to compare.
# This one's eye is shut, so it needs feedback and well-set gains.
HARD_CHANNEL = gp.Channel((0.3, 0.7, 0.5, 0.3))

_SNR = 30.0
_TRAINING, _TEST = (70, 20), (10_100, 100)  # Samples, and how many of them are not scored.
_PROBES, _PROBE_STEPS = 16, 200


def evolution(scheme: str, **changes: Any) -> gp.Evolution:
    """The settings, which the paper leaves open. They are the same for all four schemes."""
    constants = 32 if scheme == "ngnl" else 7
    vocabulary = gp.Vocabulary(input_lags=3, output_lags=3, stack_entries=3, constants=constants)
    settings = gp.Evolution(
        vocabulary,
        gp.Annealing(gp.fast_schedule(STEPS, temperature=0.1, scale=1.0)),
        population=100,
        max_nodes=31,
        scheme=scheme,
        selection=gp.Tournament(4),
        replacement=gp.Generational(elites=1),
    )
    return dataclasses.replace(settings, **changes)


class Outcome(NamedTuple):
    """Each run's best individual by training loss."""

    training_fitness: np.ndarray
    test_fitness: np.ndarray
    ber: np.ndarray
    nodes: np.ndarray
    smallest_success: np.ndarray  # The fewest nodes that ever reached `SUCCESS`, or 0.
    generations: np.ndarray
    evaluations: np.ndarray
    formula: list[str]
    constants: list[str]

    @property
    def discrepancy(self) -> np.ndarray:
        """The paper's d is its mean."""
        return (self.test_fitness - self.training_fitness) ** 2

    def rows(self, **labels: object) -> list[dict[str, object]]:
        """One for each run."""
        runs = enumerate(zip(*self, strict=True))
        return [labels | {"run": k} | dict(zip(self._fields, run, strict=True)) for k, run in runs]


class Runs:
    """Runs on `channel`, batched. Those with the same `study` get the same data."""

    def __init__(
        self, script: Script, study: str, settings: gp.Evolution, count: int, channel: gp.Channel
    ) -> None:
        self.script, self.study, self.settings, self.count = (
            script,
            study,
            settings,
            script.runs(count),
        )
        self.epoch, self.channel = 0, channel
        self.windows = self._data("training", *_TRAINING)
        self.state = _init(settings, self._keys("init"), self.windows)

    def run(self, evaluations: float = 1e18, generations: int = 2**31 - 1) -> "Runs":
        """Go on until each run's totals reach a limit."""
        limits = generations, gp.Count.of(self.script.budget(evaluations))
        self.state = _run(self.settings, self._keys("run"), self.state, self.windows, *limits)
        return self

    def change_to(self, channel: gp.Channel) -> "Runs":
        """New data from another channel. Everyone is evaluated and annealed again."""
        self.epoch, self.channel = self.epoch + 1, channel
        self.windows = self._data("training", *_TRAINING)
        self.state = _relearn(self.settings, self._keys("relearn"), self.state, self.windows)
        return self

    def outcome(self) -> Outcome:
        """Test each run's best individual on fresh symbols."""
        test = self._data("test", *_TEST)
        trees, losses, outputs = jax.device_get(_test(self.settings.vocabulary, self.state, test))
        outputs, sent = (
            outputs[:, _TEST[1] :].astype(float),
            np.asarray(test.targets)[:, _TEST[1] :, 0],
        )
        errors = np.nan_to_num(np.mean((outputs - sent) ** 2, axis=1), nan=np.inf)
        successes = np.asarray(self.state.front.losses) < SUCCESS_LOSS
        return Outcome(
            fitness(losses.astype(float)),
            fitness(errors),
            np.mean(np.sign(outputs) != sent, axis=1),
            np.count_nonzero(trees.ops, axis=1),
            successes.any(axis=1) * (1 + successes.argmax(axis=1)),
            np.asarray(self.state.generation),
            self.state.evaluations.value(),
            [gp.to_paper(formula) for formula in gp.unpack(trees)],
            [" ".join(map(str, table)) for table in np.asarray(self.state.constants)],
        )

    def steps_to_succeed(self) -> np.ndarray:
        """For each run, the mean annealing steps that its structures need to reach `SUCCESS`.

        Each structure is tried from many random gains, so the luck of one birth averages out. A
        try that does not get there counts as the longest.
        """
        vocabulary = self.settings.vocabulary
        return np.asarray(_probe(vocabulary, self._keys("probe"), self.state, self.windows))

    def _keys(self, purpose: str) -> jax.Array:
        return self.script.keys(self.count, self.study, self.settings.scheme, purpose, self.epoch)

    def _data(self, purpose: str, samples: int, unscored: int) -> gp.Windows:
        rng = self.script.rng(self.study, purpose, self.epoch)
        links = [self.channel.transmit(samples, _SNR, rng) for _ in range(self.count)]
        inputs, targets = (
            [link.inputs for link in links],
            [delayed(link.targets, 1) for link in links],
        )
        windows = gp.make_windows(inputs, targets, weights=np.arange(samples) >= unscored)
        return windows if purpose == "test" else jax.tree.map(lambda field: field[:, None], windows)


_init = gp.spread(gp.Evolution.init, (None, 0, 0))
_relearn = gp.spread(gp.Evolution.relearn, (None, 0, 0, 0))
_run = gp.spread(gp.Evolution.run, (None, 0, 0, 0, None, None))


@jax.jit(static_argnames="vocabulary")
def _test(vocabulary: gp.Vocabulary, states: State, windows: gp.Windows) -> Any:
    def one(state: State, window: gp.Windows) -> Any:
        tree, loss = state.front.best()
        trees, data = jax.tree.map(lambda field: field[None], (tree, window))
        programs = gp.lower(trees, vocabulary, state.constants)
        return tree, loss, gp.outputs(programs, trees.gains[..., None], data).ravel()

    return gp.spread(one)(states, windows)


@jax.jit(static_argnames="vocabulary")
def _probe(vocabulary: gp.Vocabulary, keys: jax.Array, states: State, windows: gp.Windows) -> Any:
    def one(key: jax.Array, state: State, data: gp.Windows) -> jax.Array:
        trees, (gain_key, anneal_key) = state.population.trees, jax.random.split(key)
        gains = random_gains(gain_key, (*trees.gains.shape, _PROBES), jnp.float32)
        schedule = gp.fast_schedule(_PROBE_STEPS)._replace(enough=SUCCESS_LOSS)
        programs = gp.lower(trees, vocabulary, state.constants)
        return gp.anneal(anneal_key, programs, gains, data, schedule).steps.mean()

    return gp.spread(one)(keys, states, windows)
