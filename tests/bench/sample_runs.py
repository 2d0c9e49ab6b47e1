"""One run of one program under one profiler."""

import json
import os
import re
import subprocess
import time
from bisect import bisect
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from event_runs import output_of
from harness import BUILD, RINGTRACE

HZ = 999
SPIN_MS = 1500
JITTER_NS = 8000
START_UP_S = 1.5
CPUS = sorted(os.sched_getaffinity(0))


def count_to(limit: int, select: str) -> list[str]:
    return ["sqlite3", ":memory:", "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c "
            f"WHERE x < {limit}) SELECT {select} FROM c"]


PYTHON = """
import difflib, json, re, time
text = open(difflib.__file__).read()
while time.process_time() < 5:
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
    "sqlite3": [*count_to(3_000_000, "count(DISTINCT hex(x * x % 1000003))")],
    "python3": ["/usr/bin/python3", "-c", PYTHON],
    "clang": ["clang++", "-std=c++17", "-O2", "-c", "source.cpp"],
    "short": ["sh", "-c", 'for i in $(seq 100); do "$@"; done', "sh", *count_to(50_000, "sum(x)")],
    "pauses": [BUILD / "tests/bench/pauses", SPIN_MS],
}
PERF = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", HZ, "-o", "out"]
PROFILERS: dict[str, list[object]] = {
    "ringtrace": [RINGTRACE, "record", "-F", HZ, "-o", "out", "--"],
    "perf": [*PERF, "--"],
    "perf -g": [*PERF, "-g", "--"],
    "perf dwarf": [*PERF, "--call-graph", "dwarf", "--"],
}


@dataclass
class Profile:
    lost: int = 0
    written: int = 0
    whole: int = 0
    file_size: int = 0
    memory: int = 0
    recorder_share: float = 0
    pauses: list[int] = field(default_factory=list)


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
    script = ["perf", "script", "-i", path, "--no-inline", "--max-stack", 1000]
    for sample in output_of(*script, "-F", "tid,ip,sym").strip().split("\n\n"):
        profile.written += 1
        profile.whole += is_whole([line.split()[-1] for line in sample.split("\n")[:0:-1]])
    losses = output_of(*script, "-F", "tid", "--hide-call-graph", "--show-lost-events")
    profile.lost = sum(map(int, re.findall(r"LOST lost (\d+)", losses)))


def sample_pauses(text: str) -> list[int]:
    """Tells samples from ticks and noise by their rhythm: others follow 1 and 50 periods later."""
    pauses = dict(map(int, line.split()) for line in text.splitlines())
    starts = list(pauses)

    def has_pause(time: float) -> bool:
        return bisect(starts, time - JITTER_NS) != bisect(starts, time + JITTER_NS)

    found = [length for start, length in pauses.items()
             if has_pause(start + 1e9 / HZ) and has_pause(start + 50e9 / HZ)]
    if len(found) < 50:
        raise SystemExit(f"only {len(found)} of {len(pauses)} pauses look like samples")
    return found


def memory_of(pid: int) -> int:
    """Peak resident bytes, with each BPF map counted once at the size that the kernel charges."""
    proc = Path(f"/proc/{pid}")
    peak = re.findall(r"VmHWM:\s+(\d+)", (proc / "status").read_text())
    mapped = re.findall(r"bpf-map\n(?:.*\n)*?Rss:\s+(\d+)", (proc / "smaps").read_text())
    infos = "".join(path.read_text() for path in proc.glob("task/*/fdinfo/*")
                    if path.parts[4] == str(pid))
    maps = {number: int(size) for size, number in re.findall(r"memlock:\s+(\d+)\nmap_id:\s+(\d+)", infos)}
    return (sum(map(int, peak)) - sum(map(int, mapped))) * 1024 + sum(maps.values())


def watch(recorder: subprocess.Popen[bytes], profile: Profile) -> None:
    """Notes the recorder's memory, and its CPU time from after start-up to before the end."""
    readings: list[tuple[float, float]] = []
    began = time.monotonic()
    while recorder.poll() is None:
        with suppress(OSError):
            profile.memory = max(profile.memory, memory_of(recorder.pid))
            if time.monotonic() > began + START_UP_S:
                readings.append((time.monotonic(), time.clock_gettime(~recorder.pid << 3 | 2)))
        time.sleep(0.25)
    if len(readings) > 2:
        (start, before), (end, after) = readings[0], readings[-2]
        profile.recorder_share = (after - before) / (end - start)


@dataclass(frozen=True)
class Profiled:
    program: str
    profiler: str

    def measure(self, folder: Path) -> Profile:
        profile = Profile()
        (folder / "source.cpp").write_text(CPLUSPLUS)
        command = [*PROFILERS[self.profiler], *PROGRAMS[self.program]]
        # Only this one is pinned, as perf's unwinder can fail after taskset's exec.
        if self.program == "pauses":
            command = ["taskset", "-c", CPUS[0], *PROFILERS[self.profiler],
                       "taskset", "-c", CPUS[-1], *PROGRAMS[self.program]]
        with (folder / "printed").open("w") as printed, subprocess.Popen(
                list(map(str, command)), cwd=folder, stdout=printed, stderr=subprocess.PIPE) as recorder:
            if self.profiler == "ringtrace" and self.program != "pauses":
                watch(recorder, profile)
            messages = recorder.communicate()[1].decode()
        if recorder.returncode:
            raise SystemExit(f"{self} failed: {messages}")
        profile.file_size = (folder / "out").stat().st_size
        (read_ours if self.profiler == "ringtrace" else read_perf)(profile, folder / "out")
        if self.program == "pauses":
            profile.pauses = sample_pauses((folder / "printed").read_text())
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
