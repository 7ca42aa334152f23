"""Rerun Esparcia-Alcázar and Sharman, "Learning schemes for Genetic Programming" (1997)."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

import gpsajax as gp
from experiments import scheme_claims, statistics
from experiments.equalisers import SCHEMES, SUCCESS, Outcome, Runs, evolution
from experiments.histories import CHECKPOINTS, History, history
from experiments.script import Script, panels, run_jobs, table

CHANGE = "LC1 to LC2"
RUNS = {"LC1": 50, "NLC": 24, CHANGE: 51}

# The paper's figures, by scheme: test fitness, BER, training fitness, d and success rate.
_PAPER = {
    "LC1": [
        ("0.9765", "0", "0.9825", "0.0018", "1"),
        ("0.9679", "0.00806", "0.9704", "0.0002", "0.96"),
        ("0.9731", "0.00006", "0.9890", "0.0037", "1"),
        ("0.8231", "0.03045", "0.8933", "0.0487", "0.78"),
    ],
    "NLC": [
        ("0.9620", "0.00564", "0.9816", "0.0013", "0.92"),
        ("0.9261", "0.01071", "0.9620", "0.0052", "0.83"),
        ("0.7418", "0.02920", "0.9655", "0.2090", "0.92"),
        ("-",) * 5,
    ],
    CHANGE: [
        ("0.9078", "0.002047", "0.9592", "0.0030", "0.9608"),
        ("0.8930", "0.001986", "0.9606", "0.0208", "0.9804"),
        ("0.8296", "0.038525", "0.9146", "0.0313", "0.8431"),
        ("0.6062", "0.195249", "0.7719", "0.1242", "0.5882"),
    ],
}
# The paper's T of the first scheme of each pair.
_PAIRS = list(combinations(SCHEMES, 2))
_PAPER_RANK_SUMS = {
    "LC1": (2505.5, 2247, 3307, 2267, 3214, 3309),
    "NLC": (658, 724, 763.5, 673, 717, 633),
    CHANGE: (2601, 3035, 3570, 3029, 3559, 3233),
}

Outcomes = dict[tuple[str, str], Outcome]


def study(script: Script, name: str, scheme: str) -> Outcome:
    """All the runs of one scheme in one study."""
    channel = gp.CHANNELS["nlc" if name == "NLC" else "lc1"]
    runs = Runs(script, name, evolution(scheme), RUNS[name], channel)
    if name == CHANGE:
        runs.run(1e8).change_to(gp.CHANNELS["lc2"])
    return runs.run(1e8 if name == "LC1" else 3e8).outcome()


def main() -> None:
    """Write report.md, its figures, and runs.csv."""
    script = Script.from_command_line(__doc__)
    names = [(name, scheme) for name in (CHANGE, "NLC", "LC1") for scheme in reversed(SCHEMES)]
    jobs = {job: partial(study, script, *job) for job in names}
    results: dict = run_jobs(jobs | {("history", s): partial(history, script, s) for s in SCHEMES})  # type: ignore[dict-item]
    outcomes = {job: results[job] for job in names}
    histories = {scheme: results["history", scheme] for scheme in SCHEMES}

    rows = [r for (n, s), outcome in outcomes.items() for r in outcome.rows(study=n, scheme=s)]
    script.write_rows("runs.csv", rows)
    script.write_rows("histories.csv", [r for s, h in histories.items() for r in h.rows(scheme=s)])
    script.write_report(
        "Learning schemes for Genetic Programming",
        [
            "The paper's values are in brackets. Its channels and settings are unknown, so compare "
            "conclusions, not digits. runs.csv and histories.csv hold every run.",
            *_tables(outcomes),
            "## Figure 3: fit, on LC1",
            _histograms(script, histories, "fit", ["darwinian", "lamarckian", "rgnl"]),
            "## Figure 4: fab, on LC1",
            _histograms(script, histories, "fab", ["darwinian", "lamarckian"]),
            "## The paper's claims",
            scheme_claims.report(outcomes, histories, CHANGE),
        ],
    )


def _tables(outcomes: Outcomes) -> Iterator[str]:
    for number, name in enumerate(("LC1", "NLC"), 1):
        yield f"## Table {number}: {name}\n\n{_means(outcomes, name)}"
    yield f"## Table 3: success rates\n\n{_success_rates(outcomes, ['LC1', 'NLC'])}"
    yield f"## Table 4: {CHANGE}\n\n{_means(outcomes, CHANGE)}"
    yield f"## Table 5: success rates\n\n{_success_rates(outcomes, [CHANGE])}"
    for number, name in enumerate(RUNS, 6):
        yield f"## Table {number}: Mann-Whitney test, {name}\n\n{_rank_sums(outcomes, name)}"


def _means(outcomes: Outcomes, name: str) -> str:
    rows = []
    for (scheme, label), paper in zip(SCHEMES.items(), _PAPER[name], strict=True):
        runs = outcomes[name, scheme]
        ours = runs.test_fitness, runs.ber, runs.training_fitness, runs.discrepancy
        cells = [f"{own.mean():.5f} [{value}]" for own, value in zip(ours, paper, strict=False)]
        rows.append([label, len(runs.ber), *cells])
    return table(["", "runs", "test fitness", "test BER", "training fitness", "d"], rows)


def _success_rates(outcomes: Outcomes, names: list[str]) -> str:
    def cell(name: str, place: int, scheme: str) -> str:
        rate = np.mean(outcomes[name, scheme].training_fitness > SUCCESS)
        return f"{rate:.2f} [{_PAPER[name][place][4]}]"

    rows = [[SCHEMES[s], *(cell(name, k, s) for name in names)] for k, s in enumerate(SCHEMES)]
    return table(["", *names], rows)


def _rank_sums(outcomes: Outcomes, name: str) -> str:
    def result(statistic: float, runs: int) -> str:
        low, high = statistics.critical_interval(runs, runs)
        return (
            "first better"
            if statistic > high
            else "second better"
            if statistic < low
            else "no difference"
        )

    rows, runs = [], len(outcomes[name, "rgnl"].ber)
    for pair, paper in zip(_PAIRS, _PAPER_RANK_SUMS[name], strict=True):
        first, second = (outcomes[name, scheme].test_fitness for scheme in pair)
        own = statistics.rank_sum(first, second)
        rows.append(
            [
                " / ".join(SCHEMES[scheme] for scheme in pair),
                f"{own:g} [{paper:g}]",
                f"{statistics.rank_sum(second, first):g}",
                f"{result(own, runs)} [{result(paper, RUNS[name])}]",
            ]
        )
    interval = "Critical interval: {:.2f} to {:.2f}.".format(
        *statistics.critical_interval(runs, runs)
    )
    return f"{interval}\n\n{table(['first / second', 'T1', 'T2', 'result'], rows)}"


def _histograms(
    script: Script, histories: dict[str, History], measure: str, schemes: list[str]
) -> str:
    figure, axes = panels(len(schemes), 3, sharex=True, sharey=True)
    stages = {"start": 0, "middle": CHECKPOINTS.index(1.5e8), "end": -1}
    for row, scheme in zip(axes, schemes, strict=True):
        for plot, (stage, checkpoint) in zip(row, stages.items(), strict=True):
            values = getattr(histories[scheme], measure)[checkpoint].ravel()
            plot.hist(values, 20, range=(0, 1), weights=np.full(len(values), 1 / len(values)))
            plot.set_title(f"{SCHEMES[scheme]}, {stage}")
    figure.supxlabel(measure)
    figure.supylabel("share of the population")
    return script.picture(measure, figure, f"Histograms of {measure}")


if __name__ == "__main__":
    main()
