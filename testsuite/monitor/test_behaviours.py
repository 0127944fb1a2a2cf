"""Linux is the oracle: each program prints the same natively and in every mode of the monitor."""

import pytest

from monitor.harness import ALARM, HERE, MVEE, PROGRAMS, PYTHON, mvee, python, run

NAMES = sorted(source.stem for source in (HERE / "behaviours").glob("*.c"))
MODES = {"default": [], "strict": ["--strict"], "unpatched": ["--no-patching"], "three": ["-n", "3"]}


def outcome(result):
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", NAMES)
def test_behaves_as_on_linux(name, mode):
    native = run(PROGRAMS / name)
    assert native.returncode == 0, native.stderr
    assert outcome(mvee("run", *MODES[mode], "--", PROGRAMS / name)) == outcome(native)


@pytest.mark.parametrize("name", NAMES)
def test_replays(name):
    assert mvee("record", "-o", "run.rec", "--", PROGRAMS / name).returncode == 0
    assert outcome(mvee("replay", "run.rec")) == (0, "", "mvee: replay: the same clean run\n")


@pytest.mark.parametrize("name", ["spawned_child", "many_threads", "shared_counters", "held_sends"])
def test_works_under_a_containers_filter(name):
    assert outcome(run(PROGRAMS / "sandbox", MVEE, "run", "--", PROGRAMS / name)) == outcome(run(PROGRAMS / name))


def test_a_gigabyte_moves_in_one_call():
    result = mvee("run", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1G", "count=1", "status=noxfer")
    assert outcome(result) == (0, "", "1+0 records in\n1+0 records out\n")


def test_tls_and_temporary_files_raise_no_alarm():
    result = python("import ssl, tempfile; print(ssl.RAND_bytes(16).hex(), tempfile.mkdtemp(dir='.'))")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name", ["read_ahead", "shared_file", "spawned_child"])
def test_gcc_optimises_as_on_linux(name):
    command = ["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-S", "-o", "-", HERE / "behaviours" / f"{name}.c"]
    assert outcome(mvee("run", "--", *command)) == (0, run(*command).stdout, "")


def test_jemalloc_puts_large_blocks_at_equal_offsets():
    script = """if True:
        import ctypes
        allocate = ctypes.CDLL(None).mallocx
        allocate.restype = ctypes.c_void_p
        print([allocate(100_000, 0) % 4096 for _ in range(100)])"""
    result = mvee("run", "-n", "4", "--", "env", "LD_PRELOAD=libjemalloc.so.2", PYTHON, "-c", script)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(("preload", "is_told"), [("", True), ("libjemalloc.so.2", False)])
def test_only_an_unpatched_jemalloc_is_given_options(preload, is_told):
    result = mvee("run", "--", "env", f"LD_PRELOAD={preload}", "readlink", "/etc/malloc.conf")
    assert ("dirty_decay_ms" in result.stdout) == is_told


def test_stack_canaries_differ():
    script = "import ctypes; own = ctypes.CDLL(None).pthread_self; own.restype = ctypes.c_void_p; "
    assert python(script + "print(ctypes.c_uint64.from_address(own() + 0x28))").returncode == ALARM


def test_a_hash_of_an_address_is_equal_and_its_fifth_byte_differs():
    assert python("print(id(object()) >> 4 & 0xffff_ffff)", "-n", "8").returncode == 0
    assert python("print(id(object()) >> 32 & 0xff)").returncode == ALARM
