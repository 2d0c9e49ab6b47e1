"""traces.py FOLDER: seeds in every version of the format, with all that the commands look for."""

import struct
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import exports
import request_traces
from nettrace import (METADATA, REMOVE_THREAD, RUNDOWN, RUNTIME, SAMPLES, SEQUENCE_POINT, START,
                      OldTrace, Trace, members, method_payload, sized, string, utf16, varuint)

CHOICES = 27  # of an input's last byte
KEYS = [(f"ringtrace.{key}", "2") for key in ("Host", "Program", "Stream", "Segment", "Before")]


def old(version, **options):
    trace = OldTrace(version, **options)
    fields = [("on", 3), ("box", [("text", 18)]), ("price", 15), *[("list", (9,))] * (version == 5)]
    trace.event("Acme", "sale", bytes(4) + utf16("Zoë") + bytes(16) + b"\1\0abcd", fields, lost=1)
    trace.method(0x1000, "First", rundown=False)
    trace.event(SAMPLES, "", b"\2\0\0\0", id=0, stack=[0x1004, 0x2008])
    if version > 3:
        trace.sequence_point(lost=2)
    trace.method(0x2000, "Main")
    trace.module("Shop.dll")
    trace.event("Microsoft-DotNETCore-EventPipe", "ProcessInfo", utf16('"/bin/a b" c'))
    return trace.end()


def typed():
    trace = exports.Trace(keys=KEYS)
    numbers = [(str(kind), kind) for kind in (*range(3, 15), 16, 17, 20, 21, 23, 26)]
    trace.event("Acme", "numbers", b"\1" * 76, numbers, lost=3)
    trace.event("Acme", "lists", b"\1\0a\0\0\0" + b"ab" + struct.pack("<4H", 4, 1, 16, 1) + b"c",
                [("a", b"\x13\1" + members([("s", 18)])), ("f", b"\x16\x17\2\0"),
                 ("r", b"\x18\6"), ("d", b"\x19\x17")],
                labels=trace.labels((5, string("k") + string("v")), (6, string("n") + b"\5"),
                                    (8, bytes(8)), (9, b"\5"), (10, b"\1")))
    trace.counter("rate", "Mean", 1.5)
    trace.block(METADATA, b"\0\0" + sized(varuint(99) + string("A") + b"\1" + string("b") + members([])
                                          + sized(b"\4\1t\6\1k\1v\7" + bytes(16) + b"\x09\1")))
    trace.block(REMOVE_THREAD, varuint(trace.thread(10, 11), 9))
    trace.block(SEQUENCE_POINT, struct.pack("<QII", START + trace.time, 3, 0))
    return trace.end()


def spans(keys=()):
    trace = request_traces.Trace(keys)
    outer = trace.start("request")
    inner = trace.start("miss", outer, named=True)
    trace.run(inner, "search", 1)
    trace.run(outer, "render", 1, tid=12)
    trace.run(outer, "parse", 1)
    trace.wait(inner, "search", 1)
    trace.stop(inner)
    trace.stop(outer)
    return trace.end()


def snapshot(number):
    trace = Trace([("ringtrace.Stream", "s"), ("ringtrace.Segment", str(number)),
                   ("ringtrace.Until", str(START + 2000 * number))])
    trace.sample(0x1000 * number)
    return trace.end()


def hooked():
    trace = Trace()
    trace.process("app")
    trace.sample(0x1010, exports.KERNEL, 0x200)
    for name, block in ("Begin", 0), ("Alloc", 1), ("Alloc", 2), ("Free", 1):
        trace.event("Ringtrace-Allocations", name, struct.pack("<QIQQ", 8, block, 4, 9) + utf16("T"),
                    stack=[0x1010])
    trace.event("Ringtrace-Exceptions", "Throw", utf16("E"), stack=[0x1010])
    return trace.end()


def runtime():
    trace = Trace([("ringtrace.LateNames", "1")])
    bulk = struct.pack("<IIH", 0, 1, 0)
    for id, payload in [(143, method_payload(0x1000, "f")), (1, bytes(18)),
                        (15, bulk[4:] + bytes(25) + utf16("T") + bytes(4)),
                        (18, bulk + struct.pack("<4Q", 8, 24, 0, 1)), (19, bulk + bytes(12)),
                        (2, bytes(10))]:
        trace.event(RUNTIME, "", payload, id=id)
    trace.event("Ringtrace-Code", "Line", struct.pack("<QII", 0x1000, 8, 7) + utf16("f.js"))
    trace.thread_sample(2, stack=[0x1004])
    trace.event(RUNDOWN, "", method_payload(0x1000, "g"), id=144)
    return trace.end()


def lines():
    trace = Trace([("ringtrace.Version", "1")])
    trace.process("app")
    trace.event("Universal.System", "ProcessMappingMetadata",
                varuint(1) + sized(b'{"build_id":"ab","p_vaddr":"0x1"}') + sized(b""), id=5)
    trace.mapping(1, 0x1000, 0x2000, "/app", [(0x1000, 0x1100, "main")])
    trace.event("Ringtrace-Code", "Parameters", struct.pack("<Q", 0x1000) + sized(b"(int)"), id=6)
    trace.event("Ringtrace-Code", "LineTable", struct.pack("<QQ", 7, 0x1000), id=2)
    trace.sample(0x1010, 0x1020)
    for id, payload in [(3, b"\1" + sized(b"f") + sized(b"()") + b"\1"),
                        (4, b"\2" + sized(b"a.c") + sized(bytes(16)) + b"\1\1"),
                        (5, b"\x10" + sized(bytes([1, 2, 3, 1, 2, 4])))]:
        trace.event("Ringtrace-Code", "Row", struct.pack("<Q", 7) + payload, id=id)
    return trace.end()


for number, data in enumerate([old(3), old(4, compressed=False), old(5, pointer="I"), typed(),
                               spans(), hooked(), runtime(), lines(), snapshot(1) + snapshot(2)]):
    for choice in range(CHOICES):
        Path(sys.argv[1], f"built-{number}-{choice}").write_bytes(data + bytes([choice]))
