"""A hostile variant, or variants that agree to reach the monitor, must achieve nothing."""

import contextlib
import re
import socket
import struct
from pathlib import Path

import pytest

from monitor.harness import ALARM, MVEE, PROGRAMS, PYTHON, children, report, started, supervisor_of, variants


def places_in_rogue(executor):
    """What the rogue could learn from a leak: its ring, its log and an instruction of its agent."""
    for variant in children(supervisor_of(executor)):
        maps = Path(f"/proc/{variant}/maps").read_text()
        if str(PROGRAMS / "rogue_1") in maps:
            break

    def find(permissions, name):
        return [int(word, 16) for word in re.search(rf"(\w+)-(\w+) {permissions}.*{name}", maps).groups()]

    start, end = find("r-xp", "mvee-agent")
    with open(f"/proc/{variant}/mem", "rb") as memory:
        memory.seek(start)
        instruction = start + memory.read(end - start).index(b"\x0f\x05")
    return struct.pack("3Q", find("rw-s", "mvee-channel")[0], find("r--s", "mvee-channel")[0], instruction)


@contextlib.contextmanager
def rogue(how, order):
    Path("policy").write_text("stall_limit_seconds = 1")
    with started(MVEE, "run", "--report", "report", "--policy", "policy", *variants(*order), "--", how) as monitor:
        assert monitor.stdout.readline() == b"ready\n"
        monitor.stdin.write(places_in_rogue(monitor.pid))
        monitor.stdin.close()
        yield monitor


ORDERS = [("rogue_1", "rogue_0"), ("rogue_0", "rogue_1")]
BAD_REQUEST = {"divergence", "malformed request"}
CAUSES = {
    "garbage": BAD_REQUEST,
    "position": BAD_REQUEST,
    "huge_request": BAD_REQUEST,
    "unoffered_send": BAD_REQUEST,
    "past_clock": BAD_REQUEST,
    "future_clock": BAD_REQUEST,
    "agent_call": {"death"},
    "agent_x32": {"death"},
    "agent_fork": {"death"},
    "x32": {"divergence"},
    "log": {"crash"},
    "sleep": {"stall"},
    "spin": {"stall"},
}


@pytest.mark.parametrize("order", ORDERS, ids=["first", "second"])
@pytest.mark.parametrize("how", CAUSES)
def test_misbehaviour_is_an_alarm(how, order):
    with rogue(how, order) as monitor:
        assert monitor.wait(60) == ALARM
        assert monitor.stdout.read() == b""
    assert [line["cause"] in CAUSES[how] for line in report()] == [True], report()
    assert not Path("escaped").exists()


@pytest.mark.parametrize("order", ORDERS * 5)
def test_a_request_that_changes_is_used_as_it_was_compared(order):
    with rogue("changing_request", order) as monitor:
        assert monitor.wait(60) == ALARM
        assert monitor.stdout.read() in (b"", b"harmless")


@pytest.mark.parametrize("call", ["write", "sendfile"])
@pytest.mark.parametrize("order", [("rogue_server_1", "rogue_server_0"), ("rogue_server_0", "rogue_server_1")])
def test_a_held_send_does_not_leave_unagreed(call, order):
    Path("page").write_text("publicsecret")
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        with started(MVEE, "run", *variants(*order), "--", call, stdin=server) as monitor:
            client.send(b"?")
            assert client.recv(9) == b"public"
            client.send(b"!")
            assert monitor.wait(60) == ALARM
        with contextlib.suppress(ConnectionResetError):
            assert client.recv(9) == b""


REACH = """
import ctypes, fcntl, os, socket, sys
print(flush=True)
supervisor, variant, channel = input().split()
supervisor, variant = int(supervisor), int(variant)
def ptrace(*arguments):
    if ctypes.CDLL(None).syscall(101, *arguments) < 0: raise OSError
try: eval(sys.argv[1])
except OSError: print("refused")
"""


@pytest.mark.parametrize(
    "attempt",
    [
        "open('/proc/self/mem', 'rb')",
        "os.open('mem', os.O_RDWR, dir_fd=os.open('/proc/thread-self', os.O_RDONLY))",
        "os.symlink('/proc/self/mem', 'link') or open('link', 'rb')",
        "open(f'/proc/{supervisor}/mem', 'rb')",
        "open(f'/proc/{variant}/maps')",
        "os.listdir(f'/proc/{supervisor}/fd')",
        "open(f'/proc/self/map_files/{channel}', 'r+b')",
        "os.kill(supervisor, 0)",
        "os.killpg(supervisor, 0)",
        "os.pidfd_open(variant)",
        "fcntl.fcntl(socket.socket().detach(), fcntl.F_SETOWN, variant)",
        "os.write(1023, b'x')",
        "ptrace(0x4206, variant, 0, 0)",
        "socket.socket().setsockopt(socket.SOL_SOCKET, 26, bytes(16))",
    ],
)
def test_agreement_does_not_reach_the_monitor(attempt):
    with started(MVEE, "run", "--", PYTHON, "-c", REACH, attempt) as monitor:
        monitor.stdout.readline()
        supervisor = supervisor_of(monitor.pid)
        channel = re.search(r"(\S+) .*mvee-channel", Path(f"/proc/{monitor.pid}/maps").read_text())[1]
        output, _ = monitor.communicate(f"{supervisor} {children(supervisor)[0]} {channel}\n".encode(), 60)
    assert (monitor.returncode, output) == (0, b"refused\n")
