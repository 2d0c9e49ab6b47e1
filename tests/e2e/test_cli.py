"""The commands that read a trace, on traces built by hand."""

import json
import random
import re
import select
import struct
import subprocess
import uuid
from decimal import Decimal

from harness import RINGTRACE, ROOT, Case
from nettrace import (LABELS, REMOVE_THREAD, SEQUENCE_POINT, START, THREAD, Trace, members, sized,
                      string, utf16, varuint)

KERNEL = 0xFFFFFFFF81000000
READERS = [["info"], ["info", "--json"], ["dump"], ["dump", "--json"], ["report"],
           ["convert", "--format", "folded"]]
GUID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
# A field's type, its bytes and its value.
FIELDS = {
    "bool32": (3, b"\1\0\0\0", True),
    "bool8": (26, b"\0", False),
    "unit16": (4, b"\xe9\0", "é"),
    "unit8": (23, b"x", "x"),
    "i8": (5, b"\x80", -128),
    "u8": (6, b"\xff", 255),
    "i16": (7, b"\0\x80", -32768),
    "u16": (8, b"\xff\xff", 65535),
    "i32": (9, struct.pack("<i", -2**31), -2**31),
    "u32": (10, b"\xff" * 4, 2**32 - 1),
    "i64": (11, struct.pack("<q", -2**63), -2**63),
    "u64": (12, b"\xff" * 8, 2**64 - 1),
    "f32": (13, struct.pack("<f", 0.1), 0.1),
    "f64": (14, struct.pack("<d", 0.1 + 0.2), 0.1 + 0.2),
    "nan": (14, struct.pack("<d", float("nan")), "NaN"),
    "infinity": (13, struct.pack("<f", float("-inf")), "-Infinity"),
    "date": (16, struct.pack("<Q", 116444736000000000 + 864000000001),
             "1970-01-02T00:00:00.0000001Z"),
    "guid": (17, GUID.bytes_le, str(GUID)),
    "text": (18, utf16("Zoë 日本 🦀 \ud800!"), "Zoë 日本 🦀 \ufffd!"),
    "varint": (20, varuint(2**64 - 1), -2**63),
    "varuint": (21, varuint(300), 300),
    "bytes": (b"\x13\x06", sized(b"\0\xff"), [0, 255]),
    "utf8": (b"\x13\x17", sized("é".encode() + b"\xed\xa0\x80"), "é\ufffd\ufffd\ufffd"),
    "texts": (b"\x13\x12", b"\2\0" + utf16("a") + utf16(""), ["a", ""]),
    "fixed": (b"\x16\x07\2\0", b"\1\0\xff\xff", [1, -1]),
    "objects": (b"\x13\1" + members([("a", 21), ("b", b"\1" + members([("c", 5)]))]),
                b"\1\0\7\xfe", [{"a": 7, "b": {"c": -2}}]),
}


def profile():
    trace = Trace()
    trace.process("shop")
    trace.mapping(1, 0x1000, 0x2000, "/usr/bin/shop", offset=0x5000, symbols=[
        (0x1000, 0x1100, "main"), (0x1100, 0x1200, "walk"), (0x1200, 0x1300, "hash")])
    trace.mapping(2, KERNEL, KERNEL + 0x1000, "vmlinux", [(KERNEL, KERNEL + 16, "sys_read")])
    return trace


class Reading(Case):
    def save(self, trace):
        self.trace.write_bytes(trace.end())

    def one_event(self, payload, fields):
        trace = Trace()
        trace.event("P", "e", payload, fields)
        self.save(trace)
        return self.dump()[0]


