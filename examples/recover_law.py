"""Recover the speed of a wave on a string from a noisy table. It needs pandas."""

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score

import gpsajax as gp
from examples.arguments import folder_and_haste


def measurements(rows: int) -> pd.DataFrame:
    """The speed is sqrt(tension * length / mass), to 1 %. The temperature has no part in it."""
    rng = np.random.default_rng(0)
    ranges = {
        "tension": (20, 200),
        "length": (0.3, 1.2),
        "mass": (0.002, 0.02),
        "kelvin": (280, 300),
    }
    table = pd.DataFrame({name: rng.uniform(*ends, rows) for name, ends in ranges.items()})
    exact = np.sqrt(table["tension"] * table["length"] / table["mass"])
    return table.assign(speed=exact * rng.normal(1, 0.01, rows))


def main() -> None:
    """Cross-validate the whole search, and then fit all the rows."""
    folder, is_quick = folder_and_haste(__doc__)
    table = measurements(400)
    inputs, speed = table.drop(columns="speed"), table["speed"]
    regressor = gp.SymbolicRegressor(generations=15 if is_quick else 200, random_state=0)
    scores = cross_val_score(regressor, inputs, speed, cv=2 if is_quick else 5)
    print(f"Least R² of a fold: {scores.min():.5f}")

    # The noise is a share of the speed, so a slow string's is measured more exactly.
    model = regressor.fit(inputs, speed, sample_weight=speed**-2).model_
    print(*model.equations(digits=4), sep="\n")
    model.plot("overview", inputs, speed).savefig(folder / "law.png")
    (folder / "law.tex").write_text(model.to_latex())


if __name__ == "__main__":
    main()
