import numpy as np
import pytest
from scipy import signal, stats

import gpsajax as gp
from gpsajax.linear.arx import arx_models, free_run
from gpsajax.linear.equalisers import LinearEqualisers
from gpsajax.linear.regression import LinearRegression, lagged_terms
from gpsajax.linear.time_scales import correlation_time, dead_times
from gpsajax.signals import metrics
from gpsajax.signals.channels import channel_named
from gpsajax.signals.recordings import Recording, cut_up, spread_pieces
from gpsajax.signals.scaling import Scaling
from gpsajax.trees.simplify import simplify
from tests import oracle


def coefficients(formula):
    return {(n.kind, n.n): n.gain for n in formula if n.kind in "xy1" and abs(n.gain) > 1e-9}


def test_nlc_is_its_definition_at_the_stated_snr():
    received, sent = (
        side[:, 0] for side in channel_named("NLC").transmit(100_000, 15, np.random.default_rng(0))
    )
    v = signal.lfilter([0.3482, 0.8704, 0.3482], 1, sent)
    clean = v + 0.2 * v**2
    assert set(sent) == {-1, 1}
    assert 10 * np.log10(np.mean(clean**2) / np.var(received - clean)) == pytest.approx(15, abs=0.1)


def test_jaeger_haas_is_its_definition_two_symbols_late():
    received, d = (
        side[:, 0]
        for side in channel_named("Jaeger_Haas").transmit(50, np.inf, np.random.default_rng(0))
    )
    taps = [0.08, -0.12, 1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01]
    q = np.dot(taps, d[20 + 2 : 20 - 8 : -1])
    assert set(d) == {-3, -1, 1, 3}
    assert received[22] == pytest.approx(q + 0.036 * q**2 - 0.011 * q**3)


def test_least_squares_in_blocks_is_numpys_and_reads_across_no_join():
    rng = np.random.default_rng(0)
    recordings = [Recording(*rng.normal(size=(2, rows, 1))) for rows in (40_000, 30)]
    rows = np.concatenate([np.c_[x[2:], x[:-2], y[2:]] for x, y in recordings])
    wanted, residual = np.linalg.lstsq(rows[:, :2], rows[:, 2])[:2]
    got, error = LinearRegression(lagged_terms("x", 1, [0, 2]), recordings, 2).solve([0, 1])
    np.testing.assert_allclose([*got, error], [*wanted, residual[0] / len(rows)])


def test_arx_recovers_a_linear_system():
    u = np.random.default_rng(0).normal(size=(500, 1))
    y = signal.lfilter([0, 0, 0, 0.5], [1, -1.2, 0.5], u, axis=0)
    leaves = [*lagged_terms("y", 1, [1, 2]), *lagged_terms("x", 1, range(4))]
    best = arx_models([Recording(u, y)], leaves, [0, 1, 0, 1, 2, 3], 3, 10)[0]
    assert coefficients(best) == pytest.approx({("y", 1): 1.2, ("y", 2): -0.5, ("x", 3): 0.5})


@pytest.mark.parametrize("warmup", [0, 1, 5])
def test_a_coupled_linear_free_run_is_the_oracles(warmup):
    formula = gp.parse_infix(
        "0.5*p[t-1] - 0.2*q[t-3] + u[t-1] + 2; 0.3*p[t-2] + 0.1*q[t-1] - u", ["u"], ["p", "q"]
    )
    formula = simplify(formula)
    rng = np.random.default_rng(0)
    recording = Recording(rng.normal(size=(30, 1)), rng.normal(size=(30, 2)))
    wanted = oracle.simulate(formula, *recording, warmup)
    np.testing.assert_allclose(free_run(formula, recording, warmup)[warmup:], wanted[warmup:])


