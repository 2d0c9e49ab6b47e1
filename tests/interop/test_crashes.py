"""Stock tools open what the finisher, `recover` and `snapshot` write."""

import os

from doomed import DoomedCase
from harness import needs_bpf
from nettrace import dotnet_tracing
from stock import VERSIONS, StockCase, reference


class Crashes(StockCase, DoomedCase):
    def assert_read_as_we_do(self):
        ours, lost = self.dump(provider="Doomed"), self.info()["lost"]

        def check(events, their_lost):
            self.assertEqual([(row["event"], row["tid"], row["fields"]) for row in ours],
                             [(row["event"], row["tid"], row["fields"]) for row in events
                              if row["provider"] == "Doomed"])
            self.assertEqual(their_lost, lost)
        self.for_each_reading(check, modes=["tracelog"])
        return ours

    def test_a_trace_that_the_finisher_ended(self):
        self.doom("steps=500", "mark", "flush", "steps=500", "mark", "signal=9")
        self.assertTrue(self.info()["complete"])
        self.assertEqual(len(self.assert_read_as_we_do()), 1002)
        self.dotnet_trace("convert", self.trace, "--format", "speedscope")

    @needs_bpf
    def test_a_sampled_trace_that_the_finisher_ended(self):
        self.launch(env=self.settings(sample_hz=999))
        self.order("steps=500")
        self.order("spin=100")
        self.wait_until(lambda: any("spin" in stack for stack in self.folded_so_far()))
        self.tell("steps=500\nsignal=9")
        self.finish(self.process, -9)
        self.assertEqual(len(self.assert_read_as_we_do()), 1000)
        self.assertIn("doomed!spin", self.dotnet_trace("report", self.trace, "topN"))

    @needs_bpf
    def test_a_killed_programs_trace_with_its_rings(self):
        self.launch(env=self.settings(ring_dir="rings", sample_hz=999))
        self.order("steps=500")
        self.order("mark")
        self.order("spin=100")
        self.wait_until(lambda: any("spin" in stack for stack in self.folded_so_far()))
        self.tell("flush\nsteps=500\nmark\nsignal=9")
        self.finish(self.process, -9)
        self.ringtrace("recover", self.trace, "--ring-dir", "rings", "-o", self.trace)
        self.assertEqual(len(self.assert_read_as_we_do()), 1002)
        self.assertIn("doomed!spin", self.dotnet_trace("report", self.trace, "topN"))

    def folded_so_far(self):
        return self.folded() if self.info()["samples"] else {}

    @needs_bpf
    def test_a_snapshot_after_wraps(self):
        self.launch_recorded("--flight", "256kb", "--on-full", "wait:60s")
        self.order("spin=30")

        def wrapped():
            """Nothing ages out while the first names are loading."""
            self.order("steps=200000")
            self.order("spin=100")
            self.trace.unlink(missing_ok=True)
            self.ringtrace("snapshot", "-p", self.pid, "-o", self.trace)
            return self.info()["events"] < 30000

        self.wait_until(wrapped)
        self.assertLess(len(self.assert_read_as_we_do()), 30000)
        self.assertIn("doomed!spin", self.dotnet_trace("report", self.trace, "topN"))

    def test_a_cut_trace_of_the_installed_runtime(self):
        self.call("dotnet", reference(VERSIONS[-1]), "work", 0.2, env=dotnet_tracing(self.trace))
        os.truncate(self.trace, self.trace.stat().st_size * 3 // 4)
        self.ringtrace("recover", self.trace, "-o", self.trace)
        info = self.info()
        self.assertTrue(info["complete"] and info["samples"], info)
        self.assertIn("Top 5", self.dotnet_trace("report", self.trace, "topN"))
