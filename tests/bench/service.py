"""The rows about a real service: Debian's redis under its load generator, as profilers attach."""

import csv
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from event_runs import output_of
from sample_runs import CPUS, Profile, cpu_seconds, finish, read, start
from samples import STACKS, percent_whole
from table import Groups, Row, row

# redis-server is a link to this. Its package adds that link, and a service that would start.
REDIS = "/usr/bin/redis-check-rdb"
WARM_UP_S, LOAD_S = 1, 2
RATES = 99, 999


@dataclass
class Served(Profile):
    per_second: float = 0
    p99_ms: float = 0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def redis(folder: Path, port: int) -> Iterator[int]:
    """Gives the server's pid, once it is the one that listens on the port."""
    (folder / "redis-server").symlink_to(REDIS)
    command = ["taskset", "-c", str(CPUS[-1]), "./redis-server", "--bind", "127.0.0.1",
               "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not any("Ready to accept" in line for line in server.stdout or ()):
                raise SystemExit(f"{REDIS} did not start; install redis-tools")
            yield server.pid
        finally:
            server.terminate()


def load(port: int, requests: int) -> Served:
    [result] = csv.DictReader(output_of(
        "taskset", "-c", CPUS[0], "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "set",
        "-r", 10_000, "-n", requests, "--csv").splitlines())
    return Served(per_second=float(result["rps"]), p99_ms=float(result["p99_latency_ms"]))


def warm_up(port: int) -> int:
    """Outlasts a profiler's start. Returns how many requests take about LOAD_S."""
    end = time.monotonic() + WARM_UP_S
    while True:
        per_second = load(port, 10_000).per_second
        if time.monotonic() > end:
            return int(LOAD_S * per_second)


def load_under(recorder: subprocess.Popen[str], server: int, port: int, folder: Path) -> Served:
    while not (folder / "out").exists() and recorder.poll() is None:
        time.sleep(0.01)
    requests = warm_up(port)
    recorder_before, server_before = cpu_seconds(recorder.pid), cpu_seconds(server)
    served = load(port, requests)
    served.recorder_share = ((cpu_seconds(recorder.pid) - recorder_before) /
                             (cpu_seconds(server) - server_before))
    return served


@dataclass(frozen=True)
class Redis:
    profiler: str = ""
    hz: int = 0

    def measure(self, folder: Path) -> Served:
        port = free_port()
        with redis(folder, port) as server:
            if not self.profiler:
                return load(port, warm_up(port))
            recorder = start(self.profiler, self.hz, ["-p", server], folder)
            try:
                served = load_under(recorder, server, port, folder)
            finally:
                recorder.terminate()
                finish(recorder)
        read(served, self.profiler, folder)
        return served


PROFILED = [Redis(profiler, hz) for profiler in STACKS for hz in RATES]


def service(alone: list[Served], *profiled: list[Served]) -> Iterator[Row]:
    yield row("redis alone: throughput", [run.per_second / 1000 for run in alone], "k/s", alone)
    yield row("redis alone: p99", [run.p99_ms for run in alone], "ms", alone)
    for setting, runs in zip(PROFILED, profiled):
        title, pairs = f"redis, {setting.profiler} at {setting.hz} Hz", list(zip(runs, alone))
        yield row(f"{title}: throughput", [a.per_second / b.per_second for a, b in pairs], "x", runs)
        yield row(f"{title}: p99", [a.p99_ms / b.p99_ms for a, b in pairs], "x", runs)
        yield row(f"{title}: profiler CPU", [100 * run.recorder_share for run in runs], "%", runs)
        yield row(f"{title}: whole stacks", percent_whole(runs), "%", runs)
        yield row(f"{title}: file", [run.file_size / 1000 for run in runs], "kB", runs)


GROUPS: Groups = {"redis": (service, [Redis(), *PROFILED])}
