"""The reading commands honour an option or refuse it, and never take it for something else."""

import json
import struct

from exports import busy
from harness import Case
from nettrace import OldTrace, Trace

SECOND = 10**9


class Options(Case):
    def save(self, *seconds):
        """It starts at 07:25:30 UTC, and has an event at each time, whose id counts from 1."""
        trace = Trace()
        trace.data = bytearray(trace.data)
        struct.pack_into("<4h", trace.data, 32, 7, 25, 30, 0)
        for id, time in enumerate(seconds, 1):
            trace.event("X", f"e{id}", id=id, time=time * SECOND)
        self.trace.write_bytes(trace.end())

    def times(self, *flags, zone="UTC"):
        lines = self.ringtrace("dump", "--json", self.trace, *flags, env={"TZ": zone}).stdout
        return [json.loads(line)["time_ns"] // SECOND for line in lines.splitlines()]

    def refusal(self, *flags, status, command="dump", zone="UTC"):
        done = self.ringtrace(command, self.trace, *flags, status=status, env={"TZ": zone})
        self.assertEqual(done.stdout, "")
        return done.stderr

    def test_a_time_that_may_be_a_time_of_day(self):
        self.save(1, 100, 500, 600)
        for flag, typed, zone, hint in [
                ("--from", "07:28", "UTC", "write 2024-02-29T07:28:00 or 448s"),
                ("--to", "7:28", "UTC", "write 2024-02-29T07:28:00 or 448s"),
                ("--from", "07:25", "UTC", "write 2024-02-29T07:25:00 or 445s"),
                ("--to", "07:30:15.5", "UTC", "write 2024-02-29T07:30:15 or 27015.5s"),
                ("--from", "02:28", "EST5", "write 2024-02-29T02:28:00 or 148s"),
                ("--from", "07:28", "EST5", "write 2024-02-29T07:28:00Z or 448s"),
                ("--to", "14:05", "UTC", "it starts at 2024-02-29T07:25:30 and lasts 600.000 s")]:
            self.assertIn(hint, self.refusal(flag, typed, zone=zone, status=1))
        piped = self.start("cat", self.trace).stdout
        self.assertIn("time of day", self.ringtrace("dump", "-", "--from", "07:28", stdin=piped,
                                                    env={"TZ": "UTC"}, status=1).stderr)
        self.assertEqual(self.times("--from", "2024-02-29T07:28:00"), [500, 600])
        self.assertEqual(self.times("--from", "1:30", "--to", "09:00"), [100, 500])
        self.assertEqual(self.times("--from", "100", "--to", "+07:28"), [100, 500])
        self.assertEqual(self.times("--to", "00:20:00"), [1, 100, 500, 600])

    def test_a_range_outside_the_trace(self):
        self.save(1, 2, 9)
        for flags, message in [(["--from", "10"], "lasts only 9.000 s"),
                               (["--from", "2024-03-01"], "lasts only 9.000 s"),
                               (["--to", "2024-02-29T07:25:30"], "not after the trace's start"),
                               (["--from", "2024-02-29T07:25:35", "--to", "3"], "later than --from")]:
            self.assertIn(message, self.refusal(*flags, status=1))
        for command, *flags in ["info"], ["report"], ["report", "--spans"], ["report", "--heap"]:
            self.assertIn("lasts only", self.refusal("--from", "10", *flags, command=command, status=1))
        (self.dir / "kept.nettrace").write_bytes(self.trace.read_bytes())
        self.refusal("--from", "10", "-o", "kept.nettrace", command="convert", status=1)
        self.assertEqual(self.info("kept.nettrace")["events"], 3)
        self.assertEqual(self.times("--from", "9", "--to", "1h"), [9])
        self.ringtrace("convert", self.trace, "--from", "4", "--to", "5", "-o", "quiet.nettrace")

    def test_the_end_of_an_older_version(self):
        for version in 3, 4:
            trace = OldTrace(version)
            trace.event("X", "e", time=2 * SECOND)
            self.trace.write_bytes(trace.end())
            self.assertEqual(self.times("--from", "2"), [2])
            self.assertIn("lasts only 2.000 s", self.refusal("--from", "3", status=1))

    def test_dates_that_do_not_name_one_moment(self):
        self.save(1)
        zone = "CET-1CEST,M3.5.0,M10.5.0/3"
        for typed, message in [("2026-11-31", "exist"), ("2023-02-29T10:00Z", "exist"),
                               ("2024-03-31T02:30", "exist"), ("2024-10-27T02:30", "takes a zone"),
                               ("24-02-29", "such as"), ("1709191530", "such as")]:
            self.assertIn(message, self.refusal("--to", typed, zone=zone, status=2))
        for typed in "2024-10-27T02:30+01:00", "2024-07-01T12:00", "2024-02-29T08:25:31.001":
            self.assertEqual(self.times("--to", typed, zone=zone), [1])
        self.assertEqual(self.times("--to", "2024-02-29T08:25:31", zone=zone), [])

    def test_arguments_of_providers(self):
        self.save(1, 2, 3)
        self.assertEqual(self.times("--providers", "X:::only-ids=1"), [1])
        self.assertEqual(self.times("--providers", "X:skip-ids=1+3"), [2])
        self.assertEqual(self.times("--providers", "X:only-ids=1", "--providers", "*:only-ids=3"), [1, 3])
        for arguments in "stacks=1", "EventCounterIntervalSec=1", "only-id=1", "only-ids=1;skip-ids=2":
            self.assertIn("no argument but", self.refusal("--providers", f"X:::{arguments}", status=2))

    def test_options_that_a_view_has_no_use_for(self):
        self.save(1)
        for command, flags in [
                *(("report", f"--sort total {view}")
                  for view in ("--tree", "--callers f", "--diff old", "--spans", "--heap")),
                ("report", "--min 5"), ("report", "--min 5 --diff old"), ("report", "-n 5 --tree"),
                ("report", "--tree --callers f"), ("report", "--callers f --callers g"),
                ("report", "--diff a --diff b"), ("report", "--spans --profile cpu"),
                ("report", "--heap --profile cpu"), ("convert", "--diff a --diff b -f html"),
                ("convert", "--arguments -f folded"), ("top", "--providers A --providers B")]:
            words = flags.split()
            self.assertRegex(self.refusal(*words, command=command, status=2), f"{words[0]}[ ,]")

    def test_a_copy_for_one_profile_leaves_out_the_others(self):
        self.trace.write_bytes(busy().end())
        for flags, kept in [([], {"cpu", "cswitch"}), (["--profile", "cpu"], {"cpu"}),
                            (["--profile", "off-cpu"], {"cswitch"})]:
            self.ringtrace("convert", self.trace, *flags, "-o", "copy.nettrace")
            providers = self.info("copy.nettrace")["providers"]
            self.assertEqual((set(providers["Universal.Events"]), providers["Shop"]),
                             (kept, {"order": 10}))
