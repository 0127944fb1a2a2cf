import re
from pathlib import Path

import pytest

from monitor.harness import ALARM, FAILED, ROOT, mvee, python, report


def policy(text):
    Path("policy.toml").write_text(text)
    return "--policy", "policy.toml"


@pytest.mark.parametrize(
    "line",
    [
        "compare = false",
        "stall_limit_seconds = 0",
        "stall_limit_seconds = '5'",
        "version = 2",
        "exec.allow = ['sh']",
        "exec.deny = []",
        "calls.deny = ['mmap']",
        "calls.deny = ['frobnicate']",
        "mask_addresses = [{ program = '/bin/sh' }]",
        "mask_addresses = [{ program = '/bin/sh', file = '**' }]",
        "a" + ".a" * 50000 + " = 1",
        "= =",
    ],
    ids=lambda line: line[:40],
)
def test_errors_give_the_line(line):
    result = mvee("run", *policy(f"# comment\n{line}\n"), "--", "touch", "ran")
    assert result.returncode == FAILED and "policy.toml:2: " in result.stderr and not Path("ran").exists()
    assert mvee("check", "policy.toml").stderr == result.stderr


def test_a_file_from_another_editor_works():
    Path("policy.toml").write_bytes(b"\xef\xbb\xbf\r\n[calls]\r\n\r\ndeny = ['mkdir']\r\n")
    result = mvee("run", "--policy", "policy.toml", "--report", "report", "--", "mkdir", "made")
    assert result.returncode == 1 and not Path("made").exists()
    assert [(line["call"], line["by_policy"]) for line in report()] == [("mkdir", True)]


def test_shipped_policies_are_valid():
    assert mvee("check", *(path.stem for path in (ROOT / "policy/servers").glob("*.toml"))).returncode == 0


def test_only_listed_programs_are_executed():
    result = mvee("run", *policy("exec.allow = ['/bin/ech?']"), "--", "sh", "-c", "/bin/echo yes; /bin/touch no")
    assert (result.returncode, result.stdout) == (126, "yes\n") and "touch) is denied" in result.stderr


def test_the_suggested_rule_masks_addresses_in_one_file():
    script = "print(f'{id([]):#x} {id([])} 4a5b6c7d8e9f 50000000000000', file=open('%s', 'w'))"
    assert python(script % "log", "--report", "report").returncode == ALARM
    options = policy(report()[0]["rule"])
    assert python(script % "log", *options).returncode == 0
    assert re.fullmatch("0x{13} x{14} 4a5b6c7d8e9f 50000000000000\n", Path("log").read_text())
    assert python(script % "other", *options).returncode == ALARM
