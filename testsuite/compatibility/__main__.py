"""Runs suites that others wrote, natively and under the monitor, and lists what passes only natively."""

import argparse
import contextlib
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from monitor.harness import MVEE, PYTHON, Word

MONITORED: list[Word] = [MVEE, "run", "--"]
MODULES = ["test_os", "test_posix", "test_signal", "test_subprocess", "test_threading", "test_socket"]
STRESSORS = """access chdir chmod chown copy-file dentry dir dirdeep dirmany dnotify dup fallocate fcntl file-ioctl
    filename flock fpunch fstat getdent hdd inotify io iomix lease link lockf lockofd mknod open readahead rename seek
    sendfile splice symlink sync-file tee touch utime xattr
    epoll fifo netdev pipe poll sock sockabuse sockfd sockmany sockpair udp
    alarm itimer kill sigabrt sigchld sigfd sigfpe sigio signal signest sigpending sigpipe sigq sigrt sigsegv sigsuspend
    sigtrap timer timerfd
    daemon exec exit-group fork futex pidfd pthread sem session spawn vfork wait yield zombie""".split()


def attempt(command: Sequence[Word], folder: str, seconds: int) -> tuple[int | None, str]:
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        status = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            status = subprocess.run(command, cwd=folder, timeout=seconds, **streams).returncode  # type: ignore[call-overload]
        output.seek(0)
        causes = [line.strip() for line in output if line.startswith("mvee: ") or " fail" in line]
    alarms = [cause for cause in causes if "alarm" in cause or "leaked" in cause]
    return status, "timed out" if status is None else " ".join(alarms[:2] or causes[-1:])


def run_module(module: str, prefix: Sequence[Word], only: set[str] | None) -> dict[str, str]:
    """The verdict on each test. An alarm ends the whole interpreter, so the rest run in a new one."""
    verdicts: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder) / "journal"
        journal.write_text("")
        Path(folder, "only").write_text("\n".join(only or []))
        while True:
            status, cause = attempt([*prefix, PYTHON, Path(__file__).with_name("cpython.py"), module], folder, 900)
            seen = dict(line.split(" ", 1) for line in journal.read_text().splitlines())
            unfinished = {
                test: cause for test, verdict in seen.items() if verdict == "started" and test not in verdicts
            }
            verdicts = seen | verdicts | unfinished
            if status == 0 or not unfinished:
                return verdicts


def compare_module(module: str) -> tuple[int, dict[str, str]]:
    passing = {test for test, verdict in run_module(module, [], None).items() if verdict == "passed"}
    verdicts = run_module(module, MONITORED, passing)
    return len(passing), {test: verdicts.get(test, "not run") for test in passing if verdicts.get(test) != "passed"}


def compare_stressors() -> tuple[int, dict[str, str]]:
    count, exceptions = 0, {}
    for stressor in STRESSORS:
        command = ["stress-ng", f"--{stressor}", "1", "--timeout", "1", "--verify"]
        with tempfile.TemporaryDirectory() as folder:
            if attempt(command, folder, 60)[0] != 0:
                continue
            count += 1
            status, cause = attempt([*MONITORED, *command], folder, 60)
        if status != 0:
            exceptions[stressor] = f"status {status}: {cause}"
    return count, exceptions


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", default=[*MODULES, "stress-ng"])
for suite in parser.parse_args().suites:
    total, failures = compare_stressors() if suite == "stress-ng" else compare_module(suite)
    print(f"{suite}: {total - len(failures)} of the {total} that pass natively")
    print("".join(f"    {test}: {why}\n" for test, why in sorted(failures.items())), end="", flush=True)
