"""One run of one tracer under one load, with its counts checked."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from harness import BUILD, RINGTRACE

PAYLOAD = 12


@dataclass(frozen=True)
class Load:
    tracer: Literal["floor", "lttng", "ringtrace"]
    output: Literal["file", "null", "off"] = "file"
    threads: int = 1
    warm_up: int = 500_000
    events: int = 3_000_000
    rate: int = 3_000_000
    idle_ms: int = 0

    @property
    def written(self) -> int:
        return self.threads * (self.warm_up + self.events)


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
    def ns_per_event(self) -> float:
        return self.writer_ns / (self.load.threads * self.load.events)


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


def run_to_file(load: Load, path: Path) -> Run:
    run = apply(load, BENCH_OUTPUT=str(path))
    info = json.loads(output_of(RINGTRACE, "info", "--json", path))
    read = info["providers"].get("Bench", {}).get("pair", 0)
    if not info["complete"] or info["lost"] != run.lost or read + run.lost != load.written:
        raise SystemExit(f"the trace does not add up: {run} but {info}")
    run.file_size = path.stat().st_size
    return run


def measure(load: Load, disk: Path) -> Run:
    with tempfile.TemporaryDirectory(prefix="bench-", dir=disk.resolve()) as folder:
        if load.tracer == "lttng":
            return run_lttng(load, Path(folder))
        if load.tracer == "floor" or load.output == "off":
            return apply(load)
        if load.output == "null":
            return apply(load, BENCH_OUTPUT=os.devnull)
        return run_to_file(load, Path(folder) / "bench.nettrace")
