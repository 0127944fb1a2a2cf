"""Runs programs under the monitor, and finds the monitor's processes."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BIN = Path(os.environ.get("MVEE_BIN", ROOT / "build/bin")).resolve()
PROGRAMS = Path(os.environ.get("MVEE_TEST_PROGRAMS", BIN.parent / "testsuite"))
MVEE = BIN / "mvee"
PYTHON = "/usr/bin/python3"
ALARM, FAILED = 123, 125

Word = str | Path
Process = subprocess.Popen[bytes]


def run(*command: Word, **options: Any) -> subprocess.CompletedProcess[str]:
    options.setdefault("input", "")
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120, **options)


def mvee(*arguments: Word, **options: Any) -> subprocess.CompletedProcess[str]:
    return run(MVEE, *arguments, **options)


def python(script: str, *options: Word) -> subprocess.CompletedProcess[str]:
    return mvee("run", *options, "--", PYTHON, "-c", script)


def report(path: Word = "report") -> list[Any]:
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def variants(*programs: str) -> list[Word]:
    return [word for program in programs for word in ("--variant", PROGRAMS / program)]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


@contextlib.contextmanager
def started(*command: Word, **options: Any) -> Iterator[Process]:
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def living() -> dict[int, int]:
    """The parent of each process that is not a zombie."""
    parents = {}
    for entry in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            state, parent = entry.read_text().rsplit(")", 1)[1].split()[:2]
            if state != "Z":
                parents[int(entry.parent.name)] = int(parent)
    return parents


def children(parent: int) -> list[int]:
    return sorted(process for process, its_parent in living().items() if its_parent == parent)


def supervisor_of(executor: int) -> int:
    """Asks each supervisor whom it serves."""
    for line in Path("/proc/net/unix").read_text().splitlines():
        if name := line.partition(" @mvee-status/")[2]:
            with (
                contextlib.suppress(OSError, ValueError),
                socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client,
            ):
                client.settimeout(10)
                client.connect(f"\0mvee-status/{name}")
                if json.loads(client.recv(65536))["pid"] == executor:
                    return int(name)
    raise LookupError(f"no supervisor serves process {executor}")
