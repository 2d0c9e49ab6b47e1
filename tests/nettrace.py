"""Builds version 6 traces by hand, with parts of the format that our writer never uses."""

import struct

TRACE, EVENT, METADATA, SEQUENCE_POINT, STACK, THREAD, REMOVE_THREAD, LABELS = range(1, 9)
START = 5_000_000_000
SYSTEM, SAMPLES = "Universal.System", "Microsoft-DotNETCore-SampleProfiler"


def varuint(*values):
    out = bytearray()
    for value in values:
        while value >= 0x80:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def utf8(text):
    return text if isinstance(text, bytes) else text.encode()


def string(text):
    return varuint(len(utf8(text))) + utf8(text)


def sized(data):
    return struct.pack("<H", len(utf8(data))) + utf8(data)


def utf16(text):
    return text.encode("utf-16-le", "surrogatepass") + b"\0\0"


def members(fields):
    """Takes (name, type) pairs; a type is its code or its encoding."""
    return struct.pack("<H", len(fields)) + b"".join(
        sized(string(name) + (bytes([kind]) if isinstance(kind, int) else kind))
        for name, kind in fields)


class Trace:
    """Each event is a block of one uncompressed row."""

    def __init__(self, keys=(), ticks_per_second=10**9, pointer="Q", version=6):
        self.data = b"Nettrace" + struct.pack("<III", 0, version, 0)
        self.pointer, self.ids, self.sequences, self.time = pointer, {}, {}, 0
        self.block(TRACE, struct.pack("<8hqqii", 2024, 2, 4, 29, 23, 59, 58, 250, START,
                                      ticks_per_second, struct.calcsize(pointer), len(keys))
                   + b"".join(string(key) + string(value) for key, value in keys))

    def block(self, kind, data):
        self.data += struct.pack("<I", kind << 24 | len(data)) + data

    def define(self, kind, key, encode):
        if (kind, key) not in self.ids:
            self.ids[kind, key] = len(self.ids) + 1
            self.block(kind, encode(self.ids[kind, key]))
        return self.ids[kind, key]

    def thread(self, pid, tid):
        return self.define(THREAD, (pid, tid), lambda index: sized(varuint(index, 2, pid, 3, tid)))

    def event(self, provider, name, payload=b"", fields=(), *, id=1, pid=10, tid=11, stack=(),
              time=None, lost=0):
        row = string(provider) + varuint(id) + string(name) + members(fields) + sized(b"")
        schema = self.define(METADATA, row, lambda index: b"\0\0" + sized(varuint(index) + row))
        frames = struct.pack(f"<{len(stack)}{self.pointer}", *stack)
        stack_id = self.define(STACK, frames, lambda index: struct.pack(
            "<III", index, 1, len(frames)) + frames) if stack else 0
        thread = self.thread(pid, tid)
        self.sequences[thread] = self.sequences.get(thread, 0) + lost + 1
        self.time = self.time + 1000 if time is None else time
        ticks = START + self.time
        row = struct.pack("<IIQQIIQII", schema, self.sequences[thread], thread, thread, 3,
                          stack_id, ticks, 0, len(payload)) + payload
        self.block(EVENT, struct.pack("<HHQQI", 20, 0, ticks, ticks, len(row)) + row)

    def process(self, name, pid=10):
        self.event(SYSTEM, "ExistingProcess", varuint(pid) + sized(name) + sized(""), id=0, pid=pid)

    def mapping(self, id, start, end, path, symbols=(), offset=0, pid=10):
        self.event(SYSTEM, "ProcessMapping",
                   varuint(id, start, end, offset) + sized(path) + varuint(0), id=3, pid=pid)
        for first, last, name in symbols:
            self.event(SYSTEM, "ProcessSymbol", varuint(0, id, first, last) + sized(name),
                       id=4, pid=pid)

    def sample(self, *stack, pid=10):
        """As the profiler writes the last sample of a burst."""
        self.event("Universal.Events", "cpu", b"\1", [("Value", 21)], pid=pid, stack=stack)
        self.thread_sample(2, stack=stack, pid=pid, time=self.time)
        self.thread_sample(1, pid=pid)

    def thread_sample(self, kind, **options):
        self.event(SAMPLES, "", struct.pack("<i", kind), [("Type", 9)], id=0, **options)

    def end(self):
        return self.data + bytes(4)