def test_the_linear_equaliser_is_wieners_and_feedback_beats_it():
    taps, lags, noise = [0.407, 0.815, 0.407], 6, 10**-2.0
    recording = gp.Channel(tuple(taps)).transmit(60_000, 20, np.random.default_rng(0))
    plain = LinearEqualisers([recording], 2, lags, 2, lags)
    linear = plain.best(lags, 0)
    matrix = np.array([np.roll(np.r_[taps, np.zeros(lags)], k) for k in range(lags + 1)])
    wiener = np.linalg.solve(matrix @ matrix.T + noise * np.eye(lags + 1), matrix)
    errors = 1 - np.diag(matrix.T @ wiener)
    assert errors[linear.delay] < 1.01 * errors.min()
    got = [node.gain for node in linear.formula if node.kind == "x"]
    np.testing.assert_allclose(got, wiener[:, linear.delay], atol=0.03)
    assert plain.best(lags, 2).error < linear.error / 3 < plain.best(0, 0).error / 3


def test_scaling_folds_back_exactly():
    rng = np.random.default_rng(0)
    vocabulary = gp.Vocabulary(oracle.FUNCTIONS, 2, 2, 2, 2, 2)
    raw = Recording(rng.normal(size=(9, 2)) * [1e-20, 300], rng.normal(size=(9, 2)) * [3e40, 0.01])
    scaling = Scaling.of([raw])
    assert np.allclose(
        np.log2(np.sqrt(np.mean(np.hstack([*scaling.apply(raw)]) ** 2, axis=0))), 0, atol=0.5
    )
    for _ in range(50):
        formula = oracle.random_formula(rng, 12, vocabulary)
        wanted = oracle.simulate(formula, *scaling.apply(raw), 2) * scaling.targets
        np.testing.assert_array_equal(
            oracle.simulate(scaling.to_user_units(formula), *raw, 2), wanted
        )
        assert scaling.to_search_units(scaling.to_user_units(formula)) == formula


def test_pieces_are_spread_and_stay_inside_their_recordings():
    rows = np.arange(4000.0)[:, None]
    recordings = [Recording(rows[:1510], rows[:1510]), Recording(rows[1510:], rows[1510:])]
    assert [p.inputs[[0, -1], 0].tolist() for p in spread_pieces(recordings, 4, 100)] == [
        [450, 549], [1410, 1509], [2450, 2549], [3450, 3549],
    ]  # fmt: skip
    assert len(spread_pieces(recordings, 4, 500)) == 2
    short = [Recording(part, part) for part in np.split(rows, 200)]
    assert len({piece.inputs[0, 0] for piece in spread_pieces(short, 4, 100)}) == 20


@pytest.mark.parametrize("errors", [0, 7, 1000])
def test_the_interval_is_wilsons(errors):
    wanted = stats.binomtest(errors, 1000).proportion_ci(method="wilson")
    np.testing.assert_allclose(metrics.ErrorCount(errors, 1000).interval(), wanted, atol=1e-8)


def test_bits_are_gray_coded():
    assert metrics.bit_errors(np.array([0, 1, 2, 3, 3]), np.array([1, 2, 0, 0, 3]), 4) == (5, 10)


def test_cutting_up_scores_every_sample_once():
    rows = np.arange(1003.0)[:, None]
    pieces = cut_up([Recording(rows, rows)], 300, 7)
    assert np.concatenate([piece.inputs[7:, 0] for piece in pieces]).tolist() == list(
        range(7, 1003)
    )
    assert max(piece.samples for piece in pieces) <= 307


def test_dead_times_and_the_time_scale_are_found():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(20_000, 3))
    y = signal.lfilter([1], [1, -0.95], np.roll(u[:, 0], 37) + np.roll(u[:, 1] ** 2, 9) + u[:, 2])
    recordings = [Recording(u, (y + 0.1 * rng.normal(size=len(y)))[:, None])]
    for found, true in zip(dead_times(recordings, 60), (37, 9, 0), strict=True):
        assert true - 3 <= found <= true
    assert correlation_time(recordings) == pytest.approx(np.log(0.5) / np.log(0.95), abs=2)


def test_a_channel_drifts_tap_by_tap():
    assert gp.CHANNELS["lc1"].towards(gp.Channel((0.0, 0.3, 1.0)), 0.25).taps == pytest.approx(
        (0.75, 0.6, 0.25)
    )
