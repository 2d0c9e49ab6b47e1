"""What the BPF sampler takes and leaves out: our own waits, missed forks, and idle CPUs."""

import os
import sys
import unittest
from pathlib import Path

from harness import IO_URING, RINGTRACE, Case, all_heavy, alone, needs_admin, needs_bpf, program

load_tests = all_heavy

SPIN, WAITS = program("spin"), program("waits")
FLOOD = """
import os, socket, time
os.sched_setaffinity(0, {0})
with socket.socket(type=socket.SOCK_DGRAM) as own:
    own.bind(("127.0.0.1", 0))
    end = time.monotonic() + 1
    while time.monotonic() < end:
        own.sendto(b"x", own.getsockname())
"""


def idle_ticks(cpu):
    return int(Path("/proc/stat").read_text().splitlines()[1 + cpu].split()[4])


@needs_bpf
class OwnThreads(Case):
    def check(self, done):
        waited = {row["tid"] for row in self.dump() if row["event"] == "cswitch" and row["stack"]}
        theirs = set(map(int, done.stdout.split()))
        self.assertLessEqual(theirs, waited)
        self.assertEqual(len(waited - theirs), IO_URING, "only the program's worker of io_uring")

    def test_under_the_recorder_only_the_programs_threads_wait(self):
        self.check(self.ringtrace("record", "--off-cpu", WAITS))

    def test_nor_does_the_finisher_of_a_session_of_its_own(self):
        self.ringtrace("record", "--off-cpu", WAITS, "own.nettrace")
        self.assertIn("ringtrace-finis", str(self.dump(provider="Ringtrace-Process")))
        waits = self.ringtrace("convert", self.trace, "-f", "folded", "--profile", "off-cpu").stdout
        total = sum(int(line.rsplit(" ", 1)[1]) for line in waits.splitlines())
        self.assertEqual(self.info(self.dir / "own.nettrace")["events"], 30)
        self.assertLess(sum(int(line.rsplit(" ", 1)[1]) for line in waits.splitlines()
                            if not line.startswith(("waits;", "ringtrace-user;"))), total / 10)

    def test_and_in_a_program_that_writes_its_own_trace(self):
        self.check(self.call(WAITS, env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_OFF_CPU": 1,
                                         "RINGTRACE_SAMPLE_HZ": 99}))


@needs_bpf
class MissedForks(Case):
    def test_a_command_its_child_and_an_orphan_are_found(self):
        stranger = self.start(SPIN, 0, "undumpable")
        self.ringtrace("record", "-F", 999, "sh", "-c", f"({SPIN} 500 &) | {SPIN} 500; sleep 0.5",
                       env={"LD_PRELOAD": program("stacks/miss_forks.so")})
        pids = [row["pid"] for row in self.dump() if "spin_openly" in row.get("stack", ())]
        self.assertEqual([pids.count(pid) > 100 for pid in set(pids)], [True, True])
        self.assertNotIn(stranger.pid, {row["pid"] for row in self.dump()})


@needs_bpf
@needs_admin
class IdleCpus(Case):
    @alone
    @unittest.skipUnless({0, 1} <= os.sched_getaffinity(0), "needs two CPUs")
    def test_all_shows_their_interrupts_but_not_their_rest(self):
        """Packets that CPU 0 sends are steered to CPU 1, in a network of the test's own."""
        before = idle_ticks(1)
        self.call("unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-ec",
                  """mkdir sys; mount -t sysfs none sys; ip link set lo up
                     echo 2 >sys/class/net/lo/queues/rx-0/rps_cpus; "$@" """, "sh",
                  RINGTRACE, "record", "-a", "-F", 999, sys.executable, "-c", FLOOD + "time.sleep(0.5)")
        rested = idle_ticks(1) - before
        idle = {stack: count for stack, count in self.folded().items() if stack[0] == "swapper"}
        received = sum(idle[stack] for stack in idle if "net_rx_action_[k]" in stack)
        if received <= 20 and rested < 80:
            self.skipTest("needs an idle CPU")
        self.assertGreater(received, 20)
        self.assertEqual([stack for stack in idle if "softirq" not in str(stack) and idle[stack] > 50], [])
