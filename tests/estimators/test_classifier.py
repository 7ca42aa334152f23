import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import gpsajax as gp
from tests.cli.running import gpsajax


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass():
    results = check_estimator(gp.SymbolicClassifier(generations=2, random_state=0))
    assert sum(result["status"] == "passed" for result in results) > 50


def test_case_multiclass(tmp_path):
    labels = np.repeat(["idle", "run", "fault"], [200, 80, 20])
    centres = np.repeat([[0, 0], [6, 0], [3, 6]], [200, 80, 20], axis=0)
    frame = pd.DataFrame(np.random.default_rng(0).normal(centres, 0.6), columns=["a", "b"])
    fitted = gp.SymbolicClassifier(generations=5, random_state=0).fit(frame, labels)
    assert fitted.predict(frame).tolist() == labels.tolist()
    far = pd.concat([frame, 1e3 * frame])
    chances = fitted.predict_proba(far)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert fitted.classes_[chances.argmax(axis=1)].tolist() == fitted.predict(far).tolist()

    frame.assign(state=labels).to_csv(data := tmp_path / "d.csv", index=False)
    shown = gpsajax("classify", data, "--generations", 5, "--seed", 0, "--out", tmp_path / "m.json")
    assert "'state=fault' = " in shown.out
    assert gpsajax("predict", tmp_path / "m.json", data).out.split() == ["state", *labels]
    header = gpsajax("predict", tmp_path / "m.json", data, "--probabilities").out.split()[0]
    assert header == "P(fault),P(idle),P(run),state"
    assert json.loads(gpsajax("score", tmp_path / "m.json", data, "--json").out)["accuracy"] == 1


def test_a_rule_over_text_and_codes_is_learned_from_some_of_its_cases():
    cases = pd.DataFrame(
        product(["red", "green", "blue"], [1, 2, 3, 4], [0.5, 1.5, 2.5], [1, 2, 3]),
        columns=["colour", "shape", "size", "spare"],
    )
    truth = (cases["colour"] == "green") ^ (cases["shape"] == 2)
    seen = np.random.default_rng(0).permutation(len(cases))[:75]
    fitted = gp.SymbolicClassifier(generations=15, random_state=0).fit(
        cases.iloc[seen], truth[seen]
    )
    assert fitted.predict(cases).tolist() == truth.tolist()
    assert fitted.predict(cases).dtype == bool


def test_one_class_is_refused():
    with pytest.raises(gp.DataError, match="only one class, 'a'"):
        gp.SymbolicClassifier().fit([[1], [2]], ["a", "a"])
