"""The size of an output called NAME.zst beside the peers' files, and what compressing costs."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from event_runs import Load, Run, output_of, run_to_file
from harness import BUILD, RINGTRACE
from sample_runs import CPLUSPLUS, HZ, PROGRAMS, Profile, Profiled
from table import Groups, Row, row

ORDERS = 20_000
EVENTS = ORDERS * 2 + ORDERS // 10


@dataclass
class Size:
    size: int
    written: int
    lost: int = 0


def size_of(trace: Path, count: str) -> Size:
    subprocess.run(["zstd", "-qt", trace], check=True)
    info = json.loads(output_of(RINGTRACE, "info", "--json", trace))
    return Size(trace.stat().st_size, info[count], info["lost"])


@dataclass(frozen=True)
class Compilation:
    def measure(self, folder: Path) -> Size:
        (folder / "source.cpp").write_text(CPLUSPLUS)
        command = [RINGTRACE, "record", "-F", HZ, "-o", "t.nettrace.zst", "--", *PROGRAMS["clang"]]
        subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, check=True)
        return size_of(folder / "t.nettrace.zst", "samples")


@dataclass(frozen=True)
class Shop:
    def measure(self, folder: Path) -> Size:
        trace = folder / "t.nettrace.zst"
        output_of(BUILD / "examples/shop", ORDERS, RINGTRACE_OUTPUT=str(trace))
        size = size_of(trace, "events")
        if size.written + size.lost != EVENTS:
            raise SystemExit(f"expected {EVENTS} events: {size}")
        return size


@dataclass(frozen=True)
class ShopWithLttng:
    """Only its streams of events count, which do not even say which thread wrote each."""

    def measure(self, folder: Path) -> Size:
        shop = (BUILD / "tests/bench/shop_with_lttng").resolve(strict=True)
        output_of(Path(__file__).with_name("lttng.sh"), folder, shop, ORDERS)
        streams = b"".join(path.read_bytes() for path in folder.glob("trace/**/events_*")
                           if not path.suffix)
        if streams.count("山田商店".encode()) != ORDERS // 3:
            raise SystemExit("LTTng's files lack some of the orders")
        packed = subprocess.run(["zstd", "-3"], input=streams, capture_output=True, check=True)
        return Size(len(packed.stdout), EVENTS)


@dataclass(frozen=True)
class Flow:
    load = Load("ringtrace", warm_up=600_000, events=10_000_000, rate=10_000_000)

    def measure(self, folder: Path) -> Run:
        return run_to_file(self.load, folder / "bench.nettrace.zst")


def compilation(ours: list[Size], dwarf: list[Profile]) -> Iterator[Row]:
    yield row("clang, to .zst: a sample", [run.size / run.written for run in ours], "B", ours)
    yield row("… perf dwarf's file / ours",
              [theirs.file_size / run.size for run, theirs in zip(ours, dwarf)], "x", ours,
              "over 50", lambda x: x > 50)


def shop(ours: list[Size], lttng: list[Size]) -> Iterator[Row]:
    yield row("the example, to .zst: an event", [run.size / EVENTS for run in ours], "B", ours)
    yield row("… LTTng-UST's after `zstd -3` / ours",
              [theirs.size / run.size for run, theirs in zip(ours, lttng)], "x", ours,
              "over 1", lambda x: x > 1)


def flow(runs: list[Run]) -> Iterator[Row]:
    yield row("10 M small events a second to .zst: the flusher's CPU",
              [run.flusher_ns / run.load.measured for run in runs], "ns", runs)
    yield row("… an event", [run.file_size / (run.written - run.lost) for run in runs], "B", runs)


GROUPS: Groups = {
    "zst-clang": (compilation, [Compilation(), Profiled("clang", "perf dwarf")]),
    "zst-shop": (shop, [Shop(), ShopWithLttng()]),
    "zst-flow": (flow, [Flow()]),
}
