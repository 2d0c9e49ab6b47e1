"""Drives tests/programs/confined.c."""

import subprocess
from pathlib import Path

from doomed import DoomedCase, no_core
from harness import program

CONFINED = program("confined")


def finishers(case):
    """A test's finishers, by the log path that they inherited."""
    found = []
    for name in subprocess.run(["pgrep", "-f", "^ringtrace-finisher"], capture_output=True,
                               text=True).stdout.split():
        try:
            if f"{case.dir}/".encode() in Path(f"/proc/{name}/environ").read_bytes():
                found.append(int(name))
        except OSError:
            pass
    return found


class ConfinedCase(DoomedCase):
    def variables(self, **more):
        return {"RINGTRACE_OUTPUT": "trace.nettrace",
                **{f"RINGTRACE_{name.upper()}": value for name, value in more.items()}}

    def run_steps(self, *steps, status=0, before=(), **variables):
        return self.call(*before, CONFINED, "init", *steps, env=self.variables(**variables),
                         status=status, preexec_fn=no_core)

    def begin(self, *steps, before=(), env=None):
        """Runs it up to its first "wait", and returns the pid that has come there."""
        self.process = self.start(*before, CONFINED, *steps, stdin=subprocess.PIPE, env=env)
        return int(self.process.stdout.readline())

    def go_on(self):
        self.tell("")

    def holders(self):
        return finishers(self)

    def children(self, pid):
        return subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()

    def traces(self):
        return sorted(self.dir.glob("trace*.nettrace"))

    def assert_whole(self, count, *paths):
        """They end properly, and have steps 1 to count once and in order."""
        paths = paths or self.traces()
        result = self.ringtrace("dump", "--json", *paths)
        self.assertEqual(result.stderr, "")
        self.assert_run(self.steps(*paths)[0], 1, count)
