"""Debian's stripped Python. tests/interop has the other versions."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import RINGTRACE, needs_bpf, needs_perf
from pythons import EVERY_SCENE, SCENES, TIMERS, PythonCase, accounts, on_x86, python_frames

PYTHON = ["/usr/bin/python3"]


@on_x86
class Python(PythonCase):
    @needs_bpf
    def test_stacks_are_those_that_python_tells_of(self):
        self.check(self.play(PYTHON, *EVERY_SCENE))
        self.assertRegex(self.ringtrace("report", "-n", 0, self.trace).stdout,
                         r"\[python\] +py::spin:scenes.py\n")

    def test_without_bpf_timers_find_them(self):
        self.check(self.play(PYTHON, *EVERY_SCENE, env=TIMERS))

    @needs_bpf
    def test_they_are_found_beside_a_copy_of_the_stack(self):
        self.check(self.play(PYTHON, "through_c", "objects", options=["--unwind", "copy"]))

    @needs_bpf
    def test_a_blocked_thread_has_them(self):
        self.check(self.play(PYTHON, "blocked", options=["--off-cpu"]), "nap")

    def test_an_allocation_has_them(self):
        self.check(self.play(PYTHON, "allocating", options=["--alloc", "-F", 0]), "hoard")

    def test_a_deep_stack_is_cut_with_a_marker(self):
        for env in ({}, TIMERS):
            told, = self.play(PYTHON, "deep", env=env)
            stacks = self.at_work()
            self.assertTrue(stacks)
            for stack, frames in stacks:
                self.assertEqual(stack[-1], "[truncated]")
                self.assertGreater(len(frames), 450)
                self.assertEqual(frames, told[:len(frames)])

    @needs_bpf
    def test_each_segment_of_an_attached_process_names_them(self):
        target = self.start(*PYTHON, SCENES, "until_told", stdout=subprocess.PIPE)
        told = accounts(target.stdout.readline())
        recorder = self.start(RINGTRACE, "record", "-o", self.trace, "--rotate", "1s", "-p", target.pid)
        self.wait_until(lambda: len(list(self.dir.glob("trace.*.nettrace"))) > 2)
        (self.dir / "stop").touch()
        self.finish(target)
        self.finish(recorder)
        segments = sorted(self.dir.glob("trace.*.nettrace"))
        seen = [{frames for _, frames in self.at_work(path=path)} for path in segments]
        self.assertEqual(set().union(*seen), told)
        self.assertGreater(seen.count(told), 1)

    def unnamed(self, done, advice):
        self.assertEqual(len(re.findall(advice, done.stderr)), 1, done.stderr)
        names = {name for row in self.dump() if row.get("stack") for name, *_ in python_frames(row)}
        self.assertEqual(names, {"[python]"})

    def test_an_unknown_version_has_no_names_and_one_line_of_advice(self):
        future = Path(shutil.copy(PYTHON[0], self.dir / "python3"))
        symbols = self.call("readelf", "-W", "--dyn-syms", "-l", future).stdout
        address = int(re.search(r"(\w+) +8 OBJECT.* Py_Version\n", symbols)[1], 16)
        offset, start = (int(word, 16) for word in re.search(r"LOAD +(\w+) (\w+)", symbols).groups())
        with future.open("r+b") as file:
            file.seek(address - start + offset + 2)
            file.write(bytes([99]))
        for env in ({}, {"RINGTRACE_DISABLE": "perf"}):
            done = self.ringtrace("record", "-o", self.trace, future, SCENES, "plain",
                                  env={"PYTHONHOME": "/usr", **env})
            self.unnamed(done, r"version that ringtrace does not know.*3\.9 to 3\.14")

    @needs_perf
    def test_perf_events_alone_say_what_would_give_names(self):
        done = self.ringtrace("record", "-o", self.trace, *PYTHON, SCENES, "plain",
                              env={"RINGTRACE_DISABLE": "bpf,timers"})
        self.unnamed(done, r"has \[python\] in place of its functions; give ringtrace CAP_BPF")
