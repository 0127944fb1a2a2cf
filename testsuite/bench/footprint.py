"""What the monitor costs apart from slowdown: start-up, a restart, an idle server's CPU time, and memory."""

import statistics
import subprocess
import time
from pathlib import Path

from monitor.harness import MVEE, PYTHON, children, started, supervisor_of
from servers.stock import serving

LEAK = "import time; print(time.time(), flush=True); print(id(object()), flush=True)"


def start_up() -> float:
    start = time.perf_counter()
    subprocess.run([MVEE, "run", "--", "/bin/true"], check=True)
    return time.perf_counter() - start


def restart() -> float:
    """From the call before an alarm to the same call of the next generation."""
    with started(MVEE, "run", "--on-alarm", "restart", "--", PYTHON, "-c", LEAK) as monitor:
        assert monitor.stdout
        first = float(monitor.stdout.readline())
        return float(monitor.stdout.readline()) - first


def cpu_seconds(processes: list[int]) -> float:
    files = [file for process in processes for file in Path(f"/proc/{process}/task").glob("*/schedstat")]
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def own_megabytes(process: int) -> float:
    """Anonymous and shared memory. The pages of executables are the same for all processes."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssShmem"))) / 1024


def print_footprint() -> None:
    print(f"start-up of /bin/true: {1000 * statistics.median(start_up() for _ in range(99)):.1f} ms")
    print(f"restart of Python, with its own start-up: {1000 * statistics.median(restart() for _ in range(9)):.0f} ms")
    with serving("nginx", [MVEE, "run", "--"]) as server:
        server.load(2, "large")
        server.load(2)
        supervisor = supervisor_of(server.process.pid)
        executors = [server.process.pid, *children(server.process.pid)]
        largest = max(own_megabytes(executor) for executor in executors)
        print(
            f"nginx after load: {largest:.1f} MB in an executor, {own_megabytes(supervisor):.1f} MB in the supervisor"
        )
        everyone = [*executors, supervisor, *children(supervisor)]
        time.sleep(1)
        before = cpu_seconds(everyone)
        time.sleep(5)
        print(f"idle nginx: {(cpu_seconds(everyone) - before) / 5:.3%} of a core")
