"""Every program of the corpus behaves as its manifest and the table in docs/corpus.md say."""

import re
from collections import Counter
from pathlib import Path

import pytest
from toolchain.harness import DIVERSIFY, ROOT, output

from corpus.harness import COMPILERS, PROGRAMS, Replay, build_programs, entry_name, program_name, replay, sources

DOCS = (ROOT / "docs/corpus.md").read_text()
ROW = re.compile(r"^\| `(\w+)` \| (\d+) \| (\d+) \| (\d+) \|(.*)\|$", re.MULTILINE)
ZEROED_IN_EVERY_VARIANT = {"leak/uninitialised_heap", "leak/uninitialised_stack"}


def takes_effect_natively(source: Path, programs: Path) -> bool:
    verdicts = replay("--native", source.with_suffix(".toml"), programs=programs).verdicts("trigger")
    return verdicts[entry_name(source)] == "effect"


def suit_layout_to_trigger(source: Path, programs: Path) -> None:
    """Shuffled globals alone defeat most fixed inputs. The monitor must be tested with a layout that does not."""
    program = programs / program_name(source)
    for seed in range(1, 500):
        if takes_effect_natively(source, programs):
            return
        output(DIVERSIFY, program, "-o", program, f"--seed={seed}")
    pytest.fail(f"{source} has no effect in any layout")


@pytest.fixture(scope="module")
def builds(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    folders = {name: build_programs(compiler, tmp_path_factory.mktemp(name)) for name, compiler in COMPILERS.items()}
    for source in PROGRAMS.glob("global/*.c"):
        suit_layout_to_trigger(source, folders["mvee-cc"])
    return folders


@pytest.fixture(scope="module")
def monitored(builds: dict[str, Path]) -> dict[str, Replay]:
    return {name: replay(PROGRAMS, programs=folder) for name, folder in builds.items()}


def with_effect(result: Replay) -> set[str]:
    verdicts = result.verdicts("trigger")
    assert set(verdicts) == {entry_name(source) for source in sources()}, result.process.stderr
    return {name for name, verdict in verdicts.items() if verdict == "effect"}


def test_every_trigger_takes_effect_in_a_stock_program(builds: dict[str, Path]) -> None:
    result = replay("--native", PROGRAMS, programs=builds["stock"])
    assert result.process.returncode == 0, result.process.stdout
    assert len(with_effect(result)) == len(sources()) >= 40


def test_triggers_take_effect_in_the_first_variant_alone(builds: dict[str, Path]) -> None:
    result = replay("--native", PROGRAMS, programs=builds["mvee-cc"])
    assert set(map(entry_name, sources())) - with_effect(result) == ZEROED_IN_EVERY_VARIANT


def test_the_corpus_replays(monitored: dict[str, Replay]) -> None:
    process = monitored["mvee-cc"].process
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize("build", COMPILERS)
def test_benign_inputs_raise_no_alarm(monitored: dict[str, Replay], build: str) -> None:
    assert monitored[build].verdicts("benign") == {entry_name(source): "clean" for source in sources()}


def test_the_documented_results_are_the_measured_ones(monitored: dict[str, Replay]) -> None:
    def missed(build: str, kind: str) -> set[str]:
        return {name.split("/")[1] for name in with_effect(monitored[build]) if name.startswith(f"{kind}/")}

    measured = {
        kind: (total, total - len(missed("stock", kind)), total - len(missed("mvee-cc", kind)), missed("mvee-cc", kind))
        for kind, total in Counter(source.parent.name for source in sources()).items()
    }
    documented = {
        kind: (int(total), int(stock), int(ours), set(re.findall(r"`(\w+)`", misses)))
        for kind, total, stock, ours, misses in ROW.findall(DOCS)
    }
    assert documented == measured
