"""Prints how much slower things are under the monitor and under `strace -f`, as medians of alternating rounds."""

import argparse
import statistics

from monitor.harness import MVEE

from bench.footprint import print_footprint
from bench.work import ROWS, RUN

STRACE = ["strace", "-f", "-o", "/dev/null"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--no-strace", action="store_true")
parser.add_argument("rows", nargs="*", help="only those whose names contain one of these")
options = parser.parse_args()
print(f"{'work':20} {'mvee':>7} {'range':>12} {'strace':>7}  each # is a quarter of the baseline")
for title, (work, arguments) in ROWS.items():
    if options.rows and not any(part in title for part in options.rows):
        continue
    work([])
    ratios = sorted(work([MVEE, *arguments, "--"]) / work([]) for _ in range(options.rounds))
    traced = f"{work(STRACE) / work([]):.1f}x" if arguments == RUN and not options.no_strace else ""
    ratio, spread = statistics.median(ratios), f"{ratios[0]:.2f}-{ratios[-1]:.2f}"
    print(f"{title:20} {ratio:6.2f}x {spread:>12} {traced:>7}  {'#' * min(round(4 * ratio), 60)}", flush=True)
if not options.rows or "footprint" in options.rows:
    print_footprint()
