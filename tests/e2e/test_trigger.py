"""`--trigger`, and the worked example of docs/profiling.md."""

import re
import subprocess
from collections import Counter

from harness import BUILD, RINGTRACE, Case, needs_bpf, program

RULES = "other>1ns, Qu*y > 0.02 S"


class Trigger(Case):
    def snapshots(self):
        return sorted(self.dir.glob("*.nettrace"))

    def tell(self, process, *commands):
        print(*commands, sep="\n", file=process.stdin, flush=True)
        for _ in commands:
            process.stdout.readline()

    def check(self, process):
        self.tell(process, "before=30", "query=30", "after=0")
        self.wait_until(self.snapshots)
        self.tell(process, "late=0")
        self.finish(process)
        names = [row["fields"]["Name"] for row in self.dump(self.snapshots()[0])
                 if row["event"] == "SpanStop"]
        self.assertEqual(names, ["before", "query", "after"])

    def test_in_the_library(self):
        variables = {"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_FLIGHT": "30s",
                     "RINGTRACE_TRIGGER": RULES}
        self.call(program("requests"), "before=30", env=variables)
        self.call(program("requests"), "query=30", env={**variables, "RINGTRACE_TRIGGER": ">1m"})
        self.assertEqual(self.snapshots(), [])
        self.check(self.start(program("requests"), env=variables, stdin=subprocess.PIPE))
        self.assertEqual(len(self.snapshots()), 1)

    def test_by_the_options_struct(self):
        variables = {"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_FLIGHT": "30s", "RULES": RULES}
        for wrong in {"RULES": "query>50"}, {"RINGTRACE_FLIGHT": ""}:
            self.call(program("requests"), env={**variables, **wrong}, status=1)
        self.call(program("requests"), "query=30", env={**variables, "RINGTRACE_TRIGGER": ">1m"})
        self.assertEqual(self.snapshots(), [])
        self.check(self.start(program("requests"), env=variables, stdin=subprocess.PIPE))

    def test_under_record(self):
        self.check(self.start(RINGTRACE, "record", "-F", 0, "--flight", "30s", "--trigger", RULES,
                              "--", program("requests"), stdin=subprocess.PIPE))

    def test_just_before_the_exit(self):
        self.call(program("requests"), "query=30", env={
            "RINGTRACE_OUTPUT": self.trace, "RINGTRACE_FLIGHT": "30s", "RINGTRACE_TRIGGER": ">1ms"})
        self.assertIn("query", self.ringtrace("report", "--spans", *self.snapshots()).stdout)

    def test_wrong_calls(self):
        for rule, message in [("request", "in quotes"), ("request>50", "with its unit"),
                              ("a>1s," * 33, "32 rules"), ("a" * 1024 + ">1s", "1023 bytes")]:
            self.assertIn(message, self.ringtrace("record", "--flight", "1s", "--trigger", rule,
                                                  "--", "true", status=2).stderr)
        self.assertIn("needs --flight",
                      self.ringtrace("record", "--trigger", "a>1s", "--", "true", status=2).stderr)

    def leaves(self, *options):
        text = self.ringtrace("convert", "-f", "folded", *self.snapshots(), *options).stdout
        leaves = Counter()
        for stack, weight in re.findall(r"(?m)^(.*) (\d+)$", text):
            stages = re.findall("rebuild_price_table|find_price|render_page", stack)
            leaves[stages[-1] if stages else "other"] += int(weight)
        return {stage: weight / leaves.total() for stage, weight in leaves.items()}

    @needs_bpf
    def test_the_example(self):
        """A busy machine makes other requests slow too, but gives them no more samples."""
        recorder = self.start(RINGTRACE, "record", "--flight", "60s", "--trigger", "request>50ms",
                              "--", BUILD / "examples" / "server", 600)
        self.assertIn("snapshot", self.finish(recorder).stderr)
        text = self.ringtrace("report", "--spans", "-n", 50, *self.snapshots()).stdout
        self.assertRegex(text, rf" {500:032}  request\n")
        whole, slow = self.leaves(), self.leaves("--span", "request", "--slower-than", "50ms")
        self.assertEqual(max(whole, key=whole.get), "render_page")
        self.assertLess(whole["rebuild_price_table"], 0.25)
        self.assertGreater(slow["rebuild_price_table"], 0.7)
