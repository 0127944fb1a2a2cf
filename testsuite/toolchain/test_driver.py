"""mvee-cc takes the place of cc."""

import os
import shutil
from pathlib import Path

import pytest

from toolchain.harness import (
    BIN,
    CC,
    CXX,
    DIVERSIFY,
    LIBCS,
    PLAIN_CC,
    Word,
    Writer,
    inspect,
    output,
    outputs,
    run,
    variant,
)

PART = 'const char *part(void) { return "linked"; }\n'
MAIN = "#include <stdio.h>\nconst char *part(void);\nint main(void) { puts(part()); }\n"
LINKED = {"linked\n"}


@pytest.fixture(autouse=True)
def sources(project: Writer) -> None:
    project({"part.c": PART, "main.c": MAIN})


def test_preprocessing_from_standard_input() -> None:
    assert output(CC, "-E", "-P", "-DWORD=42", "-x", "c", "-", input="WORD\n").split() == ["42"]


def test_musl_has_the_kernels_headers_and_the_list_macros() -> None:
    source = "#include <linux/futex.h>\n#include <sys/queue.h>\nLIST_HEAD(list, item) lists[FUTEX_WAKE];"
    assert "lists" in output(CC, "-S", "-o", "-", "-x", "c", "-", input=source)


def test_compiling_prints_nothing_and_writes_dependencies() -> None:
    result = run(CC, "-Werror", "-MMD", "-c", "main.c")
    assert (result.returncode, result.stderr) == (0, "")
    assert Path("main.d").read_text().split() == ["main.o:", "main.c"]


def test_asking_for_the_version_links_nothing() -> None:
    assert "clang version 19" in run(CC, "-v").stderr
    assert not Path("a.out").exists()


def test_response_file(project: Writer) -> None:
    project({"options": '--libc=system main.c part.c -o "a program"'})
    output(CC, "@options")
    assert inspect("a program")["libc"] == "system"


def test_response_file_too_long_for_the_kernel(project: Writer) -> None:
    project({"options": "".join(f"-Wl,--defsym={'x' * 200}{i}=1\n" for i in range(12000))})
    output(CC, "@options", "main.c", "part.c")
    assert output("./a.out") == "linked\n"


@pytest.mark.parametrize("how", ["rcs", "rcsT"])
def test_static_archive_and_strip(how: str) -> None:
    output(CC, "-g", "-c", "part.c")
    output("ar", how, "libpart.a", "part.o")
    output(CC, "-g", "main.c", "-L.", "-lpart", "-o", "program")
    output("strip", "program")
    for file in ("part.o", "libpart.a"):
        os.remove(file)
    output(DIVERSIFY, "program", "-o", "fresh")
    assert outputs("./program") == outputs("./fresh") == LINKED


@pytest.mark.parametrize(
    "flags",
    [
        ["-static"],
        ["-static", "--libc=system"],
        ["-no-pie", "-fno-pic"],
        ["-O2", "-flto", "-fuse-ld=gold"],
        ["-s", "-Wl,--gc-sections,--as-needed,-z,relro,-Map=map"],
        ["-Werror", "-static-libgcc", "-Wl,-z,pack-relative-relocs"],
        ["-g", "-gz", "-fstack-protector-all", "-rdynamic"],
    ],
    ids=" ".join,
)
def test_usual_flags(flags: list[str]) -> None:
    output(CC, *flags, "main.c", "part.c")
    output(DIVERSIFY, "a.out", "-o", "fresh")
    assert outputs("./a.out") == outputs("./fresh") == LINKED


def test_cleanups_link_with_exceptions_enabled(project: Writer) -> None:
    main = """#include <stdio.h>
        const char *part(void);
        void show(const char **text) { puts(*text); }
        int main(void) { const char *text __attribute__((cleanup(show))) = ""; text = part(); }"""
    project({"main.c": main})
    output(CC, "-fexceptions", "main.c", "part.c")
    assert output("./a.out") == "linked\n"


