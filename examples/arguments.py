"""The options that the examples share."""

import argparse
from pathlib import Path


def folder_and_haste(description: str | None) -> tuple[Path, bool]:
    """Where to write, and whether to be quick."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("build"), metavar="DIR")
    parser.add_argument("--quick", action="store_true", help="less data, and a short search")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    return arguments.out.resolve(), arguments.quick
