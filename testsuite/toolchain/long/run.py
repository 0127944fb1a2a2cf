#!/usr/bin/env python3
"""Holds the toolchain against real and random programs. Takes an hour or more, so CI does not run it."""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

from packages import PACKAGES
from random_programs import compare_random_programs
from workspace import LIBCS, ROOT, Workspace, select_variant, shell

MODES = ("forward", "reversed", "monitored")


def test(workspace: Workspace, name: str, libc: str, modes: list[str]) -> bool:
    folder, _ = workspace.build(name, libc, ours=True)
    passed = True
    for mode in modes:
        select_variant(name, folder, mode)
        log = folder / f"test-{mode}.log"
        try:
            shell(PACKAGES[name].test, folder, log, LIBC=libc)
            print(f"ok    {name} {libc} {mode}")
        except subprocess.CalledProcessError:
            print(f"FAIL  {name} {libc} {mode}: see {log}")
            passed = False
    return passed


def measure(workspace: Workspace, name: str, libc: str, rounds: int) -> None:
    """Prints ratios of CPU time to the plain build's. Each round has another layout, and its own plain run."""
    plain, plain_seconds = workspace.build(name, libc, ours=False)
    ours, our_seconds = workspace.build(name, libc, ours=True)
    line = f"{name:9}{libc:7} build {our_seconds / plain_seconds:.2f}"
    if workload := PACKAGES[name].workload:
        ratios: dict[str, list[float]] = {"forward": [], "reversed": []}
        for seed in range(rounds):
            for mode, values in ratios.items():
                select_variant(name, ours, mode, seed)
                order = (plain, ours) if seed % 2 else (ours, plain)
                seconds = {folder: shell(workload, folder, Path(os.devnull)) for folder in order}
                values.append(seconds[ours] / seconds[plain])
        for mode, values in ratios.items():
            low, median, high = statistics.quantiles(values)
            line += f"  {mode} {median:.3f} ({low:.3f} to {high:.3f})"
    print(line)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("test", "measure", "csmith"))
    parser.add_argument("--packages", nargs="+", choices=PACKAGES, default=list(PACKAGES))
    parser.add_argument("--libcs", nargs="+", choices=LIBCS, default=LIBCS)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--rounds", type=int, default=11, help="of each timed workload")
    parser.add_argument("--programs", type=int, default=300, help="from Csmith")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/long", help="keeps the builds between runs")
    options = parser.parse_args()

    workspace = Workspace(options.folder)
    if options.job == "csmith":
        return int(not compare_random_programs(workspace, options.programs, options.modes))
    passed = True
    for name in options.packages:
        for libc in options.libcs:
            if options.job == "test":
                passed &= test(workspace, name, libc, options.modes)
            else:
                measure(workspace, name, libc, options.rounds)
            sys.stdout.flush()
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
