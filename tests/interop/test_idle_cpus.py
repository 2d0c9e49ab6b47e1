"""`record -a` and idle CPUs. It is among these tests since nothing else runs beside them."""

import os
import sys
import unittest

from harness import RINGTRACE, Case, alone, needs_admin, needs_bpf

FLOOD = """
import os, socket, time
os.sched_setaffinity(0, {0})
with socket.socket(type=socket.SOCK_DGRAM) as own:
    own.bind(("127.0.0.1", 0))
    end = time.monotonic() + 1
    while time.monotonic() < end:
        own.sendto(b"x", own.getsockname())
"""


@needs_bpf
@needs_admin
class IdleCpus(Case):
    def idle_stacks(self):
        """Packets that CPU 0 sends are steered to CPU 1, in a network of the test's own."""
        self.call("unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-ec",
                  """mkdir -p sys; mount -t sysfs none sys; ip link set lo up
                     echo 2 >sys/class/net/lo/queues/rx-0/rps_cpus; "$@" """, "sh",
                  RINGTRACE, "record", "-a", "-F", 999, sys.executable, "-c", FLOOD + "time.sleep(0.5)")
        return {stack: count for stack, count in self.folded().items() if stack[0] == "swapper"}

    @alone
    @unittest.skipUnless({0, 1} <= os.sched_getaffinity(0), "needs two CPUs")
    def test_all_shows_their_interrupts_but_not_their_rest(self):
        # While something else on the machine runs on CPU 1, the interrupts are not an idle CPU's.
        for _ in range(20):
            idle = self.idle_stacks()
            self.assertEqual([stack for stack in idle if "softirq" not in str(stack) and idle[stack] > 50], [])
            # A guest wakes slowly with interrupts off, so most ticks land before the packet's handler.
            if sum(idle[stack] for stack in idle if "softirq" in str(stack)) > 50:
                return
        self.fail(f"too few soft interrupts: {idle}")
