"""Generated code gets its names from perf maps and jitdump files, whoever wrote them and whenever."""

import itertools
import os
import signal
import struct
import subprocess
import time
from pathlib import Path

from binaries import BinariesCase
from harness import RINGTRACE, heavy, needs_admin, needs_bpf, program
from names import NEST

GENERATOR = program("binaries/generator")
UNNAMED = "[anon]"
# The build may lie under /tmp.
OWN_TMP = "sh", "-c", 'cd "${1%/*}" && mount -t tmpfs none /tmp && exec "./${1##*/}"', "sh"


@needs_bpf
class GeneratorCase(BinariesCase):
    def start_generator(self, *wrapper):
        self.jit = self.start(*wrapper, GENERATOR, stdin=subprocess.PIPE)
        pid, address = self.jit.stdout.readline().split()
        self.pid, self.address = int(pid), int(address, 16)
        self.marks = itertools.count()
        self.runs = []

    def record_generator(self, *wrapper):
        self.start_generator(RINGTRACE, "record", "--", *wrapper)

    def attach(self, pid):
        recorder = self.start(RINGTRACE, "record", "-p", pid)
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size and self.dump())
        return recorder

    def own_map(self, pid=None):
        path = Path(f"/tmp/perf-{pid or self.pid}.map")
        path.unlink(missing_ok=True)
        self.addCleanup(path.unlink, missing_ok=True)
        return path

    def describe(self, path, **slots):
        with path.open("a") as file:
            file.writelines(f"{self.address + 64 * slot:x} 40 jit:{name}\n" for name, slot in slots.items())

    def tell(self, *lines):
        for line in lines:
            before = time.monotonic_ns()
            print(line, file=self.jit.stdin, flush=True)
            pid = int(self.jit.stdout.readline())
            if "run" in line.split():
                self.runs.append((before, time.monotonic_ns()))
        return pid

    def catch_up(self, prefix=""):
        """Until the samples so far are written."""
        name = f"mark {next(self.marks)}"
        self.tell(f"{prefix}name {name}")
        self.await_done(name)

    def names(self):
        """The one name that each run has."""
        start = self.info()["start_ns"]
        leaves = [(start + row["time_ns"], next(name for name in row["stack"] if name.startswith(("jit:", UNNAMED))))
                  for row in self.dump() if row["event"] == "cpu"
                  and any(name.startswith(("jit:", UNNAMED)) for name in row["stack"])]
        return [" and ".join(sorted({name.split("+0x")[0].removeprefix("jit:") for at, name in leaves
                                     if before < at < after})) for before, after in self.runs]


class Maps(GeneratorCase):
    @heavy
    def test_the_first_entries_of_a_huge_map_are_not_forgotten(self):
        self.record_generator()
        path = self.own_map()
        self.describe(path, **{f"function_{slot} /app/index.js:1:1": slot for slot in range(300_000)})
        first, last = (f"function_{slot} /app/index.js:1:1" for slot in (0, 299_999))
        self.tell("run 0", "run 299999")
        self.catch_up()
        self.wait_until(lambda: self.names() == [first, last])
        # Past a million, those stay that were sampled.
        self.describe(path, **{f"f{slot}": slot for slot in range(300_000, 1_100_000)})
        self.tell("run 1099999")
        self.wait_until(lambda: self.names()[2] == "f1099999")
        self.tell("run 0", "run 5")
        self.finish(self.jit)
        self.assertEqual(self.names()[3:], [first, UNNAMED])

    def test_a_map_that_is_written_late_names_earlier_samples(self):
        self.record_generator()
        path = self.own_map()
        self.tell("run 0", "run 1", "run 2")
        self.catch_up()
        self.assertEqual(self.names(), [UNNAMED] * 3)
        self.describe(path, meanwhile=0)
        self.wait_until(lambda: self.names()[0] == "meanwhile")
        self.describe(path, at_exit=1)
        self.finish(self.jit)
        self.assertEqual(self.names(), ["meanwhile", "at_exit", UNNAMED])
        self.assertIn("jit:at_exit", self.ringtrace("report", self.trace).stdout)

    def test_a_map_that_is_written_just_before_the_recorder_leaves(self):
        self.start_generator()
        recorder = self.attach(self.pid)
        self.tell("run 0")
        self.catch_up()
        self.describe(self.own_map(), on_request=0)
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        self.assertEqual(self.names(), ["on_request"])

    @needs_admin
    def test_a_map_at_exit_in_a_container_and_one_from_outside(self):
        self.record_generator(*NEST, *OWN_TMP)
        self.tell("run 0", "run 1")
        self.catch_up()
        pid, = {row["pid"] for row in self.dump() if row["event"] == "Exec" and row["fields"]["Name"] == "generator"}
        self.describe(Path(f"/proc/{pid}/root/tmp/perf-1.map"), inside=0)
        self.describe(self.own_map(pid), outside=1)
        self.finish(self.jit)
        self.assertEqual(self.names(), ["inside", "outside"])


