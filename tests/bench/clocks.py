"""The rows about what `record` costs besides its samples: other CPUs, new threads and its start."""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from event_runs import output_of
from harness import BUILD
from sample_runs import CPUS, HZ, finish, start
from table import Groups, Row, row

RECORDER_CPU, TARGET_CPU = CPUS[0], CPUS[-1]
# Far above the kernel's own tick, whose rate depends on what else runs.
FAST_HZ = 9999
THREADS = 10_000


@dataclass
class Run:
    figure: float
    written: int = 0
    lost: int = 0


def timer_interrupts(cpu: int) -> int:
    head, *lines = Path("/proc/interrupts").read_text().splitlines()
    column = 1 + head.split().index(f"CPU{cpu}")
    return sum(int(line.split()[column]) for line in lines if re.search(r"^ *LOC:|arch_timer", line))


def interrupts_per_second(cpu: int) -> float:
    before, began = timer_interrupts(cpu), time.monotonic()
    time.sleep(1)
    return (timer_interrupts(cpu) - before) / (time.monotonic() - began)


@dataclass(frozen=True)
class Bystander:
    """The target and the recorder share a CPU. Gives another CPU's interrupts beyond its usual."""

    def measure(self, folder: Path) -> Run:
        pinned = ["taskset", "-c", str(TARGET_CPU)]
        with subprocess.Popen([*pinned, BUILD / "tests/programs/spin", "0"]) as target:
            try:
                usual = interrupts_per_second(RECORDER_CPU)
                recorder = start("ringtrace", FAST_HZ, ["-p", target.pid], folder, *pinned)
                while not (folder / "out").exists() and recorder.poll() is None:
                    time.sleep(0.01)
                recorded = interrupts_per_second(RECORDER_CPU)
            finally:
                target.kill()
        finish(recorder)
        return Run((recorded - usual) / FAST_HZ)


@dataclass(frozen=True)
class Births:
    """Gives the µs for a thread's start and join."""

    profiler: str = ""

    def measure(self, folder: Path) -> Run:
        command = ["taskset", "-c", TARGET_CPU, BUILD / "tests/bench/births", THREADS]
        if self.profiler:
            finish(start(self.profiler, HZ, ["--", *command], folder, "taskset", "-c", RECORDER_CPU))
        printed = (folder / "printed").read_text() if self.profiler else output_of(*command)
        return Run(statistics.median(map(int, printed.split())) / 1000)


@dataclass(frozen=True)
class Launch:
    """Gives the ms until the recorder's command runs."""

    profiler: str

    def measure(self, folder: Path) -> Run:
        began = time.time_ns()
        finish(start(self.profiler, HZ, ["--", "date", "+%s%N"], folder))
        return Run((int((folder / "printed").read_text()) - began) / 1e6)


def figures(runs: list[Run]) -> list[float]:
    return [run.figure for run in runs]


def bystander(runs: list[Run]) -> Iterator[Row]:
    yield row("timer interrupts on a CPU that the target may not use", figures(runs), "a period", [],
              "none", lambda share: share < 0.03)


def births(alone: list[Run], ours: list[Run], perf: list[Run]) -> Iterator[Row]:
    for name, runs in ("alone", alone), ("under record", ours), ("under perf -g", perf):
        yield row(f"a thread's start and join, {name}", figures(runs), "µs", [])
    yield row("a thread under record / perf -g", [a.figure / b.figure for a, b in zip(ours, perf)], "x", [],
              "at most 1", lambda x: x <= 1)


def launch(ours: list[Run], perf: list[Run]) -> Iterator[Row]:
    for name, runs in ("record", ours), ("perf -g", perf):
        yield row(f"from the launch of {name} to its command", figures(runs), "ms", [])


GROUPS: Groups = {
    "bystander": (bystander, [Bystander()]),
    "births": (births, [Births(), Births("ringtrace"), Births("perf -g")]),
    "launch": (launch, [Launch("ringtrace"), Launch("perf -g")]),
}
