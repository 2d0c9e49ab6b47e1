"""A program that enters namespaces, gives up privileges or changes its environment."""

import subprocess
from pathlib import Path

from collecting import Collector
from confined import CONFINED, ConfinedCase
from harness import forks_beside_a_flusher, needs_admin, needs_bpf
from served import ServedCase

USER, MOUNT, PID = 0x10000000, 0x20000, 0x20000000


def sampler_of(case, pid):
    """How a client's session samples the program."""
    [address] = case.sockets(pid)
    return case.stop(case.stream(sampler="sample-hz=99", address=address), address)["header"][
        "ringtrace.Sampler"]


@needs_admin
class Namespaces(ConfinedCase):
    @forks_beside_a_flusher
    def test_a_child_enters_one_with_and_without_a_session(self):
        self.call(CONFINED, "init", "child", f"unshare={USER}")
        self.call(CONFINED, "init", "child", "sleep=200", f"unshare={USER}")
        for ending in "flush", "shutdown", "_exit":
            self.run_steps("steps=5", "flush", "child", f"unshare={USER}", "steps=5", ending)
            self.assert_whole(10)
            for path in self.traces():
                path.unlink()

    def test_a_trace_that_is_begun_goes_on(self):
        self.run_steps("steps=500", "flush", "steps=500", f"unshare={USER}", "steps=500", "sleep=100",
                       "steps=500")
        self.assert_whole(2000, self.trace)
        self.assertEqual(self.info()["providers"]["Confined"]["state"], 2)

    def test_whoever_writes_it_then_has_no_capabilities(self):
        self.begin("init", f"unshare={USER}", "wait", env=self.variables())
        [writer] = [child for pid in self.holders() for child in self.children(pid)]
        self.assertIn("CapPrm:\t0000000000000000", Path(f"/proc/{writer}/status").read_text())

    def test_rotation_goes_on(self):
        self.run_steps("steps=2000", f"unshare={USER}", *["steps=2000", "sleep=60"] * 3, rotate="16KB")
        self.assert_whole(8000)
        self.assertLess(max(path.stat().st_size for path in self.traces()), 18 << 10)

    @forks_beside_a_flusher
    def test_a_sandbox_with_its_own_pids(self):
        self.run_steps("child", "steps=3", f"unshare={USER | MOUNT | PID}", "steps=3", "child", "steps=3")
        self.assert_whole(9)

    @forks_beside_a_flusher
    def test_under_a_recorder(self):
        self.ringtrace("record", "-F", 0, "--", CONFINED, "init", "steps=3", "child", f"unshare={USER}",
                       "steps=3")
        self.assert_whole(6)

    @forks_beside_a_flusher
    def test_setns(self):
        holder = self.start("unshare", "--user", "--map-root-user", "--mount", "--time", "--fork",
                            "--kill-child", "sh", "-c", "echo; exec cat", stdin=subprocess.PIPE)
        holder.stdout.readline()
        self.run_steps("child", "steps=3", *(f"setns=/proc/{holder.pid}/ns/{name}" for name in
                                             ("mnt", "time_for_children", "user")), "steps=3")
        self.assert_whole(6)

    def test_the_socket_comes_back(self):
        pid = self.begin("init", f"unshare={USER | MOUNT}", "wait")
        self.wait_until(lambda: list(self.dir.glob(f"dotnet-diagnostic-{pid}-*")))

    def test_a_call_that_must_fail_changes_nothing(self):
        pid = self.begin("init", "thread", "steps=3", f"no-unshare={USER}", "steps=3", "wait",
                         env=self.variables())
        self.assertIn("ringtrace-flush\n", {path.read_text() for path in
                                            Path(f"/proc/{pid}/task").glob("*/comm")})
        self.assertIn("step", self.ringtrace("list", "-p", pid).stdout)
        self.go_on()
        self.finish(self.process)
        self.assert_whole(6)


@needs_admin
class Privileges(ConfinedCase, ServedCase):
    def capabilities(self, pid, kind):
        """{thread's name: its set}"""
        fields = [dict(line.split(":\t", 1) for line in path.read_text().splitlines() if ":\t" in line)
                  for path in Path(f"/proc/{pid}/task").glob("*/status")]
        return {thread["Name"]: int(thread[kind], 16) for thread in fields}

    def test_no_thread_keeps_what_the_program_has_dropped(self):
        pid = self.begin("init", "steps=1", "flush", "drop", "wait", env=self.variables())
        self.wait_until(lambda: not any(self.capabilities(pid, "CapEff").values()))
        self.assertLessEqual({"ringtrace-flush", "ringtrace-diag"}, {*self.capabilities(pid, "CapEff")})
        self.wait_until(lambda: not self.capabilities(pid, "CapPrm")["ringtrace-flush"])

    def test_files_are_made_with_the_capabilities_of_the_moment(self):
        self.dir.chmod(0o555)
        self.run_steps(*["steps=1", "sleep=150"] * 2, rotate="100ms")
        self.assertGreater(len(self.traces()), 1)
        self.assert_whole(2)
        before = len(self.traces())
        # The leak check cannot trace a thread that has yet to give up its last capabilities.
        result = self.call(CONFINED, "init", "drop", *["steps=1", "sleep=150"] * 3,
                           env={**self.variables(rotate="100ms"), "ASAN_OPTIONS": "detect_leaks=0"})
        self.assertEqual(len(self.traces()), before + 1)
        self.assertIn("Permission denied", result.stderr)

    @needs_bpf
    def test_a_client_gets_bpf_only_while_the_program_may_use_it(self):
        pid = self.begin("init", "wait", "drop", "wait")
        self.assertRegex(sampler_of(self, pid), "^bpf")
        self.go_on()
        self.process.stdout.readline()
        self.assertRegex(sampler_of(self, pid), "^(perf|timers)")

    def test_changing_ids_works_as_without_us(self):
        for steps in (["nobody"], ["nobody=1"], ["switch=300"],
                      ["effective=0", "sleep=120", "effective=-1", "nobody"]):
            for pause in 0, 30:
                self.run_steps(f"sleep={pause}", *steps, "steps=1", providers="*:::EventCounterIntervalSec=1")


class Environment(ConfinedCase, ServedCase):
    def test_our_threads_never_read_it(self):
        collector = Collector(self)
        for output in "trace.nettrace", f"tcp://localhost:{collector.port}":
            pid = self.begin("init", "spoil-environment", "wait", "steps=5", "sleep=250", "shutdown", "_exit",
                             env=self.variables(output=output, rotate="100ms", sample_hz=99))
            self.ringtrace("record", "-p", pid, "-F", 0, "-d", "0.1s", "-o", "attached.nettrace")
            self.assertTrue(sampler_of(self, pid))
            self.go_on()
            self.finish(self.process)
        self.assert_whole(5, *self.dir.glob("trace.0*"))
