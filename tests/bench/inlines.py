"""The rows about lines and inlined calls, beside llvm-symbolizer and perf."""

import json
import re
import resource
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import BUILD, RINGTRACE, program
from lines import agree, bias, llvm, output
from sample_runs import HZ, PYTHON, finish, start
from table import Groups, Row, row

OPTIMIZED = BUILD / "tests/bench/optimized"
PROGRAMS = {
    "CPython": (OPTIMIZED / "python/bin/python3", "-c", PYTHON),
    "C++": (OPTIMIZED / "large",),
    "Rust": (OPTIMIZED / "words",),
}
NOTING_THE_EXIT = ("--", "sh", "-c", '"$@" && date +%s.%N >exited', "sh")
PERF_LIMIT_S = 30

Frame = list[tuple[str, str, int]]


@dataclass
class Resolved:
    written: int  # distinct addresses
    lost: int
    equal: int
    cpu_s: float
    llvm_cpu_s: float
    to_report_s: float
    perf_to_report_s: float
    more_memory: int


def peak(pid: object) -> int:
    return 1024 * sum(map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())))


def record(command: list[object], folder: Path) -> tuple[int, int]:
    """Returns the peak memory of the recorder, and of its resolver."""
    own = resolver = 0
    with start("ringtrace", HZ, [*NOTING_THE_EXIT, *command], folder) as recorder:
        while recorder.poll() is None:
            with suppress(OSError):
                own = max(own, peak(recorder.pid))
                for children in Path(f"/proc/{recorder.pid}/task").glob("*/children"):
                    for pid in children.read_text().split():
                        if Path(f"/proc/{pid}/comm").read_text() == "ringtrace-lines\n":
                            resolver = max(resolver, peak(pid))
            with suppress(subprocess.TimeoutExpired):
                recorder.wait(0.005)
        finish(recorder)
    return own, resolver


def since_the_exit(folder: Path, *report: object) -> float:
    """perf is ended at the limit, and then counts as if that were enough."""
    status = subprocess.call(["timeout", "-s", "KILL", str(PERF_LIMIT_S), *map(str, report)],
                             cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if status and (report[0], status) != ("perf", -signal.SIGKILL):
        raise SystemExit(f"{report[0]} exited with {status}")
    return time.time() - float((folder / "exited").read_text())


def cpu_of(*command: object, text: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output(*command, text=text)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def frames_in(trace: Path, binary: Path) -> dict[int, Frame]:
    rows = [line.split("\t") for line in
            output(BUILD / "tests/bench/frames", trace, binary.name).splitlines()]
    return dict(sorted((int(cells[0], 16), list(zip(cells[1::3], cells[2::3], map(int, cells[3::3]))))
                       for cells in rows))


def is_equal(mine: Frame, theirs: Frame) -> bool:
    """The outermost name too, but for a suffix such as .lto_priv.0."""
    return agree(mine, theirs) and (
        not theirs or mine[-1][0].partition(".")[0] == theirs[-1][0].partition(".")[0])


@dataclass(frozen=True)
class Optimized:
    name: str

    def measure(self, folder: Path) -> Resolved:
        path, *arguments = PROGRAMS[self.name]
        binary = Path(path).resolve(strict=True)
        plain = binary.with_name(f"{binary.name}-plain")
        output("objcopy", "--strip-debug", binary, plain)
        without, _ = record([plain, *arguments], folder)
        memory = sum(record([binary, *arguments], folder))
        to_report = since_the_exit(folder, RINGTRACE, "report", "--by", "line", "out")
        lost = json.loads(output(RINGTRACE, "info", "--json", folder / "out"))["lost"]
        frames, shift = frames_in(folder / "out", binary), bias(binary)
        addresses = [offset + shift for offset in frames]
        with start("perf dwarf", HZ, [*NOTING_THE_EXIT, binary, *arguments], folder) as perf:
            finish(perf)
        perf_to_report = since_the_exit(folder, "perf", "report", "--inline", "--stdio", "-i", "out")
        return Resolved(
            len(frames), lost, sum(map(is_equal, frames.values(), llvm(binary, addresses))),
            cpu_of(program("resolve"), BUILD / "libringtrace-profile.so", binary,
                   text="".join(f"{offset:x}\n" for offset in frames)),
            cpu_of("llvm-symbolizer", "--inlines", "-e", binary,
                   text="".join(f"{address:#x}\n" for address in addresses)),
            to_report, perf_to_report, memory - without)


def rows(name: str, runs: list[Resolved]) -> Iterator[Row]:
    yield row(f"{name}: sampled addresses", [run.written for run in runs], "", runs)
    yield row("… equal to llvm-symbolizer's", [100 * run.equal / run.written for run in runs], "%",
              runs, "at least 99.5", lambda percent: percent >= 99.5)
    yield row("… CPU to resolve them", [run.cpu_s for run in runs], "s", [])
    yield row("… llvm-symbolizer's / ours", [run.llvm_cpu_s / run.cpu_s for run in runs], "x", [],
              "at least 2", lambda x: x >= 2)
    yield row("… from the exit to a report", [run.to_report_s for run in runs], "s", [])
    yield row(f"… perf's, ended after {PERF_LIMIT_S} s / ours",
              [run.perf_to_report_s / run.to_report_s for run in runs], "x", [], "at least 10",
              lambda x: x >= 10)
    yield row("… more memory than without debug information",
              [run.more_memory / 2**20 for run in runs], "MiB", [], "at most 64", lambda x: x <= 64)


GROUPS: Groups = {f"lines-{word}": (partial(rows, name), [Optimized(name)])
                  for word, name in zip(("python", "c++", "rust"), PROGRAMS)}
