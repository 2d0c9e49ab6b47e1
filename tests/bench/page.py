"""How long a browser takes to open the page of a million samples, and to redraw a range."""

import functools
import random
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from browser import Browser
from harness import RINGTRACE
from nettrace import Trace
from table import Groups, Row, row

SAMPLES, THREADS, STACKS, FUNCTIONS, MODULES = 1_000_000, 16, 200_000, 20_000, 10
BASE, SIZE = 0x400000, 16


def stacks(chance: random.Random) -> list[tuple[int, ...]]:
    """As in a compiler: each branches off an earlier one, and they are 40 frames deep or so."""
    found = [tuple(BASE + SIZE * chance.randrange(FUNCTIONS) for _ in range(30))]
    while len(found) < STACKS:
        callers = chance.choice(found)[int(chance.expovariate(1 / 4)):]
        found.append(tuple(BASE + SIZE * chance.randrange(FUNCTIONS)
                           for _ in range(chance.randint(2, 7))) + callers)
    return found


@functools.cache
def million() -> bytes:
    chance, trace = random.Random(1), Trace()
    trace.data = bytearray(trace.data)
    trace.process("compiler")
    each = FUNCTIONS // MODULES
    for module in range(MODULES):
        starts = range(BASE + SIZE * each * module, BASE + SIZE * each * (module + 1), SIZE)
        trace.mapping(module + 1, starts.start, starts.stop, f"/lib/libpart{module}.so", [
            (at, at + SIZE, f"compiler::Pass<compiler::Node{at}>::run(Context const&)")
            for at in starts])
    for number, stack in enumerate(chance.choices(stacks(chance), k=SAMPLES)):
        trace.thread_sample(2, stack=stack, tid=number % THREADS + 1,
                            time=10**8 + number * 10**6 // THREADS)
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


GROUPS: Groups = {"page": (rows, [Page()])}
