"""`report --spans`, and profiles of some requests only."""

import json
import random
import re
import struct
import subprocess

from harness import RINGTRACE, Case, heavy
from request_traces import MS, Trace, served

UNITS = {"ns": 1, "us": 10**3, "ms": MS, "s": 10**9}
TIME = r" +([\d.]+ \w+)"


def ns(text):
    number, unit = text.split()
    return float(number) * UNITS[unit]


class Requests(Case):
    def save(self, trace):
        self.trace.write_bytes(trace.end())

    def spans(self, *options):
        """The text, {name: (count, p50, p99, max)}, and the slowest as (time, start, id, name)."""
        text = self.ringtrace("report", "--spans", self.trace, *options).stdout
        rows = re.findall(rf"(?m)^ *([\d,]+){TIME * 4} +(.*)$", text)
        return (text, {name: (int(count.replace(",", "")), *times)
                       for count, *times, _, name in rows},
                re.findall(rf"(?m)^{TIME} +(\S+) +\d+  (\w{{32}})  (.*)$", text))

    def leaves(self, *options, files=None, **more):
        text = self.ringtrace("convert", "-f", "folded", *files or [self.trace], *options,
                              **more).stdout
        return {leaf: int(weight) for leaf, weight in re.findall(r"(?m)([^;]+) (\d+)$", text)}

    def test_report(self):
        self.save(served())
        text, rows, slowest = self.spans("-n", 4)
        self.assertRegex(text, r"^43 finished spans\n\n")
        self.assertEqual(list(rows.items()), [
            ("request", (20, "6.00 ms", "66.0 ms", "66.0 ms")),
            ("query", (20, "3.00 ms", "63.0 ms", "63.0 ms")),
            ("cache miss", (2, "60.0 ms", "60.0 ms", "60.0 ms")),
            ("backup", (1, "55.0 ms", "55.0 ms", "55.0 ms"))])
        self.assertEqual(slowest[:3], [("66.0 ms", "0.049008", f"{0xabc00f:032x}", "request"),
                                       ("66.0 ms", "0.165008", f"{0xabc020:032x}", "request"),
                                       ("63.0 ms", "0.050008", f"{0xabc00f:032x}", "query")])
        self.assertEqual(len(slowest), 4)
        rows = self.spans("--span", "query", "--slower-than", "50ms")[1]
        self.assertEqual({name: row[0] for name, row in rows.items()},
                         {"query": 2, "cache miss": 2})

    @heavy
    def test_percentiles_of_many_beside_one_long_span(self):
        """There are enough for the table of spans to be swept twice."""
        trace, draw = Trace(), random.Random(7)
        outer = trace.start("outer")
        inner = trace.start("inner", outer)
        times = [int(draw.lognormvariate(12, 2)) for _ in range(34000)]
        for time in times:
            trace.stop(trace.start("work"), time)
        trace.run(inner, "search", 3)
        trace.stop(inner)
        trace.stop(outer)
        self.save(trace)
        text, rows, _ = self.spans()
        self.assertRegex(text, r"^34,002 finished spans\n\n")
        times.sort()
        for shown, exact in zip(rows["work"][1:], (times[16999], times[33659], times[-1])):
            self.assertAlmostEqual(ns(shown) / exact, 1, delta=0.013)
        self.assertEqual(self.leaves("--span", "inner"), {"search": 3})

    def test_filters(self):
        self.save(served())
        slow = {"parse": 2, "search": 4, "rebuild": 120, "render": 4}
        for options, leaves in [
            (["--span", "request"], {"parse": 20, "search": 40, "rebuild": 120, "render": 40}),
            (["--span", "query"], {"search": 40, "rebuild": 120}),
            (["--span", " Cache Miss "], {"rebuild": 120}),
            (["--span", "cache*,backup"], {"rebuild": 120, "render": 55}),
            (["--span", "backup", "--span", "cache*"], {"rebuild": 120, "render": 55}),
            (["--span", "request", "--slower-than", "50ms"], slow),
            (["--slower-than", "50 MS"], {**slow, "render": 59}),
            (["--slower-than", "0.06s", "--span", "cache miss"], {}),
            (["--slower-than", "60ms", "--tid", 12], {"search": 4}),
            (["--slower-than", "60ms", "--profile", "off-cpu"], {"search": 2 * MS}),
            (["--slower-than", "60ms", "--to", "60ms"], {"parse": 1, "search": 2, "rebuild": 7}),
            (["--span", "query", "--slower-than", "60ms", "--from", "100ms", "--to", "130ms"],
             {"rebuild": 13}),
        ]:
            self.assertEqual(self.leaves(*options), leaves, options)
            with subprocess.Popen(["zstd", "-c", self.trace], stdout=subprocess.PIPE) as pipe:
                self.assertEqual(self.leaves(*options, files=["-"], stdin=pipe.stdout), leaves)
        text = self.ringtrace("report", self.trace, "--span=request", "--slower-than=50ms").stdout
        self.assertRegex(text, r"^130 CPU samples\n\n.*\n +92.3% .* rebuild\n")
        self.ringtrace("convert", self.trace, "--span", "query", "-o", "part.nettrace")
        self.assertEqual(self.leaves(files=["part.nettrace"]), {"search": 40, "rebuild": 120})

    def test_dump_lists_the_slow_requests_alone(self):
        self.save(served())
        text = self.ringtrace("dump", "--json", self.trace, "--span=request", "--slower-than=50ms").stdout
        rows = [json.loads(line) for line in text.splitlines()]
        self.assertEqual([row["labels"]["TraceId"] for row in rows if row["event"] == "requestStop"],
                         [f"{0xabc00f:032x}", f"{0xabc020:032x}"])
        self.assertEqual(sum(row["event"] == "cpu" for row in rows), 130)

    def test_a_span_across_files(self):
        first, second = Trace(), Trace()
        request = first.start("request")
        first.run(request, "parse", 30)
        second.time = first.time
        second.run(request, "render", 30)
        second.stop(request)
        self.save(first)
        (self.dir / "second").write_bytes(second.end())
        self.assertEqual(self.leaves("--slower-than", "50ms", files=["second", self.trace]),
                         {"parse": 30, "render": 30})
        self.assertRegex(self.spans("second")[0], "^1 finished span\n\n")

    def test_missing_starts_and_stops(self):
        trace = Trace()
        request = trace.start("request", written=False)
        query = trace.start("query", request, written=False)
        row = trace.start("row", query, written=False)
        trace.run(row, "search", 10)
        trace.stop(row)
        trace.stop(query)
        trace.run(trace.start("lost", request, written=False), "rebuild", 50)
        trace.stop(request)
        trace.run(trace.start("hung"), "render", 70)
        trace.run(trace.start("young"), "parse", 5)
        self.save(trace)
        text, rows, _ = self.spans()
        self.assertRegex(text, "^3 finished spans\nUnfinished: 2.*\nStops without a start: 3")
        self.assertEqual(rows["request"], (1, "60.0 ms", "60.0 ms", "60.0 ms"))
        self.assertEqual(self.leaves("--span", "query"), {"search": 10})
        self.assertEqual(self.leaves("--slower-than", "50ms"),
                         {"search": 10, "rebuild": 50, "render": 70})
        self.assertEqual(self.slices()["request"], [60000])

    def test_a_start_after_its_own_stop_spoils_no_other_span(self):
        trace = Trace()
        odd = trace.start("odd", written=False)
        trace.stop(odd)
        trace.edge(odd, 1)
        for name, function in ("wanted", "search"), ("other", "render"):
            trace.run(trace.start(name), function, 2)
        self.save(trace)
        self.assertEqual(self.leaves("--span", "wanted"), {"search": 2})

    def test_allocations_and_throws(self):
        def allocate(span, function, block):
            trace.within(span, function, "Ringtrace-Allocations", "Alloc",
                         struct.pack("<QIQQH", block, block, 1, 1000 * block, 0))

        trace = Trace()
        for name, function, block in ("fast", "parse", 1), ("slow", "rebuild", 2):
            span = trace.start(name)
            allocate(span, function, block)
            allocate(span, function, block + 10)
            trace.within(span, function, "Ringtrace-Exceptions", "Throw", b"\0\0")
            trace.stop(span, 60 * MS * (name == "slow"))
        trace.event("Ringtrace-Allocations", "Free", struct.pack("<QI", 12, 12))
        self.save(trace)
        for profile, weight in ("alloc", 14000), ("live", 2000), ("exceptions", 1):
            self.assertEqual(self.leaves("--slower-than", "50ms", "--profile", profile),
                             {"rebuild": weight})

    def slices(self):
        """{name: durations in microseconds}"""
        self.rows = json.loads(self.ringtrace("convert", "-f", "chrome", self.trace).stdout)
        self.rows = [row for row in self.rows["traceEvents"] if row["cat"] != "app"]
        ends = {row["id2"]["local"]: row["ts"] for row in self.rows if row["ph"] == "e"}
        slices = {}
        for row in self.rows:
            if row["ph"] in "Xb":
                slices.setdefault(row["name"], []).append(round(
                    row["dur"] if row["ph"] == "X" else ends[row["id2"]["local"]] - row["ts"]))
        return slices

    def test_chrome(self):
        self.save(served())
        slices = self.slices()
        self.assertEqual((slices["cache miss"], slices["backup"], sorted(slices["query"])),
                         ([60000] * 2, [55000], [3000] * 18 + [63000] * 2))
        miss = next(row for row in self.rows if row["name"] == "cache miss")["args"]
        self.assertEqual((miss["TraceId"], miss["SpanId"]), (f"{0xabc00f:032x}", f"{17:016x}"))

    def test_names_stay_text(self):
        trace = Trace()
        trace.stop(trace.start("a\x1b[2J\nb", named=True), 5)
        self.save(trace)
        self.assertEqual(self.spans()[0].count("a\\x1b[2J\\x0ab"), 2)

    def test_nothing_to_show_and_wrong_calls(self):
        self.save(Trace())
        self.assertIn("no spans; a program starts one", self.spans()[0])
        self.save(served())
        self.assertIn("'ringtrace report --spans' shows",
                      self.ringtrace("report", self.trace, "--span", "reqest").stderr)
        for options, message in [(["--slower-than", "50"], "with its unit"),
                                 (["--slower-than", "slow"], "with its unit"),
                                 (["--span", " "], "takes a span's name"),
                                 (["--spans", "--tree"], "lists spans, not functions")]:
            self.assertIn(message, self.ringtrace("report", self.trace, *options, status=2).stderr)
        self.assertIn("a pipe is copied to TMPDIR", self.call(
            "sh", "-c", 'cat "$1" | "$0" report --span query -', RINGTRACE, self.trace,
            env={"TMPDIR": self.dir / "absent"}, status=1).stderr)
