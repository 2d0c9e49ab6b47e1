"""Sums, gauges and the built-in counters, in files and under the recorder."""

import errno

from harness import RINGTRACE, forks_beside_a_flusher
from stateful import BUILT_IN, PLUGIN, StatefulCase


def every(seconds, provider="*"):
    return f"{provider}:::EventCounterIntervalSec={seconds}"


def total(reports):
    return sum(report["Increment"] for report in reports)


class Counters(StatefulCase):
    def test_no_update_is_lost_from_threads_or_handlers(self):
        for tunables in "", "glibc.pthread.rseq=0":
            self.launch(GLIBC_TUNABLES=tunables)
            self.tell("count", 10)
            self.do("gauge", 3)
            self.do("start", 0, self.trace, every(0.01))
            counted = self.tell("count", 100_000)
            self.finish(self.guest)
            reports = self.reports()
            self.assertEqual(total(reports["orders"]), counted)
            self.assertEqual(reports["queue"][-1]["Mean"], 3 + counted / 2)
            self.assertEqual(set(reports), BUILT_IN | {"orders", "queue"})

    def test_each_session_and_provider_has_its_own_interval(self):
        self.launch()
        self.do("start", 0, self.trace, f"{every(0.02, 'test-shop')},{every(3600, 'System.Runtime')}")
        self.do("start", 1, "slow.nettrace", every(3600, "Test-Shop"))
        counted = self.tell("count", 10)
        self.wait_until(lambda: self.trace.read_bytes().count("orders\0Orders".encode("utf-16le")) > 2)
        self.do("stop", 1)
        self.do("stop", 0)
        self.wait_until(lambda: "ringtrace-count" not in self.threads())
        fast, slow = self.reports(), self.reports("slow.nettrace")
        self.assertEqual({report["Series"] for report in fast["orders"]}, {"Interval=20"})
        self.assertEqual((total(fast["orders"]), len(fast["cpu-usage"])), (counted, 1))
        self.assertEqual(set(slow), {"orders", "queue"})
        [report] = slow["orders"]
        self.assertTrue(0 < report.pop("IntervalSec") < 120)
        self.assertEqual(report, {
            "Name": "orders", "DisplayName": "Orders", "DisplayUnits": "orders", "Metadata": "",
            "CounterType": "Sum", "Increment": counted, "Series": "Interval=3600000",
            "DisplayRateTimeScale": ""})

    def test_a_session_that_does_not_ask_gets_none(self):
        self.launch(RINGTRACE_OUTPUT=self.trace)
        self.assertNotIn("ringtrace-count", self.threads())
        self.do("start", 0, "other.nettrace", every(0.01))
        self.finish(self.guest)
        self.assertEqual(self.reports(), {})
        self.assertIn("orders", self.reports("other.nettrace"))

    def test_the_built_in_set_is_true(self):
        for wrapper in (), (RINGTRACE, "record", "-F", 0, "-o", self.trace, "--providers",
                            f"Test-Shop,{every(0.02, 'System.Runtime')}", "--"):
            with self.subTest(wrapper):
                self.check_built_in(wrapper)

    def check_built_in(self, wrapper):
        self.trace.unlink(missing_ok=True)
        self.launch(*wrapper, **({} if wrapper else {
            "RINGTRACE_OUTPUT": self.trace,
            "RINGTRACE_PROVIDERS": f"Test-Shop,{every(0.02, 'System.Runtime')}"}))
        self.do("emit", 5000, 8)
        self.do("emit", 7, 65_436)
        self.wait_until(lambda: self.trace.stat().st_size > 5000 * 10)
        self.wait_until(lambda: total(self.reports().get("events-written", [])) >= 5000)
        self.finish(self.guest)
        reports = self.reports()
        self.assertEqual(set(reports), BUILT_IN)
        self.assertEqual(total(reports["events-lost"]), 7)
        self.assertLessEqual(total(reports["events-written"]), self.info()["events"])
        self.assertTrue(0 < max(report["Mean"] for report in reports["cpu-usage"]) <= 100)
        self.assertTrue(1 < reports["working-set"][-1]["Mean"] < 200)

    def test_threads_and_memory_are_what_proc_says(self):
        self.launch()
        self.do("start", 0, self.trace, every(3600))
        self.do("start", 1, "/dev/null", every(3600))
        with open(f"/proc/{self.guest.pid}/status") as lines:
            status = dict(line.split()[:2] for line in lines if len(line.split()) > 1)
        self.do("stop", 0)
        reports = self.reports()
        self.assertAlmostEqual(reports["thread-count"][0]["Mean"], int(status["Threads:"]), delta=2)
        self.assertAlmostEqual(reports["working-set"][0]["Mean"], int(status["VmRSS:"]) / 976, delta=3)

    def test_a_plugin_shares_counters_and_takes_its_own_away(self):
        self.launch(RINGTRACE_OUTPUT=self.trace, RINGTRACE_PROVIDERS=every(3600))
        for _ in range(3):
            self.do("load", 0, PLUGIN)
            self.do("unload", 0, PLUGIN)
        self.do("start", 0, "later.nettrace", every(3600))
        self.finish(self.guest)
        reports = self.reports()
        self.assertEqual((total(reports["orders"]), total(reports["loads"])), (3000, 3))
        self.assertEqual(reports["loads"][0]["DisplayName"], "loads")
        self.assertNotIn("loads", self.reports("later.nettrace"))

    @forks_beside_a_flusher
    def test_a_forked_child_reports_its_own(self):
        self.launch(RINGTRACE_OUTPUT=self.trace, RINGTRACE_PROVIDERS=every(3600))
        counted = self.tell("count", 10)
        child = self.tell("fork", 5)
        self.finish(self.guest)
        self.assertEqual(total(self.reports()["orders"]), counted)
        self.assertEqual(total(self.reports(f"trace.{child}.nettrace")["orders"]), 5)

    def test_a_wrong_interval_is_refused(self):
        self.launch()
        for seconds in "often", "-1", "0.001", "86401", "":
            self.assertEqual(self.tell("start", 0, self.trace, every(seconds)), -errno.EINVAL)
        self.assertIn("seconds from 0.01 to 86400", self.finish(self.guest).stderr)
