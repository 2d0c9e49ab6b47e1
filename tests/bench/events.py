"""The rows about events."""

import os
from collections.abc import Iterator
from dataclasses import replace

from disassembly import is_one_load_and_a_branch, path_while_off
from event_runs import PAYLOAD, Delays, Load, LoneEvents, Run
from table import Groups, Row, row

CPUS = len(os.sched_getaffinity(0))

FLOOR, OURS, LTTNG = Load("floor"), Load("ringtrace"), Load("lttng")
OFF = Load("ringtrace", "off", events=500_000_000, rate=0)
FLAT_OUT = Load("ringtrace", events=20_000_000, rate=0)
TO_NULL = Load("ringtrace", "null", events=10_000_000, rate=10_000_000)
SUSTAINED = Load("ringtrace", warm_up=0, events=100_000_000, rate=10_000_000)
IDLE = Load("ringtrace", threads=CPUS, warm_up=0, events=1, idle_ms=5000)
BARE = replace(IDLE, tracer="floor", idle_ms=0)

Series = list[Run]


def cost(title: str, runs: Series) -> Row:
    return row(title, [run.ns_per_event for run in runs], "ns", runs)


def ratios(above: Series, below: Series) -> list[float]:
    return [a.ns_per_event / b.ns_per_event for a, b in zip(above, below)]


def event_off(off: Series) -> Iterator[Row]:
    path = path_while_off()
    yield cost("event off, with the loop around it", off)
    yield ("event off, instructions", f"`{'; '.join(path)}`", "", "one load and a branch",
           "met" if is_one_load_and_a_branch(path) else "MISSED")


def event_on(floor: Series, ours: Series) -> Iterator[Row]:
    yield cost("floor", floor)
    yield cost("event on", ours)
    yield row("event on / floor", ratios(ours, floor), "x", ours, "at most 1.5", lambda x: x <= 1.5)


def against_lttng(ours: Series, lttng: Series) -> Iterator[Row]:
    yield cost("LTTng-UST", lttng)
    yield row("LTTng-UST / event on", ratios(lttng, ours), "x", lttng + ours, "at least 8",
              lambda x: x >= 8)


def flat_out(ours: Series) -> Iterator[Row]:
    yield cost("event on, not paced (a drop counts as an event)", ours)


def every_cpu(floor: Series, floors: Series, one: Series, every: Series) -> Iterator[Row]:
    yield cost(f"a writer on each of {CPUS} CPUs", every)
    yield row(f"{CPUS} writers / one", ratios(every, one), "x", every + one, "at most 1.2",
              lambda x: x <= 1.2)
    yield row(f"{CPUS} floors / one", ratios(floors, floor), "x", floors)


def flusher(floor: Series, ours: Series) -> Iterator[Row]:
    if not all(run.flusher_ns for run in ours):
        raise SystemExit("no thread is named ringtrace-flush")
    costs = [run.flusher_ns / (run.load.written - run.lost) for run in ours]
    yield row("flusher CPU before I/O", costs, "ns", ours)
    yield row("flusher / floor", [ns / run.ns_per_event for ns, run in zip(costs, floor)], "x",
              ours, "at most 0.7", lambda x: x <= 0.7)


def to_file(ours: Series) -> Iterator[Row]:
    # The pace is the goal itself, so the last wake-up alone puts a run a hair under it.
    yield row("to a file for 10 s, default buffers",
              [run.load.events / run.wall_ns * 1e3 for run in ours], "M/s", ours,
              "10 M/s, none lost", lambda rate: round(rate, 1) >= 10)
    yield row("size beyond the payload",
              [run.file_size / (run.load.written - run.lost) - PAYLOAD for run in ours],
              "B/event", ours, "at most 3", lambda size: size <= 3, may_lose=True)


def idle(bare: Series, ours: Series, loaded: Series) -> Iterator[Row]:
    def added(runs: Series) -> list[float]:
        return [(run.resident - base.resident) / 2**20 for run, base in zip(runs, bare)]

    yield row("idle session, CPU", [run.idle_ns / run.load.idle_ms / 1e4 for run in ours], "%",
              ours, "under 0.1", lambda percent: percent < 0.1)
    yield row("idle session, memory added", added(ours), "MiB", ours, "under 16", lambda x: x < 16)
    yield row("memory added after load on every CPU", added(loaded), "MiB", loaded)


def delay(runs: list[Delays]) -> Iterator[Row]:
    yield row("from an event to the file, at worst", [run.worst_ns / 1e6 for run in runs], "ms",
              runs, "under 100", lambda ms: ms < 100)


def with_stacks(ours: Series, eventpipe: Series) -> Iterator[Row]:
    yield row("event with a 20-frame stack", [run.ns_per_event for run in ours], "ns", ours,
              "under 300, or the next", lambda ns: ns < 300)
    yield cost(".NET EventPipe, likewise", eventpipe)
    yield row("EventPipe / event with a stack", ratios(eventpipe, ours), "x", ours + eventpipe,
              "at least 8", lambda x: x >= 8)


STACKS = Load("stacks", warm_up=100_000, events=100_000, rate=200_000)
EVERY = replace(OURS, threads=CPUS)
GROUPS: Groups = {
    "off": (event_off, [OFF]),
    "on": (event_on, [FLOOR, OURS]),
    "lttng": (against_lttng, [OURS, LTTNG]),
    "flat": (flat_out, [FLAT_OUT]),
    "cpus": (every_cpu, [FLOOR, replace(FLOOR, threads=CPUS), OURS, EVERY]),
    "flusher": (flusher, [FLOOR, TO_NULL]),
    "file": (to_file, [SUSTAINED]),
    "delay": (delay, [LoneEvents()]),
    "stacks": (with_stacks, [STACKS, replace(STACKS, tracer="eventpipe")]),
    "idle": (idle, [BARE, IDLE, EVERY]),
}
