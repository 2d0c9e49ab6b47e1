"""The functions that the public headers declare, as the compiler sees them."""

import re

from harness import ROOT


def declared(case, header):
    case.call("gcc", "-fsyntax-only", "-aux-info", "declared", ROOT / "user" / "include" / header)
    found = re.findall(r"\*/ extern .*?\b(ringtrace_\w+) \(", (case.dir / "declared").read_text())
    return set(found) - {"ringtrace_atexit_"}  # libc's atexit