def test_help_has_both_sets_of_options() -> None:
    text = output(CC, "--help")
    assert text.index("--libc=system") < text.index("-Xlinker")


def test_partial_link() -> None:
    output(CC, "-r", "main.c", "part.c", "-o", "both.o")
    output(CC, "both.o")
    assert output("./a.out") == "linked\n" and inspect("a.out")["plain_inputs"] == []


def test_linking_to_nowhere() -> None:
    assert run(CC, "main.c", "part.c", "-o", os.devnull).returncode == 0


def test_link_dependencies_all_exist() -> None:
    output(CC, "-c", "main.c", "part.c")
    output(CC, "main.o", "part.o", "-Wl,--dependency-file=depends")
    names = Path("depends").read_text().replace("\\\n", " ").replace(":", " ").split()
    assert "part.o" in names and all(map(os.path.exists, names))


def test_builds_are_reproducible() -> None:
    for name in ("first", "second"):
        output(CC, "main.c", "part.c", "-o", name)
    assert Path("first").read_bytes() == Path("second").read_bytes()


@pytest.mark.parametrize("libc", LIBCS)
def test_shared_library_and_plugin(project: Writer, libc: str) -> None:
    library = """#include <stdint.h>
        static _Thread_local int calls = 40;
        __attribute__((noinline)) int is_below(char *older) { char newer[9], *volatile p = newer; return p < older; }
        int next(void) { return ++calls; }"""
    main = """#include <dlfcn.h>
        #include <stdio.h>
        int is_below(char *), next(void);
        int main(int argc, char **argv) {
            char older[9];
            int (*plugged)(void) = dlsym(dlopen("./plugin.so", RTLD_NOW), "next");
            next();
            printf("%d %d\\n", next(), argc > 1 ? is_below(older) : plugged());
        }"""
    project({"library.c": library, "main.c": main, "hide-all": "V1 { local: *; };"})
    for name in ("libown.so", "plugin.so"):
        output(CC, f"--libc={libc}", "-O2", "-shared", "-fPIC", "-Wl,--no-undefined", "library.c", "-o", name)
    output(CC, f"--libc={libc}", "main.c", "./libown.so", "-Wl,--version-script=hide-all,--exclude-libs,ALL")
    output(DIVERSIFY, "a.out", "-o", "fresh")
    assert outputs("./a.out") == outputs("./fresh") == {"42 41\n"}
    assert output("./a.out", "direction") == "42 1\n"
    assert output(variant("a.out", 1), "direction") == "42 0\n"


def test_object_works_in_a_plain_program(project: Writer) -> None:
    project({"part.c": '#include <string.h>\nchar *part(void) { char text[9] = "linked"; return strdup(text); }'})
    output(CC, "--libc=system", "-c", "part.c")
    output(PLAIN_CC, "main.c", "part.o")
    assert output("./a.out") == "linked\n"


@pytest.mark.parametrize("libc", LIBCS)
def test_program_with_its_own_allocator(project: Writer, libc: str) -> None:
    allocator = """#include <string.h>
        static char pool[1 << 20], *next = pool;
        void *malloc(size_t size) { return (next += (size + 15) & -16) - ((size + 15) & -16); }
        void *calloc(size_t count, size_t size) { return malloc(count * size); }
        void *realloc(void *old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
        void free(void *object) {}
        const char *part(void) { return strdup("linked") == pool ? pool : "not replaced"; }"""
    project({"part.c": allocator})
    output(CC, f"--libc={libc}", "main.c", "part.c")
    assert outputs("./a.out") == LINKED and inspect("a.out")["protections"]["heap"] == "no"


def test_cmake_project_with_a_shared_library_runs_once_installed(project: Writer) -> None:
    lists = """cmake_minimum_required(VERSION 3.20)
        project(example C)
        set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
        add_library(part SHARED part.c)
        add_executable(main main.c)
        target_link_libraries(main part)
        install(TARGETS main part)"""
    project({"CMakeLists.txt": lists})
    output("cmake", "-B", "out", f"-DCMAKE_C_COMPILER={CC}")
    output("cmake", "--build", "out")
    output("cmake", "--install", "out", "--strip", "--prefix", "installed")
    shutil.rmtree("out")
    output(DIVERSIFY, "installed/bin/main", "-o", "installed/bin/fresh")
    assert outputs("installed/bin/main") == outputs("installed/bin/fresh") == LINKED


