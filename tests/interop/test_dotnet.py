"""Our samples of a real .NET runtime, with its names and its events."""

import re
import signal
import subprocess
from pathlib import Path

from harness import BUILD, RINGTRACE, needs_admin, needs_bpf
from stock import StockCase

MANAGED = BUILD / "interop/managed/Managed.dll"
RUNTIME = "Microsoft-Windows-DotNETRuntime"


def weight(stacks, *names):
    return sum(count for stack, count in stacks.items() if set(names) <= set(stack))


@needs_bpf
class Dotnet(StockCase):
    def launch(self, *wrapper, env=None):
        self.target = self.start(*wrapper, "dotnet", MANAGED, "work", stdin=subprocess.PIPE, env=env)
        self.assertEqual(self.target.stdout.readline(), "Till\n")
        return self.target.pid

    def ask(self, command):
        print(command, file=self.target.stdin, flush=True)
        return self.target.stdout.readline().strip()

    def attach(self, pid, *flags):
        """Returns once the runtime's sessions have begun."""
        recorder = self.start(RINGTRACE, "record", "-p", pid, "--providers", "Till", *flags)
        self.assertEqual(self.target.stdout.readline(), "\n")
        return recorder

    def stop(self, recorder):
        recorder.send_signal(signal.SIGINT)
        self.assertNotIn(".NET", self.finish(recorder).stderr)

    def check_shares(self):
        stacks, truth = self.folded(), ";".join(reversed(self.truth.split()))
        self.assertIn("Managed.Main;Work.Run;Work.Repeat;Work.Shares;Work.Major;Work.Spin", truth)
        major = sum(count for stack, count in stacks.items() if truth in ";".join(stack))
        self.assertGreater(major, 300)
        self.assertAlmostEqual(major / (major + weight(stacks, "Work.Minor", "Work.Spin")), 0.75,
                               delta=0.1)
        report = self.ringtrace("report", self.trace, "-n", 0).stdout
        self.assertEqual(len(re.findall(r"(?m) Work\.Spin$", report)), 1, report)
        self.assertRegex(report, r"Managed\.dll +Work\.Spin")

    def test_a_command_has_the_stack_that_the_runtime_gives(self):
        self.launch(RINGTRACE, "record", "--")
        self.ask("shares")
        self.truth = self.ask("stack")
        self.assertNotIn(".NET", self.finish(self.target).stderr)
        self.check_shares()
        self.assertIn("managed!Work.Spin",
                      self.dotnet_trace("report", self.trace, "topN", "-n", 20).replace("M", "m"))
        self.assertEqual([path.name for path in self.dir.iterdir() if "trace" not in path.name], [])

    def test_attached_late_with_precompiled_code_that_is_first_used_later(self):
        pid = self.launch(env={"DOTNET_TieredCompilation": 0})
        self.ask("shares")
        self.truth = self.ask("stack")
        recorder = self.attach(pid)
        self.ask("shares")
        self.ask("library")
        self.stop(recorder)
        self.check_shares()
        leaves = [(stack[-1], count) for stack, count in self.folded().items()
                  if "Work.Library" in stack]
        named = sum(count for leaf, count in leaves if leaf.startswith("System."))
        self.assertGreater(named, 100)
        self.assertGreater(named, 4 * sum(count for leaf, count in leaves if ".dll+" in leaf))

    def test_a_child_is_found_by_its_samples_and_every_segment_stands_alone(self):
        self.launch(RINGTRACE, "record", "--rotate", "500ms", "--", "sh", "-c", '"$@"; :', "-")
        self.ask("shares")
        self.ask("shares")
        self.finish(self.target)
        segments = [self.folded(path) for path in self.dir.glob("*.nettrace")]
        self.assertGreaterEqual(sum(weight(stacks, "Managed.Main", "Work.Spin") > 0
                                    for stacks in segments), 2)

    def test_exceptions_allocations_and_pauses(self):
        pid = self.launch(env={"DOTNET_TieredCompilation": 0})
        self.ask("throw")
        self.ask("allocate")
        recorder = self.attach(pid, "--exceptions", "--alloc")
        self.ask("throw")
        collections = int(self.ask("allocate"))
        self.stop(recorder)
        stacks = {}
        for kind in "exceptions", "alloc":
            text = self.ringtrace("convert", self.trace, "--format", "folded", "--profile", kind)
            stacks[kind] = {tuple(stack.split(";")): int(count) for stack, count in
                            (line.rsplit(" ", 1) for line in text.stdout.splitlines())}
        self.assertEqual(weight(stacks["exceptions"], "Work.Throw", "Work.Refuse",
                                "System.TimeoutException"), 100, stacks["exceptions"])
        self.assertAlmostEqual(weight(stacks["alloc"], "Work.Allocate", "System.Double[]") / 200e6,
                               1, delta=0.05)
        pauses = re.search(r"GC pauses: (\d+)", self.ringtrace("report", self.trace).stdout)
        self.assertGreaterEqual(int(pauses[1]), collections)
        self.assertIn(self.info()["providers"][RUNTIME]["GC/Start"] - collections, (0, 1))

    @needs_admin
    def test_events_have_our_thread_ids_in_a_container(self):
        self.target = self.start("unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                                 "dotnet", MANAGED)
        self.target.stdout.readline()
        outer = self.target.pid
        pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
        recorder = self.attach(pid)
        self.wait_until(lambda: "Sale" in self.start(RINGTRACE, "info", self.trace).communicate()[0])
        self.stop(recorder)
        sales = self.dump(provider="Till")
        self.assertEqual({(row["pid"], row["tid"]) for row in sales}, {(pid, pid)})
        self.for_each_reading(lambda events, lost: self.assertEqual(
            (sum(event["provider"] == "Till" for event in events), lost), (len(sales), 0)),
            modes=["direct"])

    def test_a_runtime_that_is_not_to_be_asked(self):
        self.ringtrace("record", "--native", "-p", self.launch(), "-d", "200ms", "--providers", "Till")
        self.assertEqual(self.ask("throw"), "done")
        self.assertNotIn(RUNTIME, self.info()["providers"])
