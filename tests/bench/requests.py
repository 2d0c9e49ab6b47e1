"""The rows about spans."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from event_runs import Load, Run, apply, output_of
from harness import RINGTRACE
from spans import REQUESTS, attributions, share_right
from table import Groups, Row, row


class SpanRun(Run):
    @property
    def written(self) -> int:
        return 2 * self.load.written


@dataclass(frozen=True)
class Spans:
    """As many records a second as EVENTS has, with the same fields at the start."""

    recorded: bool = True
    nested: bool = False

    def measure(self, folder: Path) -> Run:
        load = replace(EVENTS, tracer="spans", events=EVENTS.events // 2, rate=EVENTS.rate // 2)
        if not self.recorded:
            return apply(load)
        nesting = {"BENCH_NESTED": "1"} if self.nested else {}
        run = SpanRun(**vars(apply(load, BENCH_OUTPUT=str(folder / "trace"), **nesting)))
        info = json.loads(output_of(RINGTRACE, "info", "--json", folder / "trace"))
        if sum(info["providers"]["Bench"].values()) + run.lost != run.written:
            raise SystemExit(f"the trace does not add up: {run} but {info}")
        return run


@dataclass
class Samples:
    written: int
    lost: int
    right: float


@dataclass(frozen=True)
class Requests:
    """Two threads change span every 100 µs for 1 s, under `record`."""

    sampler: str
    disabled: str = ""

    def measure(self, folder: Path) -> Samples:
        path = folder / "trace"
        output_of(RINGTRACE, "record", "-F", 999, "-o", path, "--", REQUESTS, 1000, 100,
                  RINGTRACE_DISABLE=self.disabled, TMPDIR=os.fspath(folder))
        info = json.loads(output_of(RINGTRACE, "info", "--json", path))
        if not info["header"]["ringtrace.Sampler"].startswith(self.sampler):
            raise SystemExit(f"expected the sampler {self.sampler}: {info['header']}")
        lines = output_of(RINGTRACE, "dump", "--json", path).splitlines()
        counts = attributions([json.loads(line) for line in lines])
        return Samples(counts.total(), info["lost"], share_right(counts))


def span_cost(floor: list[Run], events: list[Run], spans: list[Run], nested: list[Run],
              unrecorded: list[Run]) -> Iterator[Row]:
    for kind, runs in ("outermost", spans), ("nested", nested):
        yield row(f"{kind} span, start and stop", [run.ns_per_event for run in runs], "ns", runs)
        yield row(f"{kind} span / event",
                  [a.ns_per_event / b.ns_per_event for a, b in zip(runs, events)], "x",
                  runs + events, "at most 2.5", lambda ratio: ratio <= 2.5)
    for kind, runs in ("outermost", spans), ("nested", nested):
        yield row(f"{kind} span: the flusher's CPU, with I/O",
                  [run.flusher_ns / run.load.measured / least.ns_per_event
                   for run, least in zip(runs, floor)], "floors", runs, "at most 2.5",
                  lambda floors: floors <= 2.5)
    yield row("outermost span with no session", [run.ns_per_event for run in unrecorded], "ns",
              unrecorded)


def right_activity(*series: list[Samples]) -> Iterator[Row]:
    for load, runs in zip(SAMPLERS, series):
        yield row(f"samples with the right activity, {load.sampler}",
                  [100 * run.right for run in runs], "%", runs, "at least 99",
                  lambda percent: percent >= 99)


EVENTS = Load("ringtrace", events=1_000_000, rate=2_000_000)
SAMPLERS = [Requests("bpf"), Requests("perf", "bpf"), Requests("timers", "perf")]
GROUPS: Groups = {
    "span": (span_cost, [replace(EVENTS, tracer="floor"), EVENTS, Spans(), Spans(nested=True),
                         Spans(recorded=False)]),
    "activity": (right_activity, SAMPLERS),
}
