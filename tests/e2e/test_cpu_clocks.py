"""The BPF sampler's clocks: on which CPUs they run, and that they keep no step with each other."""

import ctypes
import os
import subprocess
import time
import unittest
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness import RINGTRACE, SLOWER, Case, all_heavy, needs_admin, needs_bpf, program

load_tests = all_heavy

WANDERER, SPIN = program("wanderer"), program("spin")
CPUS = sorted(os.sched_getaffinity(0))
HOME, AWAY = CPUS[0], CPUS[:2][-1]
PIDFD_GETFD = 438
PERIOD = 10**9 // 999

needs_two_cpus = unittest.skipUnless(HOME != AWAY, "needs two CPUs")


def counts_of_events(pid):
    """What the kernel has counted in each perf event of the process. Only running clocks gain."""
    counts, handle = {}, os.pidfd_open(pid)
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if "perf_event" in os.readlink(link):
                copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, handle, int(link.name), 0)
                counts[link.name] = os.read(copy, 64)[:8]
                os.close(copy)
    os.close(handle)
    return counts


class Sampled(Case):
    def samples_in(self, function):
        return [row for row in self.dump() if row["event"] == "cpu" and function in row["stack"]]

    def assert_between(self, count, least, most):
        """With five standard deviations on either side."""
        self.assertGreater(count, (least - 5 * least**0.5) / SLOWER)
        self.assertLess(count, most + 5 * most**0.5)


@needs_bpf
@needs_two_cpus
class Bystanders(Sampled):
    def setUp(self):
        super().setUp()
        self.target = self.start("taskset", "-c", HOME, WANDERER, stdin=subprocess.PIPE)
        self.order("spin 0")

    def order(self, text):
        print(text, file=self.target.stdin, flush=True)
        self.assertEqual(self.target.stdout.readline(), "\n")

    def record(self, *scope):
        self.recorder = self.start(RINGTRACE, "record", *scope)
        self.wait_until(self.trace.exists)

    def gained_since(self, before):
        return {name for name, count in counts_of_events(self.recorder.pid).items() if count != before[name]}

    def running(self):
        before = counts_of_events(self.recorder.pid)
        time.sleep(0.01)
        return self.gained_since(before)

    def samples_by_cpu(self):
        self.recorder.terminate()
        self.finish(self.recorder)
        return Counter(row["cpu"] for row in self.samples_in("spin_here"))

    def assert_starts_a_clock(self, order, usual):
        """The order is over so soon that a look at the affinities would hardly ever see it."""
        for _ in range(3):
            self.wait_until(lambda: len(self.running()) == usual)
            before, deadline = counts_of_events(self.recorder.pid), time.monotonic() + 5 * SLOWER
            self.order(order)
            while time.monotonic() < deadline:
                if len(self.gained_since(before)) > usual:
                    return
                time.sleep(0.01)
        self.fail("no clock was started")

    def test_the_clock_follows_a_pinned_process(self):
        self.record("-p", self.target.pid)
        [first] = self.running()
        self.order("spin 200")
        self.order(f"move {AWAY}")
        self.wait_until(lambda: len(now := self.running()) == 1 and first not in now)
        self.order("spin 200")
        os.sched_setaffinity(self.target.pid, {HOME, AWAY})
        self.wait_until(lambda: len(self.running()) == 2)
        samples = self.samples_by_cpu()
        for cpu in HOME, AWAY:
            self.assert_between(samples[cpu], 200, 220)

    def test_a_migration_starts_a_clock(self):
        self.record("-p", self.target.pid)
        self.assert_starts_a_clock(f"visit {AWAY}", 1)

    def test_so_does_a_birth(self):
        self.record("-p", self.target.pid)
        self.assert_starts_a_clock(f"breed {AWAY}", 1)

    @needs_admin
    def test_a_cgroup_has_clocks_where_its_members_may_run(self):
        outside = self.new_cgroup()
        scope = self.new_cgroup(outside)
        inner = self.new_cgroup(scope) / "cgroup.procs"
        self.addCleanup(self.target.wait)
        self.addCleanup(self.target.kill)
        self.record("--cgroup", scope)
        self.order(f"visit {AWAY}")
        self.assertFalse(self.running())
        self.assert_starts_a_clock(f"join {inner} {outside}/cgroup.procs", 0)
        self.order(f"join {inner} {inner}")
        self.assert_starts_a_clock(f"visit {AWAY}", 1)
        self.order("spin 200")
        self.assert_between(self.samples_by_cpu()[HOME], 200, 220)

    @needs_admin
    def test_threads_that_cannot_be_listed_may_be_anywhere(self):
        self.recorder = self.start("unshare", "--mount", RINGTRACE, "record", "-p", self.target.pid)
        self.wait_until(lambda: self.trace.exists() and len(self.running()) == 1)
        self.call("nsenter", "--mount", "--target", self.recorder.pid,
                  "mount", "--bind", self.dir, f"/proc/{self.target.pid}")
        self.wait_until(lambda: len(self.running()) > 1)

    def test_a_pinned_program_that_samples_itself(self):
        self.call("taskset", "-c", AWAY, program("hot"), "-e", "-m", 200,
                  env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 999})
        self.assertIn("ringtrace-cpus", str(self.dump(provider="Ringtrace-Process")))
        self.assert_between(len(self.samples_in("work")), 200, 220)

    def test_brief_processes_on_another_cpu_get_their_share(self):
        self.ringtrace("record", "taskset", "-c", HOME, "sh", "-c",
                       f"sleep 0.5; for i in $(seq 200); do taskset -c {AWAY} {SPIN} 2; done")
        self.assert_between(sum(row["cpu"] == AWAY for row in self.samples_in("spin_openly")), 400, 480)


@needs_bpf
@needs_two_cpus
class Phases(Sampled):
    def test_two_cpus_are_sampled_at_every_distance(self):
        self.ringtrace("record", "sh", "-c", f"taskset -c {HOME} {SPIN} 900 & taskset -c {AWAY} {SPIN} 900; wait")
        latest, tenths = 0, Counter()
        for row in self.samples_in("spin_openly"):
            if row["cpu"] == HOME:
                latest = row["time_ns"]
            elif latest:
                tenths[(row["time_ns"] - latest) % PERIOD * 10 // PERIOD] += 1
        self.assertLess(max(tenths.values()), 0.4 * tenths.total(), tenths)

    def test_threads_that_wake_each_other_get_their_share(self):
        done = self.ringtrace("record", program("ping_pong"), HOME, AWAY, 15000)
        planned, taken = map(int, done.stdout.split())
        self.assert_between(len(self.samples_in("work")), planned / 1000, taken / 1000)
