"""Does a cost for each step of learning bring out the Baldwin effect?"""

from functools import partial

import numpy as np

import gpsajax as gp
from experiments.equalisers import STEPS, SUCCESS, SUCCESS_LOSS, Runs, evolution
from experiments.open_studies.plotting import plot_means
from experiments.script import Script, panels, run_jobs
from experiments.statistics import difference, mean

COSTS = 0.0, 0.02, 0.1, 0.5
GENERATIONS = 0, 5, 10, 20, 40
_PATIENCE = 25


def _runs(script: Script, cost: float) -> np.ndarray:
    """`[measures, generations, runs]`: the steps needed to succeed, and mean fab."""
    schedule = gp.fast_schedule(STEPS)._replace(enough=SUCCESS_LOSS, patience=_PATIENCE)
    settings = evolution("darwinian", learner=gp.Annealing(schedule), learning_cost=cost)
    runs, measures = Runs(script, "cost", settings, 24, gp.CHANNELS["lc1"]), []
    for generation in GENERATIONS:
        runs.run(generations=generation // 10 if script.quick else generation)
        measures.append([runs.steps_to_succeed(), np.mean(runs.state.population.fab, axis=1)])
    return np.swapaxes(measures, 0, 1)


def study(script: Script) -> str:
    """The report's section."""
    results = run_jobs({cost: partial(_runs, script, cost) for cost in COSTS})
    script.write_rows(
        "cost.csv",
        [
            {
                "cost": cost,
                "generation": GENERATIONS[at],
                "run": run,
                "steps": steps[at, run],
                "fab": fab[at, run],
            }
            for cost, (steps, fab) in results.items()
            for at, run in np.ndindex(steps.shape)
        ],
    )
    figure, ((left, right),) = panels(1, 2)
    for cost, (steps, fab) in results.items():
        plot_means(left, GENERATIONS, steps, f"cost {cost:g}")
        plot_means(right, GENERATIONS, fab, f"cost {cost:g}")
    left.set(xlabel="generation", ylabel=f"steps to fitness {SUCCESS}")
    right.set(xlabel="generation", ylabel="mean fab")

    free = results[0.0][0]
    change = mean(free[-1] - free[0])
    words = change.in_words("grow", "fall", "do not clearly change")
    findings = [f"- With no cost, the steps needed {words}, by {change}."]
    for cost in COSTS[1:]:
        effect = difference(results[cost][0][-1], free[-1])
        words = effect.in_words("more steps than", "fewer steps than", "about as many steps as")
        findings.append(
            f"- A cost of {cost:g} ends with {words} no cost: the difference is {effect}."
        )
    return "\n\n".join(
        [
            "## A cost of learning, and the Baldwin effect",
            f"24 Darwinian runs on LC1 for each cost. Annealing stops at fitness {SUCCESS}, or "
            f"after {_PATIENCE} steps without progress, and each step adds the cost to log(loss). "
            "The measure is the steps that the population's structures need to reach that fitness, "
            "averaged over 16 random starts and capped at 200. Gains are never inherited, so a "
            "fall means that what had to be learned has moved into the structure.",
            script.picture("cost", figure, "Steps needed, and fab, against generations"),
            "\n".join(findings),
        ]
    )
