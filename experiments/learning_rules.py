"""Rerun Kuscu, "Evolution of Learning Rules for Supervised Tasks I" (1995)."""

from functools import partial
from typing import Any

import numpy as np

from experiments import rules
from experiments.boolean_tasks import Task, paper_tasks
from experiments.script import Script, run_jobs, table
from experiments.statistics import HELD, NOT_HELD, Effect, mean, proportion

RUNS, GENERATIONS = 100, 100
CONSTANT_KINDS = "0 and 1", "uniform"

Rows = list[dict[str, Any]]


def study(script: Script, name: str, task: Task, kind: str) -> Rows:
    """All the runs of one task with one kind of constant."""
    runs, generations = script.runs(RUNS), 3 if script.quick else GENERATIONS
    constants = rules.constant_tables(kind, runs, script.rng(name, kind, "constants"))
    settings = rules.evolution(task.patterns.shape[1])
    found = rules.evolve_rules(
        settings, script.keys(runs, name, kind), constants, task, generations
    )
    rows = []
    for run, (formula, ended, nearly) in enumerate(found):
        short = rules.pruned(formula, task)
        rows.append(
            {"task": name, "constants": kind, "run": run, **rules.scores(formula, task)}
            | {"generations": ended, "generations_to_87": nearly}
            | {"nodes": len(formula), "pruned_nodes": len(short)}
            | {
                "rule": rules.as_text(formula, task, 6),
                "pruned_rule": rules.as_text(short, task, 6),
            }
        )
    return rows


def main() -> None:
    """Write report.md and runs.csv."""
    script = Script.from_command_line(__doc__)
    tasks = paper_tasks(script.rng("tasks"))
    results = run_jobs(
        {
            (name, kind): partial(study, script, name, tasks[name], kind)
            for kind in CONSTANT_KINDS
            for name in reversed(tasks)
        }
    )
    results = {(name, kind): results[name, kind] for name in tasks for kind in CONSTANT_KINDS}
    script.write_rows("runs.csv", [row for rows in results.values() for row in rows])
    script.write_report(
        "Evolution of Learning Rules for Supervised Tasks I",
        [
            f"{script.runs(RUNS)} runs of 30 individuals for each row. Fitness is 100 (1 - mean "
            "absolute error) of the clamped output; 'rounded' counts outputs on the right side of "
            "0.5. The paper's task tables are lost, so compare conclusions, not digits.",
            "## Success rates",
            _success_rates(results),
            "## The paper's claims",
            "A figure is held if the paper's value lies in our 95 % interval.",
            _claims(results),
            "## Evolved rules",
            "The best rule of the first run that did best, before and after pruning.",
            *(_example(name, kind, rows) for (name, kind), rows in results.items()),
        ],
    )


def _column(rows: Rows, name: str) -> np.ndarray:
    return np.array([row[name] for row in rows])


def _success_rates(results: dict[tuple[str, str], Rows]) -> str:
    lines = []
    for (name, kind), rows in results.items():
        fitness, rounded, unseen = (_column(rows, c) for c in ("fitness", "rounded", "unseen"))
        unseen = unseen[(rounded == 100) & np.isfinite(unseen)]
        rates = [f"{np.mean(score == 100):.0%}" for score in (fitness, rounded)]
        sizes = [
            f"{np.median(_column(rows, c)):g}" for c in ("generations", "nodes", "pruned_nodes")
        ]
        lines.append([name, kind, *rates, f"{unseen.mean():.0f} %" if len(unseen) else "", *sizes])
    header = [
        "task",
        "constants",
        "runs at fitness 100",
        "runs at 100 % rounded",
        "those, on unseen patterns",
    ]
    return table([*header, "median generations", "median nodes", "after pruning"], lines)


def _claims(results: dict[tuple[str, str], Rows]) -> str:
    lines = []
    for kind in CONSTANT_KINDS:
        parity, fourth = results["3-bit parity", kind], results["two of I1, I2, I4, I5", kind]
        claims: list[tuple[str, float, Effect]] = [
            (
                f"parity: share of runs at {level:g} %, {score}",
                paper,
                proportion(_column(parity, score) >= level),
            )
            for level, paper in ((100, 0.2), (87.5, 0.9))
            for score in ("fitness", "rounded")
        ]
        times = _column(parity, "generations_to_87")
        claims.append(
            ("parity: generations to fitness 87.5, where reached", 15, mean(times[times >= 0]))
        )
        unseen = _column(fourth, "unseen")[_column(fourth, "rounded") == 100]
        claims.append(
            ("fourth task: % right on unseen patterns, of rules at 100 %", 100, mean(unseen))
        )
        for claim, paper, effect in claims:
            verdict = HELD if effect.low <= paper <= effect.high else NOT_HELD
            lines.append(
                [claim, kind, paper, effect, "undecided" if np.isnan(effect.value) else verdict]
            )
    return table(["claim", "constants", "paper", "ours (interval)", "verdict"], lines)


def _example(name: str, kind: str, rows: Rows) -> str:
    best = max(rows, key=lambda row: (row["rounded"], row["fitness"]))
    return (
        f"**{name}**, constants {kind}: fitness {best['fitness']:.1f}, "
        f"{best['rounded']:.1f} % rounded.\n\n"
        f"```text\n{best['nodes']:3} nodes: {best['rule']}\n"
        f"{best['pruned_nodes']:3} nodes: {best['pruned_rule']}\n```"
    )


if __name__ == "__main__":
    main()
