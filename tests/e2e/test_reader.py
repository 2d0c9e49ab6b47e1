"""Traces of every version, from files, pipes and zstd, and the reader's example."""

import json
import os
import re
import struct
import subprocess
import uuid

from harness import BUILD, RINGTRACE, Case, program
from nettrace import (EVENT, LABELS, PUBLISHED, RUNDOWN, SAMPLES, START, OldTrace, Trace,
                      method_payload, needs_published, string, unzip_published, utf16, varuint)

ACTIVITY, RELATED = uuid.UUID(int=0x0123456789ABCDEF << 64 | 1), uuid.UUID(int=2)
OLD = [(3, True), (4, True), (4, False), (5, True)]


def managed(version=4, pointer="Q", compressed=True):
    """One address has two methods in turn, and only the rundown names the third."""
    trace = OldTrace(version, pointer, compressed)
    trace.method(0x1000, "First", rundown=False)
    trace.event(SAMPLES, "", b"\2\0\0\0", id=0, stack=[0x1004, 0x2008], time=10_000)
    trace.method(0x1000, "Second", rundown=False)
    trace.event(SAMPLES, "", b"\1\0\0\0", id=0, stack=[0x1004, 0x2008], time=20_000)
    trace.method(0x1000, "Second")
    trace.method(0x2000, "Main")
    trace.module("C:\\app\\Shop.dll")
    return trace.end()


MANAGED = [["Acme.Shop.First", "Acme.Shop.Main"], ["Acme.Shop.Second", "Acme.Shop.Main"]]


class ReaderCase(Case):
    def rows(self, data, *arguments, piped=False, **options):
        self.trace.write_bytes(data)
        source = self.start("cat", self.trace).stdout if piped else subprocess.DEVNULL
        done = self.ringtrace("dump", "--json", *arguments, "-" if piped else self.trace,
                              stdin=source, **options)
        self.messages = done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def stacks(self, *arguments, **options):
        return [row["stack"] for row in self.rows(*arguments, **options) if row["stack"]]

    def packed(self, data, *flags):
        return subprocess.run(["zstd", *flags], input=data, capture_output=True, check=True).stdout


