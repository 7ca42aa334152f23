import ctypes
import re
import shutil
import subprocess

import jax
import numpy as np
import pandas as pd
import pytest
import sympy

import gpsajax as gp
from tests.model.cases import HOSTILE, classifier, equaliser, finite_models, hostile_model

GCC = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-shared", "-fPIC"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def compiled(models, folder):
    """A function that runs the C export of model k."""
    (folder / "m.c").write_text("".join(m.export("c", f"m{k}") for k, m in enumerate(models)))
    subprocess.run([*GCC, folder / "m.c", "-o", folder / "m.so", "-lm"], check=True)
    library = ctypes.CDLL(str(folder / "m.so"))

    def run(k, x, measured=()):
        state, y = np.full(1000, np.nan), np.empty((len(x), len(models[k].outputs)))
        library[f"m{k}_init"](state.ctypes)
        for t, row in enumerate(np.array(x, float)):
            library[f"m{k}_step"](state.ctypes, row.ctypes, y[t].ctypes)
            if t < len(measured):
                y[t] = measured[t]
                library[f"m{k}_feed"](state.ctypes, y[t].ctypes)
        return y

    return run


def module_of(model, to="python"):
    exec(model.export(to), names := {})
    return names


def run_equations(equations, model, x):
    """Evaluate SymPy's difference equations sample by sample, from rest."""
    signals = {
        name: dict(enumerate(column)) for name, column in zip(model.inputs, x.T, strict=True)
    }
    steps = []
    for equation in equations:
        reads = list(equation.rhs.atoms(sympy.core.function.AppliedUndef))
        dummies = [sympy.Dummy() for _ in reads]
        with sympy.evaluate(False):
            plain = equation.rhs.xreplace(dict(zip(reads, dummies, strict=True)))
        lags = [(read.name, -int(read.args[0].subs("t", 0))) for read in reads]
        steps.append((equation.lhs.name, lags, sympy.lambdify(dummies, plain, "math")))
        signals[equation.lhs.name] = {}
    for t in range(len(x)):
        for name, lags, function in steps:
            signals[name][t] = function(*(signals[read].get(t - lag, 0.0) for read, lag in lags))
    return np.array([list(signals[name].values()) for name in model.outputs], float).T


@needs("gcc")
def test_c_and_python_agree_with_predict_on_random_recurrent_models(tmp_path):
    cases = list(finite_models(200, rows=30))
    assert len(cases) > 80
    run = compiled([model for model, *_ in cases], tmp_path)
    for k, (model, x, first, wanted) in enumerate(cases):
        np.testing.assert_allclose(run(k, x, first), wanted, rtol=1e-7, atol=1e-9)
        np.testing.assert_allclose(
            module_of(model)["predict"](x, first), wanted, rtol=1e-9, atol=1e-12
        )


@needs("octave")
def test_matlab_agrees_with_predict(tmp_path):
    cases = [*finite_models(60, rows=30), (hostile_model(), np.ones((3, 4)), np.ones((1, 1)), None)]
    script = []
    for k, (model, x, first, _) in enumerate(cases):
        (tmp_path / f"m{k}.m").write_text(model.export("matlab", f"m{k}"))
        for name, values in (("x", x), ("first", first)):
            np.savetxt(tmp_path / f"{name}{k}.txt", values)
        script.append(
            f"x = load('x{k}.txt'); [a, s] = m{k}(x(1:2, :), load('first{k}.txt'));"
            f"y = [a; m{k}(x(3:end, :), [], s)]; save('-ascii', '-double', 'y{k}.txt', 'y');"
        )
    subprocess.run(
        ["octave", "--no-gui", "-q", "--eval", "\n".join(script)], cwd=tmp_path, check=True
    )
    for k, (model, x, first, _) in enumerate(cases):
        wanted = model.predict(x, first, warmup=len(first))
        np.testing.assert_allclose(np.loadtxt(tmp_path / f"y{k}.txt", ndmin=2), wanted, 1e-7, 1e-9)


def test_sympy_and_jax_agree_with_predict_on_random_recurrent_models():
    compared = 0
    for k, (model, x, first, wanted) in enumerate(finite_models(50)):
        if k < 8:
            with jax.enable_x64():
                np.testing.assert_allclose(model.to_jax()(x, first), wanted, rtol=1e-7, atol=1e-9)
        try:
            from_rest = model.predict(x)
            equations = (
                module_of(model, "sympy")["equations"] if k % 2 else model.to_sympy_equations()
            )
            got = run_equations(equations, model, x)
        except (gp.DivergenceError, ArithmeticError):  # Python's floats refuse 1/0 inside a tanh.
            continue
        np.testing.assert_allclose(got, from_rest, rtol=1e-7, atol=1e-9)
        compared += 1
    assert compared > 15


