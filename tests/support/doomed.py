"""Drives tests/programs/doomed.c."""

import collections
import re
import resource
import struct
import subprocess

from harness import RINGTRACE, Case, program

STEP = re.compile(r'"thread": ?(\d+), ?"n": ?(\d+)')


def no_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


class DoomedCase(Case):
    def settings(self, **variables):
        """An event with a stack would bring the profiler's rows too, so it is off by default."""
        return {"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_PROVIDERS": "Doomed:0x1",
                **{f"RINGTRACE_{name.upper()}": value for name, value in variables.items()}}

    def launch(self, *before, env=None):
        """Starts the program, perhaps under another command, and waits until it is tracing."""
        self.process = self.start(*before, program("doomed"), env=env, stdin=subprocess.PIPE,
                                  preexec_fn=no_core)
        self.pid = self.order("pid")

    def launch_recorded(self, *flags):
        self.launch(RINGTRACE, "record", "-o", self.trace, *flags, "--")

    def tell(self, order):
        self.process.stdin.write(order + "\n")
        self.process.stdin.flush()

    def order(self, order):
        self.tell(order)
        return int(self.process.stdout.readline())

    def doom(self, *orders, status=-9, **variables):
        return self.call(program("doomed"), *orders, env=self.settings(**variables), status=status,
                         preexec_fn=no_core)

    def emitted(self):
        return struct.unpack("8Q", (self.dir / "emitted").read_bytes())

    def steps(self, *paths):
        """{thread: its numbers, in the trace's order}"""
        found = collections.defaultdict(list)
        for thread, n in STEP.findall(self.ringtrace("dump", "--json", *paths).stdout):
            found[int(thread)].append(int(n))
        return found

    def assert_run(self, numbers, first, last):
        self.assertTrue(numbers == list(range(first, last + 1)),
                        f"{len(numbers)} from {numbers[:1]} to {numbers[-1:]}, not {first} to {last}")
