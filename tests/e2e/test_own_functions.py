"""`report` leads to the functions and lines of optimised C++ and Rust, whose shares are planted."""

import math
import re
import shutil
import unittest

from harness import BUILD, RINGTRACE, ROOT, Case, all_heavy, needs_bpf
from planted_lines import table

load_tests = all_heavy
LEDGER = ROOT / "tests" / "programs" / "ledger"


class OwnFunctions(Case):
    def build(self, compiler, name, *flags):
        if not shutil.which(compiler):
            raise unittest.SkipTest(f"needs {compiler}")
        self.source = self.dir / name
        shutil.copy2(LEDGER / name, self.source)
        self.call(compiler, *flags, "-g", name, "-o", "ledger")

    def record(self, *command):
        self.ringtrace("record", "-o", self.trace, "--", *command)
        self.samples = self.info()["samples"]

    def report(self, *flags):
        return self.ringtrace("report", self.trace, *flags).stdout

    def assert_shares(self, shares, *parts):
        """The first two of (name, share) have `parts` in their names, and split 75 to 25."""
        slack = 5 + 5 * 100 * math.sqrt(0.75 * 0.25 / self.samples)
        for part, planted in zip(parts, (75, 25)):
            self.assertAlmostEqual(sum(share for name, share in shares if part in name), planted,
                                   delta=slack, msg=shares)

    def selves(self, *flags):
        return [(name, own) for name, (own, _) in table(self.report(*flags)).items()]

    def check_inlined(self):
        self.record("./ledger", "inlined")
        own = [row for row in self.selves() if not row[0].startswith(("std::", "core::", "<"))]
        self.assert_shares(own, "interest", "fees")
        self.assertIn(self.selves()[0], own)
        self.assertRegex(self.selves("--no-inline")[0][0], r"\bmain$")
        lines = self.source.read_text().splitlines()
        most = next(number for number, line in enumerate(lines, 1) if line.endswith("// most"))
        # A loop's own instructions belong to the call of accumulate(), a line above its lambda.
        self.assertRegex(self.selves("--by", "line")[0][0],
                         rf"^{self.source.name}:({most}|{most - 1}) .*interest.* \[inlined]$")
        self.assertEqual(self.selves("--by", "file")[0][0], str(self.source))
        listing = self.report("--source", "interest")
        self.assertRegex(listing, rf"(?m) {most}  .*// most$")
        self.assertNotIn("This file", listing)
        self.source.write_text("// A new first line.\n" + self.source.read_text())
        self.assertIn("differs from the one that was built", self.report("--source", "interest"))

    def test_gcc(self):
        self.build("g++", "ledger.cpp", "-O2")
        self.check_inlined()
        self.record("./ledger", "overloads")
        self.assert_shares(self.selves(), "post(int)", "post(long)")
        self.record("./ledger", "sort")
        callers = re.findall(r"(?m)^ *([\d.]+)%  (\w.*)", self.report().partition("on behalf of:")[2])
        self.assert_shares([(name, float(share)) for share, name in callers],
                           "rank_accounts", "rank_branches")

    def test_clang(self):
        self.build("clang++", "ledger.cpp", "-O2")
        self.check_inlined()

    def test_rust(self):
        self.build("rustc", "ledger.rs", "-O", "--edition=2021")
        self.check_inlined()

    def test_the_example_of_the_readme(self):
        self.record(BUILD / "examples" / "shop", 4000)
        lines = (ROOT / "docs" / "examples" / "shop.c").read_text().splitlines()
        number = lines.index("\treturn a < b ? a : b;") + 1
        self.assertGreater(dict(self.selves("--by", "line"))[f"shop.c:{number} min [inlined]"], 0)
        self.assertIn("min(row[j], row[j - 1])", self.report("--source", "edit_distance"))

    @needs_bpf
    def test_top_shows_inlined_functions_unless_it_is_told_not_to(self):
        shop, shown = self.start(BUILD / "examples" / "shop", 10**9), self.dir / "shown"
        for flags, awaited in ((), " min\n"), (("--no-inline",), " edit_distance\n"):
            with shown.open("w") as out:
                top = self.start(RINGTRACE, "top", "-p", shop.pid, "-i", "100ms", *flags, stdout=out)
            self.wait_until(lambda awaited=awaited: shown.read_text().count(awaited) >= 5)
            top.terminate()
            self.finish(top)
        self.assertNotIn(" min\n", shown.read_text())
