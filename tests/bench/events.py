"""The rows about events."""

import os
import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from disassembly import is_one_load_and_a_branch, path_while_off
from event_runs import PAYLOAD, Delays, Disk, Load, LoneEvents, Run, Written
from table import Groups, Row, if_measured, row

CPUS = len(os.sched_getaffinity(0))
TRACERS = "floor", "ringtrace", "LTTng-UST", "EventPipe"  # as with_peers() has them

SMALL = Load("ringtrace", warm_up=600_000, events=3_000_000)
SYNCED = replace(SMALL, output="synced")
STRING = Load("ringtrace", shape="string", events=1_000_000, rate=2_000_000)
KILOBYTE = Load("ringtrace", shape="1 KB", warm_up=40_000, events=50_000, rate=100_000)
EVERY = Load("ringtrace", threads=CPUS, rate=2_000_000, events=1_000_000)
CROWD = Load("ringtrace", threads=100, warm_up=6000, events=15_000, rate=30_000)
TIMED = Load("ringtrace", events=1_000_000, rate=2_000_000, timed=True)
STACKS = Load("stacks", warm_up=150_000, events=250_000, rate=500_000, stacks=True)
OFF = Load("ringtrace", "off", events=500_000_000, rate=0)
TO_NULL = Load("ringtrace", "null", events=10_000_000, rate=10_000_000)
IDLE = Load("ringtrace", threads=CPUS, warm_up=0, events=1, idle_ms=3000)
BARE = replace(IDLE, tracer="floor", idle_ms=0)

Series = list[Run]


def floor_of(load: Load) -> Load:
    return replace(load, tracer="floor", output="file")


def lttng_of(load: Load) -> Load:
    return replace(load, tracer="lttng", output="file")


