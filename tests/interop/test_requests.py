"""Spans in the page and in pprof."""

import re
import struct

from browser import Browser, needs_browser
from harness import Case
from request_traces import Trace, served


class Requests(Case):
    def tags(self, trace, *options):
        self.trace.write_bytes(trace.end())
        self.ringtrace("convert", self.trace, "-o", "out.pprof", *options)
        done = self.call("go", "tool", "pprof", "-tags", "-sample_index=0", "-unit=B", "out.pprof",
                         env={"HOME": self.dir})
        self.assertEqual(done.stderr, "")
        return {part.split(":")[0].strip(): {name: float(weight) for weight, name in re.findall(
            r"([\d.]+)B? \( *[\d.]+%\): (.*)", part)} for part in done.stdout.strip().split("\n\n")}

    def test_pprof_labels(self):
        tags = self.tags(served())
        self.assertEqual(tags["process"], {"app": 295})
        self.assertEqual(tags["span"], {"cache miss": 120, "request": 60, "backup": 55, "query": 40})
        self.assertEqual(tags["root_span"], {"request": 220, "backup": 55})
        self.assertEqual((tags["trace_id"][f"{0xabc00f:032x}"], tags["span_id"][f"{17:016x}"]),
                         (65, 60))

    def test_pprof_labels_of_held_blocks(self):
        trace = Trace()
        for block, span in enumerate([trace.start("load"), trace.start("save"), None], 1):
            trace.within(span, "parse", "Ringtrace-Allocations", "Alloc",
                         struct.pack("<QIQQH", block, block, 1, 10 * block, 0))
        self.assertEqual(self.tags(trace, "--profile", "live")["span"], {"load": 10, "save": 20})

    @needs_browser
    def test_page(self):
        def show(*options):
            self.ringtrace("convert", self.trace, "-o", "page.html", *options)
            browser.open((self.dir / "page.html").as_uri(), "document.title != 'ringtrace'")

        def table(name):
            return browser.each(f"#{name} tr", "[...it.cells].map(cell => cell.textContent)")

        def hottest():
            return {name: int(count) for _, _, count, name, *_ in table("rows")}

        browser, trace = Browser(), served()
        self.addCleanup(browser.close)
        trace.stop(trace.start("<b>\x07", named=True), 1000)
        trace.start("hung")
        self.trace.write_bytes(trace.end())
        show()
        self.assertEqual(table("span-names")[0], ["request", "20", "6.00 ms", "66.0 ms", "66.0 ms"])
        self.assertEqual(table("span-names")[-1][0], "<b>\\x07")
        self.assertEqual(table("slowest")[0], ["request", "66.0 ms", "49.0 ms", f"{0xabc00f:032x}"])
        self.assertEqual(browser.texts("#span-notes"), ["1 unfinished, and not counted"])
        self.assertEqual(browser.texts(".lane.spans .label"), ["Slowest spans66.0 ms"])
        browser.click("#slowest button")
        self.assertEqual(hottest(), {"rebuild": 60, "render": 2, "parse": 1, "idle": 1, "main": 0})
        browser.press(*["ArrowDown"] * 6, "Enter")
        self.assertEqual(browser.texts("#slowest [aria-pressed=true]"), ["backup"])
        self.assertEqual(hottest()["render"], 55)
        show("--span", "request", "--slower-than", "50ms")
        self.assertIn("Only within spans named request that took over 50.0 ms.",
                      browser.texts("#warnings")[0])
        self.assertEqual(hottest()["rebuild"], 120)
        self.assertEqual(browser.complaints(), [])