class Events(Reading):
    def test_info(self):
        trace = Trace([("Host", "café")])
        trace.event("B", "one")
        trace.event("B", "one", b"\1", [("other layout", 6)], id=2, lost=4)
        trace.event("A", "", id=7)
        trace.sample(1)
        self.save(trace)
        self.assertEqual(self.info(), {
            "format": "nettrace 6", "complete": True, "bytes": len(trace.end()),
            "start_utc": "2024-02-29T23:59:58.250Z", "start_ns": START, "duration_ns": 5000,
            "events": 6, "samples": 1, "lost": 4, "header": {"Host": "café"},
            "providers": {"A": {"EventID(7)": 1}, "B": {"one": 2}, "Universal.Events": {"cpu": 1},
                          "Microsoft-DotNETCore-SampleProfiler": {"ThreadSample": 2}}})
        result = self.ringtrace("info", self.trace)
        self.assertRegex(result.stdout, r"(?s)Events +6\nSamples +1\nLost +4\n.*\nB\n +2  one\n")
        self.assertIn("4 events were lost", result.stderr)

    def test_dump_is_in_time_order(self):
        trace = Trace(ticks_per_second=10**7)
        for tid, time in (1, 20), (1, 30), (2, 10), (2, 20):
            trace.event("P", "e", bytes([time]), [("n", 6)], tid=tid, time=time)
        self.save(trace)
        self.assertEqual(self.dump(), [
            {"time_ns": time * 100, "pid": 10, "tid": tid, "cpu": 3, "provider": "P", "event": "e",
             "fields": {"n": time}, "stack": []}
            for tid, time in [(2, 10), (1, 20), (2, 20), (1, 30)]])
        self.assertEqual(self.ringtrace("dump", self.trace).stdout.split()[:5],
                         ["0.000001000", "10/2", "[003]", "P/e", "n=10"])

    def test_every_field_type(self):
        row = self.one_event(b"".join(data for _, data, _ in FIELDS.values()),
                             [(name, kind) for name, (kind, _, _) in FIELDS.items()])
        self.assertEqual(row["fields"], {name: value for name, (_, _, value) in FIELDS.items()})
        self.assertNotIn("payload", row)

    def test_locations(self):
        row = self.one_event(struct.pack("<6H", 4, 4, 12, 2, 5, 6) + b"hi",
                             [("relative", b"\x18\x08"), ("absolute", b"\x19\x17")])
        self.assertEqual(row["fields"], {"relative": [5, 6], "absolute": "hi"})
        self.assertNotIn("payload", row)

    def test_floats_read_back_exactly(self):
        data = random.Random(1).randbytes(8000) + struct.pack("<dd", -0.0, 5e-324)
        fields = self.one_event(struct.pack("<H", 1002) + data + struct.pack("<H", 2004) + data,
                                [("d", b"\x13\x0e"), ("f", b"\x13\x0d")])["fields"]
        for code, values in fields.items():
            for (written,), read in zip(struct.iter_unpack(code, data), values, strict=True):
                if written == written:
                    self.assertEqual(struct.pack(code, float(read)), struct.pack(code, written))

    def test_a_payload_that_does_not_fit_its_schema_is_kept(self):
        for kind in 12, 18, 99, b"\x13\x0c", b"\x19\x06":
            row = self.one_event(b"\7\1\2\3\4", [("a", 6), ("b", kind)])
            self.assertEqual((row["fields"]["a"], row["payload"]), (7, [7, 1, 2, 3, 4]))
        self.assertEqual(self.one_event(b"\7", [])["payload"], [7])

    def test_values_cannot_be_made_from_nothing(self):
        row = self.one_event(b"", [("bomb", b"\x16" * 8 + b"\1\0\0" + b"\xff\xff" * 8)])
        self.assertLess(len(json.dumps(row)), 1000)

    def test_blocks_that_we_do_not_write(self):
        trace = Trace(pointer="I")
        trace.block(LABELS, struct.pack("<IIBQ", 1, 1, 0x84, 7))
        trace.block(200, b"from a later minor version")
        trace.event("P", "before", stack=[0x10, 0xFFFFFFFF])
        trace.block(REMOVE_THREAD, varuint(trace.thread(10, 11), 6))
        trace.block(SEQUENCE_POINT, struct.pack("<QII", START + 1000, 2, 0))
        trace.ids, trace.sequences = {}, {}
        trace.event("P", "after", tid=12, stack=[0x20])
        self.save(trace)
        self.assertEqual([(row["event"], row["tid"], row["stack"]) for row in self.dump()],
                         [("before", 11, ["0x10", "0xffffffff"]), ("after", 12, ["0x20"])])
        self.assertEqual(self.info()["lost"], 5)

    def test_labels(self):
        trace = Trace()
        trace.block(LABELS, struct.pack("<II", 1, 1) + b"\1" + GUID.bytes_le + b"\2" + bytes(15)
                    + b"\7" + b"\5" + string("k\x1b") + string("v") + b"\x86" + string("n")
                    + varuint(5))
        trace.event("P", "labelled")
        trace.data = trace.data[:-8] + struct.pack("<II", 1, 0)
        trace.event("P", "plain")
        self.save(trace)
        labelled, plain = self.dump()
        self.assertEqual({key: labelled[key] for key in labelled.keys() - plain.keys()}, {
            "activity_id": str(GUID), "related_activity_id": str(uuid.UUID(int=7)),
            "labels": {"k\x1b": "v", "n": -3}})
        self.assertIn(f'P/labelled activity:"{GUID}" related:"{uuid.UUID(int=7)}" '
                      'labels:{"k\\u001B":"v","n":-3}\n', self.ringtrace("dump", self.trace).stdout)

    def test_a_nameless_object_stands_for_its_members(self):
        inner = b"\1" + members([("b", 6)])
        row = self.one_event(b"\1\2\3", [("", b"\1" + members([("a", 6), ("", inner)])), ("c", 6)])
        self.assertEqual(row["fields"], {"a": 1, "": {"b": 2}, "c": 3})
        self.assertIn('P/e a=1 ={"b":2} c=3\n', self.ringtrace("dump", self.trace).stdout)

    def test_columns_are_as_printf_makes_them(self):
        trace = Trace()
        rows = [(-1_500_000_000, 0, 0), (-7, 0, 1), (7, 1234567, 1000000), (2**62, 2**63, 2**63)]
        for time, pid, tid in rows:
            trace.event("P", "e", time=time, pid=pid, tid=tid)
        self.save(trace)
        self.assertEqual(self.ringtrace("dump", self.trace).stdout.splitlines(), [
            f"{Decimal(time) / 10**9:14.9f} {pid:7}/{tid:<7} [003] P/e" for time, pid, tid in rows])

    def test_origins_and_stacks_stay_right_when_there_are_too_many_to_keep(self):
        trace = Trace()
        stacks = [range(first, first + 500) for first in [*range(1000, 1300), 1000, 1299]]
        for stack in stacks:
            trace.event("P", f"e{stack[0] % 2}", stack=stack, tid=stack[0] % 3)
        self.save(trace)
        self.assertEqual([(row["event"], row["tid"], row["stack"]) for row in self.dump()],
                         [(f"e{stack[0] % 2}", stack[0] % 3, list(map(hex, stack)))
                          for stack in stacks])

    def test_events_from_a_pipe_show_before_it_ends(self):
        trace = Trace()
        trace.event("P", "early")
        trace.block(SEQUENCE_POINT, struct.pack("<QII", START + 1000, 0, 0))
        dump = self.start(RINGTRACE, "dump", "-", stdin=subprocess.PIPE, text=False)
        dump.stdin.write(trace.data)
        dump.stdin.flush()
        self.assertTrue(select.select([dump.stdout], [], [], 60)[0])
        self.assertIn(b"P/early", dump.stdout.readline())
        dump.stdin.write(bytes(4))
        self.assertEqual(self.finish(dump).stderr, b"")

    def test_text_from_a_trace_stays_text(self):
        nasty = "\x1b[2J\n\r\x7f\x9b\u202e\"\\;"
        raw = nasty.encode() + b"\xff\xc0\x80"
        trace = Trace([(raw, raw)])
        trace.process(raw)
        trace.mapping(1, 0, 100, raw, [(0, 10, raw)])
        trace.sample(5, 50)
        trace.event(raw, raw, utf16(nasty), [(raw, 18)])
        trace.block(THREAD, sized(varuint(99, 4) + string("ringtrace.Cut") + string(raw)))
        self.save(trace)
        for command in READERS:
            result = self.ringtrace(*command, self.trace, text=False)
            for output in result.stdout, result.stderr:
                self.assertTrue(output.decode().replace("\n", "").isprintable(), output)
        name = nasty + "\ufffd" * 3
        self.assertEqual(self.dump()[-1]["fields"], {name: nasty})
        self.assertEqual(self.info()["cause"], name)
        self.assertEqual([len(stack) for stack in self.folded()], [3])


