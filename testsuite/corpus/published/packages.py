"""Builds releases with published bugs from the upstream tarballs in Debian's source packages."""

import hashlib
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from toolchain.harness import CC, PLAIN_CC, ROOT, output

HERE = Path(__file__).resolve().parent


class NotOffered(Exception):
    """This system's archive has another release of the package."""


@dataclass(frozen=True)
class Package:
    source: str
    tarball: str
    sha256: str
    program: str
    recipe: str  # Leaves the program in the current folder.


@dataclass(frozen=True)
class Build:
    compiler: str
    is_monitored: bool
    is_fixed: bool = False  # Has Debian's patch for each bug.


SANITIZING_CC = f"{PLAIN_CC} -fsanitize=address"
BUILDS = {
    "sanitized": Build(SANITIZING_CC, is_monitored=False),
    "sanitized-fixed": Build(SANITIZING_CC, is_monitored=False, is_fixed=True),
    "stock": Build(PLAIN_CC, is_monitored=True),
    "mvee-cc": Build(str(CC), is_monitored=True),
    "fixed": Build(str(CC), is_monitored=True, is_fixed=True),
}

PACKAGES = {
    "lua": Package(
        "lua5.4",
        "lua5.4_5.4.4.orig.tar.gz",
        "164c7849653b80ae67bec4b7473b884bf5cc8d2dca05653475ec2ed27b9ebf61",
        "lua-5.4.4",
        # Lua would seed its hashes from addresses.
        """make -C src -j$JOBS lua CC="$CC" CFLAGS="-O1 '-Dluai_makeseed(L)=1'"
        cp src/lua lua-5.4.4""",
    ),
    "busybox": Package(
        "busybox",
        "busybox_1.35.0.orig.tar.bz2",
        "faeeb244c35a348a334f4a59e44626ee870fb07b6884d68c10ae8bc19f83a694",
        "busybox-1.35.0",
        """make -j$JOBS allnoconfig HOSTCC=$PLAIN_CC HOSTCFLAGS=-w
        sed -Ei 's/^# (CONFIG_(BUSYBOX|ASH|ASH_ECHO|FEATURE_SH_MATH|LFS)) is not set/\\1=y/' .config
        make -j$JOBS busybox_unstripped HOSTCC=$PLAIN_CC HOSTCFLAGS=-w CC="$CC -w" LD="$PLAIN_CC -nostdlib"
        cp busybox_unstripped busybox-1.35.0""",
    ),
}


def manifests(name: str) -> list[Path]:
    """Each is named for its bug."""
    return sorted((HERE / name).glob("CVE-*.toml"))


def fetch(package: Package, workspace: Path) -> Path:
    folder = workspace / "sources" / package.source
    tarball = folder / package.tarball
    if not tarball.exists():
        folder.mkdir(parents=True, exist_ok=True)
        output(ROOT / "libc-variants/debian-source", "--download-only", package.source, cwd=folder)
    if not tarball.exists():
        raise NotOffered(f"this system's archive has no {package.tarball}; Debian 12 has")
    if hashlib.sha256(tarball.read_bytes()).hexdigest() != package.sha256:
        raise ValueError(f"{tarball} has the wrong checksum")
    return tarball


def apply_fixes(name: str, tarball: Path, tree: Path) -> None:
    output("tar", "-xf", next(tarball.parent.glob("*.debian.tar.*")), "-C", tree)
    for manifest in manifests(name):
        (patch,) = (file for file in tree.glob("debian/patches/*") if manifest.stem in file.name.upper())
        output("patch", "-p1", "-i", patch, cwd=tree)


def built(name: str, build: str, workspace: Path) -> Path:
    """The folder that holds the program. One from an earlier run will do."""
    package, tree = PACKAGES[name], workspace / f"{name}-{build}"
    if (tree / package.program).exists():
        return tree
    tarball = fetch(package, workspace)
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    output("tar", "-xf", tarball, "-C", tree, "--strip-components=1")
    if BUILDS[build].is_fixed:
        apply_fixes(name, tarball, tree)
    variables = {"CC": BUILDS[build].compiler, "PLAIN_CC": PLAIN_CC, "JOBS": str(len(os.sched_getaffinity(0)))}
    recipe = subprocess.run(
        ["sh", "-ec", package.recipe], cwd=tree, env=os.environ | variables, capture_output=True, text=True
    )
    if recipe.returncode != 0:
        raise RuntimeError(f"cannot build {tree}:\n{recipe.stdout[-2000:]}{recipe.stderr[-2000:]}")
    return tree
