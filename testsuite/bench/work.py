"""The work that is timed, with and without a prefix such as `mvee run --`."""

import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from monitor.harness import BIN, HERE, PYTHON, Word, run
from servers.stock import serving

Prefix = Sequence[Word]
# The cost of one run behind a prefix, or of the baseline for an empty one.
Work = Callable[[Prefix], float]
FILL_TABLE = "create table t(a); " + "insert into t values(randomblob(99)); " * 2000
BUILD = 'for file in "$0"/s*.c; do gcc -D_GNU_SOURCE -c "$file" -o object{copy} || exit; done'
SORT = Path(__file__).with_name("sort.c")
CONTEND = """import queue, threading
jobs = queue.Queue(9)
threads = [threading.Thread(target=lambda: [jobs.get() for _ in range(10000)]) for _ in range(4)]
for thread in threads: thread.start()
for job in range(40000): jobs.put(job)"""


def command(*words: str, preparation: Prefix = ("true",)) -> Work:
    """The baseline is two native copies side by side."""

    def cost(prefix: Prefix) -> float:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "text").write_bytes(random.Random(1).randbytes(8 << 20).hex(" ", 3).encode())
            run(*preparation, cwd=folder, check=True)
            start = time.perf_counter()
            running = [
                subprocess.Popen(
                    [*prefix, *(word.format(copy=copy) for word in words)], cwd=folder, stdout=subprocess.DEVNULL
                )
                for copy in range(1 if prefix else 2)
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


def uploads(prefix: Prefix) -> float:
    with serving("redis", prefix) as running:
        start = time.perf_counter()
        run("redis-benchmark", "-p", str(running.port), "-t", "set", "-d", "1000000", "-n", "2000", check=True)
        return time.perf_counter() - start


def on_one_core(work: Work) -> Work:
    def cost(prefix: Prefix) -> float:
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        try:
            return work(prefix)
        finally:
            os.sched_setaffinity(0, cores)

    return cost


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
    "redis, 1 MB uploads": (uploads, RUN),
    "redis, one core": (on_one_core(server("redis")), RUN),
    "nginx, one core": (on_one_core(server("nginx")), RUN),
    "shell build": (command("bash", "-c", BUILD, str(HERE / "behaviours")), RUN),
    "built with mvee-cc": (command("./sort", preparation=[BIN / "mvee-cc", "-O2", SORT, "-o", "sort"]), RUN),
    "memcached": (memcached, RUN),
    "sqlite": (command("sqlite3", "-cmd", "pragma synchronous = off", "database{copy}", FILL_TABLE), RUN),
    "contending threads": (command(PYTHON, "-c", CONTEND), RUN),
}
