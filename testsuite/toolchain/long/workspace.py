"""The compilers under comparison, and a folder in which their builds are kept between runs."""

import os
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from toolchain.harness import BIN, CC, DIVERSIFY, MVEE, PLAIN_CC, ROOT
from toolchain.long.packages import PACKAGES, Package

HERE = Path(__file__).resolve().parent


class ScriptFailure(Exception):
    """A recipe did not succeed."""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def shell(script: str, folder: Path, log: Path, **variables: str) -> float:
    """Returns the CPU seconds that the script took."""
    environment = os.environ | {"HERE": str(HERE), "PORT": str(free_port())} | variables
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    with log.open("wb") as sink:
        bash = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
        )
    _, status, usage = os.wait4(bash.pid, 0)
    bash.returncode = os.waitstatus_to_exitcode(status)
    if bash.returncode != 0:
        raise ScriptFailure(f"status {bash.returncode}; see {log}")
    return usage.ru_utime + usage.ru_stime


def write_script(path: Path, command: str) -> None:
    path.unlink(missing_ok=True)
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    path.chmod(0o755)


@dataclass(frozen=True)
class Build:
    """A copy of a package's source. Its methods return the CPU seconds that they took."""

    package: Package
    folder: Path
    compiler: str
    libc: str

    def compile(self) -> float:
        seconds = shell(self.package.build, self.folder, self.folder / "build.log", CC=self.compiler, LIBC=self.libc)
        for program in self.package.programs:
            shutil.copy(self.folder / program, self.folder / f"{program}.built")
        return seconds

    def run_workload(self) -> float:
        return shell(self.package.workload, self.folder, self.folder / "workload.log")


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)

    def source(self, package: str) -> Path:
        folder = self.folder / "sources" / package
        if not list(folder.glob("*/")):
            folder.mkdir(parents=True, exist_ok=True)
            subprocess.run([ROOT / "libc-variants/debian-source", package], cwd=folder, check=True)
        return next(path for path in folder.iterdir() if path.is_dir())

    def plain_musl(self) -> Path:
        """The same release with the same optimisation, from plain Clang and with its own allocator."""
        sysroot = self.folder / "plain-musl"
        if not (sysroot / "usr/include/linux").exists():
            build = f"""./configure CC={PLAIN_CC} CFLAGS='-O2 -fPIC' --prefix={sysroot}/usr --syslibdir={sysroot}/lib &&
                make -j2 install && cp -rn {BIN}/../lib/mvee/musl/usr/include {sysroot}/usr"""
            shell(build, self.source("musl"), self.folder / "plain-musl.log")
        return sysroot

    def compiler(self, libc: str, ours: bool) -> str:
        script = self.folder / f"{'mvee' if ours else 'plain'}-{libc}-cc"
        if ours:
            write_script(script, f"{CC} --libc={libc}")
        elif libc == "system":
            write_script(script, PLAIN_CC)
        else:
            sysroot = self.plain_musl()
            flags = f"--target=x86_64-linux-musl --sysroot={sysroot} --rtlib=compiler-rt --unwindlib=none"
            flags += f" --dyld-prefix={sysroot}"
            write_script(script, f"{PLAIN_CC} --start-no-unused-arguments {flags} --end-no-unused-arguments")
        return str(script)

    def fresh_copy(self, name: str, libc: str, ours: bool) -> Build:
        folder = self.folder_of(name, libc, ours)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(self.source(PACKAGES[name].source), folder, symlinks=True)
        for library in PACKAGES[name].musl_libraries if libc == "musl" else ():
            shutil.copytree(self.source(library), folder / "libraries" / library, symlinks=True)
        return Build(PACKAGES[name], folder, self.compiler(libc, ours), libc)

    def folder_of(self, name: str, libc: str, ours: bool) -> Path:
        return self.folder / f"{name}-{libc}-{'mvee' if ours else 'plain'}"

    def built(self, name: str, libc: str) -> Path:
        """The folder of a build by mvee-cc. An earlier one will do."""
        folder = self.folder_of(name, libc, ours=True)
        if not (folder / f"{PACKAGES[name].programs[-1]}.built").exists():
            self.fresh_copy(name, libc, ours=True).compile()
        return folder


def select_variant(name: str, folder: Path, mode: str, seed: int = 0) -> None:
    """Puts into each program's place what `mode` asks for: forward, reversed or monitored."""
    for program in PACKAGES[name].programs:
        built, path = folder / f"{program}.built", folder / program
        if mode == "monitored":
            write_script(path, f"{MVEE} run -- {built}")
        else:
            direction = ["--reversed-first"] if mode == "reversed" else []
            subprocess.run([DIVERSIFY, built, "-o", path, f"--seed={seed}", *direction], check=True)
