"""The collector's web page."""

from urllib.parse import quote

import nettrace
from browser import Browser, needs_browser
from collecting import Collector, in_memory, name, segment, zstd
from harness import Case

MARKUP = "<img src=x onerror=alert(1)>\"'&amp; ë+/%41"
DRAWN = "document.getElementById('main')?.hidden === false"


def profile(function, samples, second=0):
    """Its samples begin at 2024-02-29T23:59:58.250Z and `second`."""
    trace = nettrace.Trace()
    trace.time = second * 10**9
    trace.process("shop")
    trace.mapping(1, 0x1000, 0x2000, "/bin/shop", [(0x1000, 0x10FF, function)])
    for _ in range(samples):
        trace.sample(0x1010)
    return trace.end()


class Page(Case):
    def fill(self, collector):
        for path, trace in [(name(1, host="web1", program="shop"), profile("early", 30)),
                            (name(2, host="web1", program="shop"), profile("late", 10, 100)),
                            (name(1, host="web2", program="shop"), profile("early", 60)),
                            (name(1, "s", *[quote(MARKUP, safe="")] * 2), profile("other", 5))]:
            self.assertEqual(collector.put(path, trace), 201)

    @needs_browser
    def test_from_the_list_to_a_flame_graph_in_a_browser(self):
        collector = Collector(self, env={"RINGTRACE_TOKEN": "secret"})
        collector.headers = {"Authorization": "Bearer secret"}
        self.fill(collector)
        browser = Browser()
        self.addCleanup(browser.close)

        def follow(selector):
            """The title of the page that a click leads to, and each function's samples."""
            browser.events.clear()
            browser.value(f"document.querySelector({selector!r}).click()")
            while not browser.seen("Page.loadEventFired"):
                browser.receive()
            self.wait_until(lambda: browser.value(DRAWN))
            browser.settle()
            self.assertEqual(browser.complaints(), [])
            self.assertEqual(browser.each("#timeline, #canvas", "it.id"), ["timeline", "canvas"])
            rows = [row.split() for row in browser.each("#rows tr", "it.innerText")]
            shown = browser.texts("#title")[0], {row[3]: int(row[2]) for row in rows}
            browser.open(collector.url)
            return shown

        browser.open(collector.url.replace("//", "//me:secret@"))
        self.assertEqual(browser.texts("td:first-child"), [MARKUP, MARKUP, "shop", "web1", "web2"])
        self.assertEqual(browser.texts("td:nth-child(2)"), ["1", "1", "3", "2", "1"])
        self.assertEqual(browser.texts("img"), [])
        self.assertEqual(follow("a[href='view?program=shop']"), ("shop", {"early": 90, "late": 10}))
        self.assertEqual(follow("a[href$=web2]"), ("shop on web2", {"early": 60}))
        self.assertEqual(follow(".host a"), (f"{MARKUP} on {MARKUP}", {"other": 5}))
        browser.value("const form = document.forms[0]; form.program.value = 'shop';"
                      "form.from.value = '2024-03-01T00:01'; form.to.value = '2024-03-01T00:02:30'")
        self.assertEqual(follow("button"), ("shop", {"late": 10}))

    def test_queries(self):
        collector = Collector(self)
        self.assertIn("Nothing has arrived", collector.get("/").text)
        self.fill(collector)
        collector.stop()
        collector = Collector(self)
        self.assertIn("view?program=shop&amp;host=web2", collector.get("/").text)
        for query, status in [
            ("program=shop&host=&from=&to=&profile=cpu", 200), ("program=shop&from=2024-02-29", 200),
            ("program=shop&to=2024-03-01+00:02Z&last=1m", 200), ("program=shop&last=1h", 404),
            ("program=shop&from=2024-02-29T23:59:58.250Z", 200),
            ("program=shop&to=2024-02-29T23:59:58", 404), ("program=shop&host=web3", 404),
            ("program=shop&from=2024-03-01T00:00:00&to=2024-03-01T00:01:00", 404),
            ("program=..", 404), ("program=" + "x" * 5000, 404), ("", 400),
            ("program=shop&from=noon", 400), ("program=shop&last=long", 400),
            ("program=shop&from=2025-01-02&to=2025-01-01", 400), ("program=shop&profile=x", 400),
        ]:
            self.assertEqual(collector.get("/view?" + query).status, status, query)
        self.assertEqual(list((collector.store / ".incoming").iterdir()), [])

    def test_a_live_segment_is_shown_while_it_grows(self):
        collector = Collector(self)
        collector.connect(segment()[:-4])
        collector.await_metric("store_bytes", len(segment()) - 4)
        self.assertIn("view?program=p", collector.get("/").text)
        self.assertEqual(collector.get("/view?program=p").status, 200)

    def test_why_a_segment_was_cut_does_not_refuse_its_page(self):
        trace = nettrace.Trace()
        trace.event("Test", "tick")
        trace.block(nettrace.THREAD, nettrace.sized(
            nettrace.varuint(99, 4) + nettrace.string("ringtrace.Cut") +
            nettrace.string("Cannot allocate memory")))
        collector = Collector(self)
        self.assertEqual(collector.put(name(), trace.end()), 201)
        self.assertEqual(collector.get("/view?program=p").status, 200)

    def test_more_hosts_take_no_more_memory(self):
        collector = Collector(self, "--page-memory", "16MB", store=in_memory(self))
        body = zstd(profile("work", 3))  # with a window of 2 MB
        for host in range(100):
            collector.put(name(host=host), body)
        self.assertEqual(collector.get("/view?program=p").status, 200)

    def test_a_page_past_its_memory_is_refused(self):
        trace = nettrace.Trace()
        trace.event("Test", "tick")
        trace.block(99, bytes(15 << 20))
        for limit, status in ("128MB", 200), ("12MB", 503):
            collector = Collector(self, "--page-memory", limit, store=limit)
            collector.put(name(), trace.end())
            self.assertEqual(collector.get("/view?program=p").status, status)
            self.assertEqual(collector.put(name(2), segment()), 201)