def test_meson_project(project: Writer) -> None:
    project({"meson.build": "project('p', 'c')\nexecutable('main', 'main.c', link_with: library('part', 'part.c'))"})
    output("meson", "setup", "out", env=os.environ | {"CC": str(CC)})
    output("ninja", "-C", "out")
    assert outputs("out/main") == LINKED


def test_autoconf_project(project: Writer) -> None:
    checks = "AC_INIT(p, 1)\nAC_PROG_CC\nAC_CHECK_FUNCS(strlcpy no_such_function)\nAC_CONFIG_FILES(Makefile)\nAC_OUTPUT"
    project({"configure.ac": checks, "Makefile.in": "CC = @CC@\nDEFS = @DEFS@\nmain: main.o part.o\n"})
    output("autoconf")
    output("./configure", f"CC={CC}")
    output("make")
    assert "HAVE_STRLCPY" in Path("Makefile").read_text() and "HAVE_NO_SUCH" not in Path("Makefile").read_text()
    assert outputs("./main") == LINKED


def test_ccache(tmp_path: Path) -> None:
    environment = os.environ | {"CCACHE_DIR": str(tmp_path / "cache")}
    for _ in range(2):
        output("ccache", CC, "--libc=system", "-c", "part.c", env=environment)
    counts = dict(line.split() for line in output("ccache", "--print-stats", env=environment).splitlines())
    assert int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"]) == 1
    output(CC, "--libc=system", "main.c", "part.o")
    assert inspect("a.out")["plain_inputs"] == []


def test_toolchain_can_be_moved(tmp_path: Path) -> None:
    moved = tmp_path / "moved here"
    shutil.copytree(BIN.parent / "lib/mvee", moved / "lib/mvee")
    (moved / "bin").mkdir()
    shutil.copy(CC, moved / "bin")
    result = run(moved / "bin/mvee-cc", "-v", "main.c", "part.c")
    assert result.returncode == 0 and str(BIN.parent / "lib") not in result.stderr
    shutil.rmtree(moved)
    assert outputs("./a.out") == LINKED


@pytest.mark.parametrize(
    ("compiler", "arguments", "message"),
    [
        (CC, ["--libc=newlib"], "expected --libc=musl or --libc=system"),
        (CC, ["--variants=1"], "from 2 to 16"),
        (CC, ["-m32"], "only x86-64"),
        (CXX, ["--libc=musl"], "no C++ library for musl"),
        (CC, ["part.c", "-lz"], "--libc=system uses them"),
        (CC, ["part.c", "/usr/lib/x86_64-linux-gnu/libz.so"], "built for glibc"),
        (CC, ["part.c", "--coverage"], "--libc=system uses them"),
        (CC, [], "undefined symbol: part"),
        (CC, ["damaged.o"], "damaged.o"),
        (CC, ["foreign.o"], "foreign.o is incompatible"),
    ],
)
def test_errors_name_their_cause(compiler: Path, arguments: list[Word], message: str) -> None:
    output(PLAIN_CC, "--target=aarch64-linux-gnu", "-c", "part.c", "-o", "foreign.o")
    output(CC, "-c", "part.c")
    Path("damaged.o").write_bytes(Path("part.o").read_bytes()[:200])
    result = run(compiler, "main.c", *arguments)
    assert result.returncode == 1 and message in result.stderr and not Path("a.out").exists()


def test_object_for_the_other_libc_is_pointed_out() -> None:
    output(CC, "-c", "part.c")
    result = run(CC, "--libc=system", "main.c", "part.o")
    assert result.returncode == 0 and "part.o was compiled for musl" in result.stderr
