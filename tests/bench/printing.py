"""`dump` and each export, on a small and a large trace, beside the fastest tool that does the like."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from event_runs import Load
from harness import BUILD, RINGTRACE
from nettrace import dotnet_tracing
from reading import Word, cost, output
from sample_runs import PERF
from table import Groups, Row, row

TRACE = "bench.nettrace"
HZ = 10_000
PEERS: dict[str, list[Word]] = {
    "babeltrace2": ["babeltrace2", "trace"],
    "babeltrace2 to CTF": ["babeltrace2", "trace", "-o", "ctf", "-w", "copy"],
    "perf script": ["perf", "script", "--no-inline"],
    "perf report -g folded": ["perf", "report", "--stdio", "--no-inline", "--no-children",
                              "-g", "folded"],
    **{f"dotnet-trace to {name}": [os.environ.get("DOTNET_TRACE_TOOL", "dotnet-trace"), "convert",
                                   TRACE, "--format", name] for name in ("speedscope", "chromium")},
}
# Where a peer has no such format, its plain text stands in: that is what a converter starts from.
TASKS = {
    "events": {"dump": "babeltrace2", "dump --json": "babeltrace2", "chrome": "babeltrace2",
               "nettrace": "babeltrace2 to CTF", "nettrace4": "babeltrace2 to CTF"},
    "samples": {**dict.fromkeys(["dump", "dump --json", "chrome", "speedscope", "nettrace",
                                 "nettrace4"], "perf script"),
                **dict.fromkeys(["folded", "pprof"], "perf report -g folded")},
    ".NET": {"speedscope": "dotnet-trace to speedscope", "chrome": "dotnet-trace to chromium"},
}


@dataclass
class Times:
    seconds: dict[str, float]  # by task and by peer
    lost: int = 0
    written: int = 1


@dataclass(frozen=True)
class Printing:
    kind: str
    size: int  # events, the demo program's orders, or tenths of a second

    def record(self, folder: Path) -> int:
        """The same work once for us and once for the peer. Returns the events lost."""
        if self.kind == "events":
            return sum(Load(tracer, warm_up=0, events=self.size).measure(folder).lost
                       for tracer in ("ringtrace", "lttng"))
        if self.kind == "samples":
            shop: list[Word] = ["--", BUILD / "examples" / "shop", self.size]
            output(RINGTRACE, "record", "-F", HZ, "-o", folder / TRACE, *shop)
            output(*PERF, "-g", "-F", HZ, "-o", folder / "perf.data", *shop)
        else:
            output("dotnet", os.environ["REFERENCE_READER"], "work", self.size / 10,
                   env=dotnet_tracing(folder / TRACE))
        return 0

    def measure(self, folder: Path) -> Times:
        lost = self.record(folder)
        commands = {peer: PEERS[peer] for peer in TASKS[self.kind].values()}
        for task in TASKS[self.kind]:
            words = task.split() if task.startswith("dump") else ["convert", "--format", task]
            commands[task] = [RINGTRACE, *words, TRACE]
        return Times({name: cost(folder, *command).seconds for name, command in commands.items()},
                     lost)


LOADS = {"1,000 events": Printing("events", 1_000), "a million events": Printing("events", 1_000_000),
         "samples of 500 orders": Printing("samples", 500),
         "samples of 30,000 orders": Printing("samples", 30_000),
         "0.1 s of .NET": Printing(".NET", 1), "3 s of .NET": Printing(".NET", 30)}


def printing_rows(*results: list[Times]) -> Iterator[Row]:
    for (title, load), runs in zip(LOADS.items(), results):
        for task, peer in TASKS[load.kind].items():
            yield row(f"{task}, {title}", [run.seconds[task] for run in runs], "s", runs)
            yield row(f"  {peer} to ours", [run.seconds[peer] / run.seconds[task] for run in runs],
                      "x", runs, "≥ 1", lambda ratio: ratio >= 1)


GROUPS: Groups = {"exports": (printing_rows, list(LOADS.values()))}
