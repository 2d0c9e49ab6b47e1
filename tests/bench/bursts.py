"""The rows about bursts, the highest rate, and a ring's first lap."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from event_runs import Load, Run, output_of
from harness import RINGTRACE, program
from table import Groups, Row, row

SECONDS = 10
STEADY = Load("ringtrace", warm_up=600_000, events=3_000_000)
# 3.2 MB of a new ring's 4.
FIRST_LAP = replace(STEADY, warm_up=0, events=100_000)


@dataclass
class Kept:
    written: int
    lost: int
    peak: int  # resident bytes of the largest process


@dataclass(frozen=True)
class Burst:
    """Under default settings. @gap is the turns of an empty loop before each event."""

    title: str
    events: int
    threads: int = 1
    gap: int = 0
    one_cpu: bool = False
    recorded: bool = False

    def measure(self, folder: Path) -> Kept:
        path, written = folder / "bench.nettrace", self.threads * self.events
        command = [*(("taskset", "-c", max(os.sched_getaffinity(0))) if self.one_cpu else ()),
                   *((RINGTRACE, "record", "-F", 0, "--") if self.recorded else ()),
                   program("bursts"), f"threads={self.threads}", f"gap={self.gap}",
                   f"events={self.events}"]
        with subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL,
                              env={**os.environ, "RINGTRACE_OUTPUT": str(path)}) as process:
            peak = os.wait4(process.pid, 0)[2].ru_maxrss << 10
        info = json.loads(output_of(RINGTRACE, "info", "--json", path))
        read = info["providers"]["Test-Bursts"]["order"]
        if not info["complete"] or read + info["lost"] != written:
            raise SystemExit(f"the trace does not add up: {self} but {info}")
        return Kept(written, info["lost"], peak)


OWN = [Burst("a million events at once", 1_000_000),
       Burst("five million", 5_000_000),
       Burst("64 busy threads on one CPU", 31_250, threads=64, gap=3000, one_cpu=True),
       Burst("200 busy threads", 31_250, threads=200, gap=3000)]
BURSTS = [replace(burst, recorded=recorded) for burst in OWN for recorded in (False, True)]


def bursts(*series: list[Kept]) -> Iterator[Row]:
    for burst, runs in zip(BURSTS, series):
        yield row("… under `record`" if burst.recorded else f"{burst.title}: peak memory",
                  [run.peak / 2**20 for run in runs], "MiB", runs, "none lost", lambda _: True)


def sustained(millions: int) -> Load:
    return Load("ringtrace", warm_up=0, events=millions * SECONDS * 10**6, rate=millions * 10**6)


def millions_a_second(run: Run) -> float:
    return run.load.events / run.wall_ns * 1e3


@dataclass(frozen=True)
class Highest:
    """Raises the rate until events are lost or the writer falls behind. Gives the last good run."""

    step: int = 10

    def measure(self, folder: Path) -> Run:
        best = run = sustained(self.step).measure(folder)
        while not run.lost and millions_a_second(run) >= 0.995 * run.load.rate / 1e6:
            best = run
            (folder / "bench.nettrace").unlink()
            time.sleep(1)  # for the file system to free it
            run = sustained(best.load.rate // 10**6 + self.step).measure(folder)
        return best


def thirty(runs: list[Run]) -> Iterator[Row]:
    yield row(f"to a file for {SECONDS} s", [millions_a_second(run) for run in runs], "M/s", runs,
              "30 M/s, none lost", lambda millions: millions >= 30 * 0.995)


def highest(runs: list[Run]) -> Iterator[Row]:
    yield row(f"the highest rate without loss, for {SECONDS} s",
              [millions_a_second(run) for run in runs], "M/s", runs)


def first_lap(floor: list[Run], paced: list[Run], flat_out: list[Run]) -> Iterator[Row]:
    for title, runs in ("a ring's first lap / floor", paced), ("… at full speed", flat_out):
        yield row(title, [a.ns_per_event / b.ns_per_event for a, b in zip(runs, floor)], "x", runs,
                  "at most 1.25", lambda x: x <= 1.25)


GROUPS: Groups = {
    "burst": (bursts, BURSTS),
    "thirty": (thirty, [sustained(30)]),
    "highest": (highest, [Highest()]),
    "lap": (first_lap, [replace(STEADY, tracer="floor"), FIRST_LAP, replace(FIRST_LAP, rate=0)]),
}
