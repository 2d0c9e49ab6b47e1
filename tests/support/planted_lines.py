"""Traces whose inlined calls and lines are given by hand, and the tables that `report` makes."""

import re
import struct
from collections import namedtuple

from nettrace import SYSTEM, Trace, sized, varuint

CODE, TABLE, BASE, STEP = "Ringtrace-Code", struct.pack("<Q", 77), 0x10000, 16
KERNEL = 0xffffffff81000000

At = namedtuple("At", "function file line parameters declared", defaults=("", 0, "", 0))


def planted(stacks, stamps=None, resolved=True, path="/bin/app",
            event=("Universal.Events", "cpu", b"\1")):
    """
    Takes (samples, outermost frame, ..., innermost) for each stack, of the module `app`. A frame is
    an address, an At, or a tuple of those that were inlined, outermost first. `stamps` has (md5,
    size, date) by file. As in a recording, the lines follow the samples.
    """
    def as_list(frame):
        return (frame,) if isinstance(frame, At) else frame

    frames = dict.fromkeys(as_list(frame) for _, *stack in stacks for frame in stack
                           if not isinstance(frame, int))
    address = {frame: BASE + STEP * index for index, frame in enumerate(frames)}
    trace = Trace([("ringtrace.Version", "0"), ("ringtrace.SampleHz", "1000")])
    trace.process("p")
    trace.mapping(2, KERNEL, KERNEL + STEP, "vmlinux", [(KERNEL, KERNEL + STEP, "schedule")])
    trace.mapping(3, 0x1000, 0x2000, "/lib/libc.so.6", [(0x1000, 0x1100, "malloc")])
    trace.mapping(4, 0x2000, 0x3000, "/lib/libbare.so")
    trace.mapping(5, 0x3000, 0x4000, "[anon]")
    trace.mapping(1, BASE, 2 * BASE, path)
    trace.event(CODE, "LineTable", TABLE + struct.pack("<Q", BASE), id=2)
    for (called, *_), at in address.items():
        trace.event(SYSTEM, "ProcessSymbol", varuint(0, 1, at, at + STEP) + sized(called.function),
                    id=4)
        if called.parameters:
            trace.event(CODE, "Parameters", struct.pack("<Q", at) + sized(called.parameters), id=6)
    for samples, *stack in stacks:
        for _ in range(samples):
            trace.event(*event, stack=[frame if isinstance(frame, int) else address[as_list(frame)]
                                       for frame in reversed(stack)])
    if resolved:
        add_lines(trace, address, stamps or {})
    return trace.end()


def add_lines(trace, address, stamps):
    ids = {}

    def define(name, id, payload):
        if (id, payload) not in ids:
            ids[id, payload] = len(ids) + 1
            trace.event(CODE, name, TABLE + varuint(len(ids)) + payload, id=id, pid=0)
        return ids[id, payload]

    for frame, at in address.items():
        numbers = []
        for place in reversed(frame):
            md5, size, built = stamps.get(place.file, (b"", 0, 0))
            numbers += [define("Function", 3, sized(place.function) + sized(place.parameters)
                               + varuint(place.declared)),
                        define("File", 4, sized(place.file) + sized(md5) + varuint(size, built)),
                        place.line]
        trace.event(CODE, "Frame", TABLE + varuint(at - BASE) + struct.pack("<H", len(numbers))
                    + varuint(*numbers), id=5, pid=0)


def table(text):
    """{what follows the module: (self, total)} of a table of `report` or `top`."""
    return {" ".join(name.split()): (float(own), float(total)) for own, total, name in
            re.findall(r"(?m)^ *([\d.]+)% +([\d.]+)% +~?[\d,]+  \S+ +(.*)", text)}
