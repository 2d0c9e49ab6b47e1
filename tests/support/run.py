"""Runs the test_*.py files of a folder, JOBS at a time: run.py FOLDER [WORD...].

In CI a skip fails. So it does where LACKS is set, unless its reason matches that pattern. The one
exception is what a sanitized build leaves to the plain one, which scripts/test runs first. A test
that is written but not defined, as under an `if`, fails too: it would be left out without a word.
"""

import ast
import collections
import concurrent.futures
import fnmatch
import multiprocessing
import os
import re
import resource
import sys
import time
import unittest
from pathlib import Path

from harness import SANITIZED, flatten

JOBS = int(os.environ.get("JOBS", 2 * len(os.sched_getaffinity(0))))
LACKS = os.environ.get("LACKS")


def batch_of(test):
    """Tests that share a fixture run in one process."""
    if hasattr(sys.modules[test.__module__], "setUpModule"):
        return test.__module__
    if type(test).setUpClass.__func__ is not unittest.TestCase.setUpClass.__func__:
        return type(test)
    return test.id()


def is_alone(batch):
    return any(getattr(getattr(test, test._testMethodName), "alone", False) for test in batch)


def clocks():
    """Seconds on the wall, and of CPU in this process and its children."""
    return time.monotonic(), sum(sum(resource.getrusage(who)[:2])
                                 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


class Result(unittest.TestResult):
    def startTest(self, test):
        super().startTest(test)
        self.began = clocks()
        self.problems = len(self.failures + self.errors)

    def stopTest(self, test):
        wall, cpu = (now - then for now, then in zip(clocks(), self.began))
        verdict = "FAIL" if len(self.failures + self.errors) > self.problems else "ok"
        if not any(test is skipped for skipped, _ in self.skipped):
            os.write(1, f"{verdict:4} {wall:5.1f} s {cpu:5.1f} cpu  {test.id()}\n".encode())


def may_skip(reason):
    if reason.startswith("left to the plain build: "):
        return SANITIZED
    return re.search(LACKS, reason) if LACKS else not os.environ.get("CI")


def run(index):
    result = Result()
    unittest.TestSuite(batches[index]).run(result)
    skips = [(test, reason) for test, reason in result.skipped if may_skip(reason)]
    problems = result.failures + result.errors + [
        (test, f"may not skip here: {reason}") for test, reason in result.skipped
        if not may_skip(reason)]
    failed = len({getattr(test, "test_case", test).id() for test, _ in problems})
    skipped = len(skips)
    notes = [f"\nFAILED {test.id()}\n{text}" for test, text in problems]
    notes += [f"SKIPPED {test.id()}: {reason}" for test, reason in skips]
    return notes, collections.Counter(passed=max(result.testsRun - failed - skipped, 0),
                                      failed=failed, skipped=skipped)


def is_chosen(name):
    return not sys.argv[2:] or any(fnmatch.fnmatchcase(name, f"*{word}*") for word in sys.argv[2:])


def undefined(tests):
    defined = {test._testMethodName for test in tests}
    return [f"{path.stem}.{node.name}" for path in sorted(Path(sys.argv[1]).glob("test_*.py"))
            if path.stem in sys.modules for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
            and node.name not in defined]


loader = unittest.TestLoader()
everything = flatten(loader.discover(sys.argv[1]))
grouped = collections.defaultdict(list)
for found in everything:
    # A file that cannot be imported stands for its tests, whichever were chosen.
    if is_chosen(found.id()) or found.id().startswith("unittest.loader"):
        grouped[batch_of(found)].append(found)
batches = sorted(grouped.values(), key=len, reverse=True)

outcomes = [([f"\nFAILED {name}\nis not defined in this run; skip it instead"],
             collections.Counter(failed=1)) for name in undefined(everything) if is_chosen(name)]
for alone, jobs in (False, JOBS), (True, 1):
    with concurrent.futures.ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        outcomes += pool.map(run, [i for i, batch in enumerate(batches) if is_alone(batch) == alone])

total = sum((counts for _, counts in outcomes), collections.Counter())
print(*(note for notes, _ in outcomes for note in notes),
      f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped", sep="\n")
sys.exit(1 if total["failed"] or not total else 0)
