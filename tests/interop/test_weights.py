"""Samples of different rates, and rough estimates, in the tools that show them."""

import re

from browser import Browser, needs_browser
from estimates import EXACT, FEW, MANY, allocations
from harness import program
from nettrace import Trace, utf16
from rates import RATES, TIMES, write_all
from stock import VERSIONS, StockCase
from uploading import Server


class Weights(StockCase):
    def test_pprof(self):
        self.ringtrace("convert", *write_all(self.dir), "-o", "all.pprof")
        for flags, expected in [(["-unit=ns"], TIMES),
                                (["-sample_index=0"], {name: n for name, (n, _) in RATES.items()})]:
            text = self.call("go", "tool", "pprof", "-top", *flags, "all.pprof",
                             env={"HOME": self.dir}).stdout
            rows = re.findall(r"(?m)^ *(\d+)\w* .*% +(\S+)$", text)
            self.assertEqual({name: int(weight) for weight, name in rows}, expected)

    def test_pyroscope_is_sent_the_period_of_the_recording(self):
        server = Server(self)
        self.ringtrace("record", "-F", "250", "-o", f"pyroscope+{server.url}", "--spool-dir", "spool",
                       program("hot"))
        self.trace.write_bytes(server.requests[0].body)
        text = self.call("go", "tool", "pprof", "-raw", self.trace, env={"HOME": self.dir}).stdout
        self.assertIn("Period: 4000000\n", text)
        self.assertEqual({int(ns) / int(count) for count, ns in re.findall(r"(?m)^ +(\d+) +(\d+): ", text)},
                         {4_000_000})

    def test_stock_tools_read_a_merged_file(self):
        write_all(self.dir)
        for format in "nettrace", "nettrace4":
            self.ringtrace("convert", "slow", "fast", "-f", format, "-o", self.trace)
            for version in VERSIONS:
                *events, _ = self.read(version, "tracelog")
                leaves = [event["stack"][0].lstrip(".") for event in events
                          if event["provider"].endswith("SampleProfiler")]
                self.assertEqual((leaves.count("slow"), leaves.count("fast")), (99, 999))


@needs_browser
class Page(StockCase):
    def open(self, *arguments):
        self.ringtrace("convert", *arguments, "-o", "page.html")
        browser = Browser()
        self.addCleanup(browser.close)
        browser.open((self.dir / "page.html").as_uri(), "!document.getElementById('main').hidden")
        self.assertEqual(browser.complaints(), [])
        return browser

    def test_a_busy_thread_is_one_cpu_at_any_rate(self):
        write_all(self.dir)
        browser = self.open("slow", "fast", "linux")
        self.assertEqual(browser.each(".label", "it.lastChild.textContent"), ["300%"] + ["100%"] * 3)
        self.assertEqual(browser.texts("#facts li")[1:3], ["1,348 samples", "3.00 s on the CPU"])
        self.assertEqual(browser.each("#rows tr", "it.firstChild.textContent"), ["33.3%"] * 3)

    def test_a_rough_estimate_is_marked(self):
        self.trace.write_bytes(allocations(few=FEW, many=MANY, exact=EXACT))
        browser = self.open(self.trace, "--profile", "alloc")
        self.assertEqual(browser.texts("#rows .count"), ["41,943,040", "31,457,280", "~8,388,608"])
        self.assertEqual(browser.texts("#warnings li"), [])
        box = browser.box("#canvas")
        browser.mouse("Moved", box["x"] + 0.97 * box["width"], box["y"] + 50)
        browser.settle()
        self.assertRegex(browser.texts("#tip")[0], "^few.*~8.0 MiB.* from few samples")
        self.trace.write_bytes(allocations(few=FEW))
        self.assertIn("rests on 8 samples",
                      self.open(self.trace, "--profile", "alloc").texts("#warnings li")[0])

    def test_unsampled_time_is_told_of(self):
        trace = Trace()
        for address in 0x280, 0x1000, 0x1000, 0x1000:
            trace.sample(address)
        self.trace.write_bytes(trace.end())
        self.assertIn("missed 25.0% of the CPU time", self.ringtrace("report", self.trace).stdout)
        self.assertIn("missed: 1 sample (25.0%)", self.open(self.trace).texts("#warnings li")[0])

    def test_a_command_line_is_shown_as_text_on_request(self):
        trace, line = Trace(), "app '<b>x</b>'"
        trace.event("Ringtrace-Process", "Exec", utf16(line), [("CommandLine", 18)])
        self.trace.write_bytes(trace.end())
        self.assertEqual(self.open(self.trace, "--arguments").texts("#commands li"), [line])
