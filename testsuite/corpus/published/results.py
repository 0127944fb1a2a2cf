"""Replays a package's bugs in every build, and compares the verdicts with the table in docs/corpus.md."""

import re
from pathlib import Path

from toolchain.harness import ROOT

from corpus.harness import entry_name, replay
from corpus.published.packages import BUILDS, built, manifests


def documented_verdicts(bug: str) -> dict[str, list[str]]:
    """The table's last columns are the builds. A cell has one verdict, or several that depend on the layout."""
    (row,) = re.findall(rf"^\| {bug} \|(.*)\|$", (ROOT / "docs/corpus.md").read_text(), re.MULTILINE)
    cells = row.split("|")[-len(BUILDS) :]
    return {build: cell.strip().split(" or ") for build, cell in zip(BUILDS, cells, strict=True)}


def find_surprises(name: str, workspace: Path) -> list[str]:
    """Prints each verdict as it is measured."""
    surprises = []
    for build, settings in BUILDS.items():
        folder = built(name, build, workspace)
        for manifest in manifests(name):
            result = replay(*([] if settings.is_monitored else ["--native"]), manifest, programs=folder)
            benign, trigger = (result.verdicts(case).get(entry_name(manifest)) for case in ("benign", "trigger"))
            line = f"{manifest.stem:16} {build:16} benign: {benign}  trigger: {trigger}"
            print(line, flush=True)
            follows_manifest = build != "mvee-cc" or result.process.returncode == 0
            if benign != "clean" or trigger not in documented_verdicts(manifest.stem)[build] or not follows_manifest:
                surprises.append(f"{line}\n{result.process.stdout}{result.process.stderr}")
    return surprises
