"""The real dotnet-counters, and a live EventPipeEventSource, against a C program."""

import csv
import json
import os
import pty
import re
import signal
import subprocess
import termios

from stateful import CAPTURE, DISABLE, ENABLE, StatefulCase

COUNTERS, LIVE = os.environ["DOTNET_COUNTERS"], os.environ["LIVE_READER"]
TITLES = ["CPU Usage (%)", "Working Set (MB)", "Thread Count", "Events Written", "Events Lost"]


class DotnetCounters(StatefulCase):
    def monitor(self, *arguments):
        """Returns the process, and a function that gives all that it has drawn so far."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        termios.tcsetwinsize(ours, (40, 120))
        os.set_blocking(ours, False)
        process = self.start(COUNTERS, "monitor", "-p", self.guest.pid, *arguments, stdin=theirs,
                             stdout=theirs, env={"TERM": "xterm"})
        self.addCleanup(os.close, theirs)
        drawn = bytearray()

        def screen():
            try:
                more = os.read(ours, 1 << 16)
            except BlockingIOError:
                more = b""
            os.write(ours, b"\x1b[1;1R" * more.count(b"\x1b[6n"))  # where the cursor is
            drawn.extend(more)
            return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", " ", drawn.decode(errors="replace"))

        return process, screen

    def test_monitor_shows_the_built_in_set_by_default(self):
        self.launch()
        _, screen = self.monitor()
        self.wait_until(lambda: all(title in screen() for title in TITLES))
        self.assertRegex(screen(), r"\[System.Runtime\]")
        self.assertNotIn("Queue Length", screen())

    def test_monitor_and_collect_follow_the_program_each_at_its_own_interval(self):
        self.launch()
        self.do("gauge", 4711)
        table = self.dir / "counters.csv"
        collect = self.start(COUNTERS, "collect", "-p", self.guest.pid, "--counters",
                             "Test-Shop,System.Runtime", "--refresh-interval", 2, "-o", table)
        self.wait_until(lambda: "ringtrace-count" in self.threads())
        _, screen = self.monitor("--counters", "test-shop")
        self.wait_until(lambda: re.search(r"Queue Length +4,711", screen()))
        self.assertEqual(self.tell("enabled"), 0, "nobody reads the program's events")
        counted = self.tell("count", 1000)
        self.wait_until(lambda: "6,711" in screen())
        self.finish(self.guest)
        self.finish(collect)

        values = {}
        for row in csv.DictReader(table.read_text().splitlines()):
            key = row["Provider"], row["Counter Name"], row["Counter Type"]
            values.setdefault(key, []).append(float(row["Mean/Increment"]))
        self.assertEqual(sum(values.pop(("Test-Shop", "Orders (orders / 2 sec)", "Rate"))), counted)
        self.assertEqual(values.pop(("Test-Shop", "Queue Length", "Metric"))[-1], 6711)
        self.assertEqual({name.split(" (Count")[0] for _, name, _ in values}, set(TITLES))


class LiveReader(StatefulCase):
    def next_event(self):
        # A reader that holds an event back would hang here.
        signal.signal(signal.SIGALRM, lambda *_: self.fail("the event never came"))
        signal.alarm(30)
        line = self.reader.stdout.readline()
        signal.alarm(0)
        return json.loads(line or self.fail(self.reader.stderr.read()))

    def test_state_and_the_tail_of_every_burst_arrive_unprompted(self):
        self.launch()
        self.reader = self.start("dotnet", LIVE, self.guest.pid, "Test-Shop", "mode", "a;b=c,d",
                                 "path", r'C:\new, "x"', stdin=subprocess.PIPE)
        for command in ENABLE, CAPTURE:
            fields = self.next_event()["fields"]
            self.assertEqual([fields[key] for key in ("command", "level", "keywords", "arguments")],
                             [command, 4, 1, r'[mode|a;b=c,d][path|C:\new, "x"]'])
        for size in range(8):
            self.do("emit", 10, size)
            self.assertEqual([self.next_event()["size"] for _ in range(10)], 10 * [2 + size])
        self.do("state", 9)
        *closing, summary = map(json.loads, self.finish(self.reader).stdout.splitlines())
        self.assertEqual([(row["fields"]["command"], row["fields"]["state"]) for row in closing],
                         [(CAPTURE, 9), (DISABLE, 9)])
        self.assertEqual(summary, {"lost": 0})