class Versions(ReaderCase):
    def test_old_fields_activities_and_times(self):
        fields = [("on", 3), ("box", [("small", 7), ("inner", [("text", 18)])]), ("price", 15)]
        payload = struct.pack("<Ih", 1, -2) + utf16("Zoë😀") + struct.pack("<IIQ", 0x80020000, 0, 5)
        for version, compressed in OLD:
            with self.subTest(version=version, compressed=compressed):
                trace = OldTrace(version, compressed=compressed)
                trace.event("Acme", "sale", payload, fields, time=2500, tid=70_000,
                            activities=ACTIVITY.bytes_le + RELATED.bytes_le)
                trace.event("Acme", "bare", id=2)
                sale, bare = self.rows(trace.end())
                self.assertEqual(sale["fields"], {
                    "on": True, "box": {"small": -2, "inner": {"text": "Zoë😀"}}, "price": "-0.05"})
                self.assertEqual([sale[key] for key in ("time_ns", "pid", "tid")], [2500, 10, 70_000])
                self.assertEqual([sale["activity_id"], sale["related_activity_id"]],
                                 [str(ACTIVITY), str(RELATED)])
                self.assertNotIn("activity_id", bare)
                self.assertEqual(self.messages, "")

    def test_version_5_has_arrays(self):
        trace = OldTrace(5)
        trace.event("Acme", "lists", struct.pack("<H2iH", 2, 3, -1, 1) + utf16("x"),
                    [("numbers", (9,)), ("items", ([("name", 18)],))])
        self.assertEqual(self.rows(trace.end())[0]["fields"],
                         {"numbers": [3, -1], "items": [{"name": "x"}]})

    def test_old_events_come_in_time_order_with_their_loss(self):
        trace = OldTrace(4)
        for tid, time, lost in (11, 3000, 0), (12, 1000, 2), (11, 4000, 3), (12, 2000, 0):
            trace.event("Acme", "tick", tid=tid, time=time, lost=lost)
        trace.sequence_point(lost=4)
        trace.sequences[11] = 0  # a new thread with the same id
        trace.event("Acme", "tick", time=5000)
        self.assertEqual([row["time_ns"] for row in self.rows(trace.end())],
                         [1000, 2000, 3000, 4000, 5000])
        self.assertEqual(self.info()["lost"], 9)

    def test_methods_are_named_in_every_version_and_pointer_size(self):
        for version, compressed in OLD:
            for pointer in "IQ":
                with self.subTest(version=version, compressed=compressed, pointer=pointer):
                    self.assertEqual(self.stacks(managed(version, pointer, compressed)), MANAGED)
        self.assertRegex(self.ringtrace("report", self.trace).stdout, r" Shop\.dll +Acme\.Shop\.Main")

    def test_a_rundown_names_methods_in_version_6_too(self):
        for keys, piped in ([], False), ([("ringtrace.LateNames", "1")], True):
            trace = Trace(keys)
            trace.thread_sample(2, stack=[0x1004])
            trace.event(RUNDOWN, "", method_payload(0x1000, "Main"), id=144)
            self.assertEqual(self.stacks(trace.end(), piped=piped), [["Acme.Shop.Main"]])

    def test_labels(self):
        trace = Trace()
        labels = trace.labels((1, ACTIVITY.bytes_le), (3, bytes(range(16))), (4, b"\1" + bytes(7)),
                              (5, string("user") + string("Zoë")), (6, string("n") + varuint(5)))
        trace.event("Acme", "with", labels=labels)
        trace.event("Acme", "verbose", labels=trace.labels((9, b"\5")))
        trace.block(LABELS, struct.pack("<II", 100, 2) + b"\x7fof a later version")
        trace.event("Acme", "later", labels=101)
        first, *others = self.rows(trace.end())
        self.assertEqual(first["activity_id"], str(ACTIVITY))
        self.assertEqual(first["labels"], {"TraceId": bytes(range(16)).hex(), "user": "Zoë",
                                           "SpanId": "0000000000000001", "n": -3})
        self.assertEqual([row.get("labels") for row in others], [None, None])
        self.assertEqual([row["event"] for row in self.rows(trace.end(), "--providers", "Acme::4")],
                         ["with", "later"])

    @needs_published
    def test_counts_equal_the_published_baselines(self):
        compared = 0
        for path in unzip_published(self.dir):
            info = self.info(path)
            self.assertEqual((info["complete"], info["lost"]), (True, 0), path)
            ours = {f"{provider}/{event}": count for provider, events in info["providers"].items()
                    for event, count in events.items()}
            ours[f"{SAMPLES}/Thread/Sample"] = ours.get(f"{SAMPLES}/ThreadSample")
            ours["TestEventSource0/TestEvent3/24"] = ours.get("TestEventSource0/TestEvent3")
            for baseline in PUBLISHED.glob(f"{os.path.basename(path)}.baseline.txt"):
                for name, count in re.findall(r"^(\S+), (\d+),", baseline.read_text("utf-8-sig"), re.M):
                    if not name.endswith("/GC"):  # a sum of events that TraceEvent cannot name
                        self.assertEqual(ours.get(name), int(count), f"{path}: {name}")
                        compared += 1
        self.assertGreater(compared, 50)


class Sources(ReaderCase):
    def test_files_pipes_and_zstd_are_alike(self):
        data = managed()
        skippable = struct.pack("<II", 0x184D2A50, 1) + b"x"
        for stored in data, self.packed(data), (
                skippable + self.packed(data[:50]) + self.packed(data[50:])):
            for piped in False, True:
                self.assertEqual(self.stacks(stored, piped=piped), MANAGED)
        self.assertEqual([path.name for path in self.dir.iterdir()], [self.trace.name])

    def test_a_packed_pipe_is_read_as_it_comes(self):
        trace = Trace()
        trace.event("Acme", "early")
        trace.block(4, struct.pack("<QII", START + trace.time, 0, 0))
        dump = self.start(RINGTRACE, "dump", "-", stdin=subprocess.PIPE, text=False)
        dump.stdin.write(self.packed(trace.data))
        dump.stdin.flush()
        self.assertIn(b"Acme/early", dump.stdout.readline())
        dump.stdin.write(self.packed(bytes(4)))
        self.assertEqual(self.finish(dump).stderr, b"")

    def test_cut_and_damaged_zstd_give_what_is_sound(self):
        trace = Trace()
        trace.event("Acme", "sound")
        first, rest = self.packed(trace.data), self.packed(bytes(4))
        self.assertEqual(len(self.rows(first + rest[:7])), 1)
        self.assertIn(f"cut at offset {len(trace.data)}", self.messages)
        self.assertEqual(len(self.rows(first + b"junk" + rest, status=1)), 1)
        self.assertIn(f"offset {len(trace.data)}: its zstd data is damaged", self.messages)

    def test_what_cannot_be_read_gets_one_line(self):
        newer = managed().replace(struct.pack("<III", 4, 4, 5), struct.pack("<III", 9, 9, 5), 1)
        for data, words in [(b"PK\3\4" + bytes(40), "zip"), (b"\x1f\x8b\x08" + bytes(40), "gzip"),
                            (b"PERFILE2" + bytes(40), "perf.data"), (self.packed(b""), "empty"),
                            (self.packed(b"some text"), "not a NetTrace file"),
                            (self.packed(managed(), "--long=28"), "zstd -d --long"),
                            (newer, "NetTrace 9"), (managed()[:60], "cut inside its header")]:
            with self.subTest(words):
                self.assertEqual(self.rows(data, status=1), [])
                self.assertRegex(self.messages, f"^[^\n]*{words}[^\n]*\n$")

    def test_an_oversized_old_block_is_refused_unread(self):
        trace = OldTrace(4)
        trace.event("Acme", "sound")
        offset = len(trace.data)
        trace.begin("EventBlock", 2)
        self.assertEqual(len(self.rows(trace.data + b"\xff\xff\xff\x7f\0\0\0\0", status=1)), 1)
        self.assertIn(f"offset {offset}: a block passes the limit of 16 MB", self.messages)


