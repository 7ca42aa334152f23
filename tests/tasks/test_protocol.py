"""A task that the package has never heard of, and that the rest of it asks no task's name."""

import ast
import dataclasses
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import gpsajax as gp
from gpsajax.model.description import Kind
from gpsajax.tasks.regress import Regression


class RelativeRegression(Regression):
    """Each row counts by its relative error."""

    @classmethod
    def pose(cls, data, options):
        weighted = [dataclasses.replace(r, weights=r.targets[:, 0] ** -2) for r in data.recordings]
        return super().pose(dataclasses.replace(data, recordings=weighted), options)

    def score(self, refit, finalists, refits):
        """And only a formula of one node will do."""
        scores = super().score(refit, finalists, refits)
        return scores._replace(
            log_errors=scores.log_errors + [99 * len(f) for f in scores.formulas]
        )


class RelativeRegressor(gp.SymbolicRegressor):
    _task = RelativeRegression


def test_a_new_task_needs_only_its_class_and_its_estimator():
    x = np.random.default_rng(0).uniform(1, 9, 200)
    y = x * x
    model = RelativeRegressor(generations=2, random_state=0).fit(x[:, None], y).model_
    assert [node.kind for node in model.formula] == ["x"]
    assert model.formula[0].gain == pytest.approx(np.sum(x / y) / np.sum((x / y) ** 2), rel=1e-3)


def test_only_the_tasks_their_faces_and_the_model_know_a_tasks_name():
    package = Path(gp.__file__).parent
    knowing = {
        path.relative_to(package).parts[0]
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in get_args(Kind)
    }
    assert knowing == {"tasks", "cli", "model"}
