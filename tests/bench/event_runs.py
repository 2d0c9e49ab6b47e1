"""One run of one tracer under one load, with its counts checked."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from harness import BUILD, RINGTRACE, program

PAYLOAD = 12
FRAMES = 20


@dataclass(frozen=True)
class Load:
    tracer: Literal["floor", "lttng", "ringtrace", "stacks", "spans", "eventpipe"]
    output: Literal["file", "null", "off"] = "file"
    threads: int = 1
    warm_up: int = 500_000
    events: int = 3_000_000
    rate: int = 3_000_000
    idle_ms: int = 0

    @property
    def written(self) -> int:
        return self.threads * (self.warm_up + self.events)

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
    load: Load
    writer_ns: int
    wall_ns: int
    flusher_ns: int
    idle_ns: int
    resident: int
    lost: int
    file_size: int = 0

    @property
    def written(self) -> int:
        return self.load.written

    @property
    def ns_per_event(self) -> float:
        return self.writer_ns / (self.load.threads * self.load.events)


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
    text = output_of(*wrapper, BUILD / "tests" / "bench" / f"with_{load.tracer}", load.threads,
                     load.warm_up, load.events, load.rate, load.idle_ms, **variables)
    return Run(load, **json.loads(text))


def run_lttng(load: Load, folder: Path) -> Run:
    run = apply(load, Path(__file__).with_name("lttng.sh"), folder)
    [discarded] = ElementTree.parse(folder / "session.xml").findall(".//{*}discarded_events")
    run.lost = int(discarded.text or "")
    run.file_size = sum(path.stat().st_size for path in folder.glob("trace/**/events_*")
                        if not path.suffix)
    if run.file_size < PAYLOAD * (load.written - run.lost):
        raise SystemExit(f"LTTng's files are too small to hold its events: {run}")
    return run


def run_eventpipe(load: Load, path: Path) -> Run:
    text = output_of("dotnet", BUILD / "tests/bench/eventpipe/EventPipe.dll", load.warm_up,
                     load.events, DOTNET_EnableEventPipe="1", DOTNET_EventPipeConfig="Bench:1:4",
                     DOTNET_EventPipeOutputPath=str(path), DOTNET_EventPipeOutputStreaming="1",
                     DOTNET_EventPipeCircularMB="400", DOTNET_TieredCompilation="0")
    rows = output_of("dotnet", os.environ["REFERENCE_READER"], "direct", path)
    return Run(load, int(text), 0, 0, 0, 0, lost=load.written - rows.count('"event":"Pair"'))


def check_stack(path: Path) -> None:
    last = json.loads(output_of("sh", "-c", '"$0" dump --json "$1" | grep -F Bench | tail -n 1',
                                RINGTRACE, path))
    if len(last["stack"]) != FRAMES or "run_writer" not in last["stack"]:
        raise SystemExit(f"expected a whole stack of {FRAMES} frames: {last}")


def run_to_file(load: Load, path: Path) -> Run:
    run = apply(load, BENCH_OUTPUT=str(path))
    info = json.loads(output_of(RINGTRACE, "info", "--json", path))
    read = info["providers"].get("Bench", {}).get("pair", 0)
    if not info["complete"] or info["lost"] != run.lost or read + run.lost != load.written:
        raise SystemExit(f"the trace does not add up: {run} but {info}")
    if load.tracer == "stacks":
        check_stack(path)
    run.file_size = path.stat().st_size
    return run