class Profiles(Reading):
    def test_names(self):
        trace = profile()
        trace.sample(KERNEL + 15, 0x1200, 0x11FF, 0x1000)
        trace.sample(KERNEL + 16, 0x1300, 0x2000)
        trace.sample(0x1000, pid=20)
        trace.sample()
        self.save(trace)
        self.assertEqual(self.folded(), {
            ("shop", "main", "walk", "hash", "sys_read_[k]"): 1,
            ("shop", "0x2000", "shop+0x5300", "vmlinux+0x10_[k]"): 1,
            ("pid 20", "0x1000"): 1,
            ("shop", "[no stack]"): 1})
        self.assertEqual(self.dump(provider="Universal.Events")[0]["stack"],
                         ["sys_read", "hash", "walk", "main"])

    def test_names_follow_time(self):
        trace = profile()
        stack = KERNEL, 0x1200, 0x1100, 0x1000
        trace.sample(*stack)
        trace.mapping(3, 0x1100, 0x1200, "/lib/plugin.so")
        trace.sample(*stack)
        trace.process("next")
        trace.mapping(4, 0x1000, 0x1100, "/bin/next", [(0x1000, 0x1100, "start")])
        trace.sample(*stack)
        self.save(trace)
        self.assertEqual(self.folded(), {
            ("shop", "main", "walk", "hash", "sys_read_[k]"): 1,
            ("shop", "main", "plugin.so+0x0", "hash", "sys_read_[k]"): 1,
            ("next", "start", "0x1100", "0x1200", "sys_read_[k]"): 1})

    def test_samples_of_other_writers(self):
        dotnet, perf = Trace(), profile()
        for kind in 1, 2, 1:
            dotnet.thread_sample(kind, stack=[1])
            perf.event("Universal.Events", "cpu", b"\1", stack=[1])
        for trace in dotnet, perf:
            self.save(trace)
            self.assertEqual(self.info()["samples"], 3)

    def test_report(self):
        trace = profile()
        for stack in [(0x1200, 0x1100, 0x1100, 0x1000)] * 3 + [(0x1100, 0x1000)]:
            trace.sample(*stack)
        self.save(trace)
        self.assertEqual([line.split() for line in
                          self.ringtrace("report", self.trace).stdout.splitlines()], [
            ["4", "CPU", "samples"], [], ["Self", "Total", "Samples", "Module", "Function"],
            ["75.0%", "75.0%", "3", "shop", "hash"],
            ["25.0%", "100.0%", "1", "shop", "walk"],
            ["0.0%", "100.0%", "0", "shop", "main"]])
        self.assertRegex(self.ringtrace("report", "-n1", self.trace).stdout, "hash\n.* 2 more")

    def test_report_tells_of_loss_and_of_no_samples(self):
        trace = Trace()
        trace.event("P", "e", lost=1234)
        self.save(trace)
        self.assertRegex(self.ringtrace("report", self.trace).stdout,
                         r"no CPU samples.*\n.*lost: 1,234")

    def test_time_off_the_cpu_stays_apart(self):
        trace = profile()
        trace.sample(0x1200, 0x1000)
        for ticks in 1500, 2_000_000:
            trace.event("Universal.Events", "cswitch", varuint(ticks), id=2,
                        stack=[KERNEL, 0x1100, 0x1000])
        self.save(trace)
        self.assertEqual((self.info()["samples"], self.folded()),
                         (1, {("shop", "main", "hash"): 1}))
        self.assertEqual(
            self.ringtrace("convert", self.trace, "-f", "folded", "--profile", "Off-CPU").stdout,
            "shop;main;walk;sys_read_[k] 2001500\n")
        self.assertRegex(self.ringtrace("report", "--profile=off-cpu", self.trace).stdout,
                         r"^2,001,500 ns off the CPU\n\n.*\n 100.0% +100.0% +2,001,500 +shop +walk")

    def test_off_cpu_ticks_become_nanoseconds(self):
        some, none = Trace(ticks_per_second=1000), profile()
        some.event("Universal.Events", "cswitch", varuint(3))
        for trace, expected in (some, "3,000,000 ns"), (none, "record --off-cpu"):
            self.save(trace)
            self.assertIn(expected,
                          self.ringtrace("report", "--profile=off-cpu", self.trace).stdout)

    def test_convert_sums_files(self):
        first, second = profile(), profile()
        second.mapping(3, 0x7000, 0x8000, "/lib/other.so", [(0x7000, 0x7100, "main")])
        first.sample(0x1000)
        second.sample(0x1001)
        second.sample(0x7000)
        self.save(first)
        (self.dir / "second").write_bytes(second.end())
        self.ringtrace("convert", self.trace, "second", "--format=Folded", "--profile", "cpu",
                       "-o", "out")
        self.assertEqual((self.dir / "out").read_text(), "shop;main 3\n")

    def test_convert_destroys_nothing(self):
        self.save(profile())
        self.ringtrace("convert", self.trace, "-f", "folded", "-o", "./trace.nettrace", status=2)
        self.ringtrace("convert", "missing", "-f", "folded", "-o", self.trace, status=1)
        self.assertEqual(self.trace.read_bytes(), profile().end())

    def test_a_failed_write_fails(self):
        trace = profile()
        trace.sample(0x1000)
        self.save(trace)
        self.assertIn("No space", self.ringtrace(
            "convert", self.trace, "-f", "folded", "-o", "/dev/full", status=1).stderr)
        with open("/dev/full", "w") as full:
            for command in READERS:
                self.assertIn("No space", self.ringtrace(
                    *command, self.trace, stdout=full, status=1).stderr)


