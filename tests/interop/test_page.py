"""The page of `convert --format html`, used in Chromium as a person would use it."""

import re

from browser import Browser, needs_browser
from harness import BUILD, Case, needs_bpf
from nettrace import THREAD, Trace, sized, string, varuint
from planted_lines import At, planted

MS = 10**6
MAIN, PARSE, RENDER, COPY, WRITE = 0x1000, 0x1100, 0x1200, 0x2000, 0xffffffff81000000
TRUNCATED, BROKEN = 0x100, 0x200
ROW_HEIGHT = 20
OPENED = "document.getElementById('main').checkVisibility() && document.title != 'ringtrace'"


def app(name="app", module="/bin/app"):
    trace = Trace([("ringtrace.SampleHz", "1000")])
    trace.data = bytearray(trace.data)
    trace.process(name)
    trace.mapping(1, 0x1000, 0x2000, module, [(at, at + 0x100, function) for at, function in (
        (MAIN, "main"), (PARSE, "parse"), (RENDER, "render"))])
    trace.mapping(2, 0x2000, 0x3000, "/lib/libc.so.6", [(COPY, COPY + 0x100, "memcpy")])
    trace.mapping(3, WRITE, WRITE + 0x100, "vmlinux", [(WRITE, WRITE + 0x100, "sys_write")])
    return trace


def two_phases():
    """Thread 11 parses for 0.6 s, and calls memcpy in half. Then 12 renders for 0.4 s, and writes."""
    trace = app()
    for ms in range(1, 1001):
        stack = (COPY, PARSE, MAIN)[ms % 2:] if ms <= 600 else (WRITE, RENDER, MAIN)[bool(ms % 4):]
        trace.thread_sample(2, stack=stack, tid=11 if ms <= 600 else 12, time=ms * MS)
        if ms > 800:
            trace.event("Acme", "request", tid=12, time=ms * MS)
    return trace


