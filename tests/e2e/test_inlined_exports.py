"""Inlined calls and lines in `dump` and the exports. tests/interop has pprof's."""

import json

from exports import speedscope_stacks
from harness import Case
from planted_lines import At, planted

APP, UTIL = "/src/app.cc", "/src/util.h"
MALLOC = 0x1000
SHOP = [
    (5, (At("main", APP, 30, declared=28), At("pay", APP, 10, declared=9), At("hash", UTIL, 3))),
    (1, (At("main", APP, 30, declared=28), At("pay", APP, 10, declared=9), At("hash", UTIL, 4))),
    (2, At("main", APP, 31, declared=28), At("hash", UTIL, 3), MALLOC),
]


class Inlined(Case):
    def setUp(self):
        super().setUp()
        self.trace.write_bytes(planted(SHOP))

    def convert(self, format, *flags):
        return self.ringtrace("convert", self.trace, "-f", format, *flags).stdout

    def places(self, path):
        return [(row["stack"], row["lines"], row.get("inlined"))
                for row in self.dump(path) if row["stack"]]

    def test_dump(self):
        def at(file, line):
            return {"file": file, "line": line}

        places = self.places(self.trace)
        self.assertEqual(places[0], (["hash", "pay", "main"],
                                     [at(UTIL, 3), at(APP, 10), at(APP, 30)], [True, True, False]))
        self.assertEqual(places[-1], (["malloc", "hash", "main"],
                                      [None, at(UTIL, 3), at(APP, 31)], None))
        self.assertRegex(self.ringtrace("dump", self.trace).stdout,
                         rf"\n +hash \(app\) {UTIL}:3 \[inlined\]\n +pay \(app\) {APP}:10 "
                         rf"\[inlined\]\n +main \(app\) {APP}:30\n")

    def test_folded(self):
        self.assertEqual(self.convert("folded"), "p;main;hash;malloc 2\np;main;pay_[i];hash_[i] 6\n")

    def test_speedscope_has_each_function_once(self):
        document = json.loads(self.convert("speedscope"))
        self.assertEqual(document["shared"]["frames"], [
            {"name": "main", "file": APP, "line": 28}, {"name": "pay", "file": APP, "line": 9},
            {"name": "hash", "file": UTIL, "line": 3}, {"name": "malloc", "file": "libc.so.6"}])
        self.assertEqual(document["profiles"][0]["weights"], [6, 2])
        self.assertEqual(speedscope_stacks(document),
                         {("main", "pay", "hash"): 6, ("main", "hash", "malloc"): 2})

    def test_a_chrome_slice_outlasts_a_change_of_line(self):
        rows = json.loads(self.convert("chrome"))["traceEvents"]
        self.assertCountEqual([(row["name"], row["args"]) for row in rows if row["ph"] == "X"], [
            ("main", {"samples": 8, "file": APP, "line": 28}),
            ("pay", {"samples": 6, "file": APP, "line": 9, "inlined": True}),
            ("hash", {"samples": 6, "file": UTIL, "line": 3, "inlined": True}),
            ("hash", {"samples": 2, "file": UTIL, "line": 3}), ("malloc", {"samples": 2})])

    def test_a_copy_keeps_them_under_every_filter(self):
        samples = [row["time_ns"] for row in self.dump() if row["stack"]]
        for flags, part in (([], slice(None)), (["--pid", "10"], slice(None)),
                            (["--providers", "Universal.Events"], slice(None)),
                            (["--from", f"{samples[4]}ns", "--to", f"{samples[7]}ns"], slice(4, 7))):
            self.convert("nettrace", "-o", "copy", *flags)
            self.assertEqual(self.places(self.dir / "copy"), self.places(self.trace)[part], flags)
        self.assertIn("when it is read", self.ringtrace(
            "convert", self.trace, "-o", "copy.nettrace", "--no-inline", status=2).stderr)

    def test_version_4_has_them_as_frames_with_lines(self):
        self.convert("nettrace4", "-o", "copy")
        self.assertEqual(self.places(self.dir / "copy"),
                         [(*place[:2], None) for place in self.places(self.trace)])
        self.convert("nettrace4", "-o", "copy", "--no-inline")
        self.assertEqual(self.places(self.dir / "copy")[0][:2],
                         (["main"], [{"file": APP, "line": 30}]))
