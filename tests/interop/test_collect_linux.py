"""What `dotnet-trace collect-linux` records, as we and the stock tools read it."""

import os
import re
from collections import Counter

from harness import BUILD, needs_admin, needs_perf
from stock import VERSIONS, StockCase

# In namespaces of its own the tool sees no other process, and all end with the shell. It looks for
# the names of methods only in /tmp.
SCRIPT = """
mount --bind "$1" /mnt
mount --bind . /tmp
cd /tmp
export TMPDIR=/tmp
mkfifo started
dotnet /mnt/managed/Managed.dll busy > started &
read -r name < started
"/mnt/$2" collect-linux -p $! --profile cpu-sampling --duration 00:00:00:02 -o trace.nettrace
"""


@needs_admin
@needs_perf
class CollectLinux(StockCase):
    def test_names_and_shares_are_those_of_dotnet_trace(self):
        self.call("unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", SCRIPT, "sh",
                  BUILD / "interop", os.path.relpath(os.environ["DOTNET_TRACE"], BUILD / "interop"))
        stacks, ours = self.folded(), Counter()
        for (process, *stack), samples in stacks.items():
            self.assertEqual(process, "dotnet")
            ours.update(dict.fromkeys(re.findall(r"Managed::(\w+)", " ".join(stack)), samples))
        whole = sum(stacks.values())
        self.assertGreater(whole, 100)
        self.assertAlmostEqual(100 * ours["Major"] / whole, 75, delta=12)
        self.assertIn("dotnet", [row["fields"].get("Name") for row in self.dump()])

        *events, _ = self.read(VERSIONS[0], "tracelog")
        self.assertEqual(ours, Counter(method for event in events for method in
                                       set(re.findall(r"Managed::(\w+)", " ".join(event["stack"])))))

        # It weighs a sample by the time until the next, which a busy machine stretches.
        rows = [row for row in self.dump() if row["event"] == "cpu" and row["tid"] == row["pid"]]
        stretched = 100 - 100 * len(rows) * 10**6 / (rows[-1]["time_ns"] - rows[0]["time_ns"])
        report = self.dotnet_trace("report", self.trace, "topN", "-n", "200", "--inclusive", "-v")
        shares = {method: float(share) for method, share in
                  re.findall(r"Managed::(Major|Minor)\S* +([\d.]+)%", report)}
        self.assertAlmostEqual(100 * shares["Major"] / sum(shares.values()),
                               100 * ours["Major"] / (ours["Major"] + ours["Minor"]),
                               delta=1 + abs(stretched))
