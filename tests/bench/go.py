"""The rows about Go: its own toolchain at work, and the stripped program of the tests."""

import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from event_runs import output_of
from go_stacks import MARKERS, scenes
from harness import BUILD, RINGTRACE
from sample_pauses import SPINNER, TURNS, Costs
from sample_runs import HZ, Profile, finish, read, start
from table import Groups, Row, row

GO = BUILD / "interop/go/bin/go"
SCENES = scenes("new", "stripped")
ATTACHED_S = 3


@dataclass
class Stacks:
    lost: int
    written: int
    whole: float  # these are percentages
    named: float
    most: float  # of the samples in main.most and main.least, which are planted as 3 to 1


def stacks_in(folder: Path) -> Stacks:
    profile = Profile()
    read(profile, "ringtrace", folder)
    lines = output_of(RINGTRACE, "convert", "--format", "folded", folder / "out").splitlines()
    stacks = [(stack.split(";")[1:], int(count)) for stack, count in (line.rsplit(" ", 1) for line in lines)]
    stacks = [(frames, count) for frames, count in stacks if frames != ["[unsampled]"]]
    total = sum(count for _, count in stacks)
    whole = sum(count for frames, count in stacks if not MARKERS & set(frames))
    named = sum(count for frames, count in stacks if not any("0x" in name for name in frames))
    most, least = (sum(count for frames, count in stacks if name in frames) for name in ("main.most", "main.least"))
    return Stacks(profile.lost, total, 100 * whole / total, 100 * named / total, 100 * most / max(most + least, 1))


@dataclass(frozen=True)
class Vetting:
    def measure(self, folder: Path) -> Stacks:
        with_new_cache = "env", "-u", "GOROOT", f"GOCACHE={folder}/{time.time_ns()}", "CGO_ENABLED=0"
        finish(start("ringtrace", HZ, ["--", GO, "vet", "strconv"], folder, *with_new_cache))
        return stacks_in(folder)


@dataclass(frozen=True)
class Attached:
    def measure(self, folder: Path) -> Stacks:
        with subprocess.Popen([SCENES, *["shares", "clock", "system", "schedule"] * 1000]) as target:
            try:
                recorder = start("ringtrace", HZ, ["-p", target.pid], folder)
                time.sleep(ATTACHED_S)
                recorder.send_signal(signal.SIGINT)
                finish(recorder)
            finally:
                target.kill()
        return stacks_in(folder)


@dataclass(frozen=True)
class Paused:
    def measure(self, folder: Path) -> Costs:
        costs = Costs()
        for turn in range(TURNS):
            for profiler in ("ringtrace", "perf") if turn % 2 else ("perf", "ringtrace"):
                costs.take_turn(profiler, folder, [*SPINNER[:-2], SCENES, "pauses"])
        return costs


def rows(vetting: list[Stacks], attached: list[Stacks], paused: list[Costs]) -> Iterator[Row]:
    for title, runs in ("go vet", vetting), ("Go, stripped and attached", attached):
        yield row(f"{title}: stacks whole", [run.whole for run in runs], "%", runs, "≥ 99 %", lambda x: x >= 99)
        yield row(f"{title}: stacks named", [run.named for run in runs], "%", runs, "≥ 99 %", lambda x: x >= 99)
    yield row("Go: a planted share is off by", [abs(run.most - 75) for run in attached], "points", attached,
              "≤ 3", lambda x: x <= 3)
    yield row("Go: a sample 30 frames deep, against perf's bare interrupt", [run.against("perf") for run in paused],
              "x", paused, "≤ 1.5 x", lambda x: x <= 1.5)


GROUPS: Groups = {"go": (rows, [Vetting(), Attached(), Paused()])}
