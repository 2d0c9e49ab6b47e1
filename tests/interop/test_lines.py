"""Stock tools read a trace that has lines."""

from lines import LinesCase
from stock import StockCase


class Lines(StockCase, LinesCase):
    def test_dotnet_trace_shows_the_function_that_was_called(self):
        self.ringtrace("record", "-o", self.trace, self.build("gcc"), 300)
        self.assertIn("Frame", {row["event"] for row in self.dump(provider="Ringtrace-Code")})
        table = self.dotnet_trace("report", self.trace, "topN", "-n", 50)
        self.assertRegex(table, r"\d\. +shop!main ")
        self.assertNotIn("Ringtrace-Code", table)