@needs_browser
class Page(Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.complaints(), [])
        self.assertEqual([url for url in self.browser.requests() if not url.startswith("data:")],
                         [(self.dir / "page.html").as_uri()])

    def open(self, data=None, *options, **look):
        if data is not None:
            self.trace.write_bytes(data)
        self.ringtrace("convert", self.trace, "--format", "html", "-o", "page.html", *options)
        self.browser.look(**look)
        self.browser.open((self.dir / "page.html").as_uri(), OPENED)
        return self.browser

    def text(self, selector):
        return "\n".join(self.browser.texts(selector))

    def table(self):
        return self.browser.each("#rows tr", "[...it.cells].map(cell => cell.textContent)")

    def selves(self):
        return {name: int(count.replace(",", "")) for _, _, count, name, _ in self.table()}

    def lanes(self):
        return self.browser.each(".label", "[...it.children].map(part => part.textContent)")

    def bars(self, kind):
        """Where a lane's plot is filled, in twentieths of its width."""
        return self.browser.each(f".lane.{kind} svg", """[...Array(20).keys()].filter(i =>
            it.firstChild.isPointInFill({x: (i + 0.5) * it.viewBox.baseVal.width / 20, y: 99}))""")

    def in_timeline(self, fraction):
        box = self.browser.box(".lane svg")
        return box["x"] + fraction * box["width"], box["y"] + 3

    def in_flame(self, fraction, depth):
        box = self.browser.box("#canvas")
        return box["x"] + fraction * box["width"], box["y"] + (depth + 0.5) * ROW_HEIGHT

    def pixel(self, fraction, depth):
        return tuple(self.browser.each("#canvas", f"""[...it.getContext('2d').getImageData(
            {fraction} * it.width, {depth * ROW_HEIGHT + 3}, 1, 1).data]""")[0])

    def tab_to(self, selector):
        for _ in range(30):
            self.browser.press("Tab")
            if self.browser.each(f"{selector}:focus", "1"):
                return
        self.fail(f"Tab never reaches {selector}")

    def walk(self, *keys):
        """The flame graph's current frame after each key."""
        return [self.browser.press(key) or self.text("#frame b") for key in keys]

    def reported(self, *options):
        text = self.ringtrace("report", "-n", "0", self.trace, *options).stdout
        return re.findall(r"(?m)^ *([\d.]+)% +([\d.]+)% +([\d,]+)  (.*)$", text)

    def check_against_report(self, *options):
        browser = self.open(None, *options)
        while browser.texts("#more"):
            browser.click("#more")
        ours = sorted((f"{module} {name}".split(), count, float(own[:-1]), float(total[:-1]))
                      for own, total, count, name, *_, module in self.table())
        theirs = sorted((rest.split(), count, float(own), float(total))
                        for own, total, count, rest in self.reported(*options))
        self.assertGreater(len(theirs), 3)
        self.assertEqual([row[0] for row in ours], [row[0] for row in theirs])
        for our, their in zip(ours, theirs):
            # The two round an exact half differently.
            self.assertAlmostEqual(our[2], their[2], delta=0.11)
            self.assertAlmostEqual(our[3], their[3], delta=0.11)
        return [row[1] for row in ours], [row[1] for row in theirs]

    @needs_bpf
    def test_a_recording_has_the_totals_of_report(self):
        self.ringtrace("record", "--off-cpu", "--", BUILD / "examples" / "shop", 1500)
        self.assertEqual(*self.check_against_report())
        self.assertEqual(self.text("#frame"), f"all {self.info()['samples']:,} samples, 100.0%")
        self.check_against_report("--profile", "off-cpu")

    def test_the_timeline_shows_threads_and_event_rates(self):
        self.open(two_phases().end())
        self.assertEqual(self.lanes(), [["CPU", "all threads", "100%"], ["app", "11", "60%"],
                                        ["app", "12", "40%"], ["request", "", "200/s"]])
        self.assertEqual(self.bars("threads")[1:], [list(range(12)), list(range(12, 20))])
        self.assertEqual(self.bars("events"), [[16, 17, 18, 19]])

    def test_dragging_redraws_for_the_range(self):
        browser = self.open(two_phases().end())
        whole = self.selves()
        self.assertEqual(whole, {"parse": 300, "memcpy": 300, "render": 300, "sys_write": 100,
                                 "main": 0})
        browser.drag(self.in_timeline(0.9), self.in_timeline(0.8), self.in_timeline(0.7))
        self.assertEqual(self.text("#range"), "0.700 s to 0.900 s (200 ms)")
        self.assertEqual(self.selves(), {"render": 150, "sys_write": 50, "main": 0})
        browser.drag(self.in_flame(0.02, 3))
        self.assertEqual(self.text("#frame"), "render app · 200 samples, 100.0%")
        browser.drag(self.in_timeline(0.2))
        self.assertEqual(self.selves(), whole)
        self.assertEqual(self.text("#frame"), "render app · 400 samples, 40.0%")

    def test_keys_pick_a_range_and_a_thread(self):
        browser = self.open(two_phases().end())
        self.tab_to("#to")
        browser.press(*["PageDown"] * 6)
        self.assertEqual(set(self.selves()), {"main", "parse", "memcpy"})
        browser.press("Shift+End")
        self.assertEqual(set(self.selves()), {"main", "render", "sys_write"})
        browser.press("Escape")
        self.assertEqual(sum(self.selves().values()), 1000)
        browser.press(*["Shift+Tab"] * 3)
        self.tab_to(".group button")
        browser.press("ArrowDown", "Enter")
        self.assertEqual(self.text("#frame"), "only app 12 400 samples, 100.0%")

    def test_keys_walk_and_zoom_the_graph(self):
        browser = self.open(two_phases().end())
        self.tab_to("#flame")
        self.assertEqual(self.walk(*["ArrowDown"] * 3, "ArrowRight", "ArrowDown", "ArrowUp"),
                         ["app", "main", "parse", "render", "sys_write", "render"])
        kernel = self.pixel(0.65, 4)
        browser.press("Enter")
        self.assertEqual(self.pixel(0.2, 4), kernel)
        self.assertEqual(self.walk("ArrowLeft", "Backspace", "Escape"), ["render", "main", "all"])
        self.assertNotEqual(self.pixel(0.2, 4), kernel)

    def test_inlined_functions_and_their_hottest_lines(self):
        main, pay = At("main", "/src/app.cc", 30), At("pay", "/src/<b>.cc", 10)
        self.open(planted([(3, (main, pay, At("std::min<int>", "/usr/include/algo.h", 5))),
                           (1, (main, pay._replace(line=11)))]))
        self.assertEqual(self.table(), [["100.0%", "100.0%", "4", "pay", "<b>.cc:10", "app"],
                                        ["0.0%", "100.0%", "0", "main", "", "app"],
                                        ["0.0%", "75.0%", "0", "std::min<int>", "", "app"]])
        self.browser.value("document.querySelector('#rows button').click()")
        self.assertEqual(self.text("#frame"),
                         "pay app · inlined · 4 samples, 100.0% · hottest at /src/<b>.cc:10")

    def test_inverted_and_by_thread(self):
        browser = self.open(two_phases().end())
        for buttons, depth, frame in [
                (["#inverted"], 1, "sys_write vmlinux · 100 samples, 10.0%"),
                (["#top-down", "#inverted"], 2, "render app · 100 samples, 10.0%"),
                (["#by-thread"], 2, "sys_write vmlinux · 100 samples, 10.0%"),
                (["#top-down"], 1, "app 12 400 samples, 40.0%")]:
            for button in buttons:
                browser.click(button)
            browser.drag(self.in_flame(0.97, depth))
            self.assertEqual(self.text("#frame"), frame)

    def test_search_marks_frames_and_narrows_the_table(self):
        browser = self.open(two_phases().end())
        browser.press("/", *" PARSE", "Enter")
        self.assertEqual((self.text("#matched"), self.selves()), ("60.0% match", {"parse": 300}))
        self.assertEqual(self.text("#frame b"), "parse")
        self.assertGreater(self.pixel(0.5, 3)[3], 2 * self.pixel(0.9, 3)[3])
        browser.press("Escape", *"/^(mem|sys)/")
        self.assertEqual(self.text("#matched"), "40.0% match")
        browser.press("Escape", *"/(/")
        self.assertEqual((self.text("#matched"), self.selves()), ("No match", {}))

    def test_the_table_sorts_and_points_into_the_graph(self):
        browser = self.open(two_phases().end())
        browser.click("th:nth-child(2) button")
        self.assertEqual(list(self.selves()), ["main", "parse", "render", "memcpy", "sys_write"])
        self.tab_to("#rows button")
        browser.press("End", "Enter")
        self.assertEqual((self.text("#frame b"), self.text("#matched")),
                         ("sys_write", "10.0% match"))

    def test_modules_and_kernel_differ_in_light_and_dark(self):
        browser = self.open(two_phases().end(), width=400)
        for scheme, is_light in ("light", True), ("dark", False):
            browser.look(width=400, scheme=scheme)
            self.wait_until(lambda: (sum(self.pixel(0.5, 3)[:3]) > 3 * 128) == is_light)
            parse, render = self.pixel(0.5, 3), self.pixel(0.9, 3)
            colours = {parse, self.pixel(0.25, 4), self.pixel(0.65, 4)}
            self.assertEqual((len(colours), parse), (3, render))
            self.assertEqual({sum(colour[:3]) > 3 * 128 for colour in colours}, {is_light})
        self.assertEqual(browser.texts("#legend li"), ["app", "libc.so.6", "kernel"])
        self.assertLessEqual(browser.value("document.documentElement.scrollWidth"), 400)

    def test_names_stay_text(self):
        markup = "<!--<script><img src=x onerror=alert(1)>&amp;\"'"
        raw = f"</script>{markup}\x1b[2J\n\u202eé".encode() + b"\xff"
        shown = f"</script>{markup}\\x1b[2J\\x0a\\u202eé\ufffd"
        self.trace = self.dir / f"{markup}\x07"
        trace = Trace()
        trace.define(THREAD, (10, 11), lambda index: sized(
            varuint(index, 1) + string(b"T" + raw) + varuint(2, 10, 3, 11)))
        trace.process(b"P" + raw)
        trace.mapping(1, 0x1000, 0x2000, markup, [(MAIN, MAIN + 1, b"F" + raw)])
        trace.sample(MAIN)
        trace.event(b"V" + raw, b"E" + raw)
        browser = self.open(trace.end())
        self.assertTrue(self.text("h1").endswith(f"{markup}\\x07"))
        self.assertEqual(self.table()[0][3:], [f"F{shown}", markup])
        self.assertEqual(browser.each(".group .label", "it.title"),
                         [f"P{shown} · T{shown} 11", f"V{shown}/E{shown}"])
        browser.mouse("Moved", *self.in_flame(0.5, 2))
        self.assertEqual(self.text("#tip b"), f"F{shown}")
        self.assertEqual(browser.value("[document.scripts.length, document.images.length]"), [1, 0])

    def test_the_policy_refuses_other_scripts_and_loads(self):
        browser = self.open(two_phases().end())
        with self.assertRaisesRegex(RuntimeError, "TrustedHTML"):
            browser.value("document.body.innerHTML = '<b>'")
        self.assertFalse(browser.value("fetch('data:,').then(() => true, () => false)"))
        self.assertRegex(str(browser.complaints()), "Content Security Policy")
        self.open()

    def test_loss_and_cuts_are_told(self):
        self.open(two_phases().end())
        self.assertEqual(self.text("#warnings"), "")
        trace = app()
        for ms in range(1, 101):
            stack = (MAIN, TRUNCATED) if ms <= 20 else (MAIN, BROKEN) if ms <= 25 else (MAIN,)
            trace.thread_sample(2, stack=stack, time=ms * MS, lost=1234 * (ms == 73))
        self.open(trace.data)
        self.assertEqual(self.browser.texts("#warnings b"), [
            "Events and samples lost: 1,234.", "The trace is incomplete.",
            "Stacks cut short: 20 samples (20.0%).", "Stacks broken: 5 samples (5.0%)."])
        self.assertEqual(self.lanes()[-1], ["Lost events", "", "1,234"])
        self.assertEqual(self.bars("loss"), [[14]])

    def test_a_page_that_was_cut_says_so(self):
        browser, page = self.open(two_phases().end()), self.dir / "page.html"
        page.write_bytes(page.read_bytes()[:-100])
        browser.open(page.as_uri(), "/cannot/.test(document.getElementById('waiting').textContent)")
        self.assertEqual(browser.texts("h2"), [])
        self.assertIn("its file is incomplete", self.text("#waiting"))

    def test_without_samples_it_says_so(self):
        trace = Trace()
        self.open(trace.end())
        self.assertEqual(self.text("#warnings b"), "This trace has no CPU samples.")
        self.assertEqual(self.browser.texts("h2"), [])
        trace.event("Acme", "request")
        self.open(trace.end())
        self.assertEqual((self.browser.texts("h2"), self.lanes()[0][0]), (["Timeline"], "request"))

    def test_a_wait_is_drawn_over_the_time_that_it_took(self):
        trace = app()
        trace.event("Universal.Events", "cswitch", varuint(250 * MS), [("Value", 21)], id=2,
                    stack=(WRITE, PARSE, MAIN), time=750 * MS)
        trace.event("Acme", "request", time=1000 * MS)
        self.open(trace.end(), "--profile", "off-cpu")
        self.assertEqual(self.bars("threads")[1], [10, 11, 12, 13, 14])
        self.assertEqual(self.table()[0], ["100.0%", "100.0%", "250 ms", "parse", "app"])

    def test_a_diff_shows_what_grew_and_what_shrank(self):
        old = app("app-1.0", "/bin/app-1.0")
        for stack in [(PARSE, MAIN)] * 8 + [(COPY, MAIN)] * 2:
            old.sample(*stack)
        (self.dir / "old.nettrace").write_bytes(old.end())
        browser = self.open(two_phases().end(), "--diff", "old.nettrace")
        self.assertRegex(self.text("h1"), r"old\.nettrace → .*trace\.nettrace")
        self.assertEqual(self.table()[:2], [["−50.0", "−20.0", "80.0%", "30.0%", "parse", "app"],
                                            ["+30.0", "+40.0", "0.0%", "30.0%", "render", "app"]])
        shrank, grew = self.pixel(0.5, 2), self.pixel(0.9, 2)
        self.assertTrue(shrank[2] > shrank[0] and grew[0] > grew[2], (shrank, grew))
        browser.click("#side-old")
        browser.drag(self.in_flame(0.9, 2))
        self.assertEqual(self.text("#frame"),
                         "memcpy libc.so.6 · 0 samples, 0.0% · was 2 samples, 20.0% (−20.0)")

    def test_too_many_threads_share_a_lane(self):
        trace = app()
        for tid in range(1100):
            trace.thread_sample(2, stack=(MAIN,), tid=tid)
        browser = self.open(trace.end())
        self.assertEqual(self.selves(), {"main": 1100})
        browser.click("#lanes > .link")
        names = browser.value(
            "[...document.querySelectorAll('#timeline .name')].map(it => it.textContent)")
        self.assertEqual(names, ["CPU", *["app"] * 1000, "[all others]"])

    def test_too_many_names_keep_the_total(self):
        trace = app()
        for at in range(0x10000, 0x10000 + 300):
            trace.mapping(at, at, at + 1, "/bin/long", [(at, at + 1, f"{at:x<60000}")])
            trace.sample(at)
        self.open(trace.end())
        self.assertEqual(self.table()[0][2:4], ["20", "[other functions]"])
        self.assertEqual(self.text("#warnings b"), "Too many names for one page.")
