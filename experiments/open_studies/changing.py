"""Which scheme keeps up with a channel that flips again and again, or drifts?"""

from functools import partial

import numpy as np

import gpsajax as gp
from experiments.equalisers import HARD_CHANNEL, SCHEMES, Runs, evolution
from experiments.open_studies.plotting import plot_means
from experiments.script import Script, panels, run_jobs
from experiments.statistics import superiority

_EPOCHS, _EPOCH_EVALUATIONS = 8, 2e7
# The echoes after the wanted symbol change sign, as LC1's does in the paper.
_MIRRORED = gp.Channel(tuple(tap if k < 2 else -tap for k, tap in enumerate(HARD_CHANNEL.taps)))
# How far each epoch's channel lies from the first towards the mirrored one.
COURSES = {"flips": np.arange(_EPOCHS) % 2, "drifts": np.linspace(0, 1, _EPOCHS)}


def _runs(script: Script, course: str, scheme: str) -> np.ndarray:
    """Test fitness at the end of each epoch, `[epochs, runs]`."""
    first, last = HARD_CHANNEL, _MIRRORED
    runs, fitness = Runs(script, course, evolution(scheme), 24, first), []
    for epoch, share in enumerate(COURSES[course]):
        if epoch:
            runs.change_to(first.towards(last, float(share)))
        fitness.append(runs.run((epoch + 1) * _EPOCH_EVALUATIONS).outcome().test_fitness)
    return np.array(fitness)


def study(script: Script) -> str:
    """The report's section."""
    results = run_jobs({(c, s): partial(_runs, script, c, s) for c in COURSES for s in SCHEMES})
    script.write_rows(
        "changing.csv",
        [
            {"course": course, "scheme": scheme, "epoch": epoch, "run": run, "test_fitness": value}
            for (course, scheme), fitness in results.items()
            for (epoch, run), value in np.ndenumerate(fitness)
        ],
    )
    figure, (plots,) = panels(1, 2, sharey=True)
    findings = []
    for axes, course in zip(plots, COURSES, strict=True):
        for scheme, label in SCHEMES.items():
            plot_means(axes, range(_EPOCHS), list(results[course, scheme]), label)
        axes.set(title=f"The channel {course}", xlabel="epoch", ylabel="test fitness")
        for pair in (
            ("darwinian", "rgnl"),
            ("lamarckian", "rgnl"),
            ("darwinian", "lamarckian"),
            ("rgnl", "ngnl"),
        ):
            effect = superiority(*(results[course, scheme][1:].mean(axis=0) for scheme in pair))
            words = effect.in_words("beats", "loses to", "cannot be told from")
            findings.append(
                f"- When it {course}, {SCHEMES[pair[0]]} {words} {SCHEMES[pair[1]]}; A = {effect}."
            )
    return "\n\n".join(
        [
            "## A channel that keeps changing",
            f"24 runs of {_EPOCHS} epochs of {_EPOCH_EVALUATIONS:.0e} node evaluations. "
            "The channel "
            "flips between the hard one and the same with its last two taps negated, or drifts "
            "from one to the other. Runs are compared by their mean "
            "test fitness at the ends of the epochs after the first.",
            script.picture("changing", figure, "Test fitness at the end of each epoch"),
            "\n".join(findings),
        ]
    )
