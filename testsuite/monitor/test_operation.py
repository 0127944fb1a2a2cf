"""The monitor as a service: restarts, refreshes, service managers, containers, and its own processes dying."""

import contextlib
import os
import random
import signal
import socket
import time
from pathlib import Path

import pytest

from monitor.harness import (
    ALARM,
    BIN,
    FAILED,
    MVEE,
    PYTHON,
    accepts,
    children,
    free_port,
    living,
    mvee,
    run,
    started,
    supervisor_of,
    wait_until,
)

SERVER = """import os, signal, socket, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
server = socket.create_server(('127.0.0.1', int(sys.argv[1])))
if sys.argv[2:] and os.fork(): sys.exit(0)
while True:
    with server.accept()[0] as client:
        word = client.recv(9)
        if word: client.sendall(b'%d' % (id(word) if word == b'leak' else os.getpid()))"""


def ask(port, word):
    """Fails if the connection is refused."""
    with socket.create_connection(("127.0.0.1", port), 60) as client, contextlib.suppress(ConnectionResetError):
        client.sendall(word)
        return client.recv(99)
    return b""


@contextlib.contextmanager
def serving(*options, daemon=()):
    port = free_port()
    with started(MVEE, "run", *options, "--", PYTHON, "-Sc", SERVER, str(port), *daemon) as monitor:
        wait_until(lambda: accepts(port))
        yield monitor, port


def test_restart_refuses_no_connection_and_backs_off():
    with serving("--on-alarm", "restart") as (monitor, port):
        servers = {ask(port, b"who")}
        for _ in range(3):
            assert ask(port, b"leak") == b""
            servers.add(ask(port, b"who"))
        assert len(servers - {b""}) == 4
        monitor.terminate()
        assert monitor.wait(60) == 0 and b"restarting in 200 ms" in monitor.stderr.read()


def test_restart_follows_a_daemon():
    with serving("--on-alarm", "restart", daemon=["daemon"]) as (monitor, port):
        assert monitor.wait(60) == 0
        assert ask(port, b"leak") == b""
        os.kill(int(ask(port, b"who")), signal.SIGTERM)
        wait_until(lambda: not accepts(port))


@pytest.mark.parametrize("overlap", [[], ["--refresh-overlap"]])
def test_refresh_refuses_no_connection(overlap):
    with serving("--refresh", "1s", *overlap) as (monitor, port):
        servers = set()
        wait_until(lambda: servers.add(ask(port, b"who")) or len(servers - {b""}) == 3)
        assert monitor.poll() is None


def test_refresh_makes_a_new_executable():
    Path("self.c").write_text(
        '#include <stdio.h>\n#include <unistd.h>\nint main(void) { char path[999] = "";'
        ' readlink("/proc/self/exe", path, 998); puts(path); fflush(stdout); pause(); }'
    )
    assert run(BIN / "mvee-cc", "self.c", "-o", "self").returncode == 0
    with started(MVEE, "run", "--refresh", "2s", "--", "./self") as monitor:
        first, second = (Path(monitor.stdout.readline().decode().strip()) for _ in range(2))
        assert first.read_bytes() != second.read_bytes()
        monitor.terminate()
        assert monitor.wait(60) == -signal.SIGTERM and not second.exists()


@pytest.mark.parametrize("options", [[], ["--on-alarm", "restart"]])
def test_socket_activation_and_notification(options):
    script = """import os, socket
assert os.environ['LISTEN_PID'] == str(os.getpid())
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'READY=1', os.environ['NOTIFY_SOCKET'])
with socket.socket(fileno=3).accept()[0] as client: client.sendall(client.recv(9))"""
    port = free_port()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        manager.bind("notify")
        manager.settimeout(60)
        activate = ["systemd-socket-activate", "-l", f"127.0.0.1:{port}", "-E", "NOTIFY_SOCKET=notify"]
        with started(*activate, MVEE, "run", *options, "--", PYTHON, "-c", script) as service:
            assert b"Listening" in service.stderr.readline()
            assert ask(port, b"echo") == b"echo"
            message, [(_, _, credentials)], _, _ = manager.recvmsg(99, 99)
            assert message == b"READY=1" and service.wait(60) == 0
            assert options or int.from_bytes(credentials[:4], "little") == service.pid


def test_a_daemon_does_not_hold_the_callers_pipe():
    result = mvee("run", "--", "sh", "-c", "setsid sh -c 'echo $$; exec sleep 100 >&- 2>&-' & sleep 1")
    os.kill(int(result.stdout), signal.SIGKILL)
    assert result.returncode == 0


def test_as_the_first_process_it_reaps_orphans():
    namespace = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if run(*namespace, "true").returncode != 0:
        pytest.skip("this host allows no user namespaces")
    script = "(true & echo $! > orphan); while kill -0 $(cat orphan); do sleep 0.1; done; exit 7"
    assert run(*namespace, MVEE, "run", "--", "sh", "-c", script).returncode == 7


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("victim", "status"), [("supervisor", FAILED), ("executor", -signal.SIGKILL), ("variant", ALARM)]
)
def test_any_death_ends_everything_and_loses_no_write(victim, status, seed):
    script = "n=0; while :; do n=$((n + 1)); echo $n >> file; echo $n; done"
    with open("acknowledged", "w") as output, started(MVEE, "run", "--", "sh", "-c", script, stdout=output) as monitor:
        wait_until(lambda: Path("acknowledged").stat().st_size)
        supervisor = supervisor_of(monitor.pid)
        processes = {"supervisor": supervisor, "executor": monitor.pid, "variant": children(supervisor)[seed % 2]}
        everyone = {*processes.values(), *children(supervisor)}
        time.sleep(random.Random(seed).random() / 20)
        os.kill(processes[victim], signal.SIGKILL)
        assert monitor.wait(60) == status
        wait_until(lambda: not everyone & living().keys())
        assert victim == "executor" or monitor.stderr.read().startswith(b"mvee: ")
    assert Path("file").read_text().startswith(Path("acknowledged").read_text())


@pytest.mark.parametrize("limit", ["--nofile=6", "--nofile=12", "--nofile=18", "--as=20000000", "--as=60000000"])
def test_scarce_resources_give_a_message(limit):
    result = run("prlimit", limit, MVEE, "run", "--", "sh", "-c", "(:); echo done")
    assert result.stdout == "done\n" or (result.returncode not in (0, ALARM) and result.stderr)
