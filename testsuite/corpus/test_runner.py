"""The runner's verdicts, inputs, reports and clean-up, with stock programs as entries."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from toolchain.harness import FAILED, MVEE, Word, output, run

from corpus.harness import RUNNER, replay, write_manifest

MODES = pytest.mark.parametrize("mode", [[], ["--native"]], ids=["monitored", "native"])
SERVER = """
use IO::Socket::INET;
my $listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 1) or die;
while (my $client = $listener->accept) {
    while (<$client>) { last if /bye/; print $client uc }
    close $client;
}
"""


def shell_entry(folder: Path, script: str, verdict: str = "clean", rest: str = "") -> Path:
    return write_manifest(
        folder / "entry.toml",
        f"program = 'sh'\narguments = ['-c', '''{script}''']\nexpect = '{verdict}'\nnative = '{verdict}'\n{rest}",
    )


def eventually(holds: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 60
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds()


def processes_in(folder: Path) -> list[Path]:
    """Those whose current folder is below this one."""
    found = []
    for link in Path("/proc").glob("[0-9]*"):
        try:
            if (link / "cwd").readlink().is_relative_to(folder):
                found.append(link)
        except OSError:
            continue
    return found


@MODES
@pytest.mark.parametrize(
    ("script", "rest", "verdict"),
    [
        ("echo hello", "output = 'hello'", "clean"),
        ("echo hello", "output = 'goodbye'", "failed"),
        ("exit 3", "", "failed"),
        ("exit 3", "status = 3", "clean"),
        ("exit 123", "", "failed"),
        ("kill -SEGV $$", "", "crash"),
        ("kill -TERM $$", "", "crash"),
        ("printf MAR; sleep 0.1; printf KER; exit 1", "marker = 'MARKER'", "effect"),
        ("echo MARKER >&2", "marker = 'MARKER'", "effect"),
        ("sleep 1000", "time_limit = 0.3", "timeout"),
        ("exec yes", "time_limit = 0.3", "timeout"),
        ("exit 0", "stdin = { text = 'x', times = 1000000 }", "clean"),
        ("cat", "stdin = [{ text = 'x', times = 1000000 }, 'end']\noutput = 'xend'", "clean"),
    ],
)
def test_verdict(tmp_path: Path, mode: list[str], script: str, rest: str, verdict: str) -> None:
    result = replay(*mode, shell_entry(tmp_path, script, verdict, rest))
    assert (list(result.verdicts().values()), result.process.returncode) == ([verdict], 0)


def test_an_alarm_names_its_call(tmp_path: Path) -> None:
    entry = write_manifest(
        tmp_path / "leak.toml",
        "program = 'perl'\narguments = ['-e', 'print \\1']\nexpect = 'alarm'\noptions = ['-n', '3']",
    )
    process = replay(entry).process
    assert process.returncode == 0 and "divergence at write" in process.stdout


def test_input_from_pieces_in_a_file(tmp_path: Path) -> None:
    (tmp_path / "part").write_bytes(b"\r\n\0")
    (tmp_path / "whole").write_bytes(b"ab\x00\xff\x00\xff\r\n\0")
    text = """program = 'cmp'
        arguments = ['{file}', '{folder}/whole']
        file = ['ab', { hex = '00 fF', times = 2 }, { path = 'part' }]
        expect = 'clean'"""
    assert replay(write_manifest(tmp_path / "entry.toml", text)).process.returncode == 0


@MODES
@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        (r'{ send = "a\nb\n" }, { receive = "A" }, { receive = "B" }, { send = "c\n" }, { receive = "C" }', "clean"),
        (r'{ send = [{ text = "a", times = 500000 }, "z\n"] }, { receive = "AZ" }', "clean"),
        (r'{ send = "a\nbye\n" }, { receive = "A" }, { receive = "A" }', "failed"),
        (r'{ send = "marker\n" }', "effect"),
    ],
)
def test_conversation_with_a_server_that_stays(tmp_path: Path, mode: list[str], steps: str, verdict: str) -> None:
    text = f"""program = 'perl'
        arguments = ['-e', '''{SERVER}''', '{{port}}']
        conversation = [{steps}]
        marker = 'MARKER'
        expect = '{verdict}'
        native = '{verdict}'"""
    result = replay(*mode, write_manifest(tmp_path / "entry.toml", text))
    assert (list(result.verdicts().values()), result.process.returncode) == ([verdict], 0)


def test_a_folder_runs_to_its_end_and_the_worst_result_is_the_status(tmp_path: Path) -> None:
    write_manifest(tmp_path / "b/good.toml", "program = 'true'\nexpect = ['alarm', 'clean']")
    (tmp_path / "b/good.policy.toml").write_text("not a manifest")
    assert replay(tmp_path).process.returncode == 0
    write_manifest(tmp_path / "a/wrong.toml", "program = 'true'\nexpect = 'alarm'")
    assert replay(tmp_path).process.returncode == 1
    write_manifest(tmp_path / "0.toml", "programme = 'true'")

    result = replay(tmp_path)
    assert result.process.returncode == FAILED
    assert [row.split()[0] for row in result.process.stdout.splitlines()[1:-1]] == ["INVALID", "DIFFERS", "ok"]
    assert [result.junit[0].attrib[name] for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [node.attrib["message"] for node in result.junit.iter("failure")] == ["expected alarm, got clean"]


def test_a_case_without_a_native_verdict_is_skipped(tmp_path: Path) -> None:
    result = replay("--native", write_manifest(tmp_path / "entry.toml", "program = 'false'\nexpect = 'clean'"))
    assert result.process.returncode == 0 and result.junit[0].attrib["skipped"] == "1"


def test_names_and_messages_stay_text(tmp_path: Path) -> None:
    text = r"""program = 'sh'
        arguments = ['-c', 'printf "\033[2J\377]]><b>" >&2; exit 1']
        case = [{ name = "<a>&\u001b[2J\n\uffff", expect = 'clean' }]"""
    result = replay(write_manifest(tmp_path / "\x1b[2J.toml", text))
    assert result.process.returncode == 1 and "\x1b" not in result.process.stdout + result.process.stderr
    assert next(result.junit.iter("testcase")).attrib["name"] == r"<a>&\x1b[2J\n\uffff"
    assert r"\x1b[2J\xff]]><b>" in result.junit.findtext(".//system-err", "")


@MODES
@pytest.mark.parametrize("ending", ["exit", "time limit", "runner killed"])
def test_nothing_is_left_behind(tmp_path: Path, mode: list[str], ending: str) -> None:
    scratch, started = tmp_path / "scratch", tmp_path / "started"
    scratch.mkdir()
    daemon = f"""setsid sh -c 'trap "" TERM HUP; touch {started}; sleep 1000' &
        until [ -e {started} ]; do sleep 0.05; done"""
    entry = {
        "exit": lambda: shell_entry(tmp_path, daemon),
        "time limit": lambda: shell_entry(tmp_path, f"{daemon}; wait", "timeout", "time_limit = 1"),
        "runner killed": lambda: shell_entry(tmp_path, f"{daemon}; wait"),
    }[ending]()
    with subprocess.Popen([str(RUNNER), *mode, str(entry)], env=os.environ | {"TMPDIR": str(scratch)}) as runner:
        if ending == "runner killed":
            assert eventually(started.exists) and processes_in(scratch)
            runner.kill()
            assert eventually(lambda: not any(scratch.iterdir()))
        else:
            assert runner.wait(timeout=120) == 0
    assert not processes_in(scratch) and not any(scratch.iterdir())


def test_recordings(tmp_path: Path) -> None:
    recording = tmp_path / "run.rec"
    output(MVEE, "record", "-o", recording, "--", "/bin/echo", "hello")
    result = replay(tmp_path)
    assert (list(result.verdicts().values()), result.process.returncode) == (["same"], 0)

    whole = recording.read_bytes()
    (tmp_path / "damaged.rec").write_bytes(bytes(64) + whole[64:])
    process = run(MVEE, "replay", tmp_path)
    assert process.returncode == FAILED and "damaged.rec" in process.stderr
    assert "1 as expected, 0 different, 1 invalid" in process.stdout


def test_misuse(tmp_path: Path) -> None:
    entry = shell_entry(tmp_path / "corpus", "true")
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe.toml")
    mistakes: list[tuple[list[Word], str]] = [
        ([], "required"),
        ([tmp_path / "empty"], "no manifest"),
        ([tmp_path / "absent"], "no such file"),
        ([tmp_path / "absent.toml"], "No such file"),
        ([tmp_path / "pipe.toml"], "not a regular file"),
        (["--junit", entry, entry], "would overwrite"),
        (["--junit", tmp_path / "absent/junit.xml", entry], "cannot write"),
        (["--junit", "/dev/full", entry], "cannot write"),
    ]
    for arguments, message in mistakes:
        process = run(RUNNER, *arguments)
        assert process.returncode == FAILED and message in process.stderr
