"""Builds the corpus's programs, and runs the corpus runner."""

import os
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from toolchain.harness import BIN, CC, PLAIN_CC, WARNINGS, Word, output, run

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
RUNNER = BIN.parent / "lib/mvee/mvee-corpus"
COMPILERS: dict[str, Word] = {"stock": PLAIN_CC, "mvee-cc": CC}


@dataclass(frozen=True)
class Replay:
    process: subprocess.CompletedProcess[str]
    junit: ElementTree.Element

    def verdicts(self, case: str | None = None) -> dict[str, str]:
        """By the manifest's folder and name, such as `heap/pool`."""
        return {
            entry_name(Path(test.attrib["classname"])): verdict.attrib["value"]
            for test in self.junit.iter("testcase")
            for verdict in test.iter("property")
            if case in (None, test.attrib["name"])
        }


def entry_name(path: Path) -> str:
    return f"{path.parent.name}/{path.stem}"


def program_name(source: Path) -> str:
    """What the program's manifest looks for in PATH."""
    return entry_name(source).replace("/", "-")


def write_manifest(path: Path, settings: str) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"version = 1\n{settings}\n")
    return path


def replay(*arguments: Word, programs: Path | None = None) -> Replay:
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    if programs:
        environment["PATH"] = f"{programs}:{environment['PATH']}"
    with TemporaryDirectory() as folder:
        junit = Path(folder, "junit.xml")
        process = run(RUNNER, "--junit", junit, *arguments, env=environment)
        assert junit.exists(), process.stderr
        return Replay(process, ElementTree.parse(junit).getroot())


def in_parallel[Item](work: Callable[[Item], object], items: Iterable[Item]) -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(work, items))


def sources() -> list[Path]:
    return sorted(PROGRAMS.glob("*/*.c"))


def build_programs(compiler: Word, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    command = [compiler, "-O2", "-g", *WARNINGS]
    support = folder / "support.o"
    output(*command, "-c", PROGRAMS / "support.c", "-o", support)
    in_parallel(lambda source: output(*command, source, support, "-o", folder / program_name(source)), sources())
    return folder
