"""The collector's /view shows what `report` finds in its store."""

import json
import os
import random
import re
import struct
from datetime import UTC, datetime, timedelta

import nettrace
from collecting import Collector, in_memory, name, segment
from harness import Case
from pages import PageData

MS = 10**6


def iso(date, ns):
    return f"{date + timedelta(seconds=ns // 10**9):%FT%T}.{ns % 10**9:09}Z"


def sender_segment(keys, date, start, clock):
    """It starts `start` ns after `date`, which its header cuts to the millisecond."""
    trace, date = nettrace.Trace(keys), date + timedelta(milliseconds=start // MS)
    trace.data = bytearray(trace.data)
    struct.pack_into("<8hq", trace.data, 24, date.year, date.month, 0, date.day, date.hour,
                     date.minute, date.second, date.microsecond // 1000, nettrace.START + clock)
    trace.time = clock
    return trace


class View(Case):
    def send(self, collector, rng, host, date, unit, lead):
        """A stream with loss, of which some segments never arrive. Returns its samples' times."""
        hz, start = rng.choice([99, 99, 999]), rng.randrange(3000 * unit)
        boot, before, times = rng.randrange(10**12), 0, []
        for number in range(1, rng.randint(2, 6)):
            length = rng.randrange(100 * unit, 1500 * unit)
            trace = sender_segment(
                [("ringtrace.Host", host), ("ringtrace.Stream", host), ("ringtrace.Before", str(before)),
                 ("ringtrace.Segment", str(number)), ("ringtrace.SampleHz", str(hz))],
                date, start, boot + start)
            trace.process("p")
            trace.mapping(1, 0x1000, 0x2000, "/bin/p", [(0x1000, 0x1100, host)])
            offsets, before = sorted(rng.sample(range(MS, length), rng.randint(1, 15))), before + 3
            for offset in offsets:
                lost, time = rng.choice([0, 0, 0, 5]), boot + start + offset
                trace.thread_sample(2, stack=[0x1010], time=time)
                trace.event("Test", "tick", time=time, lost=lost)
                before += 2 + lost
            if rng.random() < 0.8:
                self.assertEqual(collector.put(name(number, host, host), trace.end()), 201)
                arrival = date.timestamp() + (start + length) / 1e9 - lead
                os.utime(collector.store / name(number, host, host), (arrival, arrival))
                times += [start // MS * MS + offset for offset in offsets]
            start += length
        return times

    def compare(self, collector, date, bounds, times):
        query = "".join(f"&{key}={iso(date, ns)}" for key, ns in bounds.items())
        reply = collector.get("/view?program=p" + query)
        samples = sum(bounds.get("from", 0) <= time < bounds.get("to", 2**63) for time in times)
        if reply.status == 404 and not samples:
            return
        self.assertEqual(reply.status, 200, query)
        flags = [collector.store, *(f"--{key}={iso(date, ns)}" for key, ns in bounds.items())]
        page = PageData(reply.text)
        info = json.loads(self.ringtrace("info", "--json", *flags).stdout)
        rows = re.findall(r"% +([\d,]+)  p +(\S+)\n", self.ringtrace("report", *flags).stdout)
        self.assertEqual(page.own, {host: int(own.replace(",", "")) for own, host in rows}, query)
        self.assertEqual((page.samples, page.events["tick"], info["samples"], page.lost),
                         (samples, samples, samples, info["lost"]), query)

    def test_totals_equal_those_of_report_for_any_range_and_any_overlap(self):
        date = datetime(2025, 12, 31, 23, 59, 57, tzinfo=UTC)
        # Segments last about a second or a quarter of an hour, and senders' clocks may be far off.
        for seed, (unit, lead) in enumerate([(MS, 0), (MS, 3600), (1000 * MS, 0), (1000 * MS, -86400),
                                             (150 * MS, 3600)]):
            with self.subTest(seed=seed):
                rng = random.Random(seed)
                collector = Collector(self, store=in_memory(self))
                times = [time for n in range(rng.randint(4, 10))
                         for time in self.send(collector, rng, f"host{n}", date, unit, lead)]
                for _ in range(12):
                    edges = {rng.choice([rng.randrange(8000 * unit), rng.choice(times) + rng.randint(0, 1)])
                             for _ in "ab"}
                    bounds = dict(zip(rng.choice([("from", "to")] * 3 + [("from",), ("to",)]),
                                      sorted(edges)))
                    self.compare(collector, date, bounds, times)

    def test_a_long_segment_of_a_sender_whose_clock_leads(self):
        collector, date = Collector(self), datetime.now(UTC).replace(microsecond=0)
        hour = 3600 * 10**9
        for number in 1, 2:
            trace = sender_segment([], date, number * hour, number * hour)
            trace.event("Test", "tick", time=(number + 1) * hour - 1)
            collector.put(name(number), trace.end())
        page = PageData(collector.get(f"/view?program=p&from={iso(date, hour * 3 // 2)}").text)
        self.assertEqual(page.events, {"tick": 2})

    def test_what_it_cannot_honour_is_refused(self):
        collector = Collector(self)
        collector.put(name(), segment())
        for query, message in [
                ("pid=7", "no other parameter"), ("From=2024-02-29", "no other parameter"),
                ("arguments", "no other parameter"), ("host=h&host=g", "at most once"),
                ("from=2026-11-31", "exists"), ("to=2025-02-29T10:00", "exists"),
                ("from=24-02-29", "such as"), ("to=07:28", "such as")]:
            reply = collector.get("/view?program=p&" + query)
            self.assertEqual(reply.status, 400, query)
            self.assertIn(message, reply.text)
        self.assertEqual(collector.get("/view?program=p&&host=&from=2024-02-29&").status, 200)
