"""What `record --alloc` costs a program, beside heaptrack, and how near its estimates come."""

import json
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, RINGTRACE
from table import Groups, Row, row

ALLOCATE = BUILD / "tests" / "bench" / "allocate"
RECORD = RINGTRACE, "record", "-F", "0"
MEAN, ESTIMATES = 512 << 10, 3
# Two heaps that grow in small turns get pages of the same kind.
WARM_UP_STEPS, WARM_UP_STEP = 1000, 300

Command = tuple[object, ...]


@dataclass
class Run:
    values: list[float]
    written: int = 0
    lost: int = 0


def output(folder: Path, *command: object) -> str:
    return subprocess.run([str(word) for word in command], cwd=folder, check=True, text=True,
                          capture_output=True).stdout


@contextmanager
def allocator(folder: Path, wrapper: Command, load: str) -> Iterator[Callable[[int], list[float]]]:
    """Gives a function from a count to the nanoseconds for each, and the bytes in all."""
    with subprocess.Popen([str(word) for word in (*wrapper, ALLOCATE, load)], cwd=folder, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        def allocate(count: int) -> list[float]:
            assert process.stdout
            print(count, file=process.stdin, flush=True)
            # heaptrack adds lines of its own.
            return [*map(float, next(line for line in process.stdout if line[0].isdigit()).split())]

        yield allocate
        process.communicate()


def counted(folder: Path, values: list[float]) -> Run:
    if not (folder / "trace.nettrace").exists():
        return Run(values)
    info = json.loads(output(folder, RINGTRACE, "info", "--json", "trace.nettrace"))
    return Run(values, info["events"], info["lost"])


@dataclass(frozen=True)
class Cost:
    """
    A plain process and a wrapped one take short turns, as the memory's speed drifts by more within
    a second than the cost that is sought. Gives the plain time, and the median ratio of the turns.
    """

    load: str
    count: int
    wrapper: Command
    turns: int = 24

    def measure(self, folder: Path) -> Run:
        with ExitStack() as stack:
            both = [stack.enter_context(allocator(folder, wrapper, self.load))
                    for wrapper in ((), self.wrapper)]
            for allocate in both * WARM_UP_STEPS:
                allocate(WARM_UP_STEP)
            turns = [[allocate(self.count)[0] for allocate in both] for _ in range(self.turns)]
        return counted(folder, [statistics.median(plain for plain, _ in turns),
                                statistics.median(wrapped / plain for plain, wrapped in turns)])


class Error:
    def measure(self, folder: Path) -> Run:
        errors = []
        for _ in range(ESTIMATES):
            with allocator(folder, (*RECORD, "--alloc"), "churn") as allocate:
                _, truth = allocate(1000 * MEAN * 2 // (16 + 527))
            lines = output(folder, RINGTRACE, "convert", "trace.nettrace", "--format", "folded",
                           "--profile", "alloc").splitlines()
            errors.append(abs(sum(int(line.split()[-1]) for line in lines) / truth - 1) * 100)
        return counted(folder, [statistics.mean(errors), max(errors)])


def slowdowns(runs: list[Run]) -> list[float]:
    return [(run.values[1] - 1) * 100 for run in runs]


def rows(pairs: list[Run], bare: list[Run], control: list[Run], churn: list[Run],
         errors: list[Run], heaptrack: list[Run]) -> Iterator[Row]:
    yield row("malloc and free, plain", [run.values[0] for run in pairs], "ns", pairs)
    yield row("… gain when not sampled", [run.values[0] * (run.values[1] - 1) for run in pairs],
              "ns", pairs, "< 5 ns", lambda ns: ns < 5)
    yield row("… slowed by `record --alloc`", slowdowns(bare), "%", bare)
    yield row("error in bytes at 1,000 samples, mean", [run.values[0] for run in errors], "%", errors)
    yield row(f"… worst of {ESTIMATES}", [run.values[1] for run in errors], "%", errors, "≤ 10 %",
              lambda percent: percent <= 10)
    yield row("malloc-heavy program, plain", [run.values[0] for run in churn], "ns a block", churn)
    yield row("… against itself, which is the noise", slowdowns(control), "%", control)
    yield row("… slowed by `record --alloc`", slowdowns(churn), "%", churn, "< 5 %",
              lambda percent: percent < 5)
    yield row("… slowed by heaptrack", slowdowns(heaptrack), "%", heaptrack)


GROUPS: Groups = {"alloc": (rows, [Cost("pairs", 1_000_000, (*RECORD, "--alloc=1TB")),
                                   Cost("pairs", 1_000_000, (*RECORD, "--alloc")),
                                   Cost("churn", 150_000, ()),
                                   Cost("churn", 150_000, (*RECORD, "--alloc")), Error(),
                                   Cost("churn", 150_000, ("heaptrack",), turns=5)])}
