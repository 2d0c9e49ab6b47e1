"""Inlined calls, lines and mappings, in pprof and the stock .NET tools."""

import os
import re
from collections import Counter

import lines
from harness import needs_perf
from stock import VERSIONS, StockCase
from stripped import BASE, PIDS, build_id, stripped_trace, with_lines


class Inlined(StockCase, lines.LinesCase):
    def setUp(self):
        super().setUp()
        self.binary = self.build("gcc")
        self.addresses, self.truth = with_lines(self.binary, 7)
        (self.dir / "bare").write_bytes(stripped_trace(self.binary, self.addresses))
        self.ringtrace("symbolize", "bare", "-o", self.trace, "--debug-dir", self.binary,
                       env={"DEBUGINFOD_URLS": ""})

    def pprof(self, *options):
        done = self.call("go", "tool", "pprof", *options, "cpu.pprof", env={"HOME": self.dir})
        self.assertEqual(done.stderr, "")
        return done.stdout

    def test_pprof_has_addresses_mappings_and_lines(self):
        self.ringtrace("convert", self.trace, "-o", "cpu.pprof")
        locations, mappings = self.pprof("-raw").split("\nLocations\n")[1].split("Mappings\n")
        found = {int(address, 16): (id, re.findall(r"(?m)^ *(.+) (\S+):(\d+)(?::0)? s=\d+", places))
                 for address, id, places in
                 re.findall(r"(?s) *\d+: (0x\w+) M=(\d+) (.*?)(?=\n *\d+: 0x|$)", locations)}
        mapped = {id: [int(word, 16) for word in numbers.split("/")] for id, numbers in re.findall(
            rf"(?m)^(\d+): (\S+) /gone/shop {build_id(self.binary)} \[FN\]\[FL\]\[LN\]\[IN\]$", mappings)}
        # pprof joins the two processes, as they map the same file.
        for address, theirs in zip(self.addresses, self.truth, strict=True):
            id, places = found.pop(at := BASE + (PIDS[0] << 24) + address)
            start, end, offset = mapped[id]
            self.assertLess(at, end)
            self.assertEqual(at - start + offset, address - lines.bias(self.binary))
            mine = [(name, file, int(line)) for name, file, line in places]
            self.assertTrue(lines.agree(mine, theirs), (mine, theirs))
        self.assertEqual(found, {})
        self.assertRegex(self.pprof("-top"), rf"(?s)File: shop\nBuild ID: {build_id(self.binary)}\n"
                         r".*Till::three \(inline\)")
        self.assertRegex(self.pprof("-list", "main"), r"\dms +\d+:.*// calls three")

    def stock_stacks(self, version):
        return Counter(tuple(name.removeprefix(".") for name in event["stack"])
                       for event in self.read(version, "tracelog") if event.get("stack"))

    def our_stacks(self, *flags):
        rows = self.ringtrace("convert", self.trace, "-f", "folded", *flags).stdout
        return Counter({tuple(reversed(stack.replace("_[i]", "").split(";")[1:])): int(count)
                        for stack, count in re.findall(r"(?m)^(.*) (\d+)$", rows)})

    def test_traceevent_has_the_names_that_were_added(self):
        def bare(stacks):
            """We add the parameters of overloads."""
            return Counter(name.split("(")[0] for name, in stacks.elements())

        ours = bare(self.our_stacks("--no-inline"))
        self.assertIn("main", ours)
        for version in VERSIONS:
            self.assertEqual(bare(self.stock_stacks(version)), ours, version)

    def test_old_traceevent_has_inlined_calls_as_frames(self):
        ours = self.our_stacks()
        self.ringtrace("convert", self.trace, "-f", "nettrace4", "-o", "old")
        (self.dir / "old").rename(self.trace)
        self.assertEqual(self.stock_stacks(os.environ["TRACEEVENT_V4"]), ours)

    @needs_perf
    def test_lines_take_no_time_in_dotnet_trace(self):
        self.ringtrace("record", "-o", "recorded", "--", self.binary, 300)
        self.ringtrace("convert", "recorded", "-f", "nettrace4", "-o", self.trace,
                       "--providers", "Microsoft-DotNETCore-SampleProfiler")
        self.assertIn("Line", self.info()["providers"]["Ringtrace-Code"])
        top = self.dotnet_trace("report", self.trace, "topN", "-n", "100")
        self.assertRegex(top, r"(?m)^ *1\. +shop!\.sums::fold")
        self.assertNotRegex(top, r"Ringtrace-Code.* (?!0% *\n)[\d.]+% *\n")
