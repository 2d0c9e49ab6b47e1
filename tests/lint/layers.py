"""Checks that each folder uses only those before it, by include and by symbol: layers.py BUILD OBJECT..."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder that is not listed belongs to the nearest one above it that is.
LAYERS = """
user/include user/base ring nettrace nettrace/read nettrace/write bpf
user/protocol/records user/protocol user/protocol/options user/protocol/ipc
user/unwind user/profiler/scope user/profiler/timers user/profiler
user/session/sources user/session/outputs user/session/recovery user/session
user/library/alloc user/library/events user/library/spans user/library/callbacks
user/library/runtimes user/library/counters user/library/diagnostics user/library/finisher
user/library user/preload
user/trace/reader user/trace/model user/trace/export
user/tools/viewer user/tools/upload user/tools/collector user/tools/cli
""".split()


def layer(path: str) -> int:
    return LAYERS.index(max((name for name in LAYERS if path.startswith(f"{name}/")), key=len))


def includes() -> Iterator[tuple[str, str, str]]:
    for top in {name.partition("/")[0] for name in LAYERS}:
        for path in Path(top).rglob("*.[ch]"):
            for header in re.findall(r'(?m)^#include "(.*/.*)"', path.read_text()):
                yield str(path), header, "includes"


def symbols(build: str, objects: list[str]) -> Iterator[tuple[str, str, str]]:
    listing = subprocess.run(["nm", "-APg", *objects], capture_output=True, text=True, check=True)
    rows = re.findall(rf"(?m)^{re.escape(build)}/(?:preload/)?(.*)\.o: (\S+) (\w)", listing.stdout)
    # The preloaded libraries define libc's names, which others take from libc.
    homes = {name: path for path, name, kind in rows if kind not in "UwW" and not path.startswith(
        "user/preload/")}
    for path, name, kind in rows:
        if kind in "Uw" and name in homes:
            yield f"{path}.c", f"{homes[name]}.c", f"uses {name} of"


def main(build: str, *objects: str) -> int:
    wrong = [f"{user}: {how} {used}, which comes later"
             for user, used, how in (*includes(), *symbols(build, list(objects)))
             if layer(used) > layer(user)]
    print(*sorted(wrong), sep="\n", end="\n" * bool(wrong))
    return bool(wrong)


sys.exit(main(*sys.argv[1:]))
