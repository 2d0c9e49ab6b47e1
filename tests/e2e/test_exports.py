"""What each export holds. tests/interop/test_exports.py has their consumers open them."""

import gzip
import json
import struct
from collections import Counter

import nettrace
from exports import ACTIVITY, KERNEL, Trace, busy, speedscope_stacks, stacks_of, views
from harness import Case, heavy
from nettrace import members, sized, string, utf16, varuint

FORMATS = "folded", "speedscope", "pprof", "chrome", "nettrace", "nettrace4"
FLAME_TRACKS = 1 << 30


def flame_stacks(rows):
    stacks, callers = Counter(), []
    for row in sorted((row for row in rows if row["ph"] == "X" and row["tid"] > FLAME_TRACKS),
                      key=lambda row: (row["tid"], row["ts"], -row["dur"])):
        callers = [caller for caller in callers if caller["tid"] == row["tid"]
                   and caller["ts"] + caller["dur"] > row["ts"]]
        assert all(row["ts"] + row["dur"] <= caller["ts"] + caller["dur"] for caller in callers)
        names, (weight,) = tuple(caller["name"] for caller in callers), row["args"].values()
        stacks[names] -= weight
        stacks[(*names, row["name"])] += weight
        callers.append(row)
    return +stacks


class Exports(Case):
    def save(self, trace, name="trace.nettrace"):
        (self.dir / name).write_bytes(trace.end())
        return self.dir / name

    def convert(self, format, *arguments):
        out = self.dir / f"out.{format}"
        self.ringtrace("convert", "--format", format, "-o", out, *(arguments or [self.trace]))
        return out

    def chrome(self, *arguments):
        return json.loads(self.convert("chrome", *arguments).read_text())["traceEvents"]

    def shown(self, trace, *keys):
        return [tuple(row.get(key) for key in keys) for row in self.chrome(self.save(trace))]


class Totals(Exports):
    def check(self, arguments):
        expected, profile = stacks_of(self, *arguments), arguments[arguments.index("--profile") + 1]
        document = json.loads(self.convert("speedscope", *arguments).read_text())
        self.assertEqual(speedscope_stacks(document), expected)
        for format in "nettrace", "nettrace4":
            copy = self.convert(format, *arguments)
            self.assertEqual(stacks_of(self, copy, "--profile", profile), expected, format)
        return expected

    def test_every_profile_and_filter(self):
        for arguments in views(self.save(busy())):
            with self.subTest(arguments[1:]):
                self.assertEqual(self.check(arguments), flame_stacks(self.chrome(*arguments)))

    def test_merged_files_whose_pids_and_mapping_ids_clash(self):
        files = self.save(busy()), self.save(busy(("bank", "vault")), "other.nettrace")
        for profile in "cpu", "off-cpu":
            self.check([*files, "--profile", profile])
        self.assertEqual({stack[0] for stack in self.folded(self.convert("nettrace", *files))},
                         {"shop", "till", "bank", "vault"})

    def test_ticks_that_are_not_nanoseconds(self):
        self.check([self.save(busy(ticks_per_second=10**7)), "--profile", "off-cpu"])

    def test_a_merge_with_dotnet_keeps_both_kinds_of_sample(self):
        dotnet = Trace()
        for step in range(20):
            dotnet.thread_sample(1, pid=30, tid=31, stack=[0x7000], time=step * 10**6)
        expected = self.check([self.save(busy()), self.save(dotnet, "dotnet"), "--profile", "cpu"])
        self.assertEqual(sum(expected.values()), 120)

    def test_a_range_that_opens_with_the_end_of_a_burst(self):
        self.check([self.save(busy()), "--profile", "cpu", "--from", "7.5ms"])


