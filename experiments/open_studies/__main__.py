"""Run the studies that the two papers leave undone."""

from experiments.equalisers import HARD_CHANNEL
from experiments.open_studies import chains, changing, cost, harder_rules, probability
from experiments.script import Script

STUDIES = {
    "probability": probability.study,
    "cost": cost.study,
    "changing": changing.study,
    "chains": chains.study,
    "harder-rules": harder_rules.study,
}


def main() -> None:
    """Write report.md, with a figure and a CSV file for each study."""
    script = Script.from_command_line(__doc__, list(STUDIES))
    preface = (
        "Intervals are 95 % bootstrap intervals. A(p, q) is the chance that a run of p scores "
        "above a run of q; 0.5 is a tie. Each conclusion is worded by its interval. "
        f"The hard channel has the taps {HARD_CHANNEL.taps}."
    )
    script.write_report("Open studies", [preface, *(STUDIES[name](script) for name in script.only)])


if __name__ == "__main__":
    main()
