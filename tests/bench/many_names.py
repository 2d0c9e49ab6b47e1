"""What it takes to name thousands of libraries, and a perf map of 300,000 entries."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from binaries import CHAIN_FLAGS, HOST, NUMBERED, TIMERS, write_libraries
from harness import RINGTRACE, program
from table import Groups, Row, row

ENTRIES = 300_000


@dataclass
class Run:
    right: float  # percent of the samples in question
    seconds: float  # of the recorder's CPU
    lost: int = 0
    written: int = 0


def folded(folder: Path) -> list[tuple[list[str], int]]:
    text = subprocess.run([RINGTRACE, "convert", "trace.nettrace", "-f", "folded"], cwd=folder, check=True,
                          capture_output=True, text=True).stdout
    return [(stack.split(";"), int(count)) for stack, count in (line.rsplit(" ", 1) for line in text.splitlines())]


def own_cpu_at_exit(process: "subprocess.Popen[str]") -> float:
    """Without that of its children."""
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Libraries:
    how: str
    count: int
    us: int
    wrapper: tuple[object, ...] = ()

    def measure(self, folder: Path) -> Run:
        subprocess.run(["cc", "-O1", *CHAIN_FLAGS, *NUMBERED, "-o", folder / "original.so"], check=True)
        paths = write_libraries(folder / "original.so", self.count)
        command = *self.wrapper, RINGTRACE, "record", "--", HOST, self.how, self.us, *paths
        with subprocess.Popen(list(map(str, command)), cwd=folder, stderr=subprocess.DEVNULL, text=True) as recorder:
            seconds = own_cpu_at_exit(recorder)
        stacks = [(stack, count) for stack, count in folded(folder)
                  if any(name.startswith("fn_") or ".so+0x" in name for name in stack)]
        whole = [(name, count) for stack, count in stacks if "main" in stack and "middle" in stack
                 for name in stack if name.startswith("fn_")]
        if self.wrapper:
            return Run(100 * len(dict(whole)) / self.count, seconds)
        return Run(100 * sum(count for _, count in whole) / sum(count for _, count in stacks), seconds)


class Map:
    def measure(self, folder: Path) -> Run:
        with subprocess.Popen([RINGTRACE, "record", "--", program("binaries/generator")], cwd=folder, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as recorder:
            assert recorder.stdin and recorder.stdout
            pid, address = recorder.stdout.readline().split()
            path = Path(f"/tmp/perf-{pid}.map")
            path.write_text("".join(f"{int(address, 16) + 64 * slot:x} 40 JS:*function_{slot} /app/index.js:1:1\n"
                                    for slot in range(ENTRIES)))
            recorder.stdin.write("run 0\n" * 10)
            recorder.stdin.close()
            seconds = own_cpu_at_exit(recorder)
            path.unlink()
        named, unnamed = (sum(count for stack, count in folded(folder) if any(name.startswith(start) for name in stack))
                          for start in ("JS:*function_0 ", "[anon]"))
        return Run(100 * named / (named + unnamed), seconds)


def rows(kept: list[Run], closed: list[Run], mapped: list[Run]) -> Iterator[Row]:
    for title, runs in (("3,000 libraries: stacks whole and named", kept),
                        ("300 libraries loaded and closed under timers: named", closed),
                        ("the first of a perf map's 300,000 entries: samples named", mapped)):
        yield row(title, [run.right for run in runs], "%", runs, "≥ 99 %", lambda share: share >= 99)
        yield row("  the recorder's CPU for that run", [run.seconds for run in runs], "s", runs)


GROUPS: Groups = {"names": (rows, [Libraries("keep", 3000, 1000), Libraries("close", 300, 12000, TIMERS), Map()])}
