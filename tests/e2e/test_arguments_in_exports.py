"""Pages and exports hold the arguments of command lines only with --arguments."""

import gzip
import struct

from collecting import Collector, name
from harness import Case
from nettrace import RUNTIME, SAMPLES, OldTrace, Trace, utf16
from pages import PageData

SECRET = "--password=hunter2"


def ours():
    trace = Trace()
    trace.process("python3")
    for id, event in enumerate(["ProcessCreate", "Exec"], 1):
        trace.event("Ringtrace-Process", event, utf16("python3") + utf16(f"python3 app.py {SECRET}"),
                    [("Name", 18), ("CommandLine", 18)], id=id)
    trace.sample(0x1010)
    return trace.end()


def dotnets(program):
    trace, line = OldTrace(4), utf16(f"{program} App.dll {SECRET}")
    trace.event(RUNTIME, "", bytes(25) + line + bytes(16) + utf16(""), id=187)
    trace.event(SAMPLES, "", struct.pack("<i", 2), id=0, stack=[0x5008])
    trace.event("Microsoft-DotNETCore-EventPipe", "ProcessInfo", line, [("CommandLine", 18)])
    return trace.end()


class Arguments(Case):
    def convert(self, format, *flags):
        self.ringtrace("convert", self.trace, "-f", format, "-o", format, *flags)
        data = (self.dir / format).read_bytes()
        return (gzip.decompress(data) if format == "pprof"
                else PageData(data.decode()).bytes if format == "html" else data)

    def test_every_format_and_the_collector(self):
        collector = Collector(self)
        for data, program, script in [(ours(), b"python3", b"app.py"),
                                      (dotnets("/usr/bin/dotnet"), b"dotnet", b"App.dll"),
                                      (dotnets("dotnet"), b"dotnet", b"App.dll")]:
            self.trace.write_bytes(data)
            collector.put(name(host=len(data)), data)
            outputs = {format: self.convert(format)
                       for format in ("html", "chrome", "folded", "pprof", "speedscope")}
            outputs["view"] = PageData(collector.get(f"/view?program=p&host={len(data)}").text).bytes
            for format, output in outputs.items():
                self.assertNotIn(SECRET.encode(), output, format)
                self.assertIn(program, output, format)
            self.assertIn(script, outputs["chrome"])
            for format in "html", "chrome":
                self.assertIn(script + b" " + SECRET.encode(), self.convert(format, "--arguments"))

    def test_a_name_with_a_space_is_no_command_line(self):
        trace = Trace()
        trace.process("Web Content")
        trace.sample(0x1010)
        self.trace.write_bytes(trace.end())
        self.ringtrace("convert", self.trace, "-f", "nettrace4", "-o", "old")
        self.assertEqual(self.folded("old"), {("Web Content", "0x1010"): 1})
