"""dotnet-trace and TraceEvent on whole stacks, their names, and the life of processes."""

import re
from collections import Counter

from harness import RINGTRACE, needs_admin, needs_bpf, program
from stock import VERSIONS, StockCase, named

QUERY = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500000)
    SELECT count(DISTINCT i * 7919 % 100003) FROM n"""


@needs_bpf
class Names(StockCase):
    def inclusive(self):
        text = self.dotnet_trace("report", self.trace, "topN", "--inclusive", "-n", "40")
        return {name: float(percent) for name, percent in
                re.findall(r"(?m)^ *\d+\. +(\S+) +([\d.]+)%", text)}

    def check_stacks(self, *functions):
        """TraceEvent names the stacks that have one of the functions as we do."""
        ours = [row for row in self.dump() if row["event"] == "cpu"]
        counts = Counter(name for row in ours for name in set(row["stack"]))
        self.assertGreater(min(counts[name] for name in functions), 20, counts)

        def check(events, lost):
            theirs = [event for event in events if event["event"] == "cpu"]
            for row, event in zip(ours, theirs, strict=True):
                if set(functions) & set(row["stack"]):
                    self.assertEqual(event["stack"], named(row["stack"]))

        self.for_each_reading(check, modes=["tracelog"])

    def test_sqlite_has_whole_named_stacks(self):
        self.ringtrace("record", "--", "sqlite3", ":memory:", QUERY)
        share = self.inclusive()
        step, = (share[name] for name in share if name.endswith("!sqlite3_step"))
        start, = (share[name] for name in share if name.endswith("!__libc_start_main"))
        # The rest is the time that it waited for a CPU.
        self.assertGreaterEqual(start, step)
        self.assertGreater(step, 10)
        self.assertGreater(step, 0.9 * start)
        self.assertFalse([name for name in share if "[broken]" in name and share[name] > 1])

    def test_functions_that_touch(self):
        self.ringtrace("record", "--", program("named"), "adjacent")
        self.check_stacks("adjacent_first", "adjacent_second")

    def test_a_marker(self):
        self.ringtrace("record", "--", program("named"), "spin", 100, 1000)
        self.check_stacks("[truncated]")
        self.assertIn("[truncated]", " ".join(self.inclusive()))

    def test_blocking_often_takes_no_time_from_a_sample(self):
        self.ringtrace("record", "--off-cpu", "--", program("named"), "nap")
        rows = [row for row in self.dump() if row["event"] == "ThreadSample"]
        samples = sum(row["fields"]["Type"] == 2 and "nap" in row["stack"] for row in rows)
        expected = 100 * samples * 1e6 / (rows[-1]["time_ns"] - rows[0]["time_ns"])
        self.assertGreater(len(rows), 3 * samples)
        self.assertAlmostEqual(self.inclusive()["named!nap"], expected, delta=0.2 * expected)

    @needs_admin
    def test_a_reused_pid_keeps_its_names(self):
        reuse = "echo 499 > /proc/sys/kernel/ns_last_pid"
        script = f"{reuse}; {program('named')} spin 50; {reuse}; {program('hot')} -m100; true"
        self.call("unshare", "--pid", "--fork", "--mount-proc", RINGTRACE, "record", "--",
                  "sh", "-c", script)
        self.check_stacks("spin", "hot_three")

    def test_the_life_of_a_process(self):
        self.ringtrace("record", "--", "sh", "-c", "/bin/true Zoë 日本; true")
        ours = self.dump(provider="Ringtrace-Process")
        self.assertIn("/bin/true Zoë 日本", [row["fields"].get("CommandLine") for row in ours])

        def check(events, lost):
            self.assertEqual(
                [(event["pid"], event["tid"], event["event"], event["fields"])
                 for event in events if event["provider"] == "Ringtrace-Process"],
                [(row["pid"], row["tid"], row["event"], row["fields"]) for row in ours])

        self.for_each_reading(check)

    def test_mappings_have_their_build_ids(self):
        self.ringtrace("record", "--", program("named"), "spin", 50)
        id = re.search(r"Build ID: (\w+)", self.call("readelf", "-n", program("named")).stdout)[1]
        # Only the newer TraceEvent reads them.
        self.assertIn(id, self.read(VERSIONS[-1], "tracelog")[-1]["build_ids"])