class BadInput(Reading):
    def check_ending(self, data, status, message):
        self.trace.write_bytes(data)
        for command in READERS:
            result = self.ringtrace(*command, self.trace, status=status)
            self.assertIn(message, result.stderr)
            self.assertRegex(result.stdout, "main|ThreadSample")
        info = json.loads(self.ringtrace("info", "--json", self.trace, status=status).stdout)
        self.assertEqual((info["complete"], info["samples"]), (False, 1))

    def test_cut(self):
        trace = profile()
        trace.sample(0x1000)
        self.check_ending(trace.data[:-1], 0, f"cut at offset {len(trace.data) - 1}")

    def test_damaged(self):
        trace = profile()
        trace.sample(0x1000)
        offset = len(trace.data) + 24
        trace.ids[THREAD, (10, 11)] = 999
        trace.sample(0x1000)
        self.check_ending(trace.end(), 1, f"at offset {offset}: an event of an undefined thread")

    def test_nesting_has_a_limit(self):
        self.assertEqual(self.one_event(b"\7", [("f", b"\x16" * 15 + b"\6" + b"\1\0" * 15)])
                         ["fields"]["f"], json.loads("[" * 15 + "7" + "]" * 15))
        trace = Trace()
        trace.event("P", "e", b"", [("f", b"\x13" * 60000 + b"\6")])
        self.save(trace)
        self.assertIn("nested too deeply", self.ringtrace("dump", self.trace, status=1).stderr)

    def test_refused_in_one_line(self):
        old = b"\x14\0\0\0!FastSerialization.1"
        for data, message in [
                (b"", "empty"), (b"\x7fELF" + bytes(99), "not a NetTrace file"),
                (b"hi", "not a NetTrace file"), (old, "cut inside its header"),
                (Trace(version=7).end(), "newer ringtrace"),
                (Trace().data[:-1], "cut inside its header"),
                (Trace(ticks_per_second=0).end(), "header is damaged")]:
            self.trace.write_bytes(data)
            for command in READERS:
                result = self.ringtrace(*command, "trace.nettrace", status=1)
                self.assertRegex(result.stderr, rf"\Aringtrace: trace.nettrace: .*{message}.*\n\Z")
                self.assertEqual(result.stdout, "")
        self.trace.unlink()
        self.assertIn("no .nettrace file", self.ringtrace("info", ".", status=1).stderr)
        self.assertIn("No such file", self.ringtrace("info", "missing", status=1).stderr)


