"""Every option that takes a time reads it by the one table of units."""

from harness import Case, program

# The span takes 30 ms or more.
SHORTER = "5milliseconds", "5 Msec", "5000µs", "5000000nanoseconds", "0.005seconds", "0min0.005s"
LONGER = "50minutes", "1hr", "2 days", "1w"


class TimeUnits(Case):
    def test_a_trigger_and_a_filter_agree(self):
        self.call(program("requests"), "query=30", env={"RINGTRACE_OUTPUT": self.trace})
        for index, time in enumerate(SHORTER + LONGER):
            self.ringtrace("record", "-F", 0, "-o", f"flight{index}-.nettrace", "--flight", "30s",
                           "--trigger", f"query>{time}", "--", program("requests"), "query=30")
            fired = any(self.dir.glob(f"flight{index}-*"))
            shown = self.ringtrace("dump", "--span", "query", "--slower-than", time, self.trace)
            self.assertEqual((fired, "SpanStop" in shown.stdout), (time in SHORTER,) * 2, time)

    def test_a_counters_interval(self):
        for time in "0.05", "50ms", "50milliseconds":
            self.call(program("requests"), "query=1", env={
                "RINGTRACE_OUTPUT": self.trace,
                "RINGTRACE_PROVIDERS": f"System.Runtime:EventCounterIntervalSec={time}"})
            self.assertIn("Interval=50", self.ringtrace("dump", self.trace).stdout, time)
