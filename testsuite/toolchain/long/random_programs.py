"""Compares Csmith's programs, built by mvee-cc, with the same programs from plain Clang."""

import subprocess
from pathlib import Path

from toolchain.harness import CC, DIVERSIFY, LIBCS, MVEE, PLAIN_CC, Word
from toolchain.long.workspace import Workspace

LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os")


def output(command: list[Word], folder: Path, timeout: float) -> bytes | None:
    try:
        result = subprocess.run(command, cwd=folder, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return None
    return result.stdout if result.returncode == 0 else None


def compare_random_programs(workspace: Workspace, count: int, modes: list[str]) -> bool:
    folder = workspace.folder / "csmith"
    folder.mkdir(exist_ok=True)

    def run(*command: Word) -> None:
        subprocess.run(command, cwd=folder, check=True)

    commands: dict[str, list[Word]] = {
        "forward": ["./forward"],
        "reversed": ["./reversed"],
        "monitored": [MVEE, "run", "--", "./forward"],
    }
    seed = compared = differing = 0
    while compared < count:
        seed += 1
        flags = ["-w", "-I/usr/include/csmith", LEVELS[seed % len(LEVELS)], "random.c"]
        run("csmith", "--seed", str(seed), "--output", "random.c")
        run(PLAIN_CC, *flags, "-o", "plain")
        wanted = output(["./plain"], folder, timeout=1)
        if wanted is None:  # Csmith does not promise that a program ends.
            continue
        run(CC, f"--libc={LIBCS[seed % 2]}", f"--seed={seed}", *flags, "-o", "forward")
        run(DIVERSIFY, "forward", "-o", "reversed", "--reversed-first")
        wrong = [mode for mode in modes if output(commands[mode], folder, timeout=120) != wanted]
        if wrong:
            print(f"FAIL  csmith --seed {seed}: {', '.join(wrong)}", flush=True)
        compared += 1
        differing += bool(wrong)
    print(f"{compared - differing} passed, {differing} failed, {seed - compared} skipped")
    return differing == 0
