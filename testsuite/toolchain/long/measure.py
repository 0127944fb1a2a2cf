"""What a build and a variant cost, as ratios of CPU time to plain Clang's."""

import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from toolchain.harness import DIVERSIFY, output
from toolchain.long.packages import PACKAGES
from toolchain.long.workspace import Workspace, select_variant, shell


def cpu_ratio(workload: str, ours: Path, plain: Path) -> float:
    """Both run at once on one core, so that whatever else slows the machine slows them alike."""
    core = max(os.sched_getaffinity(0))

    def seconds(folder: Path) -> float:
        os.sched_setaffinity(0, {core})
        return shell(workload, folder, folder / "workload.log")

    with ThreadPoolExecutor() as pool:
        our_seconds, plain_seconds = pool.map(seconds, (ours, plain))
    return our_seconds / plain_seconds


def seconds_to_diversify(program: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        output(DIVERSIFY, program, "-o", Path(folder, "fresh"))
        return time.monotonic() - start


def measure(workspace: Workspace, name: str, libc: str, rounds: int) -> None:
    """Each round has another layout. Prints their median, with the quartiles."""
    package = PACKAGES[name]
    plain, plain_seconds = workspace.build(name, libc, ours=False)
    ours, our_seconds = workspace.build(name, libc, ours=True)
    program = f"{package.programs[0]}.built"
    line = f"{name:9}{libc:7} build {our_seconds / plain_seconds:.2f}"
    line += f"  diversify {statistics.median(seconds_to_diversify(ours / program) for _ in range(rounds)):.2f} s"
    for mode in ("forward", "reversed") if package.workload else ():
        ratios = []
        for seed in range(rounds):
            select_variant(name, ours, mode, seed)
            ratios.append(cpu_ratio(package.workload, ours, plain))
        low, median, high = statistics.quantiles(ratios)
        line += f"  {mode} {median:.3f} ({low:.3f} to {high:.3f})"
    print(line)
