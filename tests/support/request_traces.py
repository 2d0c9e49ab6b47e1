"""Traces with spans whose every time and sample is known."""

import struct
from collections import namedtuple

import nettrace
from nettrace import utf16, varuint

MS = 10**6
FUNCTIONS = ["main", "parse", "search", "rebuild", "render", "idle"]
Span = namedtuple("Span", "name root id parent start trace_id named")


def activity(span):
    return struct.pack("<QQ", span.root, span.id)


class Trace(nettrace.Trace):
    def __init__(self, keys=()):
        super().__init__([("ringtrace.SampleHz", "1000"), *keys])
        self.data, self.spans = bytearray(self.data), 0
        self.process("app")
        self.mapping(1, 0x1000, 0x2000, "/bin/app", [
            (0x1000 + 0x100 * i, 0x1100 + 0x100 * i, name) for i, name in enumerate(FUNCTIONS)])

    def edge(self, span, opcode, payload=b"", fields=(), **where):
        if span.named:
            payload, fields = payload + utf16(span.name), [*fields, ("Name", 18)]
        labels = [(1, activity(span)), (3, span.trace_id.to_bytes(16, "big")),
                  (4, struct.pack("<Q", span.id)), (7, bytes([opcode]))]
        self.event("Ringtrace-Spans" if span.named else "App",
                   ("Span" if span.named else span.name) + ["Start", "Stop"][opcode - 1], payload,
                   fields, labels=self.labels(*labels, *[(2, activity(span.parent))] if span.parent
                                              else []), **where)

    def start(self, name, parent=None, *, named=False, written=True, **where):
        self.spans += 1
        span = Span(name, parent.root if parent else self.spans, self.spans, parent, self.time,
                    parent.trace_id if parent else 0xabc000 + self.spans, named)
        if written:
            self.edge(span, 1, time=self.time, **where)
        return span

    def stop(self, span, after=0, **where):
        self.time += after
        self.edge(span, 2, struct.pack("<Q", self.time - span.start), [("DurationNs", 12)],
                  time=self.time, **where)

    def within(self, span, function, provider, name, payload, fields=(), **where):
        self.event(provider, name, payload, fields,
                   stack=(0x1010 + 0x100 * FUNCTIONS.index(function), 0x1010),
                   labels=self.labels((1, activity(span))) if span else 0, **where)

    def run(self, span, function, ms, **where):
        """A sample for each ms."""
        for _ in range(ms):
            self.within(span, function, "Universal.Events", "cpu", b"\1", [("Value", 21)],
                        time=self.time + MS, **where)

    def wait(self, span, function, ms):
        self.within(span, function, "Universal.Events", "cswitch", varuint(ms * MS),
                    [("Value", 21)], id=2, time=self.time + ms * MS)


def served():
    """20 requests of 6 ms; the 8th and the 16th rebuild for 60 ms more. Then a slow backup."""
    trace = Trace()
    for number in range(1, 21):
        request = trace.start("request")
        trace.run(request, "parse", 1)
        query = trace.start("query", request)
        trace.run(query, "search", 2, tid=12)
        if number % 8 == 0:
            miss = trace.start("cache miss", query, named=True)
            trace.run(miss, "rebuild", 60)
            trace.stop(miss)
        trace.wait(query, "search", 1)
        trace.stop(query, tid=12)
        trace.run(request, "render", 2)
        trace.stop(request)
        trace.run(None, "idle", 1)
    backup = trace.start("backup")
    trace.run(backup, "render", 55)
    trace.stop(backup)
    return trace
