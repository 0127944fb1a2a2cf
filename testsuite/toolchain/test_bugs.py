"""Every cell of the table of bug classes in docs/toolchain.md is true."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from toolchain.harness import ALARM, BIN, HERE, MVEE, PLAIN_CC, ROOT, Builder, Word, output, run, symbols

SOURCE = "bugs/bugs.c"
COLUMNS = ["stock", "system", "musl"]
LENGTHS = [sign * length for length in (48, 70, 100, 150, 300, 1000, 9000) for sign in (1, -1)]
MONITOR: list[Word] = [MVEE, "run", "--"]


def documented_cells() -> list[tuple[str, str, bool]]:
    row = re.compile(r"^\|[^|]+\| (stopped|no) \| (stopped|no) \| (stopped|no) \| `(\w+)` \|$", re.MULTILINE)
    return [
        (scenario, column, verdict == "stopped")
        for *verdicts, scenario in row.findall((ROOT / "docs/toolchain.md").read_text())
        for column, verdict in zip(COLUMNS, verdicts, strict=True)
    ]


def load_address(program: Path) -> int:
    """Where one process has the start of the program's file. Variants are not descendants of `mvee run`."""
    start = re.compile(rf"^(\w+)-\w+ r--p 0+ .* {re.escape(str(program))}$", re.MULTILINE)
    for maps in Path("/proc").glob("[0-9]*/maps"):
        with contextlib.suppress(OSError):
            if found := start.search(maps.read_text(errors="replace")):
                return int(found[1], 16)
    raise AssertionError(f"no process has mapped {program}")


def attack_with_a_known_address(prefix: list[Word], program: Path) -> str:
    command = [*prefix, program, "absolute_address", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout and process.stdout.readline() == "ready\n"
        address = load_address(program) + symbols(program, "T")["forbidden"]
        printed, _ = process.communicate(f"{address}\n", timeout=60)
    assert process.returncode == (ALARM if prefix else 0)
    return printed


def does_harm(prefix: list[Word], program: Path, scenario: str) -> bool:
    if scenario == "absolute_address":
        return "harm" in attack_with_a_known_address(prefix, program)
    inputs = LENGTHS
    if scenario == "code_offset":
        functions = symbols(program, "T")
        inputs = [functions["forbidden"] - functions["intended"]]
    return any("harm" in run(*prefix, program, scenario, str(number)).stdout for number in inputs)


def test_the_table_has_a_row_for_each_scenario() -> None:
    scenarios = set(re.findall(r"\bSCENARIO\((\w+)\)", (HERE / SOURCE).read_text()))
    assert {scenario for scenario, _, _ in documented_cells()} == scenarios


@pytest.mark.parametrize(("scenario", "column", "stopped"), documented_cells())
def test_cell(built: Builder, scenario: str, column: str, stopped: bool) -> None:
    stock = built(SOURCE, "-O2", compiler=PLAIN_CC)
    program = stock if column == "stock" else built(SOURCE, "-O2", f"--libc={column}")
    assert does_harm([], stock, scenario)
    assert output(*MONITOR, program, scenario, "0") == "fine"
    assert does_harm(MONITOR, program, scenario) != stopped


def test_demo() -> None:
    printed = output(ROOT / "scripts/demo-overflow", env=os.environ | {"MVEE_BIN": str(BIN)})
    assert printed.count("The secret is 42") == 1 and f"status {ALARM}" in printed