def eventpipe_of(load: Load, slower: int = 3) -> Load:
    """At a pace that it can keep."""
    return replace(load, tracer="eventpipe", output="file", warm_up=load.warm_up // slower,
                   events=load.events // slower, rate=load.rate // slower)


def with_peers(load: Load) -> list[Load]:
    return [floor_of(load), load, lttng_of(load), eventpipe_of(load)]


def sustained(millions: int, seconds: int) -> Load:
    return Load("ringtrace", warm_up=0, events=millions * seconds * 10**6, rate=millions * 10**6)


def cost(title: str, runs: Series) -> Row:
    return row(title, [run.ns_per_event for run in runs], "ns", runs)


def ratios(above: Series, below: Series) -> list[float]:
    return [a.ns_per_event / b.ns_per_event for a, b in zip(above, below)]


def event_off(off: Series) -> Iterator[Row]:
    path = path_while_off()
    yield cost("event off, with the loop around it", off)
    yield ("event off, instructions", f"`{'; '.join(path)}`", "", "one load and a branch",
           "met" if is_one_load_and_a_branch(path) else "MISSED")


def event_on(floor: Series, ours: Series, static: Series) -> Iterator[Row]:
    yield cost("small event: floor", floor)
    for library, runs in ("shared", ours), ("static", static):
        yield cost(f"… ringtrace, {library} library", runs)
        yield row(f"… {library} / floor", ratios(runs, floor), "x", runs, "at most 1.25",
                  lambda x: x <= 1.25)


def against_lttng(ours: Series, lttng: Series) -> Iterator[Row]:
    yield cost("small event: LTTng-UST", lttng)
    yield row("… LTTng-UST / ringtrace", ratios(lttng, ours), "x", lttng + ours, "at least 10",
              lambda x: x >= 10)


def against_eventpipe(ours: Series, eventpipe: Series) -> Iterator[Row]:
    yield cost("small event: EventPipe", eventpipe)
    yield row("… EventPipe / ringtrace", ratios(eventpipe, ours), "x", eventpipe + ours)
    yield row("… all of EventPipe's CPU, to the page cache", all_cpu(eventpipe), "ns", eventpipe)


def peer(name: str, theirs: Series, ours: Series) -> Iterator[Row]:
    yield cost(f"… {name} ({statistics.median(ratios(theirs, ours)):.1f} x ringtrace)", theirs)


def side_by_side(title: str, floor: Series, ours: Series, *peers: Series) -> Iterator[Row]:
    yield cost(f"{title}: floor", floor)
    yield cost("… ringtrace", ours)
    for name, runs in zip(TRACERS[2:], peers):
        yield from if_measured(f"… {name}", peer(name, runs, ours))


def scaling(floor: Series, floors: Series, one: Series, every: Series) -> Iterator[Row]:
    yield row(f"{CPUS} writers / one", ratios(every, one), "x", every + one, "at most 1.2",
              lambda x: x <= 1.2)
    yield row(f"{CPUS} floors / one", ratios(floors, floor), "x", floors)


def tail(name: str, runs: Series) -> Iterator[Row]:
    for index, title in enumerate((f"one emit, {name}: p50", "… p99", "… p99.9")):
        yield row(title, [run.percentiles[index] for run in runs], "ns", runs)


def percentiles(*tracers: Series) -> Iterator[Row]:
    for name, runs in zip(TRACERS, tracers):
        yield from if_measured(f"one emit, {name}", tail(name, runs))


def flusher(floor: Series, ours: Series) -> Iterator[Row]:
    if not all(run.flusher_ns for run in ours):
        raise SystemExit("no thread is named ringtrace-flush")
    costs = [run.flusher_ns / (run.load.measured - run.lost) for run in ours]
    yield row("flusher CPU before I/O", costs, "ns", ours)
    yield row("flusher / floor", [ns / run.ns_per_event for ns, run in zip(costs, floor)], "x",
              ours, "at most 0.7", lambda x: x <= 0.7)


def all_cpu(runs: Series) -> list[float]:
    return [run.all_ns_per_event for run in runs]


def total(floor: Series, ours: Series, lttng: Series) -> Iterator[Row]:
    yield row("all CPU for a small event, to the disk: ringtrace", all_cpu(ours), "ns", ours)
    yield row("… in floors", [ns / run.ns_per_event for ns, run in zip(all_cpu(ours), floor)], "x",
              ours, "at most 1.5", lambda x: x <= 1.5)
    yield from behind_the_writer(ours)
    yield row("… LTTng-UST with its daemons", all_cpu(lttng), "ns", lttng)
    yield row("… LTTng-UST / ringtrace", [a / b for a, b in zip(all_cpu(lttng), all_cpu(ours))],
              "x", lttng + ours, "at least 5", lambda x: x >= 5)


def behind_the_writer(ours: Series) -> Iterator[Row]:
    yield row("… the flusher's CPU", [run.flusher_ns / run.load.measured for run in ours], "ns", [])
    yield row("… the kernel's, for the file",
              [(run.behind_ns - run.flusher_ns) / run.load.measured for run in ours], "ns", [])


def rate(ours: Series) -> Row:
    """The pace is the goal itself, so a late last burst alone puts a run a hair under it."""
    goal, seconds = ours[0].load.rate // 10**6, ours[0].load.events // ours[0].load.rate
    return row(f"to a file for {seconds} s, default buffers",
               [run.load.events / run.wall_ns * 1e3 for run in ours], "M/s", ours,
               f"{goal} M/s, none lost", lambda millions: millions >= goal * 0.995)


def event_size(run: Run) -> float:
    return run.file_size / (run.written - run.lost)


def to_file(ours: Series) -> Iterator[Row]:
    yield rate(ours)
    yield row("size beyond the payload", [event_size(run) - PAYLOAD for run in ours], "B/event",
              ours, "at most 3", lambda size: size <= 3, may_lose=True)


def flood(ours: Series, disk: list[Written]) -> Iterator[Row]:
    yield rate(ours)
    yield from behind_the_writer(ours)
    yield row("the disk's limit", [run.bytes_a_second / 1e6 for run in disk], "MB/s", [])
    yield row("… in such events", [limit.bytes_a_second / event_size(run) / 1e6
                                   for limit, run in zip(disk, ours)], "M/s", [])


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
              "under 300", lambda ns: ns < 300)
    yield cost(".NET EventPipe, likewise", eventpipe)
    yield row("EventPipe / event with a stack", ratios(eventpipe, ours), "x", ours + eventpipe,
              "at least 8", lambda x: x >= 8)


GROUPS: Groups = {
    "off": (event_off, [OFF]),
    "on": (event_on, [floor_of(SMALL), SMALL, replace(SMALL, tracer="static")]),
    "lttng": (against_lttng, [SMALL, lttng_of(SMALL)]),
    "eventpipe": (against_eventpipe, [SMALL, eventpipe_of(SMALL)]),
    "total": (total, [floor_of(SMALL), SYNCED, lttng_of(SMALL)]),
    "flusher": (flusher, [floor_of(SMALL), TO_NULL]),
    "string": (partial(side_by_side, "string event"), with_peers(STRING)),
    "kilobyte": (partial(side_by_side, "1 KB event"), with_peers(KILOBYTE)),
    "cpus": (partial(side_by_side, f"a writer on each of {CPUS} CPUs"), with_peers(EVERY)),
    "scaling": (scaling, [floor_of(SMALL), floor_of(EVERY), SMALL, EVERY]),
    "threads": (partial(side_by_side, "100 threads"), with_peers(CROWD)),
    "percentiles": (percentiles, with_peers(TIMED)),
    "stacks": (with_stacks, [STACKS, eventpipe_of(STACKS, slower=5)]),
    "file": (to_file, [sustained(10, seconds=10)]),
    "flood": (flood, [sustained(30, seconds=4), Disk()]),
    "delay": (delay, [LoneEvents()]),
    "idle": (idle, [BARE, IDLE, EVERY]),
}
