"""Traces laid out as `dotnet-trace collect-linux` writes them. `make interop` runs the real one."""

import struct

from harness import Case
from nettrace import START, SYSTEM, Trace, sized, varuint

UNIT, NUMBER = 23, 21


def collected(function, start=0):
    """Its mappings precede the process's row, and its strings are declared as single units."""
    trace = Trace([("ExpectedCPUSamplingRate", "1000000")])
    trace.time = start
    trace.mapping(0, 0x1000, 0x2000, "/usr/lib/libc.so.6", [(0x1000, 0x1100, function)])
    trace.event(SYSTEM, "ExistingProcess", varuint(10) + sized("dotnet") + sized("Unknown"),
                [("NamespaceId", NUMBER), ("Name", UNIT), ("NamespaceName", UNIT)], id=0)
    trace.event("Universal.Events", "cpu", b"\1", [("Value", NUMBER)], stack=[0x1010])
    return trace


class CollectLinux(Case):
    def test_only_a_second_row_of_a_process_forgets_its_mappings(self):
        trace = collected("work")
        trace.process("other")
        trace.sample(0x1010)
        self.trace.write_bytes(trace.end())
        self.assertEqual(self.folded(), {("dotnet", "work"): 1, ("other", "0x1010"): 1})

    def test_strings(self):
        trace = collected("work")
        trace.event("Acme", "letter", b"x", [("unit", UNIT)])
        self.trace.write_bytes(trace.end())
        self.ringtrace("convert", self.trace, "-o", "copy.nettrace")
        for path in self.trace, "copy.nettrace":
            rows = {row["event"]: row for row in self.dump(path)}
            self.assertEqual(rows["ExistingProcess"]["fields"],
                             {"NamespaceId": 10, "Name": "dotnet", "NamespaceName": "Unknown"})
            self.assertNotIn("payload", rows["ExistingProcess"])
            self.assertEqual(rows["letter"]["fields"], {"unit": "x"})

    def test_two_traces_of_one_process_as_one_file(self):
        (self.dir / "a").write_bytes(collected("early").end())
        later = bytearray(collected("late", 10**9).end())
        struct.pack_into("<q", later, 40, START + 10**9)  # it starts when the first has ended
        later[36] += 1  # and its date with it
        (self.dir / "b").write_bytes(later)
        self.ringtrace("convert", "a", "b", "-o", self.trace)
        self.assertEqual(self.folded(), {("dotnet", "early"): 1, ("dotnet", "late"): 1})
