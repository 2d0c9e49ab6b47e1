"""TraceEvent on the rarer things that the writer writes."""

from harness import BUILD
from stock import StockCase


class Corners(StockCase):
    def check(self, case, count, lost):
        with self.trace.open("wb") as out:
            self.call(BUILD / "tests/interop/corners", case, stdout=out)

        def check(events, found_lost):
            self.assertEqual(found_lost, lost)
            self.assertEqual(len(events), count)
            for n, event in enumerate(events):
                self.assertEqual(
                    (event["fields"], event["pid"], event["tid"], round(event["time_ms"] * 1000)),
                    ({"n": n}, 7, n + 1, n + 1))

        self.for_each_reading(check)
        info = self.info()
        self.assertEqual((info["events"], info["lost"]), (count, lost))

    def test_loss_anywhere(self):
        self.check("loss", 90, 54321)

    def test_forgotten_thread_rows(self):
        self.check("threads", 20000, 40)

    def test_cut_trailer(self):
        self.check("cut", 30, 77)
        self.assertEqual(self.info()["cause"], "disk full")

    def test_event_ids_that_are_taken_or_reserved(self):
        self.check("ids", 12, 0)