class Ranges(ReaderCase):
    def test_names_outside_the_range_still_serve(self):
        for version in 3, 4:
            self.assertEqual(self.stacks(managed(version), "--from", "15us", "--to", "21us"),
                             MANAGED[1:])
            self.assertEqual(self.stacks(managed(version), "--to", "11us"), MANAGED[:1])

    def test_damage_outside_the_range_does_no_harm(self):
        trace = Trace()
        trace.mapping(1, 0x1000, 0x2000, "/bin/shop", [(0x1000, 0x1010, "main")])
        trace.block(EVENT, struct.pack("<HHQQ", 20, 1, START + 3000, START + 4000) + b"\xff" * 50)
        trace.event("Acme", "inside", stack=[0x1004], time=9000, lost=7)  # the damaged rows
        self.assertEqual(self.stacks(trace.end(), "--from", "5us"), [["main"]])
        self.assertEqual(self.messages, "")
        self.rows(trace.end(), status=1)


class BadInput(ReaderCase):
    def test_a_second_trace_block_of_any_version_is_damage(self):
        trace = OldTrace(4)
        trace.event("Acme", "sound")
        offset = len(trace.data)
        trace.begin("Trace", 2)
        self.assertEqual(len(self.rows(trace.end(), status=1)), 1)
        self.assertIn(f"damaged at offset {offset}: a second trace block", self.messages)

    def test_a_date_is_kept_from_1970_to_2106(self):
        for year, expected in (0, "1970-01-01"), (65535, "2106-02-07"):
            self.trace.write_bytes(Trace().end().replace(struct.pack("<H", 2024),
                                                         struct.pack("<H", year), 1))
            self.ringtrace("convert", self.trace, "-o", "copy.nettrace")
            self.assertEqual(self.info(self.dir / "copy.nettrace")["start_utc"][:10], expected)

    def mutate(self, data, events):
        self.trace.write_bytes(data)
        read, *endings = map(int, self.call(program("mutate"), self.trace).stdout.split())
        self.assertEqual(read, events)
        return endings

    def test_old_versions_cut_at_every_byte_and_mutated(self):
        for version, compressed in OLD:
            with self.subTest(version=version, compressed=compressed):
                trace = OldTrace(version, "I" if version == 5 else "Q", compressed)
                trace.method(0x1000, "Main", rundown=False)
                trace.event("A", "b", bytes(22), [("c", [("d", 18), ("e", 15)]),
                                                  ("f", (9,) if version == 5 else 9)],
                            stack=[0x1004], activities=ACTIVITY.bytes_le * 2, time=6000)
                if version > 3:
                    trace.sequence_point(lost=1)
                trace.module("Shop.dll")
                self.assertTrue(all(self.mutate(trace.end(), 3)))

    def test_version_6_and_zstd_cut_at_every_byte_and_mutated(self):
        trace = Trace(keys=[("ringtrace.LateNames", "1")])
        trace.mapping(1, 0x1000, 0x2000, "/bin/shop", [(0x1000, 0x1010, "main")])
        trace.event("A", "b", b"\1\0\7\0", [("c", bytes([19, 8]))], stack=[0x1004], time=6000,
                    labels=trace.labels((1, bytes(16)), (3, bytes(16)), (5, b"\1k\1v"), (7, b"\1")))
        self.assertTrue(all(self.mutate(trace.end(), 3)))
        self.assertTrue(any(self.mutate(self.packed(trace.end()), 3)))


class Example(Case):
    def test_it_prints_events_and_stacks(self):
        example = BUILD / "examples" / "print_events"
        self.trace.write_bytes(managed())
        self.assertIn(f"10000 {SAMPLES}/ThreadSample Type=2\n\tAcme.Shop.First\n\tAcme.Shop.Main\n",
                      self.call(example).stdout)
        self.assertEqual(self.call(example, example, status=1).stderr, "not a NetTrace file\n")
