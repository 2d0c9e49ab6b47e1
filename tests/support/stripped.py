"""Traces of a real binary's addresses that have no names, for `symbolize`."""

import json
import re
import struct

import lines
from nettrace import SYSTEM, Trace, sized, varuint

BASE, PIDS = 0x555500000000, (10, 20)


def build_id(binary):
    return re.search(r"Build ID: (\w+)", lines.output("readelf", "-n", binary))[1]


def stripped_trace(binary, addresses, path="/gone/shop", id=None):
    """As 0.2.0 wrote a stripped program: no symbol, and a sample at each address in two processes."""
    offset, address, size = (int(word, 16) for word in re.search(
        r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E ", lines.output("readelf", "-lW", binary)).groups())
    trace = Trace([("ringtrace.Version", "0.2.0"), ("ringtrace.SampleHz", "1000")])
    metadata = {"type": "ELF", "build_id": build_id(binary) if id is None else id,
                "p_vaddr": hex(address), "p_offset": hex(offset)}
    trace.event(SYSTEM, "ProcessMappingMetadata",
                varuint(1) + sized(json.dumps(metadata)) + sized(""), id=5)
    for pid in PIDS:
        start = BASE + (pid << 24) + address
        trace.process("shop", pid)
        trace.event(SYSTEM, "ProcessMapping", varuint(pid, start, start + size, offset)
                    + sized(str(path)) + varuint(1), id=3, pid=pid)
        for at in addresses:
            trace.event("Universal.Events", "cpu", b"\1", [("Value", 21)], pid=pid, tid=pid,
                        stack=[start + at - address])
        trace.event("Shop", "order", struct.pack("<I", pid), [("id", 10)], pid=pid, lost=3)
    return trace.end()


def with_lines(binary, step):
    """The address of every step-th instruction that has lines, and what llvm-symbolizer says of it."""
    code = lines.instructions(binary)[::step]
    return zip(*(pair for pair in zip(code, lines.llvm(binary, code)) if pair[1] and all(
        line for *_, line in pair[1])))
