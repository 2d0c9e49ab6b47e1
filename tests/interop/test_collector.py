"""Stock tools open what the collector made of a cut live stream."""

from collecting import Collector
from harness import program
from stock import StockCase


class Cut(StockCase):
    def test_a_cut_live_segment_opens(self):
        self.call(program("flood"), 2, 10000, env={"RINGTRACE_OUTPUT": "whole.nettrace"})
        whole, collector = (self.dir / "whole.nettrace").read_bytes(), Collector(self)
        collector.stream(whole[:len(whole) * 3 // 4])
        self.trace.write_bytes(collector.stored(*collector.files()))
        stored = self.info()["events"]
        self.assertIn(stored, range(1, 20000))
        self.for_each_reading(lambda events, lost: self.assertEqual((len(events), lost), (stored, 0)),
                              modes=["direct"])
