"""Builds traces by hand, with parts of the format that our writer never uses."""

import struct
import unittest
import zipfile

from harness import ROOT

TRACE, EVENT, METADATA, SEQUENCE_POINT, STACK, THREAD, REMOVE_THREAD, LABELS = range(1, 9)
START = 5_000_000_000
SYSTEM, SAMPLES = "Universal.System", "Microsoft-DotNETCore-SampleProfiler"
RUNTIME, RUNDOWN = "Microsoft-Windows-DotNETRuntime", "Microsoft-Windows-DotNETRuntimeRundown"

PUBLISHED = ROOT.parent / "shared" / "traces"
needs_published = unittest.skipUnless(
    any(PUBLISHED.glob("*.zip")), f"needs the test inputs of microsoft/perfview in {PUBLISHED}")


def unzip_published(folder):
    for archive in sorted(PUBLISHED.glob("*.zip")):
        with zipfile.ZipFile(archive) as files:
            yield files.extract(archive.stem, folder)


def dotnet_tracing(trace):
    """The variables that have .NET's runtime trace `Reader work`, by dotnet-trace's defaults."""
    return {"DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(trace),
            "DOTNET_EventPipeConfig": f"Shop:0xffffffffffffffff:5,Lists:0xffffffffffffffff:5,"
                                      f"{SAMPLES}:0:5,{RUNTIME}:0x100003801D:4"}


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

    def schema(self, provider, name, id, fields):
        row = string(provider) + varuint(id) + string(name) + members(fields) + sized(b"")
        return self.define(METADATA, row, lambda index: b"\0\0" + sized(varuint(index) + row))

    def stack(self, addresses):
        frames = struct.pack(f"<{len(addresses)}{self.pointer}", *addresses)
        return self.define(STACK, frames, lambda index: struct.pack(
            "<III", index, 1, len(frames)) + frames) if addresses else 0

    def event(self, provider, name, payload=b"", fields=(), *, id=1, pid=10, tid=11, stack=(),
              time=None, lost=0, labels=0):
        schema, stack_id = self.schema(provider, name, id, fields), self.stack(stack)
        thread = self.thread(pid, tid)
        self.sequences[thread] = self.sequences.get(thread, 0) + lost + 1
        self.time = self.time + 1000 if time is None else time
        ticks = START + self.time
        row = struct.pack("<IIQQIIQII", schema, self.sequences[thread], thread, thread, 3,
                          stack_id, ticks, labels, len(payload)) + payload
        self.block(EVENT, struct.pack("<HHQQI", 20, 0, ticks, ticks, len(row)) + row)

    def labels(self, *labels):
        """Takes (kind, bytes) pairs; returns the list's id."""
        data = b"".join(bytes([kind | 0x80 * (index == len(labels))]) + value
                        for index, (kind, value) in enumerate(labels, 1))
        return self.define(LABELS, data, lambda index: struct.pack("<II", index, 1) + data)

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


def old_members(fields):
    """As members(), but an object is the list of its members."""
    return struct.pack("<I", len(fields)) + b"".join(
        (struct.pack("<I", kind) if isinstance(kind, int) else struct.pack("<I", 1)
         + old_members(kind)) + utf16(name) for name, kind in fields)


def tagged_members(fields):
    """Version 5's, where the tuple (type,) is an array."""
    def encode(kind):
        if isinstance(kind, tuple):
            return struct.pack("<I", 19) + encode(kind[0])
        return struct.pack("<I", kind) if isinstance(kind, int) else encode(1) + tagged_members(kind)

    rows = [utf16(name) + encode(kind) for name, kind in fields]
    return struct.pack("<I", len(rows)) + b"".join(
        struct.pack("<I", len(row) + 4) + row for row in rows)


def method_payload(start, name):
    """Of 16 bytes of code in module 7."""
    return (struct.pack("<QQQIII", 1, 7, start, 16, 0, 0) + utf16("Acme.Shop") + utf16(name)
            + utf16("void  ()"))


