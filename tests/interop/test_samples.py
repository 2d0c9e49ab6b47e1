"""dotnet-trace and TraceEvent on CPU samples."""

import json
import re
from collections import Counter

from harness import needs_bpf, program
from stock import StockCase, named


@needs_bpf
class Samples(StockCase):
    def record(self, *options):
        self.ringtrace("record", "-o", self.trace, "--", program("hot"), "-m800", *options)

    def check_ratio(self, heavy, light):
        """It is 3. The sleep, charged to hot_one(), would make it 0.6."""
        self.assertTrue(2.3 * light < heavy < 3.9 * light, (heavy, light))

    def check_top(self):
        text = self.dotnet_trace("report", self.trace, "topN", "-n", "10")
        exclusive = {name: float(percent) for name, percent in
                     re.findall(r"(?m)^ *\d+\. +(\S+) .* ([\d.]+)% *$", text)}
        self.assertLessEqual({"hot!hot_three", "hot!hot_one"}, set(exclusive), text)
        self.check_ratio(exclusive["hot!hot_three"], exclusive["hot!hot_one"])
        # Events with stacks are listed too when few functions were sampled, but take no time.
        self.assertEqual([row for row in text.splitlines()
                          if "Event" in row and row.split()[-2:] != ["0%", "0%"]], [])

    def test_top_after_an_exec(self):
        script = 'i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; exec "$0" -m800'
        self.ringtrace("record", "-o", self.trace, "--", "sh", "-c", script, program("hot"))
        self.assertEqual({stack[0] for stack in self.folded()} & {"sh", "hot"}, {"sh", "hot"})
        self.check_top()

    def test_top_of_a_thread_that_sleeps(self):
        self.record("-s20")
        self.check_top()

    def test_top_beside_time_off_the_cpu(self):
        self.ringtrace("record", "--off-cpu", "--", program("hot"), "-m800", "-s20")
        self.check_top()
        ours = [row for row in self.dump() if row["event"] == "cswitch"]
        self.assertGreater(sum(row["fields"]["Value"] for row in ours), 0.7e9)

        def check(events, lost):
            theirs = [event for event in events if event["event"] == "cswitch"]
            self.assertEqual([(event["fields"], event["stack"]) for event in theirs],
                             [(row["fields"], named(row["stack"])) for row in ours])

        self.for_each_reading(check, modes=["tracelog"])

    def test_top_while_events_flow(self):
        self.call(program("hot"), "-m800", "-e", "-f100",
                  env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 999})
        self.assertEqual(self.info()["providers"]["Test-Hot"]["flood"], 4000)
        self.check_top()

    def test_speedscope(self):
        self.record("-s20", "-e")
        self.dotnet_trace("convert", self.trace, "--format", "speedscope")
        document = json.loads((self.dir / "trace.speedscope.json").read_text())
        names = [frame["name"] for frame in document["shared"]["frames"]]
        time = Counter()
        for profile in document["profiles"]:
            for event in profile["events"]:
                time[names[event["frame"]]] += event["at"] * (1 if event["type"] == "C" else -1)
        self.check_ratio(time["hot!hot_three"], time["hot!hot_one"])

    def test_cpu_events(self):
        # PerfView's CPU view is made of these.
        self.record("-e", "-t2")
        info = self.info()
        ours = [row for row in self.dump(provider="Universal.Events") if row["event"] == "cpu"]
        self.assertEqual(len(ours), info["samples"])
        self.assertGreater(sum(row["stack"][0] == "hot_three" for row in ours), 100)

        def check(events, lost):
            theirs = [event for event in events if event["event"] == "cpu"]
            self.assertEqual((len(events), len(theirs), lost),
                             (info["events"], len(ours), info["lost"]))
            for row, event in zip(ours, theirs):
                self.assertEqual((event["pid"], event["tid"], event["stack"], event["fields"]),
                                 (row["pid"], row["tid"], named(row["stack"]), row["fields"]))

        self.for_each_reading(check, modes=["tracelog"])
