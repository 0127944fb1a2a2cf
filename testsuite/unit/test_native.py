"""The tests that are written in C++, and a short seeded run of each fuzz target."""

import pytest
from monitor.harness import HERE, PROGRAMS, run


def test_units():
    result = run(PROGRAMS / "unit_tests")
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("target", sorted(source.stem for source in (HERE.parent / "fuzz").glob("*.cc")))
def test_fuzz_target_survives(target, tmp_path):
    result = run(PROGRAMS / f"fuzz_{target}", "-seed=1", "-runs=3000", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
