"""Both notations, and simplifying, held to the oracle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpsajax as gp
from gpsajax import Node
from gpsajax.trees.formula import inline_constants
from gpsajax.trees.simplify import multiplications, simplify
from tests import oracle

VOCABULARY = gp.Vocabulary(oracle.FUNCTIONS, 2, 2, input_lags=3, output_lags=3, stack_entries=4)
SUMS = gp.Vocabulary(("+", "-", "*", "/", "Z", "*2", "nl", "psh", "abs"), 2, 2, 1, 1, 2)
NAMES = ["a b", "t"], ["Δθ", "tanh"]


def assert_same_values(formula, other, rng):
    signals = rng.uniform(-1, 1, (2, 8, 2))
    wanted = oracle.simulate(formula, *signals)
    shaken = oracle.simulate(formula, *signals, jitter=lambda: 1 + 1e-14 * rng.normal())
    if np.isfinite(wanted).all() and np.allclose(wanted, shaken, rtol=1e-9, atol=1e-11):
        np.testing.assert_allclose(oracle.simulate(other, *signals), wanted, rtol=1e-7, atol=1e-9)
        return True
    return False


def test_the_papers_example_reads_and_prints():
    text = "([0.5] + ([2.0] X0 [-1.4] Y1))"
    formula = gp.parse_paper(text)
    assert formula == (Node("+", 0.5), Node("x", 2.0), Node("y", -1.4, 1))
    assert gp.to_paper(formula) == text
    assert gp.to_infix(formula) == ["0.5*(2*x[t] - 1.4*y[t-1])"]
    assert gp.to_infix(simplify(formula)) == ["-0.7*y[t-1] + x[t]"]


def test_a_number_becomes_a_gain_and_no_node():
    formula = gp.parse_infix("y[t] = 0.8*y[t-1] - u[t]/4", ["u"])
    assert formula == (Node("+"), Node("y", 0.8, 1), Node("x", -0.25))


def test_both_notations_parse_back():
    rng, compared = np.random.default_rng(0), 0
    for _ in range(300):
        formula = oracle.random_formula(rng, 24, VOCABULARY)
        assert gp.parse_paper(gp.to_paper(formula), 2) == formula
        text = "\n".join(gp.to_infix(formula, *NAMES))
        compared += assert_same_values(formula, gp.parse_infix(text, *NAMES), rng)
    assert compared > 150


@pytest.mark.parametrize("vocabulary", [VOCABULARY, SUMS])
def test_simplifying_keeps_the_values_and_never_grows(vocabulary):
    rng, compared, saved = np.random.default_rng(1), 0, 0
    for _ in range(400):
        formula = inline_constants(oracle.random_formula(rng, 24, vocabulary), oracle.CONSTANTS)
        simple = simplify(formula)
        assert len(simple) <= len(formula)
        saved += len(formula) - len(simple)
        compared += assert_same_values(formula, simple, rng)
    assert compared > 200
    assert saved > 400


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("2*sqrt(0.25*a/b)", "sqrt(a/b)"),
        ("sqrt(4*a - 16*b)", "4*sqrt(0.25*a - b)"),
        ("1000*a/(500*a - 1000*b)", "-a/(-0.5*a + b)"),
        ("a*square(3*a + 1.5)", "9*a*square(a + 0.5)"),
    ],
)
def test_simplifying_takes_common_factors_outside(text, plain):
    simple = simplify(gp.parse_infix(text, "ab"))
    assert gp.to_infix(simple, "ab", has_time=False) == [plain]


def test_simplifying_merges_like_terms_and_counts_multiplications():
    simple = simplify(gp.parse_infix("2*(x + 3*delay(x)) - 2*x + (2*x)*(4*y[t-1]) + 0*sin(x) + 5"))
    assert gp.to_infix(simple) == ["6*x[t-1] + 8*x[t]*y[t-1] + 5"]
    assert multiplications(simple) == 3


@pytest.mark.parametrize(
    ("text", "value"), [("x^3", -8), ("-x**2", -4), ("2*x^2 + 1", 9), ("(8*x*x/2)^0.5", 4)]
)
def test_powers_bind_as_in_mathematics(text, value):
    assert oracle.simulate(gp.parse_infix(text), np.full((1, 1), -2.0), np.zeros((1, 1))) == value


def test_redundant_parts_go_and_the_behaviour_stays():
    bits = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]])
    formula = gp.parse_infix("a*a*(b + (1 - b)) + (a - a)*b - b*(b*a + 0.5*a*(1 - a))", ["a", "b"])

    def truth_table(formula):
        return oracle.simulate(formula, bits, bits[:, :1]).ravel().tolist()

    short = gp.without_redundancy(formula, lambda f: truth_table(f) == truth_table(formula))
    assert truth_table(short) == [0, 0, 1, 0]
    assert len(short) <= 7


@given(st.text(min_size=1))
def test_any_name_parses_back(name):
    formula = (Node("x", 2.0, 1),)
    assert (
        gp.parse_infix(gp.to_infix(formula, [name], ["out" + name])[0], [name], ["out" + name])
        == formula
    )


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (gp.parse_infix, "sin(q)", "no column 'q'. The columns are: x, y"),
        (gp.parse_infix, "y[t]", "lag of 1 or more"),
        (gp.parse_infix, "x[t+1]", r"\[t\] or \[t-N\]"),
        (gp.parse_infix, "x[t-5000]", "from 0 to 1023"),
        (gp.parse_infix, "cosh(x)", "no function cosh"),
        (gp.parse_infix, "min(x)", "takes 2"),
        (gp.parse_infix, "lowpass(x, x)", "must be numbers"),
        (gp.parse_infix, "x +", "cannot be read"),
        (gp.parse_infix, "1e999*x", "finite"),
        (gp.parse_infix, "", "one expression"),
        (gp.parse_infix, "__import__('os').getcwd()", "cannot hold"),
        (gp.parse_infix, "(" * 500 + "x" + ")" * 500, "nested"),
        (gp.parse_infix, "((((x^15)^15)^15)^15)^15", "limit"),
        (gp.parse_paper, "+ X0", "takes 2 argument"),
        (gp.parse_paper, "X0 X1", "2 tree"),
        (gp.parse_paper, "(+ (* X0) X1 Y1)", "parentheses"),
        (gp.parse_paper, "nl10 X0", "from 0 to 9"),
        (gp.parse_paper, "[a] X0", "not a number"),
        (gp.parse_paper, "+ K X0", "coefficient"),
        (gp.parse_paper, "(X0", "never closed"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:20],
)
def test_bad_text_names_its_cause(parse, text, cause):
    with pytest.raises(gp.FormulaError, match=cause):
        parse(text)
