"""Prints how much slower things are under the monitor and under `strace -f`, as medians of alternating rounds."""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from monitor.harness import MVEE, PYTHON, Word
from servers.stock import serving

Prefix = Sequence[Word]
# The cost of one run behind a prefix, or of the baseline for an empty one.
Work = Callable[[Prefix], float]
STRACE = ["strace", "-f", "-o", "/dev/null"]
FILL_TABLE = "create table t(a); " + "insert into t values(randomblob(99)); " * 2000
CONTEND = """import queue, threading
jobs = queue.Queue(9)
threads = [threading.Thread(target=lambda: [jobs.get() for _ in range(10000)]) for _ in range(4)]
for thread in threads: thread.start()
for job in range(40000): jobs.put(job)"""


def command(*words: str, copies: int = 2) -> Work:
    """The baseline is as many native copies side by side as there are variants."""

    def cost(prefix: Prefix) -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "text").write_bytes(random.Random(1).randbytes(8 << 20).hex(" ", 3).encode())
            start = time.perf_counter()
            running = [
                subprocess.Popen(
                    [*prefix, *(word.format(copy=copy) for word in words)], cwd=folder, stdout=subprocess.DEVNULL
                )
                for copy in range(1 if prefix else copies)
            ]
            assert [process.wait() for process in running] == [0] * len(running)
            return time.perf_counter() - start

    return cost


def server(name: str, path: str = "page", measures_latency: bool = False) -> Work:
    def cost(prefix: Prefix) -> float:
        with serving(name, prefix) as running:
            rate, latency = running.load(2, path)
        return latency if measures_latency else 1 / rate

    return cost


def memcached(prefix: Prefix) -> float:
    with serving("memcached", prefix) as running:
        start = time.perf_counter()
        for _ in range(3000):
            running.fetch()
        return time.perf_counter() - start


RUN, STRICT, RECORD = ["run"], ["run", "--strict"], ["record", "-o", "run.rec"]
ROWS: dict[str, tuple[Work, list[str]]] = {
    **{name: (server(name), RUN) for name in ("redis", "lighttpd", "nginx", "apache-event")},
    "gzip": (command("gzip", "-c", "text"), RUN),
    "python": (command(PYTHON, "-c", "print(sum(n * n % 7 for n in range(20_000_000)))"), RUN),
    "md5deep": (command("md5deep", "-j0", "-r", "/usr/include", "/usr/lib/gcc"), RUN),
    "find": (command("find", "/usr/share", "/usr/include", "-size", "+8"), RUN),
    "short processes": (command("bash", "-c", "for n in $(seq 300); do /bin/true; done"), RUN),
    **{f"{name}, strict": (server(name), STRICT) for name in ("redis", "lighttpd", "nginx")},
    "redis, recorded": (server("redis"), RECORD),
    "redis, 3 variants": (server("redis"), ["run", "-n", "3"]),
    "redis, 4 variants": (server("redis"), ["run", "-n", "4"]),
    "redis, p99 latency": (server("redis", measures_latency=True), RUN),
    "nginx, TLS": (server("nginx-tls"), RUN),
    "nginx, 8 MB files": (server("nginx", "large"), RUN),
    "memcached": (memcached, RUN),
    "sqlite": (command("sqlite3", "-cmd", "pragma synchronous = off", "database{copy}", FILL_TABLE), RUN),
    "contending threads": (command(PYTHON, "-c", CONTEND), RUN),
}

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
