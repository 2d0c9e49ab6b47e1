"""An estimate of bytes that rests on few samples says so."""

import re

from estimates import EXACT, FEW, MANY, allocations
from harness import Case


class Estimates(Case):
    def report(self, *flags, **sites):
        self.trace.write_bytes(allocations(**sites))
        return self.ringtrace("report", self.trace, *flags).stdout

    def test_only_a_rough_figure_is_marked(self):
        for flags in ["alloc"], ["live"], ["alloc", "--tree"]:
            text = self.report("--profile", *flags, few=FEW, many=MANY, exact=EXACT)
            self.assertEqual(re.findall(r"~([\d,]+) +(?:app +)?(\w+)", text), [("8,388,608", "few")])
            self.assertIn("~ rests on few samples", text)
            self.assertNotIn("rests on only", text)
        self.assertNotIn("~", self.report("--profile", "alloc", many=MANY, exact=EXACT))

    def test_a_rough_total_and_a_difference(self):
        (self.dir / "old").write_bytes(allocations(few=MANY, other=MANY))
        text = self.report("--profile", "alloc", "--diff", "old", few=FEW)
        self.assertIn("rests on only 8 samples", text)
        self.assertRegex(text, r" 31,457,280 +~8,388,608  few")
