"""The package, unpacked anywhere, is all that an ordinary user needs."""

import os
import re
import tempfile
from pathlib import Path

import pytest

from monitor.harness import BIN, mvee, run


@pytest.fixture(scope="module")
def prefix():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        options = ["-D", "CPACK_DEBIAN_COMPRESSION_TYPE=gzip", "--config", BIN.parent / "CPackConfig.cmake"]
        assert run("cpack", *options, "-B", folder).returncode == 0
        assert run("dpkg-deb", "--extract", next(Path(folder).glob("mvee_*.deb")), f"{folder}/root").returncode == 0
        yield Path(folder) / "root/usr"


def test_an_ordinary_user_builds_records_and_replays(prefix):
    script = """echo 'int puts(const char*); int main(void) { return puts("hello") < 0; }' > hello.c
        mvee doctor > findings && ! grep '^note.*toolchain' findings && mvee-cc hello.c -o hello &&
        mvee diversify hello -o fresh && mvee record --policy redis -o run.rec -- ./fresh && mvee replay run.rec"""
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    result = run("sh", "-c", script, cwd=prefix.parents[1], env={"PATH": f"{prefix}/bin:/usr/bin"}, **user)
    assert (result.returncode, result.stdout) == (0, "hello\n"), result.stderr


def test_the_man_page_has_every_option_of_run(prefix):
    page = (prefix / "share/man/man1/mvee.1").read_text().replace("\\-", "-")
    options = set(re.findall(r"--[a-z-]+", mvee("run", "--help").stdout)) - {"--help"}
    assert len(options) > 5 and [option for option in options if option not in page] == []


def test_completion_offers_commands(prefix):
    script = (
        'source "$0"/share/bash-completion/completions/mvee; COMP_WORDS=(mvee re) COMP_CWORD=1; _mvee "$0"/bin/mvee'
    )
    assert run("bash", "-c", script + '; echo "${COMPREPLY[@]}"', prefix).stdout == "record replay\n"
