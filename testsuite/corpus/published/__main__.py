"""Builds releases with published bugs, replays their entries, and checks the table in docs/corpus.md."""

import argparse
import sys
from pathlib import Path

from toolchain.harness import ROOT

from corpus.published.packages import PACKAGES, NotOffered
from corpus.published.results import find_surprises


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m corpus.published", description=__doc__)
    parser.add_argument("--only", choices=PACKAGES, action="append", help="default: all packages")
    parser.add_argument("--workspace", type=Path, default=ROOT / "build/published", help="keeps the builds")
    options = parser.parse_args()
    try:
        surprises = [
            surprise
            for name in options.only or PACKAGES
            for surprise in find_surprises(name, options.workspace.resolve())
        ]
    except NotOffered as error:
        sys.exit(str(error))
    if surprises:
        sys.exit("\n".join(["Not as documented:", *surprises]))


main()
