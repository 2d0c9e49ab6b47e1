"""Traces for the exports' tests, and the totals that every export must have."""

import re
import struct
from collections import Counter

import nettrace
from nettrace import sized, string, utf16, varuint

KERNEL = 0xFFFFFFFF81000000
ODD_NAME = 'Zoë "\\<tag>'
FILTERS = [[], ["--from", "20ms", "--to", "70ms"], ["--pid", "20"], ["--tid", "12"],
           ["--providers", "Shop,Universal.Events"]]
ACTIVITY = bytes(range(16))


class Trace(nettrace.Trace):
    """Adds what the exports care for: opcodes and labels."""

    def __init__(self, **options):
        super().__init__(**options)
        self.data = bytearray(self.data)  # which grows in place

    def typed(self, provider, name, payload=b"", fields=(), *, id=1, opcode=0, labels=b"", pid=10,
              tid=11, after=1000):
        row = (string(provider) + varuint(id) + string(name) + nettrace.members(fields)
               + sized(bytes([1, opcode]) if opcode else b""))
        schema = self.define(nettrace.METADATA, row,
                             lambda index: b"\0\0" + sized(varuint(index) + row))
        label_id = self.define(nettrace.LABELS, labels, lambda index: struct.pack(
            "<II", index, 1) + labels) if labels else 0
        thread = self.thread(pid, tid)
        self.sequences[thread] = self.sequences.get(thread, 0) + 1
        self.time += after
        ticks = nettrace.START + self.time
        row = struct.pack("<IIQQIIQII", schema, self.sequences[thread], thread, thread, 3, 0, ticks,
                          label_id, len(payload)) + payload
        self.block(nettrace.EVENT, struct.pack("<HHQQI", 20, 0, ticks, ticks, len(row)) + row)

    def counter(self, name, kind, value, interval=0.5):
        fields = nettrace.members([("Name", 18), (kind, 14), ("IntervalSec", 13)])
        self.typed("Shop", "EventCounters", utf16(name) + struct.pack("<df", value, interval),
                   [("", b"\1" + nettrace.members([("Payload", b"\1" + fields)]))],
                   id=90 + (kind == "Mean"))


def busy(names=("shop", "till"), **options):
    """Two processes, with other functions at the same addresses; samples, waits, events, loss."""
    trace = Trace(keys=[("ProcessId", "10")], **options)
    for pid, name in zip((10, 20), names):
        trace.process(name, pid)
        functions = [f"{name}_{function}" for function in ("main", "walk", "hash", ODD_NAME)]
        trace.mapping(pid, 0x1000, 0x2000, f"/bin/{name}", pid=pid, symbols=[
            (0x1000 + 0x100 * i, 0x1100 + 0x100 * i, function)
            for i, function in reversed(list(enumerate(functions)))])
        trace.mapping(pid + 1, KERNEL, KERNEL + 0x100, "vmlinux", pid=pid,
                      symbols=[(KERNEL, KERNEL + 0x100, "schedule")])
    stacks = [(0x1210, 0x1110, 0x1110, 0x1010), (0x1110, 0x1010), (0x1310, 0x1010),
              (KERNEL + 8, 0x1210, 0x1010), (0x1810, 0x1010), (0x1210, 0x1110, 0x1110, 0x1010)]
    for step in range(100):
        pid, tid = [(10, 11), (10, 12), (20, 21)][step // 7 % 3]
        where = {"pid": pid, "tid": tid, "stack": stacks[step * step // 5 % len(stacks)]}
        trace.event("Universal.Events", "cpu", b"\1", [("Value", 21)], time=(step + 1) * 10**6,
                    **where)
        trace.thread_sample(2, time=trace.time, **where)
        if step % 7 == 6:
            trace.thread_sample(1, pid=pid, tid=tid, time=trace.time + 900_000)
        if step % 4 == 0:
            trace.event("Universal.Events", "cswitch", varuint(10_000 * (step % 9 + 1)),
                        [("Value", 21)], id=2, time=trace.time + 95_000, **where)
        if step % 10 == 0:
            trace.event("Shop", "order", struct.pack("<I", step), [("id", 10)], lost=step // 10,
                        **where)
    return trace


def stacks_of(case, *arguments):
    """{(outermost, ..., innermost): weight}, which is checked against `report`."""
    stacks = Counter()
    for line in case.ringtrace("convert", "--format", "folded", *arguments).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.replace("_[k]", "").split(";")[1:])] += int(weight)
    whole, own, total = sum(stacks.values()), Counter(), Counter()
    for stack, weight in stacks.items():
        own[stack[-1 - (stack[-1] == "schedule" and "off-cpu" in arguments)]] += weight
        total.update(dict.fromkeys(stack, weight))
    text = case.ringtrace("report", "-n0", *arguments).stdout
    shares = {name: (first, second) for first, second, name in
              re.findall(r"(?m)^ *([\d.]+)% +([\d.]+)% .*  (\S.*)$", text)}
    case.assertGreater(whole, 0)
    case.assertEqual(set(shares), set(total))
    if "off-cpu" not in arguments:
        case.assertRegex(text, rf"^{whole:,} CPU sample")
    for name in total:
        case.assertEqual(shares[name], (f"{100 * own[name] / whole:.1f}",
                                        f"{100 * total[name] / whole:.1f}"))
    return stacks


def views(path):
    """The arguments for each profile under each filter."""
    return [[path, "--profile", profile, *options]
            for profile in ("cpu", "off-cpu") for options in FILTERS]


def speedscope_stacks(document):
    names, stacks = [frame["name"] for frame in document["shared"]["frames"]], Counter()
    for profile in document["profiles"]:
        assert profile["endValue"] == sum(profile["weights"])
        for sample, weight in zip(profile["samples"], profile["weights"], strict=True):
            stacks[tuple(names[frame] for frame in sample)] += weight
    return stacks
