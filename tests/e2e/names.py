"""What the tests of names and of the life of processes share."""

import re
import subprocess
from collections import Counter

from harness import RINGTRACE, ROOT, Case, program

NAMED = program("named")
NEST = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")


class NamesCase(Case):
    def build(self, output, *flags):
        self.call("cc", "-O1", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}", "-Wl,--build-id",
                  ROOT / "tests/programs/named.c", "-o", output, *flags)
        return self.dir / output

    def build_id(self, path):
        return re.search(r"Build ID: (\w+)", self.call("readelf", "-n", path).stdout)[1]

    def record(self, *command, **options):
        return self.ringtrace("record", "--", *command, **options)

    def start_recording(self, *arguments, wrapper=(), **options):
        self.trace.unlink(missing_ok=True)
        return self.start(*wrapper, RINGTRACE, "record", *arguments, stdin=subprocess.PIPE,
                          **options)

    def tell(self, process, text):
        process.stdin.write(text)
        process.stdin.flush()
        return process.stdout.readline()

    def await_row(self, condition):
        """Reads the trace while it is written."""
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size
                        and any(map(condition, self.dump())))

    def await_event(self, event, **fields):
        self.await_row(lambda row: row["event"] == event and fields.items() <= row["fields"].items())

    def leaves(self, process=None):
        """Counts the samples by their innermost function outside the kernel."""
        leaves = Counter()
        for stack, count in self.folded().items():
            user = [frame for frame in stack[1:] if not frame.endswith("_[k]")]
            if user and process in (None, stack[0]):
                leaves[user[-1]] += count
        return leaves
