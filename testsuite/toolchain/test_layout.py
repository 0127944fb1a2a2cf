"""The variants differ as promised."""

import os
from pathlib import Path

import pytest

from toolchain.harness import (
    CC,
    LIBCS,
    MVEE,
    Builder,
    Writer,
    command,
    in_order,
    inspect,
    output,
    run,
    symbols,
    variant,
)

SEGMENT, BANK = 32 << 20, 16 << 20
CALL_STUBS = {"__mvee_syscall", "__clone", "vfork", "__restore_rt", "__unmapself", "__syscall_cp_asm", "__cp_begin"}


@pytest.mark.parametrize("seed", range(3))
def test_no_function_keeps_its_offset_or_its_order(built: Builder, seed: int) -> None:
    program = built("programs/calls.c", "-O2", f"--seed={seed}")
    first, second = symbols(program, "Tt"), symbols(variant(program, 1), "Tt")
    names = ["main", "processes", "posix_spawn", "mkstemp", "vfork", "memcpy", "sigaction", "fprintf", "usleep"]
    names = [name for name in names if name in first]
    assert len(first) > 100 and len(names) > 5
    assert not set(first.values()) & set(second.values())
    assert in_order(first, names) == in_order(second, names)[::-1]


@pytest.mark.parametrize("flag", ["-fno-common", "-fcommon"])
def test_globals_lie_in_opposite_orders(project: Writer, flag: str) -> None:
    groups = {"data": "char {}[9] = {{1}};", "constant": "const char {}[9] = {{1}};", "zero": "char {}[9];"}
    for file in "ab":
        lines = [form.format(f"{group}_{file}{i}") for group, form in groups.items() for i in range(4)]
        project({f"{file}.c": "\n".join([*lines, f"char zero_{file}_explicit[9] = {{0}};"])})
    project({"main.c": "int main(void) {}"})
    output(CC, flag, "a.c", "b.c", "main.c", "-o", "program")
    first, second = symbols("program", "DRB"), symbols(variant("program", 1), "DRB")
    for group in groups:
        names = [name for name in first if name.startswith(f"{group}_")]
        assert len(names) >= 8
        assert in_order(first, names) == in_order(second, names)[::-1]


@pytest.mark.parametrize("libc", LIBCS)
def test_thread_locals_lie_in_opposite_orders_and_take_equal_room(project: Writer, libc: str) -> None:
    shapes = [(1, 1), (3, 1), (17, 1), (8, 8), (5, 64), (40, 32), (4, 4), (70, 64)]
    lines = [f"_Thread_local _Alignas({unit}) char own{i}[{size}];" for i, (size, unit) in enumerate(shapes)]
    project({"main.c": "\n".join([*lines, "int main(void) { return own0[0]; }"])})
    output(CC, f"--libc={libc}", "--variants=4", "main.c", "-o", "program")
    first, second = symbols("program", "B"), symbols(variant("program", 1), "B")
    names = [name for name in first if name.startswith("own")]
    assert len(names) == len(shapes) and in_order(first, names) == in_order(second, names)[::-1]
    assert output(MVEE, "run", "-n", "4", "--", "./program") == ""


@pytest.mark.parametrize("libc", LIBCS)
def test_heaps_stay_opposite_and_never_share_a_reuse(built: Builder, libc: str) -> None:
    program = built("programs/heap.c", f"--libc={libc}", "-O2")

    def history(mode: str) -> list[tuple[int, ...]]:
        lines = output(*command(program, mode), "churn", env=os.environ | {"SHOW_ADDRESSES": "1"}).splitlines()
        return [tuple(map(int, line.split())) for line in lines[:-1]]

    live: dict[int, tuple[int, int]] = {}
    last_at: dict[int, tuple[int, int]] = {}
    reuses = 0
    for (index, forward, _), (_, backward, _) in zip(history("forward"), history("reversed"), strict=True):
        if live.get(index) != (forward, backward) and forward in last_at and last_at[forward][1] == index:
            reuses += 1
            assert last_at[forward][0] != backward
        live[index], last_at[forward] = (forward, backward), (backward, index)
    assert reuses > 100
    pairs = sorted(live.values())
    assert len({forward // SEGMENT for forward, _ in pairs}) == 1
    offsets = [backward % BANK for _, backward in pairs]
    assert offsets == sorted(offsets, reverse=True)


def test_only_the_call_stubs_hold_a_syscall_instruction(project: Writer) -> None:
    project({"main.c": '#include <dlfcn.h>\nint main(void) { return !dlopen("libc.so", RTLD_NOW); }'})
    output(CC, "main.c", "-o", "program")
    functions = output("llvm-objdump-19", "-d", "--no-show-raw-insn", "program").split("\n\n")
    holders = {text.split("<")[1].split(">")[0] for text in functions if "\tsyscall" in text}
    assert len(functions) > 1000
    assert holders <= CALL_STUBS
    assert run("./program").returncode == 0


def test_more_variants(built: Builder) -> None:
    program = built("programs/stack.c", "--variants=4")
    assert len(inspect(program)["variants"]) == 4
    images = [variant(program, index) for index in (1, 2, 3)]
    shown = [output(image, "frames", env={"SHOW_DIRECTION": "1"}).split()[0] for image in images]
    assert shown == ["up", "down", "up"]
    assert len({tuple(sorted(symbols(image, "T").items())) for image in images}) == 3


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O0", "--reversed-first"], ["-O2", "--reversed-first"]], ids=str)
def test_debugger_finds_variables_and_callers(project: Writer, flags: list[str]) -> None:
    source = """#include <stdio.h>
        __attribute__((noinline)) void stop(char *text) { puts(text); }
        __attribute__((noinline)) void holder(int n) {
            char text[20];
            sprintf(text, "n=%d", n); stop(text); stop(text);
        }
        int main(int argc, char **argv) { holder(argc + 41); return 0; }"""
    project({"main.c": source})
    output(CC, "-g", *flags, "main.c", "-o", "program")
    steps = [word for step in ("break stop", "run", "up", "print text", "backtrace") for word in ("-ex", step)]
    session = output("gdb", "-nx", "-batch", *steps, Path("program").resolve())
    assert '$1 = "n=42' in session
    assert " in main (" in session
