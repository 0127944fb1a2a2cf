"""What a build and a variant cost, as ratios of CPU time to plain Clang's."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from toolchain.harness import DIVERSIFY, output
from toolchain.long.packages import PACKAGES
from toolchain.long.workspace import Build, Workspace, select_variant


def cpu_ratio(job: Callable[[Build], float], ours: Build, plain: Build) -> float:
    """Both run at once on one core, so that whatever else slows the machine slows them alike."""
    core = max(os.sched_getaffinity(0))

    def seconds(build: Build) -> float:
        os.sched_setaffinity(0, {core})
        return job(build)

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
    ours, plain = workspace.fresh_copy(name, libc, ours=True), workspace.fresh_copy(name, libc, ours=False)
    program = ours.folder / f"{package.programs[0]}.built"
    line = f"{name:11}{libc:7} build {cpu_ratio(Build.compile, ours, plain):.2f}"
    line += f"  diversify {statistics.median(seconds_to_diversify(program) for _ in range(rounds)):.2f} s"
    for mode in ("forward", "reversed") if package.workload else ():
        ratios = []
        for seed in range(rounds):
            select_variant(name, ours.folder, mode, seed)
            ratios.append(cpu_ratio(Build.run_workload, ours, plain))
        low, median, high = statistics.quantiles(ratios)
        line += f"  {mode} {median:.3f} ({low:.3f} to {high:.3f})"
    print(line)
