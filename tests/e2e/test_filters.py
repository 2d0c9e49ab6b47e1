"""Parts of a trace, and several files as one."""

import json
import random
import resource
import struct
import subprocess

from harness import Case
from nettrace import START, Trace

MS = 10**6
HEADER = 24  # the offset of a trace's date, which its clock follows


def moved(trace, date, clock=0):
    """As if its header had been written so many ms later by the date, and by the clock."""
    data = bytearray(trace.end())
    minute, ms = divmod(30 * 60_000 + 250 + date, 60_000)
    struct.pack_into("<3hq", data, HEADER + 10, minute, *divmod(ms, 1000), START + clock * MS)
    return data


def segment(start, times, name="shop", date=None, **options):
    """Starts at @start ms on the clock, and has a sample at each of @times."""
    trace = Trace()
    trace.time = start * MS - 1000
    trace.process(name)
    trace.mapping(1, 0x1000, 0x2000, "/bin/x", [(0x1000, 0x1100, f"in_{name}")])
    for time in times:
        trace.event("Universal.Events", "cpu", b"\1", stack=[0x1000], time=time * MS, **options)
    return moved(trace, start if date is None else date, start)


class Filtering(Case):
    def rows(self, *arguments, **options):
        text = self.ringtrace("dump", "--json", *arguments, **options).stdout
        return list(map(json.loads, text.splitlines()))

    def summary(self, *arguments, **options):
        return json.loads(self.ringtrace("info", "--json", *arguments, **options).stdout)

    def write(self, **files):
        for name, data in files.items():
            (self.dir / name).write_bytes(data)