class OldTrace:
    """Versions 3 to 5, of process 10 and at 100 ns a tick. Each event is a block of one row."""

    def __init__(self, version, pointer="Q", compressed=True):
        self.version, self.pointer, self.compressed = version, pointer, compressed
        self.schemas, self.sequences, self.stacks, self.time = {}, {}, 0, 0
        self.data = b"Nettrace" * (version > 3) + b"\x14\0\0\0!FastSerialization.1"
        self.begin("Trace", 4 if version == 5 else version)
        self.data += struct.pack("<8hqq4i", 2024, 2, 4, 29, 23, 59, 58, 250, START, 10**7,
                                 struct.calcsize(pointer), 10, 2, 10**6) + b"\6"

    def begin(self, name, version):
        tag = 5 if self.version > 3 else 4
        self.data += struct.pack("<BBBIII", tag, tag, 1, version, version, len(name))
        self.data += name.encode() + b"\6"

    def block(self, name, data):
        self.begin(name, 2 if self.version > 3 else 1)
        self.data += struct.pack("<I", len(data))
        self.data += bytes(-len(self.data) % 4) + data + b"\6"

    def row(self, block, schema, payload, tid=0, sequence=1, frames=b"", activities=bytes(32)):
        ticks = START + self.time // 100
        if self.version == 3:
            row = (struct.pack("<IIQ32sI", schema, tid, ticks, activities, len(payload)) + payload
                   + struct.pack("<I", len(frames)) + frames)
            self.block("EventBlock", struct.pack("<I", len(row) + -len(row) % 4) + row
                       + bytes(-len(row) % 4))
            return
        stack = 0
        if frames:
            stack = self.stacks = self.stacks + 1
            self.block("StackBlock", struct.pack("<III", stack, 1, len(frames)) + frames)
        if self.compressed:
            row = (b"\xbf" + varuint(schema, sequence - 1, tid, 3, tid, stack, ticks) + activities
                   + varuint(len(payload)) + payload)
        else:
            row = struct.pack("<IIQQIIQ32sI", schema, sequence, tid, tid, 3, stack, ticks,
                              activities, len(payload)) + payload + bytes(-len(payload) % 4)
            row = struct.pack("<I", len(row)) + row
        self.block(block, struct.pack("<HHQQ", 20, self.compressed, ticks, ticks) + row)

    def event(self, provider, name, payload=b"", fields=(), *, id=1, tid=11, stack=(), time=None,
              lost=0, activities=bytes(32)):
        row = (utf16(provider) + struct.pack("<I", id) + utf16(name) + struct.pack("<QII", 0, 0, 4)
               + old_members(fields if self.version < 5 else ()))
        if self.version == 5:
            row += struct.pack("<IB", len(tagged_members(fields)), 2) + tagged_members(fields)
        if row not in self.schemas:
            self.schemas[row] = len(self.schemas) + 1
            self.row("MetadataBlock", 0, struct.pack("<I", self.schemas[row]) + row)
        self.time = self.time + 1000 if time is None else time
        self.sequences[tid] = self.sequences.get(tid, 0) + lost + 1
        self.row("EventBlock", self.schemas[row], payload, tid, self.sequences[tid],
                 struct.pack(f"<{len(stack)}{self.pointer}", *stack), activities)

    def sequence_point(self, tid=11, lost=0):
        self.sequences[tid] += lost
        self.stacks = 0
        self.block("SPBlock", struct.pack("<QIQI", START + self.time // 100, 1, tid,
                                          self.sequences[tid]))

    def method(self, start, name, rundown=True):
        self.event(RUNDOWN if rundown else RUNTIME, "", method_payload(start, name), id=143 + rundown)

    def module(self, path):
        self.event(RUNDOWN, "", struct.pack("<QQII", 7, 1, 0, 0) + utf16(path) + utf16(""), id=154)

    def end(self):
        return self.data + b"\1"
