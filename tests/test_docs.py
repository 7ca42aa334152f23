"""Each page's blocks run in order, in a folder that has the files that they name."""

import argparse
import re
import runpy
import shlex
import shutil
import subprocess
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import gpsajax as gp
from docs.reference import page as reference_page
from tests.cli.running import gpsajax, plant, write_csv

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
SEARCHES = ("identify", "regress", "classify", "equalise")
NEEDS_MORE = re.compile(r"^# Needs (a GPU|a cluster)", re.M)


class ParsedError(Exception):
    pass


def write_files():
    for seed, name in enumerate(("train", "test", "run1", "run2")):
        _, u, y = plant(seed).values()
        write_csv(f"{name}.csv", u=1e3 * u, y=y / 500)
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 200))
    write_csv("table.csv", a=a, b=b, price=a * b)
    write_csv("cases.csv", a=a, b=b, label=a > b)
    link = gp.Channel((0.0, 0.0, 0.3, 1.0, 0.4), levels=4)
    received, sent = link.transmit(3000, 30, np.random.default_rng(0))
    write_csv("link.csv", rx=received, symbol=sent)
    gp.Model.from_text("0.5*y[t-1] + u[t-1]", ["u"]).save("model.json")


def run_line(words):
    if words[0] == "gpsajax":
        result = gpsajax(*words[1:], *("--generations", 1, "--seed", 0) * (words[1] in SEARCHES))
        assert result.status == 0, result.err
    elif words[:2] == ["python", "-m"]:
        take_options(*words[2:])
    else:
        # Installing and testing are what the CI script does.
        assert " ".join(words) in (ROOT / ".ci/run").read_text().replace('"', "") + " .ci/run"


def take_options(module, *options):
    """Scripts take minutes in full. Here they check their options, and their own tests run them."""
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser, options)
        raise ParsedError

    with (
        mock.patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),  # If it is imported.
        pytest.raises(ParsedError),
    ):
        runpy.run_module(module, run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_blocks_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert text.startswith("# ")
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]

    monkeypatch.chdir(tmp_path)
    write_files()
    names = {"__name__": __name__}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M):
        assert language in ("python", "sh", "c", "text")
        if NEEDS_MORE.search(block):
            continue
        if language == "python":
            exec(block, names)
        elif language == "sh":
            for words in filter(None, (shlex.split(line, True) for line in block.splitlines())):
                run_line(words)
        elif language == "c" and shutil.which("cc"):
            Path("caller.c").write_text(block)
            subprocess.run(["cc", "-std=c99", "-Wall", "-Werror", "-c", "caller.c"], check=True)


def test_the_reference_is_that_of_the_docstrings():
    """To renew it: python -m docs.reference."""
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == reference_page()
