"""Measures the tables of docs/performance.md, and prints them."""

import argparse
import importlib
import os
import platform
import subprocess
import sys
import tempfile
import textwrap
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from table import NOT_MEASURED, Counted, Failed, Measurable, Row, if_measured, print_table

MODULES = [importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("*.py"))
           if path.stem != "bench"]
SETS = {module.__name__: module.GROUPS for module in MODULES if hasattr(module, "GROUPS")}
GROUPS = {word: group for groups in SETS.values() for word, group in groups.items()}
# Too long to be run unless they are named.
ON_REQUEST = {"soak", "scale", "highest", "folder"}

# A load's runs, or why it failed.
Results = dict[Measurable, list[Counted] | str]


def machine() -> str:
    models = [line.split(":")[1].strip() for line in Path("/proc/cpuinfo").read_text().split("\n")
              if line.startswith("model name")]
    model = models[0] if models else platform.machine()
    return f"{len(os.sched_getaffinity(0))} CPUs, {model}, Linux {platform.release()}"


def reason(error: BaseException) -> str:
    if isinstance(error, subprocess.CalledProcessError):
        command = error.cmd if isinstance(error.cmd, list) else [error.cmd]
        return f"{Path(command[0]).name} exited with {error.returncode}"
    if isinstance(error, FileNotFoundError):
        return f"{Path(error.filename or '').name} is missing"
    return textwrap.shorten(str(error) or type(error).__name__, 60)


def measure(words: list[str], rounds: int, parent: Path) -> Results:
    """A load that fails is run no more, as ratios are taken round by round."""
    results: Results = {load: [] for word in words for load in GROUPS[word][1]}
    users = {load: word for word in reversed(words) for load in GROUPS[word][1]}
    for number in range(1, rounds + 1):
        for load, runs in results.items():
            if isinstance(runs, str):
                continue
            began = time.monotonic()
            try:
                with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as folder:
                    runs.append(load.measure(Path(folder)))
            except (Exception, SystemExit) as error:
                traceback.print_exc()
                results[load] = reason(error)
            print(f"round {number} of {rounds}: {time.monotonic() - began:4.1f} s  {users[load]}",
                  file=sys.stderr)
    return results


def rows_of(word: str, results: Results) -> Iterator[Row]:
    rows, loads = GROUPS[word]
    series = [Failed(runs) if isinstance(runs, str) else runs for runs in map(results.get, loads)]
    try:
        yield from if_measured(f"B={word}", rows(*series))
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        yield f"B={word}", reason(error), "", "", NOT_MEASURED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--dir", type=Path, required=True, help="where traces are written")
    parser.add_argument("words", nargs="*", help=", ".join(GROUPS))
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not set(arguments.words) <= {*GROUPS, *SETS}:
        parser.error(f"expected a round or more, and rows among: {' '.join([*SETS, *GROUPS])}")

    chosen = arguments.words or [word for word in GROUPS if word not in ON_REQUEST]
    words = list(dict.fromkeys(word for given in chosen for word in SETS.get(given, [given])))
    results = measure(words, arguments.rounds, arguments.dir.resolve())
    rows = [line for word in words for line in rows_of(word, results)]
    print(f"{machine()}; {arguments.rounds} rounds\n")
    print_table(rows)
    if failures := sum(line[-1] == NOT_MEASURED for line in rows):
        sys.exit(f"{failures} rows were not measured; docs/performance.md says what they need")


if __name__ == "__main__":
    main()