class Calls(Case):
    def test_version(self):
        header = (ROOT / "user/include/ringtrace.h").read_text()
        version = re.search(r'RINGTRACE_VERSION "(.*)"', header)[1]
        self.assertEqual(self.ringtrace("--version").stdout, f"ringtrace {version}\n")

    def test_every_command_has_help(self):
        commands = re.findall(r"(?m)^  (\w+)  ", self.ringtrace("--help").stdout)
        self.assertLessEqual({"info", "dump", "report", "convert"}, set(commands))
        for command in commands:
            text = self.ringtrace(command, "--help").stdout
            self.assertIn(f"ringtrace {command}", text.splitlines()[0])
            self.assertEqual(self.ringtrace("help", command).stdout, text)

    def test_wrong_calls(self):
        for call, message in {
                "": "Usage", "reprot": "did you mean 'report'", "frobnicate": "unknown command",
                "info": "needs a trace file", "dump --to 0 a": "later than",
                "dump --jsno a": "did you mean --json", "dump --json=1 a": "takes no value",
                "dump --json -xy a": "unknown option -x", "report a -n": "-n needs a value",
                "report -n x a": "number of rows", "convert a": "--format folded",
                "convert a --format svg": "unknown format 'svg'",
                "convert a -f folded --profile x": "unknown profile"}.items():
            result = self.ringtrace(*call.split(), status=2)
            self.assertIn(message, result.stderr)
            self.assertEqual(result.stdout, "")
