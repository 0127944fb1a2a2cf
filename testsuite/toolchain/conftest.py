import functools
from pathlib import Path

import pytest

from toolchain.harness import CC, CXX, HERE, WARNINGS, Builder, Word, Writer, output


@pytest.fixture(scope="session")
def built(tmp_path_factory: pytest.TempPathFactory) -> Builder:
    """Builds a source file of this folder once for each set of flags."""

    @functools.cache
    def build(source: str, *flags: str, compiler: Word | None = None) -> Path:
        program = tmp_path_factory.mktemp("built") / Path(source).stem
        compiler = compiler or (CXX if source.endswith(".cc") else CC)
        output(compiler, *WARNINGS, HERE / source, "-o", program, *flags)
        return program

    return build


@pytest.fixture
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Writer:
    """Makes an empty folder current. Returns a function that writes files into it."""
    monkeypatch.chdir(tmp_path)

    def write(files: dict[str, str]) -> None:
        for name, text in files.items():
            Path(name).write_text(text)

    return write
