"""Mangled text gets the package's own errors, and nothing else."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpsajax as gp
from gpsajax.model import file
from gpsajax.model.model import from_bytes

FILES = [path.read_text() for path in sorted(Path(__file__).with_name("format_1").glob("*.json"))]
FORMULAS = [
    "s1[t] = lowpass(u[t-1], 0.3)\ny[t] = 0.5*y[t-1] - tanh(s1[t-2])/(1 + 'a b'**2) + stack(1)",
    "biquad(push(u^3), 1, 2, -0.1, 1e-3)*decide4(min(u, -y[t-12]))",
    "([0.5] + ([2.0] X0_1 [-1.4] nl3 ([1] Y1)))",
]
SCRAPS = st.sampled_from(
    [*"()[]{},;=*-+/^'\"\\\n\0.:_", "1e999", "nan", "0x1", "1j", "9" * 400, "lambda", "t", "\ud800"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2**70) | st.floats(allow_nan=False) | SCRAPS
    | st.sampled_from(["classify", "equalise", "regress", "identify", "k", "stk", "biquad", "y"]),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=5,
)  # fmt: skip


@st.composite
def mangled(draw, texts):
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        stop = start + draw(st.integers(0, 6))
        text = text[:start] + draw(SCRAPS | st.text(max_size=2)) + text[stop:]
    return text


@st.composite
def edited(draw):
    """Valid JSON with one value replaced, and no checksum to give the edit away."""
    content = json.loads(draw(st.sampled_from(FILES)))
    content.pop("checksum", None)
    parent, key = content, "model"
    while isinstance(parent[key], dict | list) and parent[key] and draw(st.integers(0, 4)):
        parent = parent[key]
        key = draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
    parent[key] = draw(VALUES)
    return json.dumps(content)


def use(make):
    try:
        model = make()
        assert str(model)
        assert model.export("c")
        assert len(model.predict(np.ones((5, len(model.inputs))))) == 5
    except gp.GpsajaxError:
        pass


@given(mangled(FORMULAS))
def test_the_parser(text):
    use(lambda: gp.Model.from_text(text, ["u", "a b"]))


@given(mangled(FILES) | edited())
def test_the_loader(text):
    use(lambda: from_bytes(text.encode(errors="surrogatepass"), "it"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("u + " * 30_000 + "u", "longer than the limit"),
        ("[1] X0 " * 30_000, "longer than the limit"),
        ("(" * 300 + "u" + ")" * 300, "nested"),
        ("-" * 50_000 + "u", "nested"),
        ("+".join("u" * 600), "limit, 1023|nested"),
        ("u[t-1024]", "0 to 1023"),
        (
            "a = u*u\n"
            + "".join(f"a{'a' * k}a = a{'a' * k}*a{'a' * k}\n" for k in range(99))
            + "u",
            "1023",
        ),
    ],
    ids=range(7),
)
def test_a_formula_past_a_limit_is_refused(text, cause):
    with pytest.raises(gp.FormulaError, match=cause):
        gp.Model.from_text(text, ["u"])


def test_the_longest_sum_is_within_the_limits():
    assert gp.Model.from_text("+".join("u" * 512), ["u"]).predict([1]).item() == 512


def test_a_file_past_its_limit_is_refused(tmp_path):
    (tmp_path / "m.json").write_bytes(b" " * (file.MAX_BYTES + 1))
    with pytest.raises(gp.ModelFileError, match="the limit"):
        gp.load(tmp_path / "m.json")
