"""mvee diversify and mvee inspect."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from toolchain.harness import (
    CC,
    DIVERSIFY,
    FAILED,
    INSPECT,
    MVEE,
    PLAIN_CC,
    Builder,
    Word,
    Writer,
    in_order,
    inspect,
    output,
    outputs,
    run,
    symbols,
    variant,
)


@pytest.fixture
def program(built: Builder, project: Writer) -> Path:
    return Path(shutil.copy(built("programs/stack.c", "--libc=musl", "-O2"), "program")).resolve()


def test_the_seed_alone_decides(program: Path) -> None:
    for source, name, seed in ((program, "a", 1), (program, "b", 2), ("b", "again", 1)):
        output(MVEE, "diversify", source, "-o", name, "--seed", str(seed))
    assert Path("a").read_bytes() == Path("again").read_bytes()
    first, second = symbols("a", "T"), symbols("b", "T")
    assert in_order(first, list(first)) != in_order(second, list(first))
    assert outputs("./again", "frames") == {"ok\n"}


def test_diversifying_with_the_first_seed_gives_the_first_layout(program: Path) -> None:
    output(DIVERSIFY, program, "-o", "again", "--seed", "0")
    assert symbols(variant("again", 1), "TDB") == symbols(variant(program, 1), "TDB")


def test_diversifying_in_place_gives_a_new_layout_each_time(program: Path) -> None:
    seen = set()
    for _ in range(2):
        output(DIVERSIFY, program, "-o", program)
        seen.add(program.read_bytes())
    assert len(seen) == 2 and output(program, "frames") == "ok\n"
    assert os.listdir() == ["program"]


def test_built_program(program: Path) -> None:
    report = inspect(program)
    assert (report["kind"], report["libc"], len(report["variants"])) == ("built", "musl", 2)
    assert set(report["protections"].values()) == {"yes"}
    assert "built by mvee-cc" in output(MVEE, "inspect", program)


def test_glibc_program(built: Builder) -> None:
    report = inspect(built("programs/stack.c", "--libc=system", "-O0"))
    assert [name for name, extent in report["protections"].items() if extent != "yes"] == ["call numbers"]
    assert "libc.so.6" in report["shared_libraries"]


@pytest.mark.parametrize(("flag", "extent"), [("-pie", "yes"), ("-no-pie", "partly")])
def test_stock_program(project: Writer, flag: str, extent: str) -> None:
    project({"main.c": "int main(void) {}"})
    output(PLAIN_CC, flag, "main.c")
    protections = inspect("a.out")["protections"]
    assert protections.pop("addresses") == extent and set(protections.values()) == {"no"}


def test_script_and_search_in_path(program: Path, project: Writer) -> None:
    project({"script": f"#! {program} -x\n"})
    assert (inspect("./script")["interpreter"], inspect("./script")["kind"]) == (str(program), "built")
    assert inspect("sh")["kind"] == "stock"


def test_plain_inputs_link_and_are_named(project: Writer) -> None:
    main = "int one(void), two(void), three(void);\nint main(void) { return one() + two() + three() - 3; }"
    project({"main.c": main} | {f"{name}.c": f"int {name}(void) {{ return 1; }}" for name in ("one", "two", "three")})
    output(PLAIN_CC, "-c", "one.c", "two.c")
    output(CC, "--no-reverse-stack", "-c", "three.c")
    output("ar", "rcs", "libtwo.a", "two.o")
    output(CC, "main.c", "one.o", "libtwo.a", "three.o")
    report = inspect("a.out")
    assert (sorted(report["plain_inputs"]), report["forward_stack_inputs"]) == (["libtwo.a", "one.o"], ["three.o"])
    assert report["protections"]["stack"] == "partly" and "one.o" in output(INSPECT, "a.out")
    assert outputs("./a.out") == {""}


def flip(data: bytes, offset: int) -> bytes:
    return data[:offset] + bytes([data[offset] ^ 0x40]) + data[offset + 1 :]


DAMAGES: dict[str, tuple[Callable[[bytes, int], bytes], str]] = {
    "truncated": (lambda data, _: data[: len(data) // 2], "damaged"),
    "flipped bit": (lambda data, start: flip(data, start + 5000), "damaged"),
    "bad directory": (lambda data, start: flip(data, start - 4096), "damaged"),
    "other version": (lambda data, _: flip(data, data.index(b"\2\0\0\0mvee\0") + 12), "another version"),
    "text": (lambda *_: b"hello\n", "not an executable"),
    "empty": (lambda *_: b"", "not an executable"),
}


@pytest.mark.parametrize("tool", [[INSPECT], [DIVERSIFY, "-o", "new"]], ids=["inspect", "diversify"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_bad_files_get_a_clear_error(program: Path, tool: list[Word], damage: str) -> None:
    change, message = DAMAGES[damage]
    Path("bad").write_bytes(change(program.read_bytes(), inspect(program)["variants"][1]["offset"]))
    result = run(*tool, "./bad")
    assert result.returncode == FAILED and result.stderr.startswith("mvee: ./bad: ") and message in result.stderr
    assert not os.path.exists("new")


def test_the_monitor_refuses_a_damaged_program(program: Path) -> None:
    os.truncate(program, program.stat().st_size // 2)
    result = run(MVEE, "run", "--", program, "frames")
    assert (result.returncode, result.stdout) == (126, "") and "damaged" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([INSPECT, "./missing"], "No such file"),
        ([INSPECT, "/tmp"], "not a regular file"),
        ([INSPECT, "./foreign"], "not for x86-64"),
        ([INSPECT, "/usr/lib/x86_64-linux-gnu/libz.so"], "a shared library"),
        ([DIVERSIFY, "/bin/sh", "-o", "new"], "that mvee-cc has built"),
        ([DIVERSIFY, "program", "-o", "missing/new"], "folder does not exist"),
        ([DIVERSIFY, "program", "-o", "."], "not a regular file"),
        ([DIVERSIFY, "program"], "-o"),
        ([DIVERSIFY, "program", "-o", "new", "--seed", "x"], "--seed"),
    ],
)
def test_misuse(program: Path, arguments: list[Word], message: str) -> None:
    Path("foreign").write_bytes(flip(Path("/bin/sh").read_bytes(), 18))
    result = run(*arguments)
    assert result.returncode == FAILED and message in result.stderr
