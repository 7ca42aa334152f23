"""What if only some individuals learn?"""

import dataclasses
from functools import partial

from experiments.equalisers import HARD_CHANNEL, SCHEMES, Outcome, Runs, evolution
from experiments.open_studies.plotting import plot_means
from experiments.script import Script, panels, run_jobs
from experiments.statistics import superiority

CHANCES = 0.0, 0.03, 0.1, 0.3, 1.0
_SCHEMES = "darwinian", "lamarckian"


def _runs(script: Script, scheme: str, chance: float) -> Outcome:
    settings = evolution(scheme)
    settings = evolution(scheme, learner=dataclasses.replace(settings.learner, probability=chance))  # type: ignore[type-var]
    return Runs(script, "probability", settings, 24, HARD_CHANNEL).run(1e8).outcome()


def study(script: Script) -> str:
    """The report's section."""
    results = run_jobs({(s, p): partial(_runs, script, s, p) for p in CHANCES for s in _SCHEMES})
    rows = [row for (s, p), runs in results.items() for row in runs.rows(scheme=s, probability=p)]
    script.write_rows("probability.csv", rows)
    figure, ((left, right),) = panels(1, 2)
    findings = []
    for scheme in _SCHEMES:
        for axes, name in ((left, "training_fitness"), (right, "test_fitness")):
            samples = [getattr(results[scheme, p], name) for p in CHANCES]
            plot_means(axes, [f"{p:g}" for p in CHANCES], samples, SCHEMES[scheme])
            axes.set(xlabel="probability of learning", ylabel=name.replace("_", " "))
        for chance in (0.0, 0.1):
            effect = superiority(*(results[scheme, p].test_fitness for p in (1.0, chance)))
            words = effect.in_words("tests better than", "tests worse than", "cannot be told from")
            findings.append(
                f"- {SCHEMES[scheme]}: a probability of 1 {words} {chance:g}; A = {effect}."
            )
    return "\n\n".join(
        [
            "## A probability of learning",
            "24 runs on the hard channel for each point, of 1e8 node evaluations each.",
            script.picture("probability", figure, "Fitness against the probability of learning"),
            "\n".join(findings),
        ]
    )
