"""The rows beside the closest peers: Quill for an event, and Tracy for a span."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from event_runs import Load, Run, apply
from requests import EVENTS, Spans
from table import Groups, Row, row

# Tracy listens and broadcasts, and as root it would trace the whole machine.
APART = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
# A pace at which Quill's thread can format, so that its queue is warm and does not grow.
SMALL = Load("ringtrace", events=1_000_000, rate=1_000_000)
STRING = replace(SMALL, shape="string")


@dataclass(frozen=True)
class Quill:
    load: Load

    def measure(self, folder: Path) -> Run:
        run = apply(replace(self.load, tracer="quill"), BENCH_OUTPUT=str(folder / "log"))
        run.lost = run.written - (folder / "log").read_bytes().count(b"\n")
        return run


@dataclass(frozen=True)
class Tracy:
    """At the pace of Spans."""

    def measure(self, _: Path) -> Run:
        load = replace(EVENTS, tracer="tracy", events=EVENTS.events // 2, rate=EVENTS.rate // 2)
        return apply(load, *APART, TRACY_NO_SYS_TRACE="1", TRACY_ONLY_LOCALHOST="1",
                     TRACY_ONLY_IPV4="1", TRACY_NO_INVARIANT_CHECK="1")


def beside(title: str, ours: list[Run], name: str, theirs: list[Run]) -> Iterator[Row]:
    yield row(f"{title}: ringtrace", [run.ns_per_event for run in ours], "ns", ours)
    yield row(f"… {name}", [run.ns_per_event for run in theirs], "ns", theirs)
    yield row(f"… {name} / ringtrace",
              [a.ns_per_event / b.ns_per_event for a, b in zip(theirs, ours)], "x", theirs + ours)


def against_quill(small: list[Run], quill: list[Run], string: list[Run],
                  quill_string: list[Run]) -> Iterator[Row]:
    yield from beside("small event", small, "Quill", quill)
    yield row("… all of Quill's CPU, to the page cache", [run.all_ns_per_event for run in quill],
              "ns", quill)
    yield from beside("string event", string, "Quill", quill_string)


def against_tracy(spans: list[Run], zones: list[Run]) -> Iterator[Row]:
    yield from beside("a span", spans, "a Tracy zone", zones)


GROUPS: Groups = {
    "quill": (against_quill, [SMALL, Quill(SMALL), STRING, Quill(STRING)]),
    "tracy": (against_tracy, [Spans(), Tracy()]),
}
