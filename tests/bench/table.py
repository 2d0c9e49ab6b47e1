"""From the rounds' figures to a Markdown table."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn, Protocol

NOT_MEASURED = "NOT MEASURED"


class Counted(Protocol):
    lost: int

    @property
    def written(self) -> int: ...


class Measurable(Protocol):
    def measure(self, folder: Path) -> Counted: ...


Row = tuple[str, str, str, str, str]
# By the word that picks it: what makes the rows, and the loads whose runs it is given.
Groups = dict[str, tuple[Callable[..., Iterator[Row]], Sequence[Measurable]]]


class NotMeasured(Exception):
    pass


class Failed:
    """Stands in for the runs of a load that failed, and raises at any use."""

    def __init__(self, why: str) -> None:
        self.why = why

    def refuse(self, *_: object) -> NoReturn:
        raise NotMeasured(self.why)

    __iter__ = __getitem__ = __len__ = __add__ = __radd__ = refuse


def if_measured(title: str, rows: Iterator[Row]) -> Iterator[Row]:
    """Gives the rows up to the first that needs a failed load, and then one that says so."""
    try:
        yield from rows
    except NotMeasured as error:
        yield title, str(error), "", "", NOT_MEASURED


def figure(values: list[float], unit: str) -> str:
    middle = statistics.median(values)
    digits = 3 if abs(middle) < 0.1 else 2 if abs(middle) < 10 else 1
    return f"{middle:.{digits}f} {unit} ({min(values):.{digits}f}–{max(values):.{digits}f})"


def row(title: str, values: list[float], unit: str, runs: Sequence[Counted], target: str = "",
        met: Callable[[float], bool] | None = None, may_lose: bool = False) -> Row:
    """A target is met by the median, and only if no round lost anything."""
    lost = sum(run.lost for run in runs)
    share = f" ({lost / sum(run.written for run in runs):.2%})" if lost else ""
    verdict = ""
    if met:
        verdict = "met" if met(statistics.median(values)) and (may_lose or not lost) else "MISSED"
    return title, figure(values, unit), f"{lost:,}{share}", target, verdict


def print_table(rows: list[Row]) -> None:
    rows = [("", "Median (range)", "Lost", "Target", ""), *rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [[cell.ljust(width) for cell, width in zip(cells, widths)] for cells in rows]
    lines.insert(1, ["-" * max(width, 1) for width in widths])
    for cells in lines:
        print("|", " | ".join(cells), "|")
