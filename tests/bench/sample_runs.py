"""One run of one program under one profiler."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from event_runs import output_of
from harness import BUILD, RINGTRACE

HZ = 999
START_UP_S = 1.5
GLIMPSE_S = 2  # for perf -g, of which only the share of whole stacks is wanted
CPUS = sorted(os.sched_getaffinity(0))


def count_to(limit: int, select: str) -> list[str]:
    return ["sqlite3", ":memory:", "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c "
            f"WHERE x < {limit}) SELECT {select} FROM c"]


PYTHON = """
import difflib, json, re, time
text = open(difflib.__file__).read()
while time.process_time() < 4:
    json.loads(json.dumps(sorted(re.findall(r"\\w+", text))))
    difflib.SequenceMatcher(None, text[:3000], text[500:3500]).ratio()
"""
CPLUSPLUS = """
#include <bits/stdc++.h>
template <class C> bool f(const C *p, const C *s) { return std::regex_match(s, std::basic_regex<C>(p)); }
template bool f(const char *, const char *);
template bool f(const wchar_t *, const wchar_t *);
"""
PROGRAMS: dict[str, list[object]] = {
    "sqlite3": [*count_to(2_000_000, "count(DISTINCT hex(x * x % 1000003))")],
    "python3": ["/usr/bin/python3", "-c", PYTHON],
    "clang": ["clang++", "-std=c++17", "-O2", "-c", "source.cpp"],
    "short": ["sh", "-c", 'for i in $(seq 100); do "$@"; done', "sh", *count_to(50_000, "sum(x)")],
}
# Without --no-bpf-event, perf lingers for up to a second.
PERF = ["perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock"]
PROFILERS: dict[str, list[object]] = {
    "ringtrace": [RINGTRACE, "record"],
    "perf": PERF,
    "perf -g": [*PERF, "-g"],
    "perf dwarf": [*PERF, "--call-graph", "dwarf"],
}


@dataclass
class Profile:
    lost: int = 0
    written: int = 0
    whole: int = 0
    file_size: int = 0
    memory: int = 0
    recorder_share: float = 0


def is_whole(outermost_first: list[str]) -> bool:
    """By libc's and the loader's own entry functions, whatever the profiler claims."""
    return any(re.match(r"__libc_start_main|start_thread|_dl_start|ld-linux.*\+0x", name)
               for name in outermost_first[:2]) or outermost_first[:1] == ["_start"]


def read_ours(profile: Profile, path: Path) -> None:
    profile.lost = json.loads(output_of(RINGTRACE, "info", "--json", path))["lost"]
    for line in output_of(RINGTRACE, "convert", "--format", "folded", path).splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = stack.split(";")[1:]
        profile.written += int(count)
        marked = frames[:1] in (["[broken]"], ["[truncated]"])
        profile.whole += int(count) * (is_whole(frames) and not marked)


def read_perf(profile: Profile, path: Path) -> None:
    text = output_of("perf", "script", "-i", path, "--no-inline", "--max-stack", 1000,
                     "--show-lost-events", "-F", "tid,ip,sym")
    loss = re.compile(r"^.*PERF_RECORD_LOST lost (\d+)\n", re.MULTILINE)
    profile.lost = sum(map(int, loss.findall(text)))
    for sample in loss.sub("", text).strip().split("\n\n"):
        profile.written += 1
        profile.whole += is_whole([line.split()[-1] for line in sample.split("\n")[:0:-1]])


def read(profile: Profile, profiler: str, folder: Path) -> None:
    profile.file_size = (folder / "out").stat().st_size
    (read_ours if profiler == "ringtrace" else read_perf)(profile, folder / "out")


def start(profiler: str, hz: int, target: list[object], folder: Path,
          *wrapper: object) -> subprocess.Popen[str]:
    (folder / "out").unlink(missing_ok=True)
    command = [*wrapper, *PROFILERS[profiler], "-F", hz, "-o", "out", *target]
    with (folder / "printed").open("w") as printed:
        return subprocess.Popen(list(map(str, command)), cwd=folder, stdout=printed,
                                stderr=subprocess.PIPE, text=True)


def finish(recorder: subprocess.Popen[str]) -> None:
    messages = recorder.communicate()[1]
    if recorder.returncode not in (0, -signal.SIGTERM):
        raise SystemExit(f"{recorder.args} failed: {messages}")


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)


def memory_of(pid: int) -> int:
    """Peak resident bytes, and the BPF maps at the size that the kernel charges.

    A ring is mapped twice and read-only, and counts once. Unwind tables have no descriptor, but
    are resident in writable mappings.
    """
    proc = Path(f"/proc/{pid}")
    peak = re.findall(r"VmHWM:\s+(\d+)", (proc / "status").read_text())
    mapped = re.findall(r" r--s .*bpf-map\n(?:.*\n)*?Rss:\s+(\d+)", (proc / "smaps").read_text())
    infos = "".join(path.read_text() for path in proc.glob("task/*/fdinfo/*")
                    if path.parts[4] == str(pid))
    maps = {number: int(size) for size, number in re.findall(r"memlock:\s+(\d+)\nmap_id:\s+(\d+)", infos)}
    return (sum(map(int, peak)) - sum(map(int, mapped))) * 1024 + sum(maps.values())


def watch(recorder: subprocess.Popen[str], profile: Profile) -> None:
    """Notes the recorder's memory, and its CPU time and its child's from after start-up."""
    readings: list[tuple[float, float]] = []
    children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children")
    began = time.monotonic()
    while recorder.poll() is None:
        with suppress(OSError, ValueError):
            profile.memory = max(profile.memory, memory_of(recorder.pid))
            if time.monotonic() > began + START_UP_S:
                child = int(children.read_text())
                readings.append((cpu_seconds(child), cpu_seconds(recorder.pid)))
        time.sleep(0.25)
    if len(readings) > 2:
        (first, before), (last, after) = readings[0], readings[-2]
        profile.recorder_share = (after - before) / (last - first)


@dataclass(frozen=True)
class Profiled:
    program: str
    profiler: str

    def measure(self, folder: Path) -> Profile:
        profile = Profile()
        (folder / "source.cpp").write_text(CPLUSPLUS)
        with start(self.profiler, HZ, ["--", *PROGRAMS[self.program]], folder) as recorder:
            if self.profiler == "ringtrace":
                watch(recorder, profile)
            elif self.profiler == "perf -g":
                with suppress(subprocess.TimeoutExpired):
                    recorder.wait(GLIMPSE_S)
                recorder.terminate()
            finish(recorder)
        read(profile, self.profiler, folder)
        return profile


@dataclass
class Table:
    written: int
    ns: int
    lost: int = 0


@dataclass(frozen=True)
class Compiled:
    path: str

    def measure(self, _: Path) -> Table:
        return Table(*map(int, output_of(BUILD / "tests/bench/table_time", self.path).split()))