class Copies(Exports):
    def test_a_copy_has_every_event_and_its_loss(self):
        self.save(busy())
        copy = self.convert("nettrace")
        self.assertEqual(self.dump(copy), self.dump())
        for path in copy, self.convert("nettrace4"):
            self.assertEqual((self.info(path)["lost"], self.info(path)["complete"]), (45, True))

    def test_a_subset_has_its_names_and_its_own_loss(self):
        self.save(busy())
        subset = self.convert("nettrace", self.trace, "--from", "25ms", "--to", "55ms")
        self.assertEqual(self.dump(subset, "Shop"), self.dump(provider="Shop")[3:6])
        self.assertEqual(self.info(subset)["lost"], 3 + 4 + 5)

    def test_loss_after_the_last_event_and_past_32_bits(self):
        trace = Trace()
        for tid in 11, 12, 13:
            trace.event("Shop", "order", tid=tid, lost=2_000_000_000)
        trace.block(nettrace.SEQUENCE_POINT, struct.pack("<QII", nettrace.START + 9000, 0, 1)
                    + varuint(trace.thread(10, 11), 2_000_000_008))
        self.save(trace)
        for format in "nettrace", "nettrace4":
            self.assertEqual(self.info(self.convert(format))["lost"], 6_000_000_007)

    @heavy
    def test_stacks_on_both_sides_of_a_sequence_point(self):
        trace = Trace()
        for step in range(80):
            trace.event("Shop", "blob", bytes(60000), stack=[0x1000 + step % 3])
        trace.event("Shop", "blob", bytes(65500))
        self.save(trace)
        for format in "nettrace", "nettrace4":
            copy = self.convert(format)
            self.assertEqual([row["stack"] for row in self.dump(copy)],
                             [[hex(0x1000 + step % 3)] for step in range(80)])
            self.assertEqual(self.info(copy)["lost"], 1)

    def test_every_type(self):
        point = b"\1" + members([("x", 20), ("tag", b"\x13\x17")])
        trace = Trace()
        trace.typed("Shop", "all", varuint(300, 5) + b"\2\0" + b"\3" + sized("é") + b"\4" + sized("")
                    + b"ab\0\0" + struct.pack("<HH", 4, 4) + struct.pack("<HH", 29, 2) + b"\7\0\x08\0"
                    + b"hi",
                    [("u", 21), ("i", 20), ("points", b"\x13" + point), ("fixed", b"\x16\x17\4\0"),
                     ("near", b"\x18\x08"), ("far", b"\x19\x17")])
        self.save(trace)
        expected = {"u": 300, "i": -3, "points": [{"x": -2, "tag": "é"}, {"x": 2, "tag": ""}],
                    "fixed": "ab", "near": [7, 8], "far": "hi"}
        for path in self.trace, self.convert("nettrace"), self.convert("nettrace4"):
            self.assertEqual(self.dump(path)[0]["fields"], expected)

    def test_labels(self):
        trace = Trace()
        trace.typed("Shop", "order", labels=b"\1" + ACTIVITY + b"\2" + ACTIVITY[::-1] + b"\3"
                    + ACTIVITY + b"\4" + bytes(range(8)) + b"\5" + string("user") + string("Zoë")
                    + b"\6" + string("n") + b"\3" + b"\x89\2")
        trace.typed("Shop", "order")
        self.save(trace)
        rows = self.dump()
        self.assertIn("Zoë", json.dumps(rows[0], ensure_ascii=False))
        self.assertEqual(self.dump(self.convert("nettrace")), rows)
        old = [json.dumps(row) for row in self.dump(self.convert("nettrace4"))]
        for guid in "03020100-0504-0706-0809-0a0b0c0d0e0f", "0c0d0e0f-0a0b-0809-0706-050403020100":
            self.assertEqual([guid in row for row in old], [True, False])

    def test_32_bit_pointers(self):
        trace = Trace(pointer="I")
        trace.mapping(1, 0x1000, 0x2000, "/bin/small", [(0x1000, 0x1100, "main")])
        trace.sample(0x1010, 0x1020)
        self.save(trace)
        for format in "nettrace", "nettrace4":
            self.assertEqual(stacks_of(self, self.convert(format)), {("main", "main"): 1})


