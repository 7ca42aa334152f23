"""One long annealing chain, or many short ones, for the same evaluations?"""

from functools import partial

import gpsajax as gp
from experiments.equalisers import HARD_CHANNEL, SCHEMES, Outcome, Runs, evolution
from experiments.open_studies.plotting import plot_means
from experiments.script import Script, panels, run_jobs
from experiments.statistics import superiority

_PASSES = 128  # For each individual: chains times (steps + 1).


def _runs(script: Script, scheme: str, chains: int) -> Outcome:
    learner = gp.Annealing(gp.fast_schedule(_PASSES // chains - 1), chains)
    settings = evolution(scheme, learner=learner)
    return Runs(script, "chains", settings, 24, HARD_CHANNEL).run(1e8).outcome()


def study(script: Script) -> str:
    """The report's section."""
    counts = (1, 64) if script.quick else (1, 4, 16, 64)
    schemes = ("lamarckian",) if script.quick else ("darwinian", "lamarckian")
    results = run_jobs({(s, c): partial(_runs, script, s, c) for c in counts for s in schemes})
    script.write_rows(
        "chains.csv", [r for (s, c), runs in results.items() for r in runs.rows(scheme=s, chains=c)]
    )
    figure, ((axes,),) = panels(1, 1)
    findings = []
    for scheme in schemes:
        samples = [results[scheme, count].test_fitness for count in counts]
        plot_means(axes, [f"{c} x {_PASSES // c}" for c in counts], samples, SCHEMES[scheme])
        for count, sample in zip(counts[1:], samples[1:], strict=True):
            effect = superiority(samples[0], sample)
            words = effect.in_words("beats", "loses to", "cannot be told from")
            findings.append(f"- {SCHEMES[scheme]}: one chain {words} {count}; A = {effect}.")
    axes.set(xlabel="chains x evaluations", ylabel="test fitness")
    return "\n\n".join(
        [
            "## One long chain against many short ones",
            f"24 runs on the hard channel for each point, of 1e8 node evaluations, with "
            f"{_PASSES} gain vectors tried for each individual. Its chains all "
            "start from its gains at birth.",
            script.picture("chains", figure, "Test fitness against the number of chains"),
            "\n".join(findings),
        ]
    )
