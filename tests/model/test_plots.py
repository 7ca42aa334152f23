import dataclasses
import io
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import signal

import gpsajax as gp
from gpsajax.model.records import Link
from tests.model.cases import hostile_model

matplotlib.use("agg")
FOLDER = Path(__file__).with_name("format_1")


@pytest.fixture(autouse=True)
def closing():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("task", ["identify", "regress", "equalise", "classify"])
def test_the_overview_draws_and_ends_in_the_front(task):
    model, data = gp.load(FOLDER / f"{task}.json"), pd.read_csv(FOLDER / f"{task}.csv")
    figure = model.plot("overview", data, data["predicted"].to_numpy(), warmup=0)
    figure.savefig(io.BytesIO())
    assert list(figure.axes[-1].lines[0].get_xdata()) == [len(e.formula) for e in model.front]


def test_fit_and_residuals_show_the_right_numbers():
    model, u = (
        gp.Model.from_text("0.5*y[t-1] + u", ["u"]),
        np.random.default_rng(0).normal(size=500),
    )
    y = signal.lfilter([1], [1, -0.5], u)
    measured = y + np.r_[np.zeros(3), u[:-3]]
    lines = model.plot("fit", u, measured).axes[0].lines
    np.testing.assert_allclose([line.get_ydata() for line in lines], [measured[1:], y[1:]])
    with_input = model.plot("residuals", u, measured).axes[1].lines[1].get_ydata()
    assert (np.argmax(with_input), max(with_input)) == (3, pytest.approx(1, abs=0.02))


def test_the_bode_plot_is_freqz():
    model = dataclasses.replace(gp.Model.from_text("0.8*y[t-1] + u[t-2]", ["u"]), sample_time=0.1)
    gain, phase = (axes.lines[0] for axes in model.plot("bode").axes)
    response = signal.freqz([0, 0, 1], [1, -0.8], gain.get_xdata(), fs=10)[1]
    np.testing.assert_allclose(gain.get_ydata(), 20 * np.log10(abs(response)), atol=1e-9)
    np.testing.assert_allclose(
        phase.get_ydata(), np.degrees(np.unwrap(np.angle(response))), atol=1e-6
    )


def test_the_error_rate_of_a_plain_slicer_is_the_gaussian_tail():
    from scipy.stats import norm

    link = Link(gp.Channel((1.0,)), 30.0)
    model = gp.Model(
        "equalise", ("x",), ("y",), gp.parse_infix("x"), alphabet=(-1.0, 1.0), link=link
    )
    snrs, rates = model.plot("snr").axes[0].lines[0].get_data()
    np.testing.assert_allclose(rates[:3], norm.sf(10 ** (np.array(snrs[:3]) / 20)), rtol=0.1)


def test_hostile_names_are_drawn_as_text_and_a_wrong_kind_is_refused():
    model = hostile_model()
    figure = model.plot("tree")
    figure.savefig(io.BytesIO())
    assert r"x_\$%[t]" in [text.get_text() for text in figure.axes[0].texts]
    for kind, cause in (("snr", "no plot 'snr'"), ("fit", "needs data"), ("history", "no history")):
        with pytest.raises(gp.OptionError, match=cause):
            model.plot(kind)
