"""A short seeded run of the manifest parser's fuzz target, starting from the corpus's own manifests."""

from pathlib import Path

from toolchain.harness import BIN, run

from corpus.harness import HERE


def test_the_parser_survives(tmp_path: Path) -> None:
    seeds = ",".join(str(path) for path in sorted(HERE.rglob("*.toml")))
    result = run(BIN.parent / "testsuite/fuzz_manifest", "-seed=1", "-runs=5000", f"-seed_inputs={seeds}", cwd=tmp_path)
    assert result.returncode == 0 and "Done 5000 runs" in result.stderr, result.stderr
