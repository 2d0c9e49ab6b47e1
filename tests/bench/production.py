"""The rows about running for months: what rotation and outages cost the program, and a soak."""

import contextlib
import functools
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from event_runs import Load, Run, apply, output_of
from harness import RINGTRACE, program
from table import Groups, Row, row

SOAK_SECONDS = int(os.environ.get("SOAK_SECONDS", 20))
SOAK_RATE = 100_000
LOAD = Load("ringtrace", events=3_000_000)
# The warm-up outlasts the filling of a stalled stream's queue.
STALLED = replace(LOAD, warm_up=6_000_000)


@contextlib.contextmanager
def collector(store: Path) -> Iterator[tuple[subprocess.Popen[str], str]]:
    with subprocess.Popen([RINGTRACE, "collect", "--dir", store, "--listen", "127.0.0.1:0"],
                          stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            yield process, "tcp://" + re.findall(r"127\.0\.0\.1:\d+", process.stderr.readline())[0]
        finally:
            process.kill()


def check_books(path: Path, provider: str, written: int) -> int:
    """Returns the loss."""
    info = json.loads(output_of(RINGTRACE, "info", "--json", path))
    if sum(info["providers"][provider].values()) + info["lost"] != written:
        raise SystemExit(f"{path} does not add up to {written}: {info}")
    return int(info["lost"])


@dataclass(frozen=True)
class Setting:
    kind: Literal["rotation", "flight", "stalled"]

    def measure(self, folder: Path) -> Run:
        output = str(folder / "bench.nettrace")
        if self.kind == "flight":
            return apply(LOAD, BENCH_OUTPUT=output, BENCH_FLIGHT_BYTES=str(16 << 20))
        if self.kind == "rotation":
            run = apply(LOAD, BENCH_OUTPUT=output, BENCH_ROTATE_BYTES=str(4 << 20))
            check_books(folder, "Bench", run.written)
            return run
        with collector(folder) as (process, url):
            process.send_signal(signal.SIGSTOP)
            return apply(STALLED, BENCH_OUTPUT=url, BENCH_MAY_FAIL="1")


def emit_cost(plain: list[Run], *others: list[Run]) -> Iterator[Row]:
    titles = ("rotation every 4 MB", "the flight recorder", "a stalled collector")
    for title, runs in zip(titles, others):
        yield row(f"emit with {title} / one file",
                  [run.ns_per_event / base.ns_per_event for run, base in zip(runs, plain)], "x",
                  runs, "at most 1.1", lambda x: x <= 1.1, may_lose=title == titles[-1])
    yield row(f"flusher with {titles[0]} / one file",
              [run.flusher_ns / base.flusher_ns for run, base in zip(others[0], plain)], "x",
              others[0])


@dataclass
class Growth:
    written: int
    lost: int
    resident: dict[str, int]
    descriptors: dict[str, int]


def resident(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) << 10


def descriptors(pid: int) -> int:
    """Of every thread, as a flusher has its own. The least of a few looks, for one may be opening."""
    counts = []
    for _ in range(5):
        counts.append(len(list(Path(f"/proc/{pid}/task").glob("*/fd/*"))))
        time.sleep(0.03)
    return min(counts)


@functools.cache
def soak(parent: Path) -> Growth:
    """Once, however many rounds there are. Growth is from a quarter of the way to the end."""
    with (tempfile.TemporaryDirectory(dir=parent) as name, collector(Path(name, "store")) as (_, url),
          contextlib.ExitStack() as stack):
        def start(*command: object, **variables: str) -> subprocess.Popen[str]:
            return stack.enter_context(subprocess.Popen(
                [str(word) for word in (*command, program("steady"), SOAK_RATE)], cwd=name, text=True,
                env={f"RINGTRACE_{key}": value for key, value in
                     {"ROTATE": "1s", "KEEP": "5", "BUFFER_MB": "2", **variables}.items()},
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))

        senders = {"the library": start(OUTPUT="own.nettrace", SAMPLE_HZ="999"),
                   "record": start(RINGTRACE, "record", "-o", "recorded.nettrace", "-o", url)}
        time.sleep(SOAK_SECONDS / 4)
        early = {who: (resident(it.pid), descriptors(it.pid)) for who, it in senders.items()}
        time.sleep(SOAK_SECONDS * 3 / 4)
        late = {who: (resident(it.pid), descriptors(it.pid)) for who, it in senders.items()}
        written = {who: int(it.communicate()[0].split()[0]) for who, it in senders.items()}
        if len(list(Path(name).glob("*.nettrace"))) != 10:
            raise SystemExit(f"expected 5 segments of each: {os.listdir(name)}")
        return Growth(written["record"],
                      check_books(Path(name, "store"), "Test-Steady", written["record"]),
                      *({who: late[who][i] - early[who][i] for who in senders} for i in (0, 1)))


@dataclass(frozen=True)
class Soak:
    def measure(self, folder: Path) -> Growth:
        return soak(folder.parent)


def soak_rows(runs: list[Growth]) -> Iterator[Row]:
    run = runs[0]
    for who in run.resident:
        title = f"{SOAK_SECONDS} s of rotation every second, {who}"
        yield row(f"{title}: memory grows by", [run.resident[who] / 2**20], "MiB", [run],
                  "at most 1", lambda x: x <= 1)
        yield row(f"{title}: descriptors grow by", [run.descriptors[who]], "", [run], "0",
                  lambda x: x <= 0)


GROUPS: Groups = {
    "outputs": (emit_cost, [LOAD, Setting("rotation"), Setting("flight"), Setting("stalled")]),
    "soak": (soak_rows, [Soak()]),
}
