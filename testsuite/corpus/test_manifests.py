"""An invalid manifest is an error that names its line."""

from pathlib import Path

import pytest
from toolchain.harness import FAILED

from corpus.harness import replay, write_manifest

VALID = "version = 1\nprogram = 'true'\nexpect = 'clean'\n"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "'version = 1' is missing"),
        ("\nversion = 2\nnew_key = 1", 2, "unknown format version"),
        ("version = 1\nexpect = 'clean'", 1, "'program' is missing"),
        ("version = 1\nprogram = 'true'", 1, "'expect' is missing"),
        ("version = 1\nprogram = './absent'\nexpect = 'clean'", 2, "not an executable file"),
        ("version = 1\nprogram = 'no such program'\nexpect = 'clean'", 2, "not in PATH"),
        (VALID + "stdin = 'open", 4, "Error while parsing"),
        (VALID + "[\n", 4, "Error while parsing"),
        (VALID + "stdin = Ъ", 4, "Error while parsing"),
        (VALID + "input = 'x'", 4, "unknown key 'input'"),
        (VALID + "[[case]]\nname = 'a'\nexcept = 'alarm'", 6, "unknown key 'except'"),
        (VALID + "stdin = [\n'a',\n{ text = 'b', count = 2 }]", 6, "unknown key 'count'"),
        (VALID + "conversation = [{ say = 'a' }]", 4, "unknown key 'say'"),
        (VALID + "native = 'fine'", 4, "unknown verdict 'fine'"),
        (VALID + "native = 'effect'", 1, "needs a 'marker'"),
        (VALID + "arguments = 'a b'", 4, "expected a list"),
        (VALID + r'arguments = ["a\u0000"]', 4, "NUL"),
        (VALID + "status = 256", 4, "from 0 to 255"),
        (VALID + "time_limit = nan", 4, "expected seconds"),
        (VALID + "stdin = { hex = 'abc' }", 4, "hex digits"),
        (VALID + "stdin = { hex = '00', text = 'a' }", 4, "exactly one"),
        (VALID + "stdin = { text = 'a', bytes = 2 }", 4, "need 'address'"),
        (VALID + "stdin = { path = 'absent' }", 4, "cannot read"),
        (VALID + "stdin = { address = 'absent' }", 4, "no symbol 'absent'"),
        (VALID + "stdin = { text = 'abc', times = 60000000 }", 4, "larger than 64 MiB"),
        (VALID + "file = { address = 'main' }", 4, "cannot hold an address"),
        (VALID + "file = 'a'", 1, "need each other"),
        (VALID + "conversation = [{ send = 'a' }]", 1, "need each other"),
        (VALID + "options = ['--no-such-option']", 1, "--no-such-option"),
        (VALID + "case = []", 4, "empty"),
        (VALID + "[[case]]\nstdin = 'a'", 4, "with a 'name'"),
        (VALID + "[[case]]\nname = 'a'\n[[case]]\nname = 'a'", 6, "same name"),
    ],
)
def test_error(tmp_path: Path, text: str, line: int, message: str) -> None:
    path = tmp_path / "entry.toml"
    path.write_text(text, encoding="utf-8")
    process = replay(path).process
    assert process.returncode == FAILED
    assert process.stderr.startswith(f"mvee: {path}:{line}: ") and message in process.stderr


def test_crlf_and_a_byte_order_mark_change_nothing(tmp_path: Path) -> None:
    text = """program = 'wc'
arguments = ['-c']
expect = 'clean'
output = "10\\n"
stdin = ['''
one
two
''', \"\"\"
3
\"\"\"]
"""
    path = write_manifest(tmp_path / "entry.toml", text)
    assert replay(path).process.returncode == 0
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert replay(path).process.returncode == 0
