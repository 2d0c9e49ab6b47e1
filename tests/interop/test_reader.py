"""We read traces from .NET as TraceEvent does."""

import collections
import json

from harness import program
from nettrace import SAMPLES, dotnet_tracing, needs_published, unzip_published
from stock import VERSIONS, StockCase, named, reference


class Reading(StockCase):
    def assert_same_counts(self, *paths):
        ours = [json.loads(self.call(program("decode"), "counts", path).stdout) for path in paths]
        for version in VERSIONS:
            lines = self.call("dotnet", reference(version), "counts", *paths).stdout.splitlines()
            self.assertEqual(ours, [json.loads(line) for line in lines])

    @needs_published
    def test_counts_of_the_published_traces(self):
        paths = list(unzip_published(self.dir))
        self.assertGreaterEqual(len(paths), 6)
        self.assert_same_counts(*paths)

    def test_a_trace_of_the_installed_runtime(self):
        self.call("dotnet", reference(VERSIONS[-1]), "work", 0.2, env=dotnet_tracing(self.trace))
        self.assert_same_counts(self.trace)
        ours = self.dump()
        self.assert_fields({row["event"]: row for row in ours})
        *theirs, _ = self.read(VERSIONS[-1], "tracelog")
        stacks = [collections.Counter(
            tuple(name.split("(")[0] for name in named(row["stack"])) for row in rows
            if row["provider"] in (SAMPLES, "Shop")) for rows in (ours, theirs)]
        self.assertTrue(any("Workload.Serve" in stack for stack in stacks[0]))
        self.assertEqual(*stacks)

    def assert_fields(self, last):
        self.assertIn({"Owner": {"Name": "Zoë", "Age": 7}, "Total": 2.5},
                      [last["Basket"]["fields"], last["Basket"]["fields"].get("")])
        self.assertEqual(last["Opened"]["fields"], {
            "till": "00000000-0000-0000-0000-000000000000", "early": True, "floor": -3,
            "at": "2024-02-29T01:02:03.0000000Z"})
        self.assertEqual(last["Opened"]["activity_id"], "00112233-4455-6677-8899-aabbccddeeff")
        self.assertEqual(last["Prices"]["fields"], {"cents": [3, -1, 2]})
        self.assertEqual(last["Exception/Start"]["fields"]["ExceptionMessage"], "sold out")
        # A payload shows only where the fields do not account for it.
        self.assertEqual([name for name, row in last.items() if row["fields"] and "payload" in row], [])
