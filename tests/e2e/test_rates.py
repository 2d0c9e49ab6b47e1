"""Each CPU sample weighs its own period, in every view and export."""

import json
import re
from collections import Counter

from collecting import Collector, name
from exports import speedscope_stacks
from harness import Case
from nettrace import Trace
from pages import PageData
from rates import RATES, TIMES, native, write_all

SAMPLES = sum(count for count, _ in RATES.values())


class Rates(Case):
    def setUp(self):
        super().setUp()
        self.files = write_all(self.dir)

    def convert(self, format, *arguments):
        return self.ringtrace("convert", "-f", format, *arguments).stdout

    def weights(self, *arguments):
        lines = re.findall(r";(\S+) (\d+)\n", self.convert("folded", *arguments))
        return {function: int(weight) for function, weight in lines}

    def slices(self, *arguments):
        """{(function, unit): weight}"""
        weights = Counter()
        for row in json.loads(self.convert("chrome", *arguments))["traceEvents"]:
            if row["ph"] == "X":
                weights.update({(row["name"], unit): n for unit, n in row["args"].items()})
        return weights

    def test_report(self):
        for view in [], ["--tree"]:
            text = self.ringtrace("report", *view, *self.files).stdout
            self.assertRegex(text, rf"^{SAMPLES:,} CPU samples.* {sum(TIMES.values()):,} ns on the CPU\n")
            self.assertIn("Nanoseconds", text)
            for function, time in TIMES.items():
                self.assertRegex(text, rf" 25\.0% +25\.0% +{time:,} .*{function}")
        self.assertRegex(self.ringtrace("report", "--callers", "slow", *self.files).stdout,
                         rf" 25\.0% +{TIMES['slow']:,} +slow")

    def test_equal_work_is_no_difference(self):
        text = self.ringtrace("report", "fast", "--diff", "slow").stdout
        self.assertIn(f"the old trace has {TIMES['slow']:,} (+0.0%)", text)
        self.assertRegex(text, rf" {TIMES['slow']:,} +0  slow")
        self.assertIn("(+0.0%)", self.ringtrace("report", "Acme.Shop.managed", "--diff", "linux").stdout)
        page = PageData(self.convert("html", "fast", "--diff", "slow"))
        self.assertEqual((page.unit, page.own), ("nanoseconds", {"fast": TIMES["fast"]}))

    def test_exports(self):
        self.assertEqual(self.weights(*self.files), TIMES)
        self.assertIn("nanoseconds", self.ringtrace("convert", "-f", "folded", *self.files).stderr)
        document = json.loads(self.convert("speedscope", *self.files))
        self.assertEqual({profile["unit"] for profile in document["profiles"]}, {"nanoseconds"})
        self.assertEqual(speedscope_stacks(document), {(name,): ns for name, ns in TIMES.items()})
        self.assertEqual(self.slices(*self.files),
                         {(name, "nanoseconds"): ns for name, ns in TIMES.items()})

    def test_one_rate_is_still_counted(self):
        events = Trace([("ringtrace.SampleHz", "0")])
        events.event("Acme", "order")
        (self.dir / "events").write_bytes(events.end())
        for function, (count, _) in RATES.items():
            self.assertEqual(self.weights(function, "events"), {function: count})
            self.assertEqual(self.slices(function, "events"), {(function, "samples"): count})
        self.assertEqual(self.weights(*self.files, "--pid", "20"), {"slow": 99})

    def test_a_merged_file_keeps_each_period(self):
        for format in "nettrace", "nettrace4":
            with self.subTest(format):
                self.convert(format, "slow", "linux", "-o", "two")
                self.assertEqual(self.weights("two"), {name: TIMES[name] for name in ("slow", "linux")})
                self.convert(format, *self.files, "-o", "all")
                self.assertEqual(self.weights("all"), TIMES)
                self.assertEqual(self.slices("all"), self.slices(*self.files))
                self.assertEqual(self.weights("all", "--providers", "*:0x1"), TIMES)
        self.convert("nettrace", "slow", "linux", "-o", "two")
        self.convert("nettrace", "two", "fast", "Acme.Shop.managed", "-o", "again")
        self.assertEqual(self.weights("again"), TIMES)

    def test_without_a_rate_a_sample_weighs_its_value(self):
        """As in a file that 0.2.0 merged."""
        (self.dir / "unknown").write_bytes(native("slow", [], 20))
        self.convert("nettrace4", "unknown", "-o", "old")
        for file in "unknown", "old":
            self.assertEqual(self.weights(file, "fast")["slow"], 99 * 10_000_000)

    def test_the_page_and_the_collector(self):
        collector = Collector(self)
        for file in self.files:
            self.assertEqual(collector.put(name(host=file), (self.dir / file).read_bytes()), 201)
        for html in self.convert("html", *self.files), collector.get("/view?program=p").text:
            page = PageData(html)
            self.assertEqual((page.unit, page.per_second, page.samples, page.own),
                             ("nanoseconds", 10**9, SAMPLES, TIMES))
        page = PageData(collector.get("/view?program=p&host=slow").text)
        self.assertEqual((page.unit, page.per_second, page.own), ("samples", 99, {"slow": 99}))
