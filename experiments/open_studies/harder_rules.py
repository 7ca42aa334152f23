"""Do gains help the 1995 encoding on larger parity and on the MONK's problems?"""

from functools import partial

import numpy as np

import gpsajax as gp
from experiments import rules
from experiments.boolean_tasks import Task, monk, parity
from experiments.open_studies.plotting import plot_means
from experiments.script import Script, panels, run_jobs
from experiments.statistics import difference

ARMS = "without gains", "with gains"
_EVALUATIONS_PER_PATTERN = 2e6


def _runs(script: Script, name: str, task: Task, arm: str) -> np.ndarray:
    """The percentage that is right, rounded: on the unseen patterns, if the task has any."""
    settings = {
        "population": 100,
        "max_nodes": 63,
        "selection": gp.Tournament(4),
        "replacement": gp.Generational(1),
    }
    if arm == "with gains":
        settings |= {
            "scheme": "lamarckian",
            "learner": gp.Annealing(gp.fast_schedule(20, 0.01, 0.3)),
        }
    runs = script.runs(24)
    found = rules.evolve_rules(
        rules.evolution(task.patterns.shape[1], **settings),
        script.keys(runs, name, arm),
        rules.constant_tables("uniform", runs, script.rng(name, "constants")),
        task,
        evaluations=script.budget(_EVALUATIONS_PER_PATTERN * len(task.training)),
    )
    measure = "unseen" if len(task.unseen) else "rounded"
    return np.array([rules.scores(rule.formula, task)[measure] for rule in found])


def study(script: Script) -> str:
    """The report's section."""
    tasks = {f"parity {bits}": parity(bits) for bits in (4, 5, 6)}
    tasks |= {f"MONK {number}": monk(number, script.rng("monk", number)) for number in (1, 2, 3)}
    if script.quick:
        tasks = {"MONK 3": tasks["MONK 3"]}
    results = run_jobs(
        {(n, arm): partial(_runs, script, n, tasks[n], arm) for n in tasks for arm in ARMS}
    )
    script.write_rows(
        "harder_rules.csv",
        [
            {"task": name, "arm": arm, "run": run, "percent_right": value}
            for (name, arm), values in results.items()
            for run, value in enumerate(values)
        ],
    )
    figure, ((axes,),) = panels(1, 1)
    figure.set_figwidth(7)
    for arm in ARMS:
        plot_means(axes, list(tasks), [results[name, arm] for name in tasks], arm)
    axes.set(ylabel="% right")
    findings = []
    for name in tasks:
        without, with_gains = (results[name, arm] for arm in ARMS)
        effect = difference(with_gains, without)
        findings.append(
            f"- {name}: gains {effect.in_words('help', 'hurt', 'make no clear difference')}, with "
            f"{with_gains.mean():.1f} % right against {without.mean():.1f} %; "
            f"the difference is {effect}."
        )
    return "\n\n".join(
        [
            "## Harder rules, with and without gains",
            "24 runs of the 1995 encoding, with 100 individuals of up to 63 nodes, tournaments of "
            f"4 and one elite. Both arms get {_EVALUATIONS_PER_PATTERN:.0e} node evaluations for "
            "each training pattern; with gains, each child anneals for 20 steps and passes its "
            "gains on. Parity is scored on all patterns, "
            "and the MONK's problems on the unseen ones.",
            script.picture("harder_rules", figure, "Accuracy with and without gains"),
            "\n".join(findings),
        ]
    )
