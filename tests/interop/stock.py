"""Runs the stock .NET tools. `make interop` builds them and says where they are."""

import json
import os

from harness import BUILD, Case

VERSIONS = os.environ["TRACEEVENT_VERSIONS"].split()


def reference(version):
    return BUILD / "interop" / version / "Reader.dll"


def named(stack):
    """TraceEvent has no name for what we show as an offset or an address."""
    return ["" if "0x" in name else name for name in stack]


class StockCase(Case):
    def read(self, version, mode):
        done = self.call("dotnet", reference(version), mode, self.trace)
        return [json.loads(line) for line in done.stdout.splitlines()]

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
