"""Holds the toolchain against real and random programs. It takes too long for CI."""

import argparse
import sys
from pathlib import Path

from toolchain.harness import LIBCS, MODES, ROOT
from toolchain.long.measure import measure
from toolchain.long.packages import PACKAGES
from toolchain.long.random_programs import compare_random_programs
from toolchain.long.workspace import ScriptFailure, Workspace, select_variant, shell


def test(workspace: Workspace, name: str, libc: str, modes: list[str]) -> bool:
    folder = workspace.built(name, libc)
    passed = True
    for mode in modes:
        select_variant(name, folder, mode)
        log = folder / f"test-{mode}.log"
        try:
            shell(PACKAGES[name].test, folder, log, LIBC=libc, MODE=mode)
            print(f"ok    {name} {libc} {mode}")
        except ScriptFailure as failure:
            print(f"FAIL  {name} {libc} {mode}: {failure}")
            passed = False
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m toolchain.long", description=__doc__)
    parser.add_argument("job", choices=("test", "measure", "csmith"))
    parser.add_argument("--packages", nargs="+", choices=PACKAGES, default=list(PACKAGES))
    parser.add_argument("--libcs", nargs="+", choices=LIBCS, default=LIBCS)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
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
            if libc == "musl" and PACKAGES[name].needs_system_libraries:
                continue
            try:
                if options.job == "test":
                    passed &= test(workspace, name, libc, options.modes)
                else:
                    measure(workspace, name, libc, options.rounds)
            except ScriptFailure as failure:
                print(f"FAIL  {name} {libc}: {failure}")
                passed = False
            sys.stdout.flush()
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
