"""The benchmark's driver, with loads that measure nothing."""

import sys

from harness import ROOT, Case

DRIVER = """
import subprocess, types
import bench, table

class Steady:
    def measure(self, folder):
        return types.SimpleNamespace(written=1, lost=0, ns=2.0)

class Absent:
    def measure(self, folder):
        subprocess.run(folder / "peer")

def rows(*series):
    for number, runs in enumerate(series):
        yield table.row(f"load {number}", [run.ns for run in runs], "ns", runs)

bench.GROUPS = {"peer": (rows, [Steady(), Absent()]), "ours": (rows, [Steady()]),
                "soak": (rows, [Absent()])}
bench.main()
"""


class Driver(Case):
    def test_a_missing_peer_gets_a_row_and_the_other_loads_keep_theirs(self):
        result = self.call(sys.executable, "-Bc", DRIVER, "--rounds", 2, "--dir", self.dir, status=1,
                           env={"PYTHONPATH": f"{ROOT}/tests/bench:{ROOT}/tests/support"})
        cells = [[cell.strip() for cell in line.split("|")[1:-1]]
                 for line in result.stdout.splitlines()[4:]]
        measured = ["load 0", "2.00 ns (2.00–2.00)", "0", "", ""]
        self.assertEqual(cells, [measured, ["B=peer", "peer is missing", "", "", "NOT MEASURED"],
                                 measured])
