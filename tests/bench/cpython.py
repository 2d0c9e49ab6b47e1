"""Python's frames: how many are right, and what they cost beside perf and py-spy."""

import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from event_runs import output_of
from harness import BUILD, RINGTRACE, ROOT
from sample_pauses import SPIN_MS, SPINNER, TURNS, Costs
from sample_runs import HZ, Profile, finish, read_ours, start
from table import Groups, Row, row

PYTHON = "/usr/bin/python3"
SERVICE = [PYTHON, ROOT / "tests/programs/python/service.py"]
SECONDS = 10
SHARES = {"large": 60, "medium": 30, "small": 10}
PLANTED = f"""
def work(count): return sum(i * i for i in range(count))
{"".join(f"def {name}(): work({share * 300}){os.linesep}" for name, share in SHARES.items())}
for _ in range(1500): {"; ".join(f"{name}()" for name in SHARES)}
"""
# Each frame has a function of its own, as a recursion is cheaper to walk.
NESTED = f"""
import ctypes
def f0(): ctypes.CDLL("{BUILD}/tests/bench/pauses.so").main(2, (ctypes.c_char_p * 2)(b"", b"{SPIN_MS}"))
{"".join(f"def f{i + 1}(): f{i}(){os.linesep}" for i in range(28))}
f28()
"""


@dataclass
class Run(Profile):
    named: int = 0
    cpu: float = 0  # the recorder's share of a core; py-spy falls behind, and runs for longer
    error: float = 0  # of the planted share that is furthest off, in points


def read(folder: Path) -> tuple[Run, list[tuple[str, int]]]:
    run = Run()
    read_ours(run, folder / "out")
    lines = output_of(RINGTRACE, "convert", "--format", "folded", folder / "out").splitlines()
    stacks = [(stack, int(count)) for stack, count in (line.rsplit(" ", 1) for line in lines)]
    run.named = sum(count for stack, count in stacks if "[python]" not in stack)
    return run, stacks


class Launched:
    def measure(self, folder: Path) -> Run:
        finish(start("ringtrace", HZ, ["--", *SERVICE, 3], folder))
        return read(folder)[0]


@dataclass(frozen=True)
class Attached:
    ours: bool

    def measure(self, folder: Path) -> Run:
        record = ([RINGTRACE, "record", "-F", HZ] if self.ours else
                  [BUILD / "py-spy/bin/py-spy", "record", "--native", "-f", "raw", "-r", HZ])
        with subprocess.Popen(list(map(str, [*SERVICE, 100])), stdout=subprocess.PIPE) as service:
            try:
                assert service.stdout and service.stdout.readline()
                command = map(str, [*record, "-d", SECONDS, "-o", "out", "-p", service.pid])
                began = time.monotonic()
                recorder = subprocess.Popen(list(command), cwd=folder, stdout=subprocess.DEVNULL,
                                            stderr=subprocess.DEVNULL)
                _, status, usage = os.wait4(recorder.pid, 0)
                seconds = time.monotonic() - began
            finally:
                service.kill()
        recorder.returncode = status
        assert not status, recorder.args
        run = read(folder)[0] if self.ours else Run()
        run.cpu = (usage.ru_utime + usage.ru_stime) / seconds
        return run


class Planted:
    def measure(self, folder: Path) -> Run:
        finish(start("ringtrace", HZ, ["--", PYTHON, "-c", PLANTED], folder))
        run, stacks = read(folder)
        run.error = max(abs(share - 100 / run.written * sum(count for stack, count in stacks
                                                            if f"py::{name}:" in stack))
                        for name, share in SHARES.items())
        return run


class Nested:
    def measure(self, folder: Path) -> Costs:
        costs = Costs()
        for turn in range(TURNS):
            for profiler in ("perf", "ringtrace") if turn % 2 else ("ringtrace", "perf"):
                costs.take_turn(profiler, folder, [*SPINNER[:-2], PYTHON, "-c", NESTED])
        return costs


def service(launched: list[Run], attached: list[Run], spied: list[Run]) -> Iterator[Row]:
    for how, runs in ("launched", launched), ("attached", attached):
        for what, field in ("whole stacks", "whole"), ("stacks with every frame named", "named"):
            yield row(f"a Python web server, {how}: {what}",
                      [100 * getattr(run, field) / run.written for run in runs], "%", runs,
                      "at least 99", lambda percent: percent >= 99)
    for name, runs in ("ringtrace", attached), ("py-spy --native", spied):
        yield row(f"Python at {HZ} Hz: {name}", [100 * run.cpu for run in runs],
                  "% of a core", runs)
    yield row(f"Python at {HZ} Hz: our CPU / py-spy's", [a.cpu / b.cpu for a, b in zip(attached, spied)],
              "x", attached, "at most 0.1", lambda x: x <= 0.1)


def planted(runs: list[Run]) -> Iterator[Row]:
    yield row("Python's planted shares: the worst", [run.error for run in runs], "points", runs,
              "within 3", lambda points: points <= 3)


def nested(runs: list[Costs]) -> Iterator[Row]:
    yield row("a sample, 30 Python frames among the native / perf with no stack",
              [run.against("perf") for run in runs], "x", runs, "at most 1.5", lambda x: x <= 1.5)


GROUPS: Groups = {
    "cpython-service": (service, [Launched(), Attached(True), Attached(False)]),
    "cpython-shares": (planted, [Planted()]),
    "cpython-pause": (nested, [Nested()]),
}
