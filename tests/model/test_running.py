"""Streams, pasts, several recordings, and linearisation."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import gpsajax as gp
from tests.model.cases import classifier, equaliser, finite_models


def test_a_stream_in_pieces_equals_the_stream_whole():
    for model, x, first, wanted in finite_models(60, rows=20):
        stream = model.stream()
        parts = [stream.step(x[:2], first), stream.step(x[2])]
        parts += [stream.step(x[start:stop]) for start, stop in pairwise([3, 3, 4, 11, 20])]
        np.testing.assert_allclose(np.concatenate(parts), wanted, rtol=1e-12)


def test_a_row_of_a_data_frame_is_matched_by_name():
    stream = gp.Model.from_text("a - b", ["a", "b"]).stream()
    assert (
        stream.step(pd.Series({"b": 1, "a": 5})).item() == stream.step({"b": 1, "a": 5}).item() == 4
    )


def test_an_equalisers_stream_decides_late():
    model, received = equaliser(), np.random.default_rng(0).normal(size=20)
    stream = model.stream()
    decided = np.concatenate([stream.step(sample) for sample in received])
    np.testing.assert_array_equal(decided[1:], model.predict(received)[:-1])


def test_case_initial_state():
    model = gp.Model.from_text("0.5*y[t-1] + 0.25*y[t-2] + u[t]", ["u"])
    model = gp.Model("identify", ("u",), ("y",), model.formula, warmup=12)
    assert model.stream([4, 8]).step([0, 0, 0])[:, 0].tolist() == [5, 4.5, 3.5]
    assert model.predict([1, 0, 0])[:, 0].tolist() == [1, 0.5, 0.5]
    late = gp.Model.from_text("y[t-1] + u[t-2]", ["u"])
    assert late.stream(5, [7, 10, 20]).step([0, 0])[:, 0].tolist() == [15, 35]


def test_case_blow_up():
    model, u = gp.Model.from_text("1.5*y[t-1]**2 + u[t]", ["u"]), np.full(100_000, 0.3)
    y, row = 0.0, 0
    while np.isfinite(y):
        y, row = 1.5 * y * y + 0.3, row + 1
    for run in (model.predict, lambda u: model.score(u, 0 * u, warmup=0), model.stream().step):
        with pytest.raises(gp.DivergenceError, match=f"row {row}\\."):
            run(u)


def test_scores_pool_recordings_in_any_order_and_take_weights():
    model, rng = gp.Model.from_text("0.9*y[t-1] + u[t-1]", ["u"]), np.random.default_rng(0)
    u, y, w = ([rng.uniform(size=rows) for rows in (30, 45, 12)] for _ in range(3))
    misses = np.concatenate(
        [(model.predict(*each)[:, 0] - each[1])[1:] for each in zip(u, y, strict=True)]
    )
    weights = np.concatenate([each[1:] for each in w])
    assert model.score(u, y)["rmse"] == pytest.approx(np.sqrt(np.mean(misses**2)))
    assert model.score(u[::-1], y[::-1]) == pytest.approx(model.score(u, y))
    assert model.score(u, y, weights=w)["mae"] == pytest.approx(
        np.average(abs(misses), weights=weights)
    )


def test_probabilities_follow_the_label_even_when_two_classes_are_all_but_certain():
    model, rows = classifier(), {"colour": ["red"], "n": [2]}
    for text in ("50; 60; -9", "1e5; 1e300; 7", "-900; -800; -1e9"):
        sure = model.with_formula(gp.parse_infix(text, [], list("abc")))
        assert (sure.probabilities(rows).argmax(), sure.predict(rows).item()) == (1, "idle")
        assert sure.probabilities(rows).sum() == pytest.approx(1)


def test_a_linearised_model_has_the_known_slopes_at_its_equilibrium():
    model = gp.Model.from_text("0.5*y[t-1] + 0.1*y[t-1]**2 + lowpass(tanh(u[t-1]), 0.3)", ["u"])
    level = (0.5 - np.sqrt(0.25 - 0.4 * np.tanh(0.4))) / 0.2
    impulse = np.eye(12)[0]
    for system, y in (
        (model.linearise(0.4, None, 0.01), level),
        (model.linearise(0.4, 1, 0.01), 1),
    ):
        assert isinstance(system, signal.dlti)
        assert system.dt == 0.01
        poles = np.poly([0.7, 0.5 + 0.2 * y])
        wanted = signal.lfilter([0, 0.3 / np.cosh(0.4) ** 2], poles, impulse)
        np.testing.assert_allclose(signal.dlsim(system, impulse)[1][:, 0], wanted, atol=1e-9)
    with pytest.raises(gp.OptionError, match="come to rest"):
        model.linearise(5)
    static = gp.Model.from_text("a*b", ["a", "b"], task="regress").linearise({"b": 3, "a": 2})
    assert static.D.tolist() == [[3, 2]]