class Chrome(Exports):
    def test_events_are_instants_and_loss_is_shown(self):
        rows = [row for row in self.chrome(self.save(busy())) if row["ph"] == "I"]
        self.assertEqual([row["args"]["id"] for row in rows if row["name"] == "order"],
                         list(range(0, 100, 10)))
        self.assertEqual(sum(row["args"].get("count", 0) for row in rows), 45)

    def test_pairs_are_slices(self):
        trace = Trace()
        trace.typed("Shop", "order", b"\7", [("id", 6)], opcode=1)
        trace.typed("Shop", "PayStart", id=3)
        trace.typed("Shop", "PayStop", id=4, after=1500)
        trace.typed("Shop", "done", b"\1", [("ok", 6)], id=2, opcode=2)
        self.assertEqual(self.shown(trace, "ph", "name", "ts", "dur", "args"), [
            ("X", "Pay", 2, 1.5, {"start": {}, "stop": {}}),
            ("X", "order", 1, 3.5, {"start": {"id": 7}, "stop": {"ok": 1}})])

    def test_pairs_that_do_not_nest_and_halves(self):
        trace = Trace()
        for name, options in [
                ("a_start", {}), ("b_start", {}), ("a_stop", {}), ("b_stop", {}),
                ("job_start", {"labels": b"\x81" + ACTIVITY}),
                ("job_stop", {"labels": b"\x81" + ACTIVITY, "tid": 12}),
                ("c_start", {}), ("c_stop", {"tid": 12})]:
            trace.typed("Shop", name, opcode=1 + name.endswith("stop"), **options)
        self.assertEqual(self.shown(trace, "ph", "name", "ts"), [
            ("b", "a", 1), ("e", "a", 3), ("X", "b", 2), ("b", "job", 5), ("e", "job", 6),
            ("I", "c_stop", 8), ("I", "c_start", 7)])

    def test_more_starts_than_may_wait(self):
        trace = Trace()
        for _ in range(17000):
            trace.typed("Shop", "begin", opcode=1)
        self.assertEqual(Counter(self.shown(trace, "ph", "name")), {("I", "begin"): 17000})

    def test_counters_are_tracks(self):
        trace = Trace()
        trace.counter("queue", "Mean", 2.5)
        trace.counter("orders", "Increment", 8)
        trace.counter("queue", "Mean", float("nan"))
        texts = {"meterName": "Till", "instrumentName": "open", "tags": "a=b", "lastValue": "3"}
        trace.typed("System.Diagnostics.Metrics", "GaugeValuePublished",
                    b"".join(map(utf16, texts.values())), [(name, 18) for name in texts])
        rows = self.shown(trace, "ph", "name", "args")
        self.assertEqual(rows.pop(2)[0], "I")
        self.assertEqual(rows, [("C", "Shop/queue", {"value": 2.5}),
                                ("C", "Shop/orders", {"per second": 16}),
                                ("C", "Till/open a=b", {"value": 3})])


class BadInput(Exports):
    def test_names_that_are_not_text(self):
        trace = Trace()
        trace.process(b"\xff\x1b")
        trace.mapping(1, 0x1000, 0x2000, b"/\xc3", [(0x1000, 0x1100, b'a\xff"\x1b\n')])
        trace.sample(KERNEL, 0x1010)
        trace.event(b"P\xff", b'"\x1b')
        self.save(trace)
        for format in "speedscope", "chrome":
            self.assertIn('a\\ufffd\\"\\u001b\\n',
                          json.dumps(json.loads(self.convert(format).read_text())))
        self.assertIn('a\ufffd"\x1b\n'.encode(), gzip.decompress(self.convert("pprof").read_bytes()))

    def test_cut_and_empty_traces_give_whole_files(self):
        for data in busy().data[:-999], Trace().end():
            self.trace.write_bytes(data)
            files = {format: self.convert(format) for format in FORMATS}
            gzip.decompress(files["pprof"].read_bytes())
            self.assertIn("traceEvents", json.loads(files["chrome"].read_text()))
            self.assertEqual(speedscope_stacks(json.loads(files["speedscope"].read_text())).total(),
                             self.info()["samples"])
            for format in "nettrace", "nettrace4":
                self.assertEqual(self.info(files[format])["samples"], self.info()["samples"])

    def test_a_full_disk_is_a_failure(self):
        self.save(busy())
        for format in FORMATS:
            done = self.ringtrace("convert", self.trace, "-f", format, "-o", "/dev/full", status=1)
            self.assertIn("No space", done.stderr)
