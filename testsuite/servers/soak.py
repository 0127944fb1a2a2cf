"""Keeps each server under load, with slow clients, dropped connections, reloads and a busy machine."""

import argparse
import contextlib
import random
import signal
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from monitor.harness import MVEE, children, run, started, supervisor_of

from servers.stock import NAMES, PAGE, Server, serving

RELOAD_SIGNALS = {"nginx": signal.SIGHUP, "apache-event": signal.SIGUSR1, "apache-prefork": signal.SIGUSR1}
RELOAD_INTERVAL = 20


def converse(server: Server, draw: random.Random) -> bytes | None:
    """The reply, or nothing if the client has dropped the connection."""
    request, manner = server.request(), draw.random()
    with server.connect() as client:
        cut = draw.randrange(len(request))
        client.sendall(request[:cut])
        if manner < 0.02:
            time.sleep(draw.random() / 2)
        client.sendall(request[cut:])
        if manner > 0.9:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return None
        return b"".join(iter(lambda: client.recv(1 << 16), b""))


def visit(server: Server, seed: int, deadline: float) -> tuple[int, int, int]:
    """Counts right replies, wrong ones, and connections that the server has closed without one."""
    draw, right, wrong, closed = random.Random(seed), 0, 0, 0
    while time.monotonic() < deadline and server.process.poll() is None:
        reply: bytes | None = b""
        with contextlib.suppress(ConnectionError):
            reply = converse(server, draw)
        if reply == b"":
            closed += 1
        elif reply is not None:
            right, wrong = right + (PAGE in reply), wrong + (PAGE not in reply)
    return right, wrong, closed


def footprint(server: Server) -> tuple[int, int]:
    """Resident kilobytes and descriptors of the supervisor and of the largest executor."""

    def measure(process: int) -> tuple[int, int]:
        with contextlib.suppress(OSError):
            pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
            return 4 * pages, len(list(Path(f"/proc/{process}/fd").iterdir()))
        return 0, 0

    largest = max(measure(process) for process in [server.process.pid, *children(server.process.pid)])
    supervisor = measure(supervisor_of(server.process.pid))
    return largest[0] + supervisor[0], largest[1] + supervisor[1]


def soak(name: str, seconds: int) -> bool:
    with serving(name, [MVEE, "run", "--"]) as server, ThreadPoolExecutor(8) as pool:
        deadline = time.monotonic() + seconds
        visitors = [pool.submit(visit, server, seed, deadline) for seed in range(8)]
        footprints, loaded = [], 0.0
        while time.monotonic() + RELOAD_INTERVAL <= deadline:
            end = time.monotonic() + RELOAD_INTERVAL
            if name != "memcached":
                loaded += 120_000 if name == "redis" and server.load(2) else 2 * server.load(2)[0]
            with started("sha1sum", "/dev/zero"):
                time.sleep(max(end - time.monotonic(), 0))
            footprints.append(footprint(server))
            if name in RELOAD_SIGNALS:
                server.process.send_signal(RELOAD_SIGNALS[name])
            elif name == "redis":
                run("redis-cli", "-p", str(server.port), "bgsave")
        right, wrong, closed = (sum(column) for column in zip(*(visitor.result() for visitor in visitors), strict=True))
        server.process.terminate()
        status = server.process.wait(60)
    halves = footprints[: len(footprints) // 2], footprints[len(footprints) // 2 :]
    (memory, descriptors), (later_memory, later_descriptors) = (
        [max(row) for row in zip(*half, strict=True)] for half in halves
    )
    print(
        f"{name}: status {status}, {right} replies checked, {wrong} wrong, {closed} closed early,"
        f" {loaded:.0f} more under load; peak {memory} then {later_memory} kB,"
        f" {descriptors} then {later_descriptors} descriptors",
        flush=True,
    )
    return status == 0 and wrong == 0 and later_memory < memory * 1.25 and later_descriptors < descriptors * 1.25 + 16


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for each server; at least 60")
    parser.add_argument("servers", nargs="*", default=NAMES)
    options = parser.parse_args()
    sys.exit(0 if all([soak(name, max(options.seconds, 60)) for name in options.servers]) else 1)
