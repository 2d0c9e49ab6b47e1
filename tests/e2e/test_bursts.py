"""Bursts under default settings: what is kept, and what memory that takes.

Whatever drains the rings is held up meanwhile, so nothing here depends on who is faster.
"""

import os
import re
import signal
import subprocess
from pathlib import Path

from harness import (RINGTRACE, Case, forks_beside_a_flusher, freeze, needs_admin, plain_only,
                     program)

BURSTS = program("bursts")
MB = 1 << 20
# With this text a record takes 1 KB.
KILOBYTE = "text=995"
ONE_CPU = "taskset", "-c", min(os.sched_getaffinity(0))
# The header and the schemas, one CPU's ring, and a little for rounding.
STEADY = 5 * MB


def shared_memory(pid):
    return int(re.search(r"RssShmem:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def memory_files(pid):
    return set(re.findall(r" (\d+) +/memfd:", Path(f"/proc/{pid}/maps").read_text()))


class BurstCase(Case):
    def waiting(self, process):
        """The pid of the program, once it has come to its next `wait`."""
        return next(int(line.split()[1]) for line in process.stderr if line.startswith("waiting"))

    def go_on(self, process):
        print(file=process.stdin, flush=True)

    def counts(self):
        info = self.info()
        self.assertTrue(info["complete"])
        return info["providers"].get("Test-Bursts", {}).get("order", 0), info["lost"]

    def record(self, *command, flags=(), before=(), **options):
        return self.start(*before, RINGTRACE, "record", "-F", 0, *flags, "--", *command,
                          stdin=subprocess.PIPE, **options)

    def behind_a_stopped_recorder(self, *steps, wrapper=ONE_CPU, **options):
        """Returns the program's shared memory at the end of the steps."""
        recorder = self.record(*wrapper, BURSTS, "wait", *steps, "wait", **options)
        self.waiting(recorder)
        freeze(recorder)
        self.go_on(recorder)
        memory = shared_memory(self.waiting(recorder))
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        return memory


class UnderRecord(BurstCase):
    def test_a_burst_comes_whole_and_in_order(self):
        for disabled in "", "rseq":
            with self.subTest(disabled=disabled):
                self.behind_a_stopped_recorder(KILOBYTE, "events=3900", "text=1", "events=9000",
                                               KILOBYTE, "events=9100",
                                               env={"RINGTRACE_DISABLE": disabled})
                rows = self.dump(provider="Test-Bursts")
                self.assertEqual([row["fields"]["n"] for row in rows], list(range(22000)))
                self.assertEqual({row["cpu"] for row in rows}, {ONE_CPU[2]})

    def test_two_hundred_threads(self):
        self.behind_a_stopped_recorder("threads=200", "events=5000", wrapper=())
        self.assertEqual(self.counts(), (1000000, 0))

    def test_a_program_that_starts_and_dies_meanwhile(self):
        recorder = self.record("sh", "-c", '"$0" wait; "$0" "$@"; "$0" wait', BURSTS, KILOBYTE,
                               "events=30000", "kill")
        self.waiting(recorder)
        freeze(recorder)
        self.go_on(recorder)
        self.waiting(recorder)
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        self.assertEqual(self.counts(), (30000, 0))

    def test_the_pages_go_back_each_time(self):
        recorder = self.record(*ONE_CPU, BURSTS, KILOBYTE, "wait",
                               *["events=30000", "wait"] * 2)
        pid = self.waiting(recorder)
        self.assertLess(shared_memory(pid), MB)
        for _ in range(2):
            freeze(recorder)
            self.go_on(recorder)
            self.waiting(recorder)
            self.assertGreater(shared_memory(pid), 29 * MB)
            recorder.send_signal(signal.SIGCONT)
            self.wait_until(lambda: shared_memory(pid) < STEADY)
        self.finish(recorder)
        self.assertEqual(self.counts(), (60000, 0))

    def test_segments_keep_their_size(self):
        self.behind_a_stopped_recorder(KILOBYTE, "events=20000", flags=("--rotate", "2MB"))
        segments = list(self.dir.glob("trace.*.nettrace"))
        self.assertLess(max(path.stat().st_size for path in segments), 2.1 * MB)
        infos = [self.info(path) for path in segments]
        read = sum(info["providers"].get("Test-Bursts", {}).get("order", 0) for info in infos)
        # On a busy machine a series can fall behind the backlog, and drops other rows with ours.
        self.assertGreaterEqual(read + sum(info["lost"] for info in infos), 20000)
        self.assertTrue(10000 < read <= 20000, read)

    def test_a_size_that_is_given_is_a_hard_ceiling(self):
        memory = self.behind_a_stopped_recorder(KILOBYTE, "events=30000", wrapper=(),
                                                flags=("--buffer-mb", 8))
        read, lost = self.counts()
        self.assertEqual(read + lost, 30000)
        self.assertLessEqual(read, 8 << 10)
        self.assertLess(memory, 8.1 * MB)

    @needs_admin
    @plain_only("ASan ignores mlockall()")
    def test_mlockall_does_not_make_the_room_resident(self):
        memory = self.behind_a_stopped_recorder("lock", KILOBYTE, "events=10000")
        self.assertEqual(self.counts(), (10000, 0))
        self.assertLess(memory, (8 + 4 * os.cpu_count() + 12) * MB)

    @needs_admin
    @plain_only("ASan ignores mlockall()")
    def test_nor_does_it_after_a_burst(self):
        memory = self.behind_a_stopped_recorder(KILOBYTE, "events=10000", "lock", "events=10000")
        self.assertEqual(self.counts(), (20000, 0))
        self.assertLess(memory, (8 + 4 * os.cpu_count() + 24) * MB)

    @plain_only("ASan needs terabytes of addresses")
    def test_a_program_with_few_addresses_keeps_them(self):
        limit = f"--as={(100 + 4 * os.cpu_count()) * MB}"
        self.behind_a_stopped_recorder(KILOBYTE, "events=10000",
                                       wrapper=(*ONE_CPU, "prlimit", limit))
        read, lost = self.counts()
        self.assertEqual(read + lost, 10000)
        self.assertLessEqual(read, 4 << 10)


@needs_admin
class InACgroup(BurstCase):
    """The files are made up, in a mount namespace. A 16th of the lowest limit is 16 MB."""

    LIMITS = {
        "0::/a/b": {"a/memory.max": 256 * MB, "a/b/memory.max": "max", "memory.max": 4096 * MB},
        "0::/a": {"a/memory.max": "max", "a/memory.high": 256 * MB},
        "4:memory:/docker/x\n0::/": {"memory/memory.limit_in_bytes": 256 * MB},
    }

    def limited(self, groups="0::/a"):
        root = self.dir / f"root{list(self.LIMITS).index(groups)}"
        for name, limit in self.LIMITS[groups].items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{limit}\n")
        (root / "groups").write_text(f"{groups}\n")
        return ("unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /sys/fs/cgroup; '
                'mount --bind "$0/groups" /proc/$$/cgroup; exec "$@"', root)

    def check_kept(self, written, most):
        read, lost = self.counts()
        self.assertEqual(read + lost, written)
        self.assertGreater(read, 7 << 10)
        self.assertLessEqual(read, most << 10)

    def test_the_ceiling_follows_the_limit(self):
        for groups in self.LIMITS:
            with self.subTest(groups=groups):
                memory = self.behind_a_stopped_recorder(KILOBYTE, "events=30000",
                                                        before=self.limited(groups))
                self.check_kept(30000, 16)
                self.assertLess(memory, 16.1 * MB)

    def test_a_program_keeps_to_its_own_limit_under_a_recorder_without_one(self):
        self.behind_a_stopped_recorder(KILOBYTE, "events=30000",
                                       wrapper=(*self.limited(), *ONE_CPU))
        self.check_kept(30000, 16 + 4)

    def test_a_recorders_programs_share_the_room(self):
        recorder = self.record(*ONE_CPU, "sh", "-c",
                               'exec 3<&0; "$0" "$@" <&3 & "$0" "$@"; wait; "$0" wait',
                               BURSTS, "wait", KILOBYTE, "events=30000", before=self.limited())
        self.waiting(recorder)
        self.waiting(recorder)
        freeze(recorder)
        recorder.stdin.write("\n")
        self.go_on(recorder)
        self.waiting(recorder)
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        self.check_kept(60000, 16 + 4)

    def test_a_program_that_has_ended_is_let_go_while_another_outruns_the_output(self):
        limited = self.limited()
        (limited[-1] / "a/memory.high").write_text(f"{512 * MB}\n")
        script = '"$0" "$@" & read -r _; "$0" wait; wait'
        recorder = self.record(*ONE_CPU, "sh", "-c", script, BURSTS, KILOBYTE, "wait",
                               "events=2000000000", flags=("-o", "-"), before=limited)
        flood = self.waiting(recorder)
        self.addCleanup(os.kill, flood, signal.SIGKILL)
        self.go_on(recorder)
        [rings] = memory_files(self.waiting(recorder)) - memory_files(flood)
        self.assertIn(rings, memory_files(recorder.pid))
        self.wait_until(lambda: shared_memory(flood) > 15 * MB)
        self.go_on(recorder)
        self.wait_until(lambda: recorder.stdout.buffer.read(MB) and
                        rings not in memory_files(recorder.pid))


class OwnSession(BurstCase):
    """Nobody reads its output, so the flusher stops when that has a queue of 32 MB."""

    def held_up(self, *steps):
        process = self.start(*ONE_CPU, BURSTS, KILOBYTE, *steps, stdin=subprocess.PIPE,
                             env={"RINGTRACE_OUTPUT": "-"})
        return process, self.waiting(process)

    def read_on(self, process):
        with self.trace.open("w") as trace:
            copier = self.start("cat", stdin=process.stdout, stdout=trace)
        process.stdout.close()
        return copier

    def test_a_burst_is_kept_and_its_pages_go_back(self):
        process, pid = self.held_up("events=50000", "wait")
        self.assertGreater(shared_memory(pid), 25 * MB)
        copier = self.read_on(process)
        self.wait_until(lambda: self.trace.stat().st_size > 50000 * 2000)
        self.wait_until(lambda: shared_memory(pid) < STEADY + MB)
        self.go_on(process)
        self.assertEqual((process.wait(), copier.wait()), (0, 0))
        self.assertEqual(self.counts(), (50000, 0))

    def test_the_finisher_writes_what_a_killed_program_left(self):
        """Its threads keep the flusher from the CPU. Even if they do not, nothing is lost."""
        self.call(*ONE_CPU, BURSTS, "threads=64", "events=20000", "kill", status=-9,
                  env={"RINGTRACE_OUTPUT": self.trace})
        self.assertEqual(self.counts(), (64 * 20000, 0))

    @forks_beside_a_flusher
    def test_a_child_has_room_of_its_own(self):
        self.call(*ONE_CPU, BURSTS, "threads=32", "events=10000", "fork", "events=7000",
                  env={"RINGTRACE_OUTPUT": self.trace})
        self.assertEqual(self.counts(), (320000, 0))
        [self.trace] = self.dir.glob("trace.*.nettrace")
        self.assertEqual(self.counts(), (224000, 0))

    def test_pages_are_made_ready_ahead_of_a_writer_but_not_for_a_lone_event(self):
        process = self.start(*ONE_CPU, BURSTS, KILOBYTE, "events=1", "wait", "events=256", "wait",
                             stdin=subprocess.PIPE, env={"RINGTRACE_OUTPUT": self.trace})
        pid = self.waiting(process)
        self.wait_until(lambda: self.trace.stat().st_size > 2000)
        self.assertLess(shared_memory(pid), MB // 2)
        self.go_on(process)
        self.waiting(process)
        # The ring and the output's queue hold 256 and 512 KB of these.
        self.wait_until(lambda: shared_memory(pid) > MB)
