"""The CPU time that a folder of 40,000 segments costs: rotation, the spool and reading."""

import http.server
import json
import os
import resource
import struct
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import nettrace
from harness import RINGTRACE, program
from table import Groups, Row, row

COUNT = 40_000
EVENTS = 10  # of a segment, so that what is timed is the cost of a file
SECONDS = 3  # that a segment lasts
NEW_EVENTS = 500_000  # for some 400 new segments
WAIT_S = 3


@dataclass
class Times:
    written: int = COUNT
    lost: int = 0
    seconds: dict[str, float] = field(default_factory=dict)


def segment(number: int, name: str) -> bytes:
    keys = {"Host": "h", "Program": "p", "Stream": "s", "Segment": number, "File": name,
            "Before": (number - 1) * EVENTS, "Series": "t.nettrace", "Version": "0.2.0"}
    trace = nettrace.Trace([(f"ringtrace.{key}", str(value)) for key, value in keys.items()])
    start, date = number * SECONDS * 10**9, datetime(2025, 1, 1) + timedelta(seconds=number * SECONDS)
    trace.data = trace.data[:24] + struct.pack(
        "<8hq", date.year, date.month, date.isoweekday() % 7, date.day, date.hour, date.minute,
        date.second, 0, nettrace.START + start) + trace.data[48:]
    for n in range(1, EVENTS + 1):
        trace.event("Test", "tick", struct.pack("<Q", n), [("n", 12)], time=start + n * 1000)
    return trace.end()


def stored(data: bytes) -> bytes:
    """As a zstd frame of one raw block."""
    return b"\x28\xb5\x2f\xfd\x00\x38" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def fill(folder: Path, stem: str, ending: str = "") -> None:
    folder.mkdir(exist_ok=True)
    for number in range(1, COUNT + 1):
        name = f"{stem}.{number:04}.nettrace"
        data = segment(number, name)
        (folder / (name + ending)).write_bytes(stored(data) if ending else data)


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run(*command: object, **variables: object) -> tuple[float, str]:
    """Its CPU time, and what it printed."""
    before = children_cpu()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True,
                          env={"PATH": os.environ["PATH"], **{
                              f"RINGTRACE_{name.upper()}": str(value)
                              for name, value in variables.items()}})
    return children_cpu() - before, done.stdout


@dataclass(frozen=True)
class Series:
    def measure(self, folder: Path) -> Times:
        times, full = Times(), folder / "full"
        fill(full, "t")
        seconds = times.seconds
        seconds["`cat`"] = run("sh", "-c", 'cd "$0" && cat ./* >/dev/null', full)[0]
        seconds["`info`"], text = run(RINGTRACE, "info", "--json", full)
        if json.loads(text.splitlines()[-1])["events"] != COUNT * EVENTS:
            raise SystemExit(f"the folder does not add up: {text[-500:]}")
        seconds["`dump`"] = run(RINGTRACE, "dump", full)[0]
        seconds["`dump` of one minute"] = run(RINGTRACE, "dump", "--from", "10h", "--to", "601min",
                                              full)[0]
        seconds["`convert` to one trace"] = run(RINGTRACE, "convert", full, "-o",
                                                folder / "all.nettrace")[0]
        for title, place, keep in ("in an empty folder", folder, 10), ("beside them", full, COUNT):
            settings = {"output": place / "t.nettrace", "rotate": "16KB", "on_full": "wait:60s"}
            seconds[f"a session {title}"] = run(program("flood"), 1, 1, **settings)[0]
            seconds[f"a session with `--keep` {title}"] = run(program("flood"), 1, 1, **settings,
                                                              keep=keep)[0]
            seconds[f"400 segments with `--keep` {title}"] = run(program("flood"), 1, NEW_EVENTS,
                                                                 **settings, keep=keep)[0]
        if len(list(full.iterdir())) != COUNT:
            raise SystemExit("retention has not kept the count")
        return times


class Server(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    status = 503

    def do_PUT(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 %d \r\nContent-Length: 0\r\n\r\n" % Server.status)


@dataclass(frozen=True)
class Spool:
    """Its segments are packed, as a recorder leaves them."""

    def measure(self, folder: Path) -> Times:
        times, spool = Times(), folder / "spool"
        Server.status = 503
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()

            def record(path: str, drain: str, seconds: int) -> float:
                return run(RINGTRACE, "record", "-F", 0, "--spool-dir", spool, "--drain-timeout", drain,
                           "-o", f"http://127.0.0.1:{server.server_port}{path}", "sleep", seconds)[0]

            record("", "0", 0)
            [first] = spool.glob("to-*")
            first.unlink()
            fill(spool, first.name.split(".")[0], ".zst")
            times.seconds["`info`, compressed"] = run(RINGTRACE, "info", spool)[0]
            times.seconds[f"a spool, {WAIT_S} s of an outage"] = record("", "0", WAIT_S)
            Server.status = 201
            times.seconds[f"a spool, {WAIT_S} s of another server's recorder"] = record("/b", "1h", WAIT_S)
            times.seconds["a spool, sending all"] = record("", "1h", 0)
            server.shutdown()
        times.lost = len(list(spool.glob("to-*")))
        return times


def rows(series: list[Times], spool: list[Times]) -> Iterator[Row]:
    for runs in series, spool:
        for title in runs[0].seconds:
            yield row(f"{COUNT:,} segments: {title}", [run.seconds[title] for run in runs], "s", runs)


GROUPS: Groups = {"folder": (rows, [Series(), Spool()])}
