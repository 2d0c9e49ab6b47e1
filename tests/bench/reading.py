"""Reading traces, beside TraceEvent and dotnet-trace on the same files."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness import BUILD, RINGTRACE, program
from nettrace import dotnet_tracing
from table import Groups, Row, row

SECONDS = 5
BYTES_PER_EVENT = 14
Word = str | float | Path


@dataclass
class Cost:
    seconds: float
    megabytes: float


def output(*command: Word, env: dict[str, str] | None = None) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          capture_output=True, env={**os.environ, **(env or {})}).stdout


def cost(folder: Path, *command: Word) -> Cost:
    """Through time(1), as the peak memory of our own child would start at Python's."""
    began = time.monotonic()
    subprocess.run(["time", "-f", "%M", "-o", folder / "peak", *map(str, command)], check=True,
                   stdout=subprocess.DEVNULL, cwd=folder)
    return Cost(time.monotonic() - began, int((folder / "peak").read_text()) / 1024)


def flood(trace: Path, events: int) -> None:
    output(program("flood"), 2, events // 2,
           env={"RINGTRACE_OUTPUT": str(trace), "RINGTRACE_ON_FULL": "wait"})


def tool_costs(trace: Path, tool: Word, *report: str) -> dict[str, Cost]:
    return {"report": cost(trace.parent, tool, "report", trace, *report),
            "speedscope": cost(trace.parent, tool, "convert", trace, "--format", "speedscope",
                               "-o", "out.json")}


@dataclass(frozen=True)
class Recording:
    written: int
    lost: int
    data: bytes
    tools: dict[str, Cost]  # dotnet-trace's


@dataclass
class Comparison:
    written: int
    lost: int
    decode: list[tuple[float, float]]
    tools: dict[str, tuple[Cost, Cost]]


@dataclass(eq=False)
class Peers:
    """Pairs are ours, then theirs. The trace is made once, and dotnet-trace is run on it once."""

    kind: Literal["events", "samples", ".NET"]
    recording: Recording | None = None

    def write(self, trace: Path) -> None:
        if self.kind == "events":
            flood(trace, 1_000_000)
        elif self.kind == "samples":
            output(RINGTRACE, "record", "-F", 10_000, "-o", trace, "--",
                   BUILD / "examples" / "shop", 50_000)
        else:
            output("dotnet", os.environ["REFERENCE_READER"], "work", SECONDS,
                   env=dotnet_tracing(trace))

    def record(self, trace: Path) -> Recording:
        self.write(trace)
        info = json.loads(output(RINGTRACE, "info", "--json", trace))
        return Recording(info["events"] + info["lost"], info["lost"], trace.read_bytes(),
                         tool_costs(trace, os.environ["DOTNET_TRACE_TOOL"], "topN")
                         if info["samples"] else {})

    def measure(self, folder: Path) -> Comparison:
        trace = folder / "bench.nettrace"
        made = self.recording = self.recording or self.record(folder / "made.nettrace")
        trace.write_bytes(made.data)
        ours = json.loads(output(program("decode"), "time", trace))
        theirs = json.loads(output("dotnet", os.environ["REFERENCE_READER"], "time", trace))
        if (not 0 < ours["events"] == theirs["events"] == made.written - made.lost
                or ours["values"] < theirs["values"]):
            raise RuntimeError(f"the readers disagree: {ours}, {theirs}")
        tools = tool_costs(trace, RINGTRACE) if made.tools else {}
        return Comparison(made.written, made.lost,
                          [(a * 1e9 / ours["events"], b * 1e9 / ours["events"])
                           for a, b in zip(ours["seconds"], theirs["seconds"])],
                          {tool: (tools[tool], made.tools[tool]) for tool in tools})


PEERS = [Peers("events"), Peers("samples"), Peers(".NET")]


def pair_rows(title: str, peer: str, pairs: list[tuple[float, float]], unit: str, factor: int,
              runs: list[Comparison]) -> Iterator[Row]:
    yield row(title, [ours for ours, _ in pairs], unit, runs)
    yield row(f"  {peer}", [theirs for _, theirs in pairs], unit, runs)
    yield row("  theirs to ours", [theirs / ours for ours, theirs in pairs], "x", runs,
              f"≥ {factor}", lambda ratio: ratio >= factor, may_lose=True)


def peer_rows(*results: list[Comparison]) -> Iterator[Row]:
    for load, runs in zip(PEERS, results):
        for index, what in enumerate(["Decode", "Decode with every field"]):
            yield from pair_rows(f"{what}, trace of {load.kind}", "EventPipeEventSource",
                                 [run.decode[index] for run in runs], "ns/event", 10, runs)
        for tool in runs[0].tools:
            pairs = [run.tools[tool] for run in runs]
            yield from pair_rows(f"{tool}, trace of {load.kind}: time", "dotnet-trace",
                                 [(a.seconds, b.seconds) for a, b in pairs], "s", 10, runs)
            yield from pair_rows(f"{tool}, trace of {load.kind}: memory", "dotnet-trace",
                                 [(a.megabytes, b.megabytes) for a, b in pairs], "MB", 4, runs)


@dataclass
class Scaled:
    written: int
    lost: int
    size: int
    costs: dict[str, Cost]


@dataclass(frozen=True)
class Scale:
    megabytes: int

    def measure(self, folder: Path) -> Scaled:
        trace, events = folder / "bench.nettrace", (self.megabytes << 20) // BYTES_PER_EVENT
        flood(trace, events)
        info = json.loads(output(RINGTRACE, "info", "--json", trace))  # and now it is cached
        return Scaled(events, info["lost"], trace.stat().st_size,
                      {tool: cost(folder, RINGTRACE, tool, trace) for tool in ("info", "dump")})


def scale_rows(small: list[Scaled], large: list[Scaled]) -> Iterator[Row]:
    for tool in "info", "dump":
        for title, runs in ("200 MB", small), ("2 GB", large):
            yield row(f"{tool}, {title}: time", [run.costs[tool].seconds for run in runs], "s", runs)
            yield row(f"{tool}, {title}: memory", [run.costs[tool].megabytes for run in runs], "MB",
                      runs)
        pairs = [(a.costs[tool], b.costs[tool], b.size / a.size) for a, b in zip(small, large)]
        yield row("  time per byte, 2 GB to 200 MB",
                  [b.seconds / a.seconds / growth for a, b, growth in pairs], "x", small + large,
                  "≤ 1.2", lambda ratio: ratio <= 1.2)
        yield row("  memory, 2 GB to 200 MB", [b.megabytes / a.megabytes for a, b, _ in pairs], "x",
                  small + large, "≤ 1.2", lambda ratio: ratio <= 1.2)


GROUPS: Groups = {"peers": (peer_rows, PEERS), "scale": (scale_rows, [Scale(200), Scale(2048)])}
