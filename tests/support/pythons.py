"""Holds the stacks that we record of a Python against those that it tells of itself."""

import json
import platform
import re
import unittest
from pathlib import Path

from harness import ROOT, Case

SCENES = ROOT / "tests/programs/python/scenes.py"
EVERY_SCENE = "plain through_c threads forks objects tasks fleeting".split()
TIMERS = {"RINGTRACE_DISABLE": "bpf"}
# The Python functions that work, and a part of the line where they do.
WORK = {"spin": "while time.thread_time()", "nap": "time.sleep(", "hoard": "bytearray("}

on_x86 = unittest.skipUnless(platform.machine() == "x86_64", "Python's frames are read on x86-64")


def place_of(function):
    rows = SCENES.read_text().splitlines()
    line = next(number for number, row in enumerate(rows, 1) if WORK[function] in row)
    return f"py::{function}:scenes.py", str(SCENES), line


def accounts(output):
    return {tuple((f"py::{name}:{Path(file).name}", file, line) for name, file, line in json.loads(row))
            for row in output.splitlines() if row.startswith("[")}


def python_frames(row):
    return tuple((name, (line or {}).get("file"), (line or {}).get("line"))
                 for name, line in zip(row["stack"], row.get("lines") or [None] * len(row["stack"]))
                 if re.match(r"py::|\[python\]", name))


def is_whole(stack):
    return stack[-1] not in ("[broken]", "[truncated]")


class PythonCase(Case):
    def play(self, python, *scenes, options=(), **rest):
        """Returns the accounts."""
        done = self.ringtrace("record", "-o", self.trace, *options, "--", *python, SCENES, *scenes, **rest)
        self.assertNotIn("[python]", done.stderr)
        return accounts(done.stdout)

    def at_work(self, function="spin", path=None):
        """[(the whole stack, the Python frames that called @function)]"""
        found = ((row["stack"], python_frames(row)) for row in self.dump(path) if row.get("stack"))
        place = place_of(function)
        return [(stack, frames[1:]) for stack, frames in found if frames[:1] == (place,)]

    def check(self, told, function="spin"):
        """Each stack is one that Python told of, and each of those is there."""
        stacks = self.at_work(function)
        self.assertTrue(told)
        self.assertEqual({frames for _, frames in stacks}, told)
        # Until a new library has its table, a stack is only as whole as its copy.
        self.assertEqual({frames for stack, frames in stacks if is_whole(stack)}, told)
        for stack in {";".join(reversed(stack)) for stack, _ in stacks if is_whole(stack)}:
            self.assertNotIn("_PyEval_EvalFrameDefault", stack)
            if "py::compare:" in stack:
                self.assertRegex(stack, r"py::through_c:[^;]*;(?!py::).*;ffi_call;.*qsort.*;(?!py::)[^;]*;py::compare:")
