"""A runtime with 200,000 generated functions, and a heap of a million objects."""

import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import program
from table import Groups, Row, row

FUNCTIONS, OBJECTS = 200_000, 1_000_000


@dataclass
class Run:
    load: float
    stop: float
    walk: float
    lost: int = 0  # a report that loses anything fails
    written: int = 0


class Runtime:
    def measure(self, folder: Path) -> Run:
        with subprocess.Popen([program("runtime")], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True, cwd=folder, env={"TMPDIR": str(folder)}) as vm:
            def seconds(order: str) -> float:
                assert vm.stdin and vm.stdout
                began = time.monotonic()
                print(order, file=vm.stdin, flush=True)
                answer = vm.stdout.readline()
                assert answer == "0\n", (order, answer)
                return time.monotonic() - began

            seconds(f"heap {OBJECTS} 0 later")
            seconds("start 0 0 Microsoft-Windows-DotNETRuntime:0x1980001")
            walk = seconds("collect 1 0")
            load = seconds(f"many {FUNCTIONS} 0")
            seconds("stop 0 0")
            seconds("start 0 0")
            return Run(load, seconds("stop 0 0"), walk)


def rows(runs: list[Run]) -> Iterator[Row]:
    yield row("report a generated function", [run.load / FUNCTIONS * 1e6 for run in runs], "µs",
              runs)
    yield row("stop a session just begun, with 200,000 of them", [run.stop for run in runs], "s",
              runs, "< 1 s", lambda seconds: seconds < 1)
    yield row("report a heap of a million objects", [run.walk for run in runs], "s", runs)


GROUPS: Groups = {"jit": (rows, [Runtime()])}
