"""dotnet-trace on the samples of perf events and of timers, which stand for several periods."""

import json
from collections import Counter

from harness import program
from stock import StockCase


class Unprivileged(StockCase):
    def test_times_match_the_cpu_clock(self):
        for disabled in "bpf", "bpf,perf":
            with self.subTest(disabled):
                self.ringtrace("record", program("unprivileged-plain"), "threads",
                               env={"RINGTRACE_DISABLE": disabled})
                self.dotnet_trace("convert", self.trace, "--format", "speedscope")
                document = json.loads((self.dir / "trace.speedscope.json").read_text())
                names = [frame["name"].split("!")[-1] for frame in document["shared"]["frames"]]
                ms = Counter()
                for profile in document["profiles"]:
                    for event in profile["events"]:
                        ms[names[event["frame"]]] += event["at"] * (-1, 1)[event["type"] == "C"]
                self.assertAlmostEqual(ms["heavy"], 450, delta=68)
                self.assertAlmostEqual(ms["light"], 150, delta=30)
                self.assertIn("!heavy", self.dotnet_trace("report", self.trace, "topN"))
