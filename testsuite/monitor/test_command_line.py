import json
import signal
from pathlib import Path

import pytest

from monitor.harness import ALARM, FAILED, MVEE, PROGRAMS, mvee, python, report, run, started


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["run"], FAILED, "no program"),
        (["run", "-n", "9", "--", "true"], FAILED, "-n"),
        (["run", "--variant", "true"], FAILED, "2 to 8"),
        (["run", "--refresh", "10", "--", "true"], FAILED, "unit"),
        (["run", "--report", "no/such", "--", "true"], FAILED, "no/such"),
        (["run", "--", "no-such\x1b"], 127, r"no-such\x1b"),
        (["run", "--", "/"], 126, "not a regular file"),
        (["run", "--", "./cut"], 126, "not a whole"),
        (["run", "--", "./crlf"], 127, r"interpreter /bin/sh\r"),
    ],
)
def test_errors_name_their_cause(arguments, status, cause):
    for name, contents in {"cut": Path("/bin/true").read_bytes()[:5000], "crlf": b"#!/bin/sh\r\n"}.items():
        Path(name).write_bytes(contents)
        Path(name).chmod(0o755)
    result = mvee(*arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert result.stderr.startswith("mvee: ") and cause in result.stderr


@pytest.mark.parametrize("options", [[], ["-n", "8"], ["--on-alarm", "restart"]])
def test_status_is_the_programs(options):
    assert mvee("run", *options, "--", "sh", "-c", "exit 123").returncode == 123
    assert mvee("run", *options, "--", "sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM


def test_a_refused_call_is_reported_once():
    result = python("import ctypes; print([ctypes.CDLL(None).unshare(0) for _ in range(2)])", "--report", "report")
    assert (result.stdout, result.stderr) == ("[-1, -1]\n", "mvee: unshare is not supported, and fails with ENOSYS\n")
    assert [(line["event"], line["call"]) for line in report()] == [("refused", "unshare")]


def test_an_alarm_names_the_leak_and_the_peer():
    script = """import socket
server = socket.create_server(('127.0.0.1', 0))
socket.create_connection(server.getsockname()).send(b'x')
client = server.accept()[0]
client.recv(1)
open('new\\nline', 'w').write(f'password {id(client)}')"""
    result = python(script, "--report", "report")
    [alarm] = report()
    assert result.returncode == ALARM and Path("new\nline").read_text() == ""
    assert (alarm["call"], alarm["argument"], alarm["looks_like_address"]) == ("write", 2, True)
    assert alarm["target"].endswith(r"new\nline") and alarm["offset"] >= 9 and "mask_addresses" in alarm["rule"]
    assert "password" not in result.stderr + json.dumps(alarm)
    assert "password" in python(script, "--show-contents").stderr


def test_a_full_report_is_said_and_the_alarm_stands():
    result = python("print(id(print))", "--report", "/dev/full")
    assert result.returncode == ALARM and "cannot write the report: No space left" in result.stderr


def test_trace_prints_agreed_calls():
    assert 'mkdir("made", 511) = 0' in mvee("run", "--trace", "--", "mkdir", "made").stderr


def test_status_lists_the_monitor():
    with started(MVEE, "run", "-n", "3", "--", "cat") as monitor:
        monitor.stdin.write(b"\n")
        monitor.stdin.flush()
        monitor.stdout.readline()
        [entry] = [
            entry for entry in json.loads(mvee("status", "--json").stdout)["monitors"] if entry["pid"] == monitor.pid
        ]
        assert entry["variants"] == 3 and entry["calls"] > 0 and entry["program"].endswith("/cat")
        assert (
            f'mvee_variants{{pid="{monitor.pid}",program="{entry["program"]}"}} 3'
            in mvee("status", "--prometheus").stdout
        )
        assert str(monitor.pid) in mvee("status").stdout


def test_doctor_and_run_say_what_is_missing():
    assert mvee("doctor").returncode == 0
    without_ptrace = [PROGRAMS / "sandbox", "-101", MVEE]
    doctor, attempt = run(*without_ptrace, "doctor"), run(*without_ptrace, "run", "--", "sh", "-c", "(:); :")
    assert (doctor.returncode, attempt.returncode) == (1, FAILED)
    assert "allow the ptrace call" in doctor.stdout and "allow the ptrace call" in attempt.stderr
