"""The rows about the diagnostic server and counters."""

import json
import os
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from event_runs import output_of
from harness import BUILD, RINGTRACE
from served import SAMPLER, STOP, Stream, ask, collect, message, read_reply
from table import Groups, Row, row

CPUS = len(os.sched_getaffinity(0))
MS = 1_000_000


@dataclass
class Run:
    figures: dict[str, float]
    written: int = 0
    lost: int = 0


@dataclass
class Guest:
    process: subprocess.Popen[str]
    folder: Path

    def tell(self, *words: object) -> None:
        print(*words, file=self.process.stdin, flush=True)

    def answer(self) -> list[int]:
        assert self.process.stdout
        return [int(word) for word in self.process.stdout.readline().split()]

    def is_busy(self) -> bool:
        return not select.select([self.process.stdout], [], [], 0)[0]

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(next(self.folder.glob("dotnet-diagnostic-*"))))
        return connection

    def start(self) -> Stream:
        """With dotnet-trace's buffer."""
        return Stream(self.connect(), collect("Bench", mb=256))

    def stop(self, stream: Stream) -> None:
        with self.connect() as connection:
            ask(connection, message(STOP, stream.id))

    def wake_ups(self) -> int:
        """Of every thread, the program's own included."""
        return sum(int(path.read_text().split()[2])
                   for path in Path(f"/proc/{self.process.pid}/task").glob("*/schedstat"))


@contextmanager
def launch() -> Iterator[Guest]:
    """The socket has a folder of its own, as its path must be short."""
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            BUILD / "tests/bench/served", env={"TMPDIR": folder}, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        guest = Guest(process, Path(folder))
        guest.answer()
        yield guest


def summary(stream: Stream, folder: Path) -> tuple[int, int]:
    """The events that arrived, and those lost."""
    stream.save(folder / "bench.nettrace")
    info = json.loads(output_of(RINGTRACE, "info", "--json", folder / "bench.nettrace"))
    if not info["complete"]:
        raise SystemExit(f"the stream was cut: {info}")
    return info["providers"].get("Bench", {}).get("pair", 0), info["lost"]


@dataclass(frozen=True)
class Asleep:
    seconds: int = 2

    def wake_ups(self, guest: Guest) -> int:
        time.sleep(0.2)
        before = guest.wake_ups()
        if not before:
            raise SystemExit("this kernel does not count a thread's turns on a CPU")
        time.sleep(self.seconds)
        return guest.wake_ups() - before

    def measure(self, folder: Path) -> Run:
        with launch() as guest:
            fresh = self.wake_ups(guest)
            stream = Stream(guest.connect(), collect("*", arguments="EventCounterIntervalSec=1"))
            guest.stop(stream)
            summary(stream, folder)
            return Run({"before": fresh, "after": self.wake_ups(guest)})


@dataclass(frozen=True)
class Turnover:
    """A start lasts until its reply, and a stop until the stream's last byte has been read."""

    rate: int = 3_000_000
    seconds: int = 1

    def measure(self, folder: Path) -> Run:
        starts, stops, streams = [], [], []
        with launch() as guest:
            guest.tell("write", self.rate * self.seconds, self.rate)
            _, usual_gap, _ = guest.answer()
            guest.tell("write", self.rate * self.seconds, self.rate)
            while guest.is_busy():
                began = time.monotonic_ns()
                stream = guest.start()
                starts.append(time.monotonic_ns() - began)
                streams.append(stream.read())
                time.sleep(0.1)
                began = time.monotonic_ns()
                guest.stop(stream)
                stream.reader.join()
                stops.append(time.monotonic_ns() - began)
            _, gap, blocked = guest.answer()
        read, lost = map(sum, zip(*(summary(stream, folder) for stream in streams)))
        return Run({"start": max(starts) / MS, "stop": max(stops) / MS, "blocked": blocked,
                    "gap": gap / MS, "usual gap": usual_gap / MS}, read + lost, lost)


@dataclass(frozen=True)
class SamplerStart:
    """A second client asks for a session just after one that asks for samples."""

    def measure(self, folder: Path) -> Run:
        with launch() as guest, guest.connect() as first:
            began = time.monotonic_ns()
            first.sendall(collect(SAMPLER))
            with guest.start().connection:
                second = time.monotonic_ns()
                read_reply(first)
                return Run({"own": (time.monotonic_ns() - began) / MS, "other": (second - began) / MS})


