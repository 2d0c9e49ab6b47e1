"""Measures the tables of docs/performance.md, and prints them."""

import argparse
import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

from table import Counted, Measurable, print_table

MODULES = [importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("*.py"))
           if path.stem != "bench"]
SETS = {module.__name__: module.GROUPS for module in MODULES if hasattr(module, "GROUPS")}
GROUPS = {word: group for groups in SETS.values() for word, group in groups.items()}


def machine() -> str:
    models = [line.split(":")[1].strip() for line in Path("/proc/cpuinfo").read_text().split("\n")
              if line.startswith("model name")]
    model = models[0] if models else platform.machine()
    return f"{len(os.sched_getaffinity(0))} CPUs, {model}, Linux {platform.release()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--dir", type=Path, required=True, help="where traces are written")
    parser.add_argument("words", nargs="*", help=", ".join(GROUPS))
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not set(arguments.words) <= {*GROUPS, *SETS}:
        parser.error(f"expected a round or more, and rows among: {' '.join([*SETS, *GROUPS])}")

    words = [word for given in arguments.words or GROUPS for word in SETS.get(given, [given])]
    groups = [GROUPS[word] for word in words]
    results: dict[Measurable, list[Counted]] = {load: [] for _, loads in groups for load in loads}
    for number in range(1, arguments.rounds + 1):
        print(f"round {number} of {arguments.rounds}", file=sys.stderr)
        for load, runs in results.items():
            with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.dir.resolve()) as folder:
                runs.append(load.measure(Path(folder)))
    print(f"{machine()}; {arguments.rounds} rounds\n")
    print_table([line for rows, loads in groups for line in rows(*map(results.get, loads))])


if __name__ == "__main__":
    main()