class Forks(GeneratorCase):
    def fork_and_diverge(self):
        """Slot 0 is replaced before the fork. Afterwards the parent replaces 1, and the child 2."""
        path = self.own_map()
        self.describe(path, stale=0, inherited=1, old=2)
        self.describe(path, before=0)
        child = self.tell("fork")
        self.tell("change 1", "child change 2")
        self.describe(path, parents=1)
        self.describe(self.own_map(child), childs=2)
        return child

    def run_both(self):
        self.tell("child run 0", "child run 1", "child run 2", "run 1", "run 2")
        self.catch_up()
        self.assertEqual(self.names(), ["before", "inherited", "childs", "parents", "old"])

    def test_a_child_has_its_parents_names_as_of_the_fork(self):
        self.record_generator()
        self.fork_and_diverge()
        self.run_both()

    def test_also_if_we_came_after_the_fork(self):
        self.start_generator()
        self.fork_and_diverge()
        self.attach(self.pid)
        self.run_both()

    @needs_admin
    def test_also_in_a_pid_namespace(self):
        self.record_generator(*NEST, *OWN_TMP)
        self.tell("fork")
        self.catch_up()
        pid, = {row["pid"] for row in self.dump() if row["event"] == "Exec" and row["fields"]["Name"] == "generator"}
        self.describe(Path(f"/proc/{pid}/root/tmp/perf-1.map"), inherited=0)
        self.tell("child run 0")
        self.catch_up()
        self.assertEqual(self.names(), ["inherited"])

    def test_a_daemon_that_writes_to_its_dead_parents_map(self):
        self.start_generator()
        path = self.own_map()
        self.describe(path, old=0)
        daemon = self.tell(f"open {path}", "daemon")
        self.addCleanup(os.kill, daemon, signal.SIGKILL)
        self.jit.wait()
        self.attach(daemon)
        self.describe(path, new=0)
        self.tell("run 0")
        self.catch_up()
        self.assertEqual(self.names(), ["new"])


class Jitdump(GeneratorCase):
    def setUp(self):
        super().setUp()
        self.record_generator()
        self.path = self.dir / f"jit-{self.pid}.dump"
        self.path.write_bytes(struct.pack("6I2Q", 0x4A695444, 1, 40, 0, 0, self.pid, 0, 0))
        self.tell(f"map {self.path}")

    def record(self, kind, body):
        return struct.pack("2IQ", kind, 16 + len(body), time.monotonic_ns()) + body

    def load(self, slot, name, padding=0):
        at = self.address + 64 * slot
        return self.record(0, struct.pack("2I4Q", self.pid, self.pid, at, at, 64, 0)
                           + f"jit:{name}\0".encode() + bytes(64 + padding))

    def move(self, old, new):
        old, new = (self.address + 64 * slot for slot in (old, new))
        return self.record(1, struct.pack("2I5Q", self.pid, self.pid, new, old, new, 64, 0))

    def write(self, *records):
        with self.path.open("ab") as file:
            file.write(b"".join(records))

    def test_each_sample_has_the_name_of_its_time(self):
        self.write(self.record(2, bytes(16)), self.load(0, "first", padding=200_000), self.record(77, b"unknown"))
        self.tell("run 0")
        self.write(self.load(0, "sécond"))
        self.tell("run 0")
        self.write(self.move(0, 1))
        self.tell("run 1")
        self.finish(self.jit)
        self.assertEqual(self.names(), ["first", "sécond", "sécond"])

    def test_records_that_lay_in_a_buffer_name_only_what_came_after_them(self):
        early = self.load(0, "buffered")
        self.tell("run 0", "run 1")
        late = self.load(1, "another")
        self.write(early[:30])
        self.catch_up()
        self.write(early[30:], late, struct.pack("2IQ", 0, 3, 0), self.load(2, "past the damage"))
        self.tell("run 2")
        self.finish(self.jit)
        self.assertEqual(self.names(), ["buffered", UNNAMED, UNNAMED])
