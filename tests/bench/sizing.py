"""The bytes that uploads take, from which docs/production.md works out a fleet's needs."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from event_runs import output_of
from harness import BUILD, RINGTRACE
from sample_runs import CPLUSPLUS, PROGRAMS
from table import Groups, Row, row

SEGMENT_SECONDS = 10


@dataclass
class Upload:
    lost: int
    written: int
    size: int


@dataclass(frozen=True)
class Recording:
    """One segment, packed as for an upload. A program is run again until the segment is full."""
    program: str
    hz: int

    def measure(self, folder: Path) -> Upload:
        (folder / "source.cpp").write_text(CPLUSPLUS)
        command = PROGRAMS.get(self.program, [BUILD / "examples" / self.program])
        if self.hz:
            command = ["sh", "-c", 'while "$@"; do :; done', "sh", *command]
        subprocess.run([str(word) for word in [
            RINGTRACE, "record", "-F", self.hz, "--", "timeout", SEGMENT_SECONDS, *command]],
            cwd=folder, capture_output=True, check=False)
        trace = folder / "trace.nettrace"
        info = json.loads(output_of(RINGTRACE, "info", "--json", trace))
        packed = subprocess.run(["zstd", "-c", trace], capture_output=True, check=True).stdout
        return Upload(info["lost"], info["samples"] or info["events"], len(packed))


LOADS = [*(Recording(program, 99) for program in ("sqlite3", "python3", "clang")),
         Recording("shop", 0)]


def rows(*results: list[Upload]) -> Iterator[Row]:
    for load, runs in zip(LOADS, results):
        what = "a sample" if load.hz else "an event"
        yield row(f"Uploaded for {what} of {load.program}",
                  [run.size / run.written for run in runs], "B", runs)


GROUPS: Groups = {"bytes": (rows, LOADS)}
