"""How long a browser takes to open the page of a million samples, and to redraw a range; and
what inlined calls and lines add to the time of a report."""

import functools
import random
import struct
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import nettrace
from browser import Browser
from harness import RINGTRACE
from planted_lines import CODE
from table import Groups, Row, row

SAMPLES, THREADS, STACKS, FUNCTIONS, MODULES = 1_000_000, 16, 200_000, 20_000, 10
BASE, SIZE = 0x400000, 16
BLOCK_ROWS = 1000
ROW = struct.Struct("<IIIQQIIQIIi")  # uncompressed, with its size and its payload


def stacks(chance: random.Random) -> list[tuple[int, ...]]:
    """As in a compiler: each branches off an earlier one, and they are 40 frames deep or so."""
    found = [tuple(BASE + SIZE * chance.randrange(FUNCTIONS) for _ in range(30))]
    while len(found) < STACKS:
        callers = chance.choice(found)[int(chance.expovariate(1 / 4)):]
        found.append(tuple(BASE + SIZE * chance.randrange(FUNCTIONS)
                           for _ in range(chance.randint(2, 7))) + callers)
    return found


def add_samples(trace: nettrace.Trace, stack_ids: list[int]) -> None:
    """A millisecond apart in each thread. Trace.event() would take ten times as long."""
    schema = trace.schema(nettrace.SAMPLES, "", 0, [("Type", 9)])
    sampler, *threads = [trace.thread(10, tid) for tid in range(THREADS + 1)]
    start = nettrace.START + 10**8
    rows = [ROW.pack(ROW.size - 4, schema, number + 1, threads[number % THREADS], sampler, 3, stack,
                     start + number * 10**6 // THREADS, 0, 4, 2)
            for number, stack in enumerate(stack_ids)]
    for at in range(0, len(rows), BLOCK_ROWS):
        trace.block(nettrace.EVENT,
                    struct.pack("<HHQQ", 20, 0, 0, 0) + b"".join(rows[at:at + BLOCK_ROWS]))


def add_lines(trace: nettrace.Trace, start: int, count: int) -> None:
    """Gives the mapping at `start` a table, in which every frame has two inlined calls."""
    table, sized, varuint = struct.pack("<Q", start), nettrace.sized, nettrace.varuint
    trace.event(CODE, "LineTable", table * 2, id=2)
    trace.event(CODE, "File", table + varuint(1) + sized(f"/src/{start}.cc") + bytes(4), id=4)
    for id in range(2, count + 3):
        trace.event(CODE, "Function", table + varuint(id) + sized(f"helper{id}") + bytes(3), id=3)
    for at in range(count):
        trace.event(CODE, "Frame", table + varuint(SIZE * at) + struct.pack("<H", 9)
                    + varuint(at + 2, 1, at + 1, at + 3, 1, at + 2, 0, 1, at + 3), id=5)


@functools.cache
def million(inlined: bool = False) -> bytes:
    chance, trace = random.Random(1), nettrace.Trace()
    trace.data = bytearray(trace.data)
    trace.process("compiler")
    each = FUNCTIONS // MODULES
    for module in range(MODULES):
        starts = range(BASE + SIZE * each * module, BASE + SIZE * each * (module + 1), SIZE)
        trace.mapping(module + 1, starts.start, starts.stop, f"/lib/libpart{module}.so", [
            (at, at + SIZE, f"compiler::Pass<compiler::Node{at}>::run(Context const&)")
            for at in starts])
        if inlined:
            add_lines(trace, starts.start, each)
    add_samples(trace, chance.choices([*map(trace.stack, stacks(chance))], k=SAMPLES))
    return bytes(trace.end())


@dataclass
class Run:
    convert: float
    megabytes: float
    opening: float
    redraw: float
    lost: int = 0
    written: int = SAMPLES


class Page:
    def measure(self, folder: Path) -> Run:
        trace, page = folder / "million.nettrace", folder / "million.html"
        trace.write_bytes(million())
        began = time.monotonic()
        subprocess.run([RINGTRACE, "convert", trace, "--format", "html", "-o", page], check=True)
        convert = time.monotonic() - began
        browser = Browser()
        try:
            began = time.monotonic()
            browser.open(page.as_uri(), "document.querySelector('#rows tr')")
            opening = time.monotonic() - began
            assert browser.texts("#frame") == [f"all {SAMPLES:,} samples, 100.0%"]
            browser.value("document.getElementById('from').focus()")
            began = time.monotonic()
            browser.press("PageUp")
            redraw = time.monotonic() - began
            assert f"{SAMPLES:,}" not in browser.texts("#frame")[0]
        finally:
            browser.close()
        return Run(convert, page.stat().st_size / 1e6, opening, redraw)


def rows(runs: list[Run]) -> Iterator[Row]:
    yield row("page of a million samples: open", [run.opening for run in runs], "s", runs,
              "≤ 2 s", lambda seconds: seconds <= 2)
    yield row("… redraw for 90% of it", [run.redraw for run in runs], "s", runs)
    yield row("… write", [run.convert for run in runs], "s", runs)
    yield row("… size", [run.megabytes for run in runs], "MB", runs)


@dataclass
class Reports:
    seconds: dict[str, float]
    lost: int = 0
    written: int = SAMPLES


class Inlined:
    COMMANDS = ("report --no-inline", "report", "report --by line", "convert --format html")

    def measure(self, folder: Path) -> Reports:
        trace, seconds = folder / "inlined.nettrace", {}
        trace.write_bytes(million(inlined=True))
        for command in self.COMMANDS:
            began = time.monotonic()
            done = subprocess.run([RINGTRACE, *command.split(), trace], check=True,
                                  capture_output=True)
            seconds[command] = time.monotonic() - began
            assert "html" in command or (b"helper" in done.stdout) == ("--no-inline" not in command)
        return Reports(seconds)


def inlined_rows(runs: list[Reports]) -> Iterator[Row]:
    for command in Inlined.COMMANDS:
        yield row(f"a million samples, two calls inlined in each frame: {command}",
                  [run.seconds[command] for run in runs], "s", runs)


GROUPS: Groups = {"page": (rows, [Page()]), "by-line": (inlined_rows, [Inlined()])}
