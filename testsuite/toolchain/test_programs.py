"""Correct programs work in each variant and under the monitor."""

import os
import re
import signal
from pathlib import Path

import pytest

from toolchain.harness import HERE, LIBCS, MODES, Builder, command, output, run

BUILDS = [["--libc=musl", "-O2"], ["--libc=system", "-O0"]]
FATAL = "fatal_exhaustion"


def scenarios(source: str) -> list[str]:
    return [name for name in re.findall(r"SCENARIO\((\w+)\)", (HERE / source).read_text()) if name != FATAL]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("flags", BUILDS, ids=" ".join)
@pytest.mark.parametrize("scenario", scenarios("programs/stack.c"))
def test_stack(built: Builder, scenario: str, flags: list[str], mode: str) -> None:
    directions = {"forward": "down\n", "reversed": "up\n", "monitored": ""}
    environment = os.environ | ({"SHOW_DIRECTION": "1"} if directions[mode] else {})
    printed = output(*command(built("programs/stack.c", *flags), mode), scenario, env=environment)
    assert printed == directions[mode] + "ok\n"


@pytest.mark.parametrize("mode", MODES)
def test_exhausted_stack_is_the_programs_own_crash(built: Builder, mode: str, tmp_path: Path) -> None:
    result = run(*command(built("programs/stack.c", *BUILDS[0]), mode), FATAL, cwd=tmp_path)
    assert result.returncode == -signal.SIGSEGV, result.stderr


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("scenario", scenarios("programs/language.cc"))
def test_cxx(built: Builder, scenario: str, level: str, mode: str) -> None:
    assert output(*command(built("programs/language.cc", "-std=c++20", level), mode), scenario) == "ok\n"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("libc", LIBCS)
@pytest.mark.parametrize(
    ("source", "scenario"),
    [(source, name) for source in ("programs/heap.c", "programs/calls.c") for name in scenarios(source)],
)
def test_libc(built: Builder, source: str, scenario: str, libc: str, mode: str, tmp_path: Path) -> None:
    assert output(*command(built(source, f"--libc={libc}", "-O2"), mode), scenario, cwd=tmp_path) == "ok\n"
