"""Allocations and exceptions, in TraceEvent and on the page."""

from browser import Browser, needs_browser
from harness import program
from stock import StockCase
from test_page import OPENED


class Allocations(StockCase):
    def test_traceevent_reads_types_and_stacks(self) -> None:
        self.ringtrace("record", "-F", 0, "--alloc=1B", "--exceptions", program("hooks/throw"), "throws")

        def check(events: list[dict], lost: int) -> None:
            throw = next(event for event in events if event["provider"] == "Ringtrace-Exceptions")
            self.assertEqual((throw["fields"], lost), ({"type": "shop::Missing<int>"}, 0))
            self.assertEqual(throw["stack"][:2], ["fail", "pass_on"])
            self.assertEqual(sum(event["provider"] == "Ringtrace-Allocations" for event in events),
                             sum(self.info()["providers"]["Ringtrace-Allocations"].values()))

        self.for_each_reading(check, modes=("tracelog",))

    @needs_browser
    def test_the_page_has_the_unit_and_the_type(self) -> None:
        self.ringtrace("record", "-F", 0, "--alloc=1B", "--exceptions", program("hooks/report"))
        browser = Browser()
        self.addCleanup(browser.close)
        for profile, fact, name in (("alloc", "10.4 KiB allocated", "Node"),
                                    ("live", "5.1 KiB still held", "Node"),
                                    ("exceptions", "2 exceptions", "KeyError")):
            page = self.dir / f"{profile}.html"
            self.ringtrace("convert", self.trace, "--profile", profile, "--format", "html", "-o", page,
                           "--providers", "Ringtrace-*:0x2")
            browser.open(page.as_uri(), OPENED)
            self.assertIn(fact, browser.texts("#facts li"))
            self.assertIn(name, "".join(browser.texts("table")))
            self.assertEqual(browser.complaints(), [])
