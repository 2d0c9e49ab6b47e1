"""The rows about CPU samples, beside perf."""

import platform
import statistics
from collections.abc import Iterator
from functools import partial

from sample_pauses import Costs, Paused
from sample_runs import PROFILERS, Compiled, Profile, Profiled, Table
from table import Groups, Row, row

LLVM = f"/usr/lib/{platform.machine()}-linux-gnu/libLLVM-14.so.1"

Series = list[Profile]


def percent_whole(runs: Series) -> list[float]:
    return [100 * run.whole / run.written for run in runs]


def whole_stacks(name: str, least: float, ours: Series, pointers: Series,
                 dwarf: Series) -> Iterator[Row]:
    yield row(f"{name}: whole stacks", percent_whole(ours), "%", ours, f"at least {least}",
              lambda percent: percent >= least)
    yield row(f"{name}: perf -g", percent_whole(pointers), "%", pointers)
    yield row(f"{name}: perf dwarf", percent_whole(dwarf), "%", dwarf)


def real_program(name: str, ours: Series, pointers: Series, dwarf: Series) -> Iterator[Row]:
    yield row(f"{name}: recorder CPU", [100 * run.recorder_share for run in ours], "%", ours,
              "under 0.5", lambda percent: 0 < percent < 0.5)
    yield row(f"{name}: recorder memory", [run.memory / 2**20 for run in ours], "MiB", ours,
              "under 64", lambda size: size < 64)
    yield from whole_stacks(name, 99.5, ours, pointers, dwarf)
    yield row(f"{name}: perf dwarf's file / ours",
              [theirs.file_size / run.file_size for run, theirs in zip(ours, dwarf)], "x", ours,
              "over 50", lambda x: x > 50)


def sample_cost(runs: list[Costs]) -> Iterator[Row]:
    for profiler in PROFILERS:
        yield row(f"a sample, 20 frames deep: {profiler}",
                  [statistics.median(run.ns[profiler]) / 1000 for run in runs], "µs", runs)
    yield row("a sample / perf -g", [run.against("perf -g") for run in runs], "x", runs,
              "at most 1", lambda x: x <= 1)
    yield row("a sample / perf with no stack", [run.against("perf") for run in runs], "x", runs,
              "at most 1.25", lambda x: x <= 1.25)


def table(runs: list[Table]) -> Iterator[Row]:
    yield row(f"libLLVM's table, {runs[0].written:,} rows", [run.ns / 1e9 for run in runs], "s",
              runs, "under 1", lambda seconds: seconds < 1)


def under(program: str, *profilers: str) -> list[Profiled]:
    return [Profiled(program, profiler) for profiler in profilers]


STACKS = ("ringtrace", "perf -g", "perf dwarf")
GROUPS: Groups = {
    **{name: (partial(real_program, name), under(name, *STACKS))
       for name in ("sqlite3", "python3", "clang")},
    "short": (partial(whole_stacks, "20 ms processes", 95), under("short", *STACKS)),
    "pause": (sample_cost, [Paused()]),
    "table": (table, [Compiled(LLVM)]),
}
