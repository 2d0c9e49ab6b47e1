"""What `record --alloc` costs a program, beside heaptrack, and how near its estimates come."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, RINGTRACE
from table import Groups, Row, row

ALLOCATE = BUILD / "tests" / "bench" / "allocate"
RECORD = RINGTRACE, "record", "-F", "0"
MEAN, TURNS = 512 << 10, 5


@dataclass
class Run:
    values: list[float]
    written: int
    lost: int


def output(folder: Path, *command: object) -> str:
    return subprocess.run([str(word) for word in command], cwd=folder, check=True, text=True,
                          capture_output=True).stdout


def timed(folder: Path, wrapper: tuple[object, ...], load: str, count: int) -> tuple[float, int]:
    """Nanoseconds for each, and bytes in all. heaptrack adds lines of its own."""
    lines = output(folder, *wrapper, ALLOCATE, load, count).splitlines()
    each, total = next(line for line in lines if line[:1].isdigit()).split()
    return float(each), int(total)


def counted(folder: Path, values: list[float]) -> Run:
    info = json.loads(output(folder, RINGTRACE, "info", "--json", "trace.nettrace"))
    return Run(values, info["events"], info["lost"])


@dataclass(frozen=True)
class Cost:
    """Plain and recorded runs take turns, and the quickest of each counts."""
    load: str
    count: int
    flag: str

    def measure(self, folder: Path) -> Run:
        wrappers = (), (*RECORD, self.flag)
        turns = [[timed(folder, wrapper, self.load, self.count)[0] for wrapper in wrappers]
                 for _ in range(TURNS)]
        return counted(folder, [min(times) for times in zip(*turns)])


class Heaptrack:
    def measure(self, folder: Path) -> Run:
        return Run([timed(folder, wrapper, "churn", 2_000_000)[0]
                    for wrapper in ((), ("heaptrack",))], 0, 0)


class Error:
    def measure(self, folder: Path) -> Run:
        errors = []
        for _ in range(TURNS):
            _, truth = timed(folder, (*RECORD, "--alloc"), "churn", 1000 * MEAN * 2 // (16 + 527))
            lines = output(folder, RINGTRACE, "convert", "trace.nettrace", "--format", "folded",
                           "--profile", "alloc").splitlines()
            errors.append(abs(sum(int(line.split()[-1]) for line in lines) / truth - 1) * 100)
        return counted(folder, [statistics.mean(errors), max(errors)])


def gains(runs: list[Run]) -> list[float]:
    return [run.values[1] - run.values[0] for run in runs]


def slowdowns(runs: list[Run]) -> list[float]:
    return [(run.values[1] / run.values[0] - 1) * 100 for run in runs]


def rows(pairs: list[Run], bare: list[Run], churn: list[Run], heaptrack: list[Run],
         errors: list[Run]) -> Iterator[Row]:
    yield row("malloc and free, plain", [run.values[0] for run in pairs], "ns", pairs)
    yield row("… gain when not sampled", gains(pairs), "ns", pairs, "< 5 ns", lambda ns: ns < 5)
    yield row("… slowed by `record --alloc`", slowdowns(bare), "%", bare)
    yield row("malloc-heavy program, plain", [run.values[0] for run in churn], "ns a block", churn)
    yield row("… slowed by `record --alloc`", slowdowns(churn), "%", churn, "< 5 %",
              lambda percent: percent < 5)
    yield row("… slowed by heaptrack", slowdowns(heaptrack), "%", heaptrack)
    yield row("error in bytes at 1,000 samples, mean", [run.values[0] for run in errors], "%", errors)
    yield row(f"… worst of {TURNS}", [run.values[1] for run in errors], "%", errors, "≤ 10 %",
              lambda percent: percent <= 10)


GROUPS: Groups = {"alloc": (rows, [Cost("pairs", 20_000_000, "--alloc=1TB"),
                                   Cost("pairs", 20_000_000, "--alloc"),
                                   Cost("churn", 5_000_000, "--alloc"), Heaptrack(), Error()])}