def test_printed_equations_parse_back_to_the_same_predictions():
    for model, x, first, wanted in finite_models(200, inputs=("s1", "a b")):
        typed = gp.Model.from_text(str(model), model.inputs, model.outputs)
        np.testing.assert_allclose(typed.predict(x, first, warmup=2), wanted, rtol=1e-9, atol=1e-12)


@needs("gcc")
def test_case_export_agrees(tmp_path):
    model = gp.Model.from_text(
        "0.6*y[t-1] + u/(2 + u[t-1]**2) + log(1 + abs(delay(sin(u))))", ["u"]
    )
    u = np.r_[0, -3, np.random.default_rng(0).uniform(-3, 3, 198)][:, None]
    wanted = model.predict(u)
    for got in (
        compiled([model], tmp_path)(0, u),
        module_of(model)["predict"](u),
        run_equations(model.to_sympy_equations(), model, u),
        jax.jit(model.to_jax())(u),
    ):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5 * np.ptp(wanted))
    with pytest.raises(gp.OptionError, match="no export 'cobol'"):
        model.export("cobol")


@needs("gcc")
def test_exports_decide_symbols_and_classes_as_predict_does(tmp_path):
    link, sorter = equaliser(), classifier()
    run, received = (
        compiled([link, sorter], tmp_path),
        np.random.default_rng(0).normal(size=(50, 1)),
    )
    symbols = link.predict(received)
    assert set(symbols[:, 0]) == set(link.alphabet)
    np.testing.assert_array_equal(run(0, received)[1:], symbols[:-1])
    np.testing.assert_array_equal(module_of(link)["predict"](received), symbols)
    np.testing.assert_array_equal(link.to_jax()(received), symbols)

    rows = pd.DataFrame({"n": [4, 1, 2, 1.9], "colour": ["red", "red", "blue", "green"]})
    codes, labels = np.c_[[1, 1, 0, -1], rows["n"]], ["fault", "idle", "run", "fault"]
    assert sorter.predict(rows)[:, 0].tolist() == labels
    assert module_of(sorter)["predict"](rows)[:, 0].tolist() == labels
    assert run(1, codes)[:, 0].tolist() == sorter.to_jax()(codes)[:, 0].tolist() == [0, 1, 2, 0]


@needs("gcc")
def test_hostile_names_stay_text_in_code(tmp_path):
    model, x = hostile_model(), np.random.default_rng(0).normal(size=(9, 4))
    wanted, module = model.predict(x), module_of(model)
    assert module["INPUTS"] + module["OUTPUTS"] == HOSTILE
    np.testing.assert_allclose(module["predict"](x), wanted)
    np.testing.assert_allclose(compiled([model], tmp_path)(0, x), wanted)
    np.testing.assert_allclose(
        run_equations(module_of(model, "sympy")["equations"], model, x), wanted
    )
    assert all(
        line.startswith("%")
        for line in model.export("matlab").split("\n")
        if "rm" in line.split("warm")[0]
    )
    with pytest.raises(gp.OptionError, match="letters"):
        model.export("c", "f(){")


def test_hostile_names_stay_text_in_latex_and_dot():
    latex = hostile_model().to_latex()
    assert r"\mathrm{x\_\$\%}[t]" in latex
    assert r"\mathrm{\backslash input\{x\}??/}" in latex
    assert not re.search(r"(?<!\\)[$%#]|\\input", latex)
    assert r"\mathrm{{\Delta}{\theta}}" in gp.Model.from_text("Δθ", ["Δθ"]).to_latex()
    statements = hostile_model().export("dot").splitlines()[3:-1]
    pattern = r'  n\d+(?: -> n\d+)? \[label="((?:[^"\\]|\\["\\])*)"(?:, shape=\w+)?\];'
    labels = {re.sub(r"\\(.)", r"\1", re.fullmatch(pattern, line)[1]) for line in statements}
    assert {'"); rm[t]', "a*/b[t-1]", "\\input{x}??/[t]"} < labels


def test_a_table_formula_is_a_plain_sympy_expression_and_shows_in_a_notebook():
    model = gp.Model.from_text("2*a*b + 3e-9*sin(a)", ["a", "b"], task="regress")
    a, b = sympy.symbols("a b")
    assert sympy.simplify(model.to_sympy() - 2 * a * b - 3e-9 * sympy.sin(a)) == 0
    assert r"3 \cdot 10^{-9}" in model._repr_latex_()


def test_filters_are_named_states():
    model = gp.Model.from_text("2*tanh(lowpass(u[t-1], 0.25))", ["u"])
    assert model.equations() == ["s1[t] = lowpass(u[t-1], 0.25)", "y[t] = 2*tanh(s1[t])"]
    assert str(model.to_sympy_equations()[0]) == "Eq(s1(t), 0.75*s1(t - 1) + 0.25*u(t - 1))"
