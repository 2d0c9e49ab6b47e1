"""Runs the stock .NET tools. `make interop` builds them and says where they are."""

import json
import os
import re

from harness import BUILD, RINGTRACE, Case

VERSIONS = os.environ["TRACEEVENT_VERSIONS"].split()
# The endings of a compiler's parts and copies, which we count with their function.
CLONE = re.compile(r"(?<=\w)(\.(cold|localalias|(cold|part|isra|constprop|lto_priv|llvm)\.\d+))+$")


def reference(version):
    return BUILD / "interop" / version / "Reader.dll"


def named(stack):
    """An offset or an address is no name. TraceEvent has none for it, or a stripped function's."""
    return ["" if "0x" in name else name for name in stack]


class StockCase(Case):
    def read(self, version, mode):
        done = self.call("dotnet", reference(version), mode, self.trace)
        rows = [json.loads(line) for line in done.stdout.splitlines()]
        for row in rows:
            if row.get("stack"):
                row["stack"] = named(CLONE.sub("", name) for name in row["stack"])
        return rows

    def dump(self, path=None, provider=None):
        """Without inlined functions, which stock tools do not see."""
        text = self.call(RINGTRACE, "dump", "--json", "--no-inline", path or self.trace).stdout
        return [row for row in map(json.loads, text.split("\n")[:-1])
                if provider in (None, row["provider"])]

    def for_each_reading(self, check, modes=("direct", "tracelog")):
        """Calls check(events, lost) with what each TraceEvent finds in the trace, in each mode."""
        for version in VERSIONS:
            for mode in modes:
                with self.subTest(version=version, mode=mode):
                    *events, summary = self.read(version, mode)
                    self.assertEqual(summary["version"], version)
                    check(events, summary["lost"])

    def dotnet_trace(self, *arguments):
        return self.call(os.environ["DOTNET_TRACE"], *arguments).stdout
