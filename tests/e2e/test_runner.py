"""tests/support/run.py leaves no test out without a line."""

import sys

from harness import ROOT, Case

SAMPLE = """
import unittest
from harness import all_heavy, forks_beside_a_flusher, heavy
{}
class Sample(unittest.TestCase):
    def test_always(self):
        pass
    {}
        def test_other(self):
            pass
"""


class Runner(Case):
    def run_sample(self, decorator="", top="", condition=True, status=0, **env):
        (self.dir / "test_sample.py").write_text(
            SAMPLE.format(top, f"if {condition}:\n        {decorator}"))
        return self.call(sys.executable, "-B", ROOT / "tests/support/run.py", ".", status=status, env={
            "CI": 1, "LACKS": "", "SANITIZE": "", "HEAVY": "", **env}).stdout

    def test_what_is_left_to_the_plain_build_has_a_line_and_passes_in_ci(self):
        for marks in ({"decorator": "@heavy"}, {"decorator": "@forks_beside_a_flusher"},
                      {"top": "load_tests = all_heavy"}):
            self.assertIn("SKIPPED test_sample.Sample.test_other: left to the plain build",
                          self.run_sample(**marks, SANITIZE="address"))
            self.assertIn("2 passed, 0 failed, 0 skipped", self.run_sample(**marks))

    def test_any_other_skip_fails_in_ci(self):
        for reason, sanitize in ("needs a tool", "address"), ("left to the plain build: no", ""):
            self.assertIn("may not skip here",
                          self.run_sample(f"@unittest.skip('{reason}')", status=1, SANITIZE=sanitize))

    def test_one_that_is_not_defined_fails(self):
        self.assertIn("FAILED test_sample.test_other", self.run_sample(condition=False, status=1))
