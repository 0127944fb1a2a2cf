"""Builds test programs with mvee-cc, and runs each of their variants."""

import json
import os
import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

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

Word = str | Path
Builder = Callable[..., Path]
Writer = Callable[[dict[str, str]], None]


def run(*command: Word, **options: Any) -> subprocess.CompletedProcess[str]:
    options.setdefault("input", "")
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300, **options)


def output(*command: Word, **options: Any) -> str:
    result = run(*command, **options)
    assert result.returncode == 0, f"{command}: status {result.returncode}\n{result.stdout}{result.stderr}"
    return result.stdout


def inspect(program: Word) -> Any:
    return json.loads(output(INSPECT, "--json", program))


def variant(program: Word, index: int) -> Path:
    """The embedded image itself, as a file that runs natively."""
    place = inspect(program)["variants"][index]
    path = Path(f"{program}.{index}").resolve()
    path.write_bytes(Path(program).read_bytes()[place["offset"] :][: place["size"]])
    path.chmod(0o755)
    return path


def command(program: Word, mode: str) -> list[Word]:
    if mode == "monitored":
        return [MVEE, "run", "--", program]
    return [variant(program, 1) if mode == "reversed" else program]


def outputs(program: Word, *arguments: str) -> set[str]:
    """What the program prints in all modes."""
    return {output(*command(program, mode), *arguments) for mode in MODES}


def symbols(image: Word, kinds: str) -> dict[str, int]:
    """Addresses by name, for the names that occur once and whose letter in nm's listing is among `kinds`."""
    rows = [line.split() for line in output("llvm-nm-19", "--defined-only", image).splitlines()]
    counts = Counter(name for _, _, name in rows)
    return {name: int(address, 16) for address, kind, name in rows if kind in kinds and counts[name] == 1}


def in_order(addresses: dict[str, int], names: list[str]) -> list[str]:
    return sorted(names, key=addresses.__getitem__)