@dataclass(frozen=True)
class Latency:
    """From before the emit until TraceEvent dispatches it. The last finds the flusher dozing."""

    pauses_ms: tuple[int, ...] = (*range(0, 60, 3), 1500)

    def measure(self, folder: Path) -> Run:
        delays = []
        with launch() as guest, subprocess.Popen(
                ["dotnet", BUILD / "interop/live/Live.dll", str(guest.process.pid), "Bench"],
                env={**os.environ, "TMPDIR": str(guest.folder)}, stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, text=True) as reader:
            assert reader.stdout
            # Until the session is on, and the reader's code is compiled.
            while not select.select([reader.stdout], [], [], 1)[0]:
                guest.tell("lone")
                guest.answer()
            while select.select([reader.stdout], [], [], 1)[0]:
                if not os.read(reader.stdout.fileno(), 1 << 16):
                    raise SystemExit("the reader has ended")
            for pause in self.pauses_ms:
                time.sleep(pause / 1000)
                guest.tell("lone")
                delays.append(json.loads(reader.stdout.readline())["dispatched_ns"] - guest.answer()[0])
            lost = json.loads(reader.communicate()[0])["lost"]
        return Run({"delay": max(delays) / MS}, len(delays), lost)


@dataclass(frozen=True)
class Streaming:
    """The reader takes the bytes into memory; the events are counted afterwards."""

    rate: int = 10_300_000
    events: int = 20_000_000

    def measure(self, folder: Path) -> Run:
        room, size = memoryview(bytearray(b"\1") * (20 * self.events)), 0
        with launch() as guest:
            stream = guest.start()
            guest.tell("write", self.events, self.rate)
            guest.process.stdin.close()
            began = time.monotonic_ns()
            while more := stream.connection.recv_into(room[size:]):
                size += more
            seconds = (time.monotonic_ns() - began) / 1e9
        stream.data = room[:size]
        read, lost = summary(stream, folder)
        if read + lost != self.events:
            raise SystemExit(f"{read} events and {lost} lost do not add up to {self.events}")
        return Run({"rate": read / seconds / 1e6}, self.events, lost)


@dataclass(frozen=True)
class Updates:
    threads: int
    times: int = 20_000_000

    def measure(self, folder: Path) -> Run:
        with launch() as guest:
            guest.tell("count", self.threads, self.times)
            return Run({kind: ns / self.threads / self.times
                        for kind, ns in zip(("sum", "gauge", "shared"), guest.answer())})


def of(runs: list[Run], name: str) -> list[float]:
    return [run.figures[name] for run in runs]


def asleep(runs: list[Run]) -> Iterator[Row]:
    for when in "before", "after":
        yield row(f"server's wake-ups in {Asleep.seconds} s, {when} a session", of(runs, when),
                  "times", runs, "none", lambda _: not any(of(runs, when)))


def turnover(runs: list[Run]) -> Iterator[Row]:
    for what in "start", "stop":
        yield row(f"slowest {what} of a session, at 3 million events/s", of(runs, what), "ms", runs,
                  "within 20 ms", lambda ms: ms <= 20)
    yield row("writer blocked meanwhile", of(runs, "blocked"), "times", runs, "never",
              lambda _: not any(of(runs, "blocked")))
    yield row("writer's longest gap meanwhile, preemption included", of(runs, "gap"), "ms", runs)
    yield row("the same with no session", of(runs, "usual gap"), "ms", [])


def sampler_start(runs: list[Run]) -> Iterator[Row]:
    for what, name in ("a session that samples", "own"), ("another client's meanwhile", "other"):
        yield row(f"start of {what}", of(runs, name), "ms", [], "within 20 ms", lambda ms: ms <= 20)


def latency(runs: list[Run]) -> Iterator[Row]:
    yield row("lone event to a live TraceEvent reader, worst", of(runs, "delay"), "ms", runs,
              "within 150 ms", lambda ms: ms <= 150)


def streaming(runs: list[Run]) -> Iterator[Row]:
    """The writer goes a little faster than the target, as the time includes the program's exit."""
    yield row("events over the socket", of(runs, "rate"), "million/s", runs,
              "10 million/s, none lost", lambda rate: rate >= 10)


def updates(one: list[Run], every: list[Run]) -> Iterator[Row]:
    yield row("sum updated", of(one, "sum"), "ns", [])
    yield row(f"the same sum on each of {CPUS} CPUs", of(every, "sum"), "ns", [])
    yield row(f"one shared atomic on each of {CPUS} CPUs", of(every, "shared"), "ns", [])
    yield row("gauge set", of(one, "gauge"), "ns", [])


GROUPS: Groups = {
    "asleep": (asleep, [Asleep()]),
    "turnover": (turnover, [Turnover()]),
    "sampler-start": (sampler_start, [SamplerStart()]),
    "latency": (latency, [Latency()]),
    "socket": (streaming, [Streaming()]),
    "counters": (updates, [Updates(1), Updates(CPUS)]),
}
