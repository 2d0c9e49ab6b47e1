"""The program `steady`, and the books that its segments must balance."""

import re
import subprocess
from pathlib import Path

from harness import program

PROVIDER = "Test-Steady"


class Steady:
    def __init__(self, case, output=None, rate=0, wrapper=(), **variables):
        # Without stacks no profiler is loaded, and every event is the program's own.
        variables.setdefault("providers", f"{PROVIDER}:0:4")
        env = {f"RINGTRACE_{name.upper()}": value for name, value in variables.items()}
        if output:
            env["RINGTRACE_OUTPUT"] = output
        self.case = case
        self.process = case.start(*wrapper, program("steady"), rate, env=env, stdin=subprocess.PIPE)
        self.ask(0)

    def ask(self, command):
        """Returns how many events it has written."""
        print(command, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline() or self.case.fail(self.process.stderr.read()))

    def end(self, error=0, status=0):
        done = self.case.finish(self.process, status)
        self.log = done.stderr
        written, result = map(int, done.stdout.split())
        self.case.assertEqual(result, -error, self.log)
        return written

    def measure(self, field):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) << 10


def numbers(case, path):
    text = case.ringtrace("dump", "--json", path).stdout
    return [int(n) for n in re.findall(r'"fields": ?\{ ?"n": ?(\d+)', text)]


def key(path, name):
    """The value of a short header key."""
    data = path.read_bytes()[:8192]
    at = data.index(f"ringtrace.{name}".encode()) + len(f"ringtrace.{name}")
    return data[at + 1:at + 1 + data[at]].decode()


def balance(case, path, written):
    """Stored plus reported lost is written, and nothing is stored twice. Returns the loss."""
    stored, lost = numbers(case, path), case.info(path)["lost"]
    case.assertEqual(len(stored), len(set(stored)))
    case.assertEqual(len(stored) + lost, written, f"{len(stored)} stored, {lost} lost")
    return lost
