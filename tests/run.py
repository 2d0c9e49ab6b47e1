"""Runs the test_*.py files of a folder: run.py FOLDER [WORD...]. In CI a skip fails."""

import os
import sys
import unittest

folder, words = sys.argv[1], sys.argv[2:]
loader = unittest.TestLoader()
loader.testNamePatterns = [f"*{word}*" for word in words] or None
result = unittest.TextTestRunner(stream=sys.stdout, verbosity=2).run(loader.discover(folder))

for test, reason in result.skipped:
    print(f"SKIPPED {test.id()}: {reason}")
failed = len({getattr(test, "test_case", test) for test, _ in result.failures + result.errors})
skipped = len(result.skipped)
print(f"{max(result.testsRun - failed - skipped, 0)} passed, {failed} failed, {skipped} skipped")
sys.exit(1 if failed or not result.testsRun or (skipped and os.environ.get("CI")) else 0)
