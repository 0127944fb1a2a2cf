"""Builds test programs with mvee-cc, and runs each of their variants."""

import json
import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BIN = Path(os.environ.get("MVEE_BIN", ROOT / "build/bin")).resolve()
CC, CXX, MVEE = BIN / "mvee-cc", BIN / "mvee-c++", BIN / "mvee"
DIVERSIFY, INSPECT = BIN / "mvee-diversify", BIN / "mvee-inspect"
PLAIN_CC = "clang-19"
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
LIBCS = ["musl", "system"]
MODES = ["forward", "reversed", "monitored"]
ALARM, FAILED = 123, 125


def run(*command, **options):
    options.setdefault("input", "")
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300, **options)


def output(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, f"{command}: status {result.returncode}\n{result.stdout}{result.stderr}"
    return result.stdout


def inspect(program):
    return json.loads(output(INSPECT, "--json", program))


def variant(program, index):
    """The embedded image itself, as a file that runs natively."""
    place = inspect(program)["variants"][index]
    path = Path(f"{program}.{index}")
    path.write_bytes(Path(program).read_bytes()[place["offset"] :][: place["size"]])
    path.chmod(0o755)
    return path


def command(program, mode):
    if mode == "monitored":
        return [MVEE, "run", "--", program]
    return [variant(program, 1) if mode == "reversed" else program]


def outputs(program, *arguments, **options):
    """What the program prints in all modes, as a set."""
    return {output(*command(program, mode), *arguments, **options) for mode in MODES}


def symbols(image, kinds):
    """Addresses by name, for the names that occur once and whose letter in nm's listing is among `kinds`."""
    rows = [line.split() for line in output("llvm-nm-19", "--defined-only", image).splitlines()]
    names = [row[2] for row in rows]
    return {name: int(address, 16) for address, kind, name in rows if kind in kinds and names.count(name) == 1}
