"""Runs the tests of one of CPython's modules that the journal does not have yet, and adds their verdicts to it."""

import importlib
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path

JOURNAL = Path("journal").resolve()


def note(test: unittest.TestCase, verdict: str) -> None:
    with JOURNAL.open("a") as journal:
        print(test.id().replace(" ", "_"), verdict, file=journal)


class Result(unittest.TestResult):
    def startTest(self, test: unittest.TestCase) -> None:
        self.verdict = "skipped"
        self.problems = len(self.errors), len(self.failures)
        note(test, "started")

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.verdict = "passed"

    def stopTest(self, test: unittest.TestCase) -> None:
        problems = self.errors[self.problems[0] :] + self.failures[self.problems[1] :]
        note(test, problems[0][1].strip().splitlines()[-1][:200] if problems else self.verdict)


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from cases(member) if isinstance(member, unittest.TestSuite) else [member]


if __name__ == "__main__":
    done = {line.split()[0] for line in JOURNAL.read_text().splitlines()}
    only = set(Path("only").read_text().split())
    tests = cases(unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(f"test.{sys.argv[1]}")))
    unittest.TestSuite(test for test in tests if test.id() not in done and (not only or test.id() in only)).run(
        Result()
    )