class Filters(Filtering):
    def test_every_command_takes_the_same_part(self):
        chance, trace = random.Random(5), Trace()
        for pid in 10, 20, 30:
            trace.process(f"p{pid}", pid)
            trace.mapping(pid, 0x1000, 0x2000, "/bin/x", [(0x1000, 0x1100, "f")], pid=pid)
        for time in range(1, 200):
            pid = chance.choice([10, 20, 30])
            provider, name = chance.choice([("Universal.Events", "cpu"), ("Acme-A", "a"), ("B", "b")])
            trace.event(provider, name, b"\1", pid=pid, tid=pid + chance.randrange(2),
                        stack=[0x1000], time=time * MS)
        self.trace.write_bytes(trace.end())
        everything = self.dump()
        for flags, keeps in {
                "--from 50ms": lambda row: row["time_ns"] >= 50 * MS,
                "--to 0.05": lambda row: row["time_ns"] < 50 * MS,
                "--from 0.1s --to +20ms": lambda row: 100 * MS <= row["time_ns"] < 120 * MS,
                "--pid 10,30": lambda row: row["pid"] != 20,
                "-t 11 --tid 20": lambda row: row["tid"] in (11, 20),
                "--providers acme-* --providers Universal.Events":
                    lambda row: row["event"] in ("a", "cpu"),
                "-p 20 --from 99ms --providers *.events":
                    lambda row: (row["pid"], row["event"]) == (20, "cpu") and row["time_ns"] >= 99 * MS,
        }.items():
            with self.subTest(flags):
                call, kept = [self.trace, *flags.split()], list(filter(keeps, everything))
                pids = [row["pid"] for row in kept if row["event"] == "cpu"]
                self.assertEqual(self.rows(*call), kept)
                self.assertEqual(self.summary(*call)["events"], len(kept))
                self.assertRegex(self.ringtrace("report", *call).stdout, rf"^{len(pids)} CPU sample")
                self.assertEqual(self.ringtrace("convert", "-f", "folded", *call).stdout, "".join(
                    f"p{pid};f {pids.count(pid)}\n" for pid in sorted(set(pids))))

    def test_times_as_people_type_them(self):
        trace, time = Trace(), 90_500_000_000
        for ns in time - 1, time:
            trace.event("P", "e", time=ns)
        self.trace.write_bytes(trace.end())
        for typed in ["90.5", " 90.500000000 ", "90.5000000000000000001", "90.5S", "90500 ms", "90500000us", "90500000µs",
                      "90500000000ns", "1m30.5s", "1 min 30 s 500 ms", "1m30.5", "1:30.5", "90.5:", "0m:90.5",
                      "0:01:30.5", "0:0:1:30.5", "+90.5s", "2024-03-01T00:01:28.750Z", "2024-03-01 00:01:28.75 UTC",
                      "2024-03-01T01:01:28.75+01:00", "2024-02-29T19:01:28.75"]:
            rows = self.rows(self.trace, "--from", typed, env={"TZ": "EST5"})
            self.assertEqual([row["time_ns"] for row in rows], [time], typed)
        self.assertEqual(len(self.rows(self.trace, "--from", "2020-01-01", "--to", "2030-01-01")), 2)
        self.assertEqual(self.rows(self.trace, "--to", "2024-02-29T23:59:58.251Z"), [])

    def test_wrong_filters(self):
        for flags, message in [
                *((["--from", typed], "such as 1.5s") for typed in
                  ["", "soon", "-1", "1e3", "0x10", "nan", "5 parsecs", "1s1m", "1:2:3:4:5", ":", "1::2", "1.2.3",
                   "9" * 30, "2024-13-01", "2024-03-01T10:00 Mars"]),
                (["--from", "2", "--to", "1"], "later than --from"), (["--to", "+0"], "later than"),
                (["--pid", "shop"], "takes numbers"), (["--tid", "-1"], "takes numbers"),
                (["--pid", ",".join(["1"] * 257)], "at most 256"),
                (["--providers", "A:xyz"], "hexadecimal")]:
            self.assertIn(message, self.ringtrace("dump", "x", *flags, status=2).stderr, flags)

    def test_info_does_not_call_complete_what_it_has_not_read(self):
        self.write(a=segment(0, [1, 2, 3]))
        self.assertIn(", complete\n", self.ringtrace("info", "a").stdout)
        self.assertIn(", sound up to --to\n", self.ringtrace("info", "a", "--to", "2ms").stdout)

    def test_a_subset_keeps_later_names_only_of_a_writer_that_names_late(self):
        for keys, duration in [([("ringtrace.Version", "1")], 1 * MS), ([], 9 * MS),
                               ([("ringtrace.Version", "1"), ("ringtrace.LateNames", "1")], 9 * MS)]:
            trace = Trace(keys)
            trace.event("Acme", "early", time=1 * MS)
            trace.time = 9 * MS - 1000
            trace.process("late")
            self.write(a=trace.end())
            self.ringtrace("convert", "a", "--to", "2ms", "-o", "part.nettrace")
            self.assertEqual(self.summary("part.nettrace")["duration_ns"], duration, keys)

    def test_zstd_that_is_cut_early_is_not_called_empty(self):
        packed = subprocess.check_output(["zstd"], input=segment(0, range(1, 100)))
        self.write(cut=packed[:len(packed) // 2], empty=subprocess.check_output(["zstd"], input=b""))
        self.assertIn("zstd data is cut", self.ringtrace("info", "cut", status=1).stderr)
        self.assertIn("is empty", self.ringtrace("info", "empty", status=1).stderr)

    def test_an_empty_part_is_explained(self):
        self.write(a=segment(0, [1]))
        result = self.ringtrace("report", "a", "--pid", "7")
        self.assertIn("no CPU samples that pass the filters", result.stdout)
        self.assertIn("no event passes the filters", result.stderr)

    def test_loss_belongs_to_its_time(self):
        trace = Trace()
        for time, lost in (1, 0), (2, 3), (3, 0), (4, 40), (5, 0):
            trace.event("P", "e", time=time * MS, lost=lost)
        self.trace.write_bytes(trace.end())
        for flags, lost in {"": 43, "--to 3.5ms": 3, "--from 2.5ms": 40, "--from 4.5ms": 0,
                            "--pid 99": 43}.items():
            self.assertEqual(self.summary(self.trace, *flags.split())["lost"], lost, flags)
            piped = self.start("cat", self.trace).stdout
            self.assertEqual(self.summary("-", *flags.split(), stdin=piped)["lost"], lost, flags)


class Merging(Filtering):
    def samples(self, *arguments):
        return [(row["time_ns"] / MS, row["file"], *row["stack"])
                for row in self.rows(*arguments, "--providers", "Universal.Events")]

    def test_one_machine_goes_by_its_clock_and_each_file_by_its_names(self):
        self.write(a=segment(0, [10, 30], "one"), b=segment(5, [20, 30], "two", date=8))
        self.assertEqual(self.samples("b", "a"), [
            (10, "a", "in_one"), (20, "b", "in_two"), (30, "b", "in_two"), (30, "a", "in_one")])
        self.assertEqual(self.samples("a", "b", "--from", "15ms", "--to", "25ms"),
                         [(20, "b", "in_two")])
        summary = self.summary("b", "a")
        self.assertEqual([summary[key] for key in ("files", "samples", "start_ns", "duration_ns")],
                         [2, 4, START, 30 * MS])

    def test_two_machines_go_by_the_date(self):
        self.write(a=segment(0, [10, 30], "one"), b=segment(9000, [9005], "two", date=15))
        self.assertEqual(self.samples("a", "b"),
                         [(10, "a", "in_one"), (20, "b", "in_two"), (30, "a", "in_one")])

    def test_the_pids_of_two_machines_stay_apart(self):
        def pids(*headers):
            for name, (keys, date) in zip("ab", headers):
                trace = Trace(keys.items())
                trace.event("P", "e")
                self.write(**{name: moved(trace, date)})
            self.ringtrace("convert", "a", "b", "-o", "both.nettrace")
            return len({row["pid"] for row in self.rows("both.nettrace")})

        stream = {"ringtrace.Stream": "s"}
        self.assertEqual([pids(({}, 0), ({}, 3)), pids(({}, 0), ({}, 500)),
                          pids(({"ringtrace.Host": "a"}, 0), ({"ringtrace.Host": "b"}, 0)),
                          pids((stream, 0), (stream, 500))], [1, 2, 2, 1])

    def test_a_folder_of_more_segments_than_descriptors(self):
        (self.dir / "store/host/.incoming").mkdir(parents=True)
        self.write(**{f"store/host/{n}.nettrace": segment(10 * n, [10 * n + 5]) for n in range(300)},
                   **{"store/host/.incoming/0.nettrace": b"half", "store/notes.txt": b"no trace",
                      "store/host/300.nettrace": b""})
        result = self.ringtrace("convert", "store", "-f", "folded", preexec_fn=lambda:
                                resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16)))
        self.assertEqual(result.stdout, "shop;in_shop 300\n")
        self.assertRegex(result.stderr, r"\A.*300.nettrace: the file is empty; it is left out\n\Z")
        self.assertEqual([time for time, *_ in self.samples("store", "--from", "1", "--to", "+25ms")],
                         [1005, 1015])

    def test_a_bad_file_spoils_only_itself(self):
        self.write(a=segment(0, [10]), b=segment(0, [5, 20])[:-9], c=segment(0, [30]) + b"x")
        result = self.ringtrace("report", "a", "b", "c", status=1)
        self.assertRegex(result.stdout, "^3 CPU samples\nThe trace is incomplete")
        self.assertRegex(result.stderr, "b: cut at offset .*\n.*c: damaged at offset")
        self.assertEqual(self.ringtrace("report", "a", "missing", status=1).stdout, "")
        self.assertIn("only once", self.ringtrace(
            "report", "-", "-", stdin=self.start("cat", "a").stdout, status=1).stderr)
