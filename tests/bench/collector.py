"""What one collector takes from 500 senders at once, and the memory that this costs it."""

import http.client
import os
import re
import resource
import socket
import ssl
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import nettrace
from harness import RINGTRACE, program
from table import Groups, Row, row

SENDERS = 500
BYTES = 500 * 10**6  # sent in all, at least
EVENTS = 200_000  # of a segment
MB = 10**6
SIGNATURE, BEFORE_KEYS = 20, 36  # in a trace, and in its trace block


@dataclass(frozen=True)
class Run:
    written: int  # segments
    lost: int
    rate: float  # MB/s, as sent
    unpacked_rate: float
    disk_rate: float  # of one writer that syncs each segment, as they are stored
    cpu: float  # the collector's seconds for 100 MB
    unpacking: float  # the same of `zstd -t`
    memory: float  # MiB at the peak


def record(folder: Path) -> bytes:
    path = folder / "recorded.nettrace"
    subprocess.run([program("flood"), "1", str(EVENTS)], check=True, stderr=subprocess.DEVNULL,
                   env={"RINGTRACE_OUTPUT": path, "RINGTRACE_ON_FULL": "wait", "TMPDIR": folder})
    return path.read_bytes()


def renamed(trace: bytes, sender: int, number: int) -> tuple[bytes, memoryview]:
    """Its header with more keys in front, and the rest."""
    start, size = SIGNATURE + 4, int.from_bytes(trace[SIGNATURE:SIGNATURE + 3], "little")
    (count,) = struct.unpack_from("<I", trace, start + BEFORE_KEYS)
    keys = ["ringtrace.Host", f"host{sender}", "ringtrace.Stream", "s",
            "ringtrace.Segment", str(number)]
    block = (trace[start:start + BEFORE_KEYS] + struct.pack("<I", count + len(keys) // 2)
             + b"".join(map(nettrace.string, keys)) + trace[start + BEFORE_KEYS + 4:start + size])
    return (trace[:SIGNATURE] + struct.pack("<I", nettrace.TRACE << 24 | len(block)) + block,
            memoryview(trace)[start + size:])


def disk_rate(folder: Path, data: bytes, count: int = 100) -> float:
    began = time.monotonic()
    for number in range(count):
        with open(folder / f"floor{number}", "wb", buffering=0) as file:
            file.write(data)
            os.fsync(file.fileno())
    return count * len(data) / MB / (time.monotonic() - began)


def unpacking_cost(folder: Path, packed: bytes, count: int = 50) -> float:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    (folder / "floor.zst").write_bytes(packed * count)
    began = cpu()
    subprocess.run(["zstd", "-qt", folder / "floor.zst"], check=True)
    return (cpu() - began) * 100 * MB / (count * len(packed))


def at_once(send: Callable[[int, threading.Barrier], None]) -> float:
    """Each sender waits at the barrier once it is connected. Returns the seconds from there."""
    began: list[float] = []
    barrier = threading.Barrier(SENDERS, lambda: began.append(time.monotonic()), timeout=120)
    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(send, range(SENDERS), [barrier] * SENDERS))
    return time.monotonic() - began[0]


def upload(port: int, tls: ssl.SSLContext | None, body: bytes, each: int) -> float:
    def send(sender: int, barrier: threading.Barrier) -> None:
        connection = (http.client.HTTPSConnection("127.0.0.1", port, context=tls) if tls
                      else http.client.HTTPConnection("127.0.0.1", port))
        connection.connect()
        barrier.wait()
        for number in range(1, each + 1):
            connection.request("PUT", f"/host{sender}/flood/s/{number}.nettrace.zst", body)
            connection.getresponse().read()
        connection.close()

    return at_once(send)


def stream(port: int, trace: bytes, each: int) -> float:
    def send(sender: int, barrier: threading.Barrier) -> None:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            barrier.wait()
            for number in range(1, each + 1):
                for part in renamed(trace, sender, number):
                    connection.sendall(part)
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)  # the collector closes once all is synced

    return at_once(send)


def certify(folder: Path) -> ssl.SSLContext:
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-nodes",
                    "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key",
                    "-out", "cert"], cwd=folder, check=True, stderr=subprocess.DEVNULL)
    return ssl.create_default_context(cafile=folder / "cert")


def first_number(pattern: str, text: str) -> int:
    return int(re.findall(pattern, text)[0])


@dataclass(frozen=True)
class Load:
    way: str

    def measure(self, folder: Path) -> Run:
        trace = record(folder)
        packed = subprocess.run(["zstd"], input=trace, stdout=subprocess.PIPE, check=True).stdout
        body = trace if self.way == "live streams" else packed
        each = -(-BYTES // (SENDERS * len(body)))
        tls = certify(folder) if self.way == "HTTPS uploads" else None
        floor = disk_rate(folder, packed)
        command = [str(RINGTRACE), "collect", "--dir", "store", "--listen", "127.0.0.1:0",
                   *(["--tls-cert", "cert", "--tls-key", "key"] if tls else [])]
        with subprocess.Popen(command, cwd=folder, env={}, stderr=subprocess.PIPE,
                              text=True) as collector:
            try:
                assert collector.stderr
                port = first_number(r":(\d+)\n", collector.stderr.readline())
                seconds = (stream(port, body, each) if body is trace
                           else upload(port, tls, body, each))
                status = Path(f"/proc/{collector.pid}/status").read_text()
                stat = Path(f"/proc/{collector.pid}/stat").read_text().split()
            finally:
                collector.terminate()
        cpu = (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")
        sent = SENDERS * each
        stored = len(list(folder.glob("store/*/*/*/*.nettrace.zst")))
        return Run(sent, sent - stored, sent * len(body) / MB / seconds,
                   sent * len(trace) / MB / seconds, floor, cpu * 100 * MB / (sent * len(body)),
                   unpacking_cost(folder, packed), first_number(r"VmHWM:\s*(\d+)", status) / 1024)


LOADS = [Load("uploads"), Load("HTTPS uploads"), Load("live streams")]


def rows(*results: list[Run]) -> Iterator[Row]:
    for load, runs in zip(LOADS, results):
        yield row(f"Collector, {load.way} from {SENDERS} senders", [run.rate for run in runs],
                  "MB/s", runs, "≥ 100 MB/s", lambda rate: rate >= 100)
        if load.way != "live streams":
            yield row("  uncompressed", [run.unpacked_rate for run in runs], "MB/s", runs)
            yield row("  against one writer that syncs each",
                      [run.rate / run.disk_rate for run in runs], "×", runs)
        yield row("  CPU for 100 MB", [run.cpu for run in runs], "s", runs)
        if load.way == "uploads":
            yield row("  of `zstd -t` alone", [run.unpacking for run in runs], "s", runs)
        yield row("  peak memory", [run.memory for run in runs], "MiB", runs, "< 256 MiB",
                  lambda memory: memory < 256)


GROUPS: Groups = {"intake": (rows, LOADS)}
