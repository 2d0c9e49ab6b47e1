"""The rows about each way of writing, defining, listening and forking."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD
from table import Groups, Row, row

# In floors.
TARGETS = {"event": 1.25, "event in a span": 1.25, "dynamic event": 1.25,
           "event with a related id": 1.25, "event defined at run time": 1.25,
           "event with text": 1.4, "event with text in a span": 1.4,
           "span": 2.5, "nested span": 2.5, "span of a remote parent": 2.5}
IN_THE_FIRST = TARGETS | {"span": 2.2, "nested span": 2.2}
WITH_NONE = {"span": 0.5, "nested span": 0.5}


@dataclass
class Run:
    figures: dict[str, float]
    written: int
    lost: int


@dataclass(frozen=True)
class Program:
    """Prints a name and a figure on each line. Its sockets have a folder with a short path."""

    name: str
    arguments: tuple[object, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()

    def measure(self, folder: Path) -> Run:
        command = ([sys.executable, "-B", str(Path(__file__).with_name(self.name).resolve())]
                   if self.name.endswith(".py") else [str(BUILD / "tests" / "bench" / self.name)])
        with tempfile.TemporaryDirectory() as sockets:
            text = subprocess.run(
                [*command, *map(str, self.arguments)], cwd=folder, stdout=subprocess.PIPE, text=True,
                env={"TMPDIR": sockets, "LD_LIBRARY_PATH": str(BUILD), **dict(self.variables)},
                check=True).stdout
        figures = {name: float(figure)
                   for name, figure in (line.split("\t") for line in text.splitlines())}
        return Run(figures, int(figures.pop("written", 0)), int(figures.pop("lost", 0)))


def of(runs: list[Run], name: str, unit: float = 1) -> list[float]:
    return [run.figures[name] / unit for run in runs]


def in_floors(title: str, runs: list[Run], name: str, target: float | None = None) -> Row:
    ratios = [run.figures[name] / run.figures["floor"] for run in runs]
    if target is None:
        return row(title, ratios, "floors", runs)
    return row(title, ratios, "floors", runs, f"at most {target}", lambda ratio: ratio <= target)


def ways(first: list[Run], later: list[Run], both: list[Run], none: list[Run]) -> Iterator[Row]:
    yield row("floor", of(first, "floor"), "ns", [])
    for name in list(first[0].figures)[1:]:
        yield in_floors(name, first, name, IN_THE_FIRST.get(name))
    for name, target in TARGETS.items():
        yield in_floors(f"{name}, in a later session", later, name, target)
    for name in "event", "event with text", "span":
        yield in_floors(f"{name}, in two sessions", both, name)
    for name in "span", "nested span", "span of a remote parent", "event defined at run time":
        yield in_floors(f"{name}, with no session", none, name, WITH_NONE.get(name))


def cplusplus(first: list[Run], none: list[Run]) -> Iterator[Row]:
    for name in "event", "dynamic event", "event with text", "span":
        yield in_floors(f"C++: {name}", first, name, IN_THE_FIRST[name])
    yield in_floors("C++: span, with no session", none, "span", WITH_NONE["span"])


def python(runs: list[Run]) -> Iterator[Row]:
    peers = {"floor": "a bare call through ctypes", "logging": "logging.info() to a file"}
    for name in runs[0].figures:
        yield row(f"Python: {peers.get(name, name)}", of(runs, name), "ns", [])


def defining(few: list[Run], many: list[Run]) -> Iterator[Row]:
    for name in few[0].figures:
        for runs, count in (few, FEW), (many, MANY):
            yield row(f"{name}, of {count:,}", of(runs, name, 1000), "µs", [])


def listener(lone: list[Run], bursts: list[Run], events: list[Run]) -> Iterator[Row]:
    yield row("listener: a lone event, flushed and read", of(lone, "wall", 1000), "µs", [])
    yield row("listener: all CPU for an event of a burst", of(bursts, "cpu"), "ns", [])
    yield row("the same in floors", [burst.figures["cpu"] / event.figures["floor"]
                                     for burst, event in zip(bursts, events)], "floors", [])


def forks(*series: list[Run]) -> Iterator[Row]:
    for (count, life, setting), runs in zip(FAMILIES, series):
        yield row(f"all CPU for one of {count:,} {life} children, {setting}", of(runs, "cpu", 1e6),
                  "ms", [])


FEW, MANY = 100, 16_000
SETTINGS = {"never initialised": (("BENCH_FLOOR", "1"),), "with no session": (),
            "each with a trace": (("RINGTRACE_OUTPUT", "bench.nettrace"),)}
FAMILIES = [(count, life, setting) for count, life in ((300, "brief"), (100, "live"))
            for setting in SETTINGS]
FAMILIES += [(2000, "live", "never initialised"), (2000, "live", "with no session"),
             (1000, "live", "each with a trace"), (100, "killed", "each with a trace"),
             (1000, "killed", "each with a trace")]
WAYS = [Program("ways", (setting,)) for setting in ("first", "later", "both", "off")]
GROUPS: Groups = {
    "ways": (ways, WAYS),
    "c++": (cplusplus, [Program("ways_cplusplus", (setting,)) for setting in ("first", "off")]),
    "binding": (python, [Program("binding.py", (), (("RINGTRACE_OUTPUT", "bench.nettrace"),
                                                    ("RINGTRACE_PROVIDERS", "Bench:1:4")))]),
    "defining": (defining, [Program("defining", (count,)) for count in (FEW, MANY)]),
    "listener": (listener, [Program("listening", (1, 300)), Program("listening", (20_000, 50)),
                            WAYS[0]]),
    "forks": (forks, [Program("children", (count, life), SETTINGS[setting])
                      for count, life, setting in FAMILIES]),
}
