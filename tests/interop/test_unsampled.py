"""The stock tools show the time that a sampler missed."""

import re

from harness import program
from stock import StockCase, named


class Unsampled(StockCase):
    def test_it_has_its_name_and_its_share(self):
        self.ringtrace("record", program("shares"), "deaf-for-a-while",
                       env={"RINGTRACE_DISABLE": "bpf,perf"})
        text = self.dotnet_trace("report", self.trace, "topN", "-n", "10")
        # "Threads" has the time in which the thread waited for a CPU.
        shares = {name.split("!")[-1]: float(share) for name, share in
                  re.findall(r"(?m)^ *\d+\. +(\S+!\S+) .* ([\d.]+)% *$", text)}
        self.assertTrue(0.7 < shares["[unsampled]"] / sum(shares.values()) < 0.92, text)
        ours = [named(row["stack"]) for row in self.dump() if row["event"] == "cpu"]

        def check(events, lost):
            self.assertEqual([event["stack"] for event in events if event["event"] == "cpu"], ours)

        self.for_each_reading(check, modes=["tracelog"])
