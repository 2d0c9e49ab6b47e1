"""One run of one tracer under one load, with its counts checked."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from harness import BUILD, RINGTRACE, program

PAYLOAD = 12
FRAMES = 20
# In the order of tracer.h, each with its event's name and the least that its payload can take.
SHAPES = {"small": ("pair", PAYLOAD), "string": ("text", 40), "1 KB": ("block", 1034)}


@dataclass(frozen=True)
class Load:
    """The counts and the rate are each thread's."""

    tracer: str  # names the program: with_TRACER
    output: Literal["file", "synced", "null", "off"] = "file"
    shape: str = "small"
    threads: int = 1
    warm_up: int = 300_000
    events: int = 1_500_000
    rate: int = 3_000_000
    timed: bool = False
    stacks: bool = False
    idle_ms: int = 0

    @property
    def measured(self) -> int:
        return self.threads * self.events

    @property
    def written(self) -> int:
        return self.threads * self.warm_up + self.measured

    @property
    def arguments(self) -> list[int]:
        return [list(SHAPES).index(self.shape), self.threads, self.warm_up, self.events, self.rate,
                int(self.timed)]

    def measure(self, folder: Path) -> "Run":
        if self.tracer == "lttng":
            return run_lttng(self, folder)
        if self.tracer == "eventpipe":
            return run_eventpipe(self, folder / "bench.nettrace")
        if self.tracer == "floor" or self.output == "off":
            return apply(self)
        if self.output == "null":
            return apply(self, BENCH_OUTPUT=os.devnull)
        return run_to_file(self, folder / "bench.nettrace")


@dataclass
class Run:
    """Times are of the measured events alone."""

    load: Load
    writer_ns: int
    behind_ns: int  # CPU time of all other threads and daemons
    wall_ns: int = 0
    flusher_ns: int = 0
    idle_ns: int = 0
    resident: int = 0
    percentiles: Sequence[int] = ()
    lost: int = 0
    file_size: int = 0

    @property
    def written(self) -> int:
        return self.load.written

    @property
    def ns_per_event(self) -> float:
        return self.writer_ns / self.load.measured

    @property
    def all_ns_per_event(self) -> float:
        return (self.writer_ns + self.behind_ns) / self.load.measured


@dataclass
class Written:
    bytes_a_second: float
    written: int = 0
    lost: int = 0


@dataclass(frozen=True)
class Disk:
    """Plain writes of 2 MiB, and a sync at the end."""

    size: int = 512 << 20

    def measure(self, folder: Path) -> Written:
        block, began = os.urandom(2 << 20), time.monotonic()
        with open(folder / "bytes", "wb", buffering=0) as file:
            size = sum(file.write(block) for _ in range(self.size // len(block)))
            os.fdatasync(file)
        return Written(size / (time.monotonic() - began))


@dataclass
class Delays:
    written: int
    worst_ns: int
    lost: int = 0


@dataclass(frozen=True)
class LoneEvents:
    """Times each from before its emit until the file grows. The last finds the flusher dozing."""

    pauses_ms: tuple[int, ...] = (*range(0, 60, 3), 1500)

    def measure(self, folder: Path) -> Delays:
        path, worst = folder / "bench.nettrace", 0
        with subprocess.Popen([program("guest"), "echo"], stdin=subprocess.PIPE, text=True,
                              stdout=subprocess.DEVNULL, env={"RINGTRACE_OUTPUT": path}) as guest:
            time.sleep(0.2)
            for pause in self.pauses_ms:
                time.sleep(pause / 1000)
                size, began = path.stat().st_size, time.monotonic_ns()
                print(file=guest.stdin, flush=True)
                while path.stat().st_size == size:
                    time.sleep(0.0005)
                worst = max(worst, time.monotonic_ns() - began)
        return Delays(len(self.pauses_ms), worst)


def output_of(*command: object, **variables: str) -> str:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("LTTNG_", "BENCH_"))}
    return subprocess.run([str(word) for word in command], env={**inherited, **variables},
                          stdout=subprocess.PIPE, text=True, check=True).stdout


def apply(load: Load, *wrapper: object, **variables: str) -> Run:
    path = (BUILD / "tests" / "bench" / f"with_{load.tracer}").resolve(strict=True)
    return Run(load, **json.loads(output_of(*wrapper, path, *load.arguments, load.idle_ms,
                                            **variables)))


def check_count(run: Run, path: Path) -> int:
    """Returns the loss that the trace tells of."""
    info = json.loads(output_of(RINGTRACE, "info", "--json", path))
    read = info["providers"].get("Bench", {}).get(SHAPES[run.load.shape][0], 0)
    if not info["complete"] or read + info["lost"] != run.written:
        raise SystemExit(f"the trace does not add up: {run} but {info}")
    return int(info["lost"])


def run_lttng(load: Load, folder: Path) -> Run:
    run = apply(load, Path(__file__).with_name("lttng.sh"), folder)
    [discarded] = ElementTree.parse(folder / "session.xml").findall(".//{*}discarded_events")
    run.lost = int(discarded.text or "")
    run.file_size = sum(path.stat().st_size for path in folder.glob("trace/**/events_*")
                        if not path.suffix)
    if run.file_size < SHAPES[load.shape][1] * (load.written - run.lost):
        raise SystemExit(f"LTTng's files are too small to hold its events: {run}")
    return run


def run_eventpipe(load: Load, path: Path) -> Run:
    """Counting calls from the start lets the warm-up bring the code to its last tier."""
    text = output_of("dotnet", (BUILD / "tests/bench/eventpipe/EventPipe.dll").resolve(strict=True),
                     *load.arguments, FRAMES, DOTNET_EnableEventPipe="1",
                     DOTNET_EventPipeConfig="Bench:1:4", DOTNET_EventPipeOutputPath=str(path),
                     DOTNET_EventPipeOutputStreaming="1", DOTNET_EventPipeCircularMB="400",
                     DOTNET_EventPipeEnableStackwalk=str(int(load.stacks)),
                     DOTNET_EventPipeRundown="0", DOTNET_TC_CallCountingDelayMs="0")
    run = Run(load, **json.loads(text))
    run.lost = check_count(run, path)
    if load.stacks:
        check_stack(path)
    return run


def check_stack(path: Path) -> None:
    first = json.loads(output_of("sh", "-c", '"$0" dump --json "$1" | grep -wm 1 pair',
                                 RINGTRACE, path))
    if len(first["stack"]) != FRAMES:
        raise SystemExit(f"expected a stack of {FRAMES} frames: {first}")


def run_to_file(load: Load, path: Path) -> Run:
    run = apply(load, BENCH_OUTPUT=str(path), BENCH_SYNC=str(int(load.output == "synced")))
    if check_count(run, path) != run.lost:
        raise SystemExit(f"the trace tells of another loss than the session: {run}")
    if load.stacks:
        check_stack(path)
    run.file_size = path.stat().st_size
    return run
