import random
import shutil
from pathlib import Path

import pytest

from monitor.harness import ALARM, FAILED, MVEE, PYTHON, accepts, free_port, mvee, run, started, wait_until


@pytest.fixture
def recording():
    assert mvee("record", "-o", "run.rec", "--", "sh", "-c", "head -c 2M /dev/urandom | sha1sum > sum").returncode == 0
    Path("sum").unlink()
    return Path("run.rec")


def test_damage_anywhere_is_found(recording):
    whole = recording.read_bytes()
    for place in [0, 13, 17, 30, len(whole) - 1, *random.Random(1).sample(range(len(whole)), 10)]:
        recording.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        result = mvee("replay", recording)
        assert result.returncode == FAILED and "cannot replay run.rec" in result.stderr


def test_a_recording_that_was_cut_replays_as_far_as_it_goes(recording):
    whole = recording.read_bytes()
    for size in [16, len(whole) - 1, *random.Random(1).sample(range(16, len(whole)), 5)]:
        recording.write_bytes(whole[:size])
        result = mvee("replay", recording)
        assert result.returncode == 0 and "cut short" in result.stderr and not Path("sum").exists()


def test_a_full_disk_ends_the_recording_and_not_the_program():
    result = mvee("record", "-o", "/dev/full", "--", "echo", "done")
    assert (result.returncode, result.stdout) == (0, "done\n") and "No space left" in result.stderr


def test_an_older_file_gives_nobody_a_view():
    Path("run.rec").touch(0o666)
    with open("run.rec", "rb") as held:
        assert mvee("record", "-o", "run.rec", "--", "true").returncode == 0
        assert held.read() == b"" and Path("run.rec").stat().st_mode & 0o777 == 0o600


def test_an_alarm_in_a_child_comes_again_without_the_program():
    shutil.copy(PYTHON, "python")
    assert mvee("record", "-o", "run.rec", "--", "sh", "-c", "./python -c 'print(id([]))'; true").returncode == ALARM
    Path("python").unlink()
    result = mvee("replay", "run.rec")
    assert result.returncode == 0 and "this is the recorded alarm" in result.stderr and "/python+0x" in result.stderr


def test_another_outcome_has_status_1():
    # All variants agree on a hash of their whole layout only by chance, and on its lowest bit half of the time.
    script = "import os, zlib; os.write(1, b'%d' % (zlib.crc32(b'%d' % id([])) & 1))"
    wait_until(lambda: mvee("record", "-o", "run.rec", "--", PYTHON, "-Sc", script).returncode == 0)
    wait_until(lambda: mvee("replay", "run.rec").returncode == 1)


def test_redis_under_load_replays():
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", "log"]
    with started(MVEE, "record", "-o", "run.rec", "--", *server) as monitor:
        wait_until(lambda: accepts(port))
        assert run("redis-benchmark", "-p", str(port), "-t", "set,get,lpush", "-n", "10000", "-q").returncode == 0
        monitor.terminate()
        assert monitor.wait(60) == 0
    assert mvee("replay", "run.rec").stderr == "mvee: replay: the same clean run\n"
