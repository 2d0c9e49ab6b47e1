"""ringtrace_span_fail(), as it lands in the trace."""

from harness import RINGTRACE, Case, program


class FailedSpans(Case):
    def test_only_a_failed_spans_stop_has_the_reason(self):
        for recorder, env in [((), {"RINGTRACE_OUTPUT": self.trace}),
                              ((RINGTRACE, "record", "-F", 0, "-o", self.trace), {})]:
            self.call(*recorder, program("failing_spans"), env=env)
            rows = [row for row in self.dump() if "activity_id" in row]
            starts = {row["activity_id"]: row for row in rows if row["event"].endswith("Start")}
            reasons = {}
            for stop in (row for row in rows if row["event"].endswith("Stop")):
                start = starts[stop["activity_id"]]
                (name,) = start["fields"].values()
                reasons[name] = stop["labels"].pop("Error", None)
                self.assertEqual((stop["labels"], stop["fields"].get("Name", name)),
                                 (start["labels"], name))
                self.assertLess(stop["fields"]["DurationNs"], 120e9)
            self.assertEqual(reasons, {
                "parent": None, "child": "second", "lengthy": "é" * 63, "reused": None, "moved": "",
                "named": "no stock", "n" * 124: "ab", "n" * 126: "", "n" * 127: ""})
            self.assertEqual(self.info()["lost"], 0)
