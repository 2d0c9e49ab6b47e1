"""Each version of CPython, and what stock tools make of its frames."""

import os
import re
from pathlib import Path

from harness import RINGTRACE, needs_bpf
from pythons import EVERY_SCENE, SCENES, TIMERS, PythonCase, accounts, on_x86
from stock import StockCase

PYTHONS = {int(re.search(r"python-3\.(\d+)", path)[1]): Path(path) for path in os.environ["PYTHONS"].split()}


@on_x86
class Versions(PythonCase):
    @needs_bpf
    def test_each_tells_of_the_stacks_that_bpf_finds(self):
        for minor, python in PYTHONS.items():
            with self.subTest(minor=minor):
                self.check(self.play([python], *EVERY_SCENE, env={"SECONDS_EACH": 0.05}))

    def test_each_tells_of_the_stacks_that_timers_find(self):
        for minor, python in PYTHONS.items():
            with self.subTest(minor=minor):
                self.check(self.play([python], "through_c", "objects", env=TIMERS))

    @needs_bpf
    def test_trampolines_for_perf_break_no_stack_and_repeat_no_name(self):
        for minor in (12, 13, 14):
            for env, options in ({}, []), (TIMERS, []), ({}, ["--unwind", "copy"]):
                with self.subTest(minor=minor, env=env, options=options):
                    told = self.play([PYTHONS[minor], "-X", "perf"], "plain", options=options, env=env)
                    for pid in {row["pid"] for row in self.dump(provider="Ringtrace-Process")}:
                        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
                    self.check(told)

    @needs_bpf
    def test_a_program_that_links_libpython(self):
        home, program = PYTHONS[12].parents[1], self.dir / "embeds"
        source = self.dir / "embeds.c"
        source.write_text("int Py_BytesMain(int, char **);\n"
                          "int main(int count, char **words) { return Py_BytesMain(count, words); }\n")
        self.call("gcc", source, f"-L{home}/lib", "-lpython3.12", f"-Wl,-rpath,{home}/lib", "-o", program)
        self.check(self.play([program], "through_c", env={"PYTHONHOME": home, **TIMERS}))
        # BPF saves its frames only once the recorder has heard of it.
        recorder = self.start(RINGTRACE, "record", "-o", self.trace, program, SCENES, "until_told",
                              env={"PYTHONHOME": home})
        self.wait_until(lambda: self.trace.exists() and b"py::spin:" in self.trace.read_bytes())
        (self.dir / "stop").touch()
        self.check(accounts(self.finish(recorder).stdout))


@on_x86
class Stock(StockCase, PythonCase):
    def test_dotnet_trace_and_traceevent_name_the_functions(self):
        self.play([PYTHONS[14]], "plain")
        table = self.dotnet_trace("report", self.trace, "topN", "-n", 100, "--inclusive")
        self.assertRegex(table, r"\d\. +\[python\]!py::spin:scenes.py ")

        def check(events, lost):
            stacks = {";".join(event["stack"]) for event in events if event.get("stack")}
            self.assertTrue(any("py::spin:scenes.py;py::plain:scenes.py" in stack for stack in stacks))
        self.for_each_reading(check, ["tracelog"])
