"""Files and programs of each release, from tests/compat. The files never change."""

import json
import os
import re
import shutil

from collecting import Collector, needs_links, new_network, zstd
from harness import BUILD, RINGTRACE, ROOT, Case, heavy

KEPT = ROOT / "tests" / "compat"
RELEASES = sorted(KEPT.glob("*.*.*"), key=lambda path: [*map(int, path.name.split("."))])
FIRST, SECOND, *_ = RELEASES
SANITIZE = os.environ.get("SANITIZE")
# What 0.1.0/program.c writes.
EVENTS = [
    ("begin", {}),
    ("numbers", {"a": -2**7, "b": -2**15, "c": -2**31, "d": -2**63, "e": 2**8 - 1, "f": 2**16 - 1,
                 "g": 2**32 - 1, "h": 2**64 - 1, "x": 1.5, "y": -0.25, "yes": True, "at": 0x1234}),
    ("text", {"name": "Zoë 東京 🦀", "id": "33323130-3534-3736-3839-616263646566"}),
    ("arrays", {"raw": [0, 255], "a": [-1, 1], "b": [-2, 2], "c": [-3, 3], "d": [-4, 4], "e": [5, 6],
                "f": [7, 8], "g": [9, 10], "h": [11, 12], "x": [0.5, -1.5], "y": [0.25, -2.5]}),
    ("end", {}),
]


def unpacked(path):
    return zstd(path.read_bytes(), "-d")


class Compat(Case):
    def assert_events(self, path=None):
        rows = self.dump(path, "Compat")
        self.assertEqual([(row["event"], row["fields"]) for row in rows], EVENTS)
        self.assertEqual(self.info(path)["lost"], 3)
        return rows

    def assert_steps(self, path, count):
        self.assertEqual([row["fields"]["n"] for row in self.dump(path) if row["event"] == "step"],
                         list(range(count)))


class Files(Compat):
    def unpack(self, path):
        (self.dir / path.stem).write_bytes(unpacked(path))
        return path.stem

    def test_traces_read_as_their_release_read_them(self):
        expectations = sorted(KEPT.glob("*/*.json.zst"))
        self.assertGreaterEqual(len(expectations), 4)
        for path in expectations:
            traces = sorted(map(self.unpack,
                                path.parent.glob(path.name.replace(".json", "*.nettrace"))))
            now = "".join(self.ringtrace(command, "--json", *traces).stdout
                          for command in ("info", "dump"))
            for old, new in zip(map(json.loads, unpacked(path).splitlines()),
                                map(json.loads, now.splitlines()), strict=True):
                self.assertEqual(old, {key: new.get(key) for key in old}, path)

    def test_events_samples_and_loss(self):
        for release in RELEASES:
            trace = release / "events.nettrace.zst"
            self.assertEqual(self.assert_events(trace)[2]["stack"][:2], ["emit_all", "main"])
            stacks = self.folded(trace)
            self.assertEqual(max(stacks, key=stacks.get)[-3:], ("main", "emit_all", "spin"))

    def test_spans_and_rotated_files(self):
        for release in RELEASES[1:]:
            report = self.ringtrace("report", "--spans", release / "spans.nettrace.zst").stdout
            self.assertRegex(report, r"(?s)request.*query")
            pair = sorted(release.glob("rotated.*.nettrace.zst"))
            self.assertEqual(len(pair), 2)
            self.ringtrace("convert", *pair, "-o", self.trace)
            self.assert_steps(self.trace, 600)

    def test_a_ring_file_gives_what_its_trace_lacks(self):
        for release in RELEASES[1:]:
            (rings,), cut = release.glob("*.rings.zst"), release / "killed.nettrace.zst"
            self.unpack(rings)
            self.assert_steps(cut, 50)
            self.ringtrace("recover", cut, "--ring-dir", self.dir, "-o", self.trace)
            self.assert_steps(self.trace, 100)
            self.assertEqual(self.info()["lost"], 0)

    @needs_links
    def test_a_segment_that_waits_in_the_spool_is_sent(self):
        """Its name holds a hash of the URL, so the port is fixed and the network is the test's."""
        network = new_network(self)
        collector = Collector(self, listen="127.0.0.1:4780", wrapper=network)
        for release in RELEASES[1:]:
            (segment,) = release.glob("to-*")
            shutil.copy(segment, self.dir)
            self.call(*network, RINGTRACE, "record", "-F", 0, "-o", collector.url, "--spool-dir",
                      self.dir, "true")
            self.assertEqual(list(self.dir.glob("to-*")), [])
            self.assert_steps(collector.store / "example" / "spans", 100)
            shutil.rmtree(collector.store / "example")
        collector.stop()

    @heavy
    def test_they_name_no_real_host_or_folder(self):
        for path in KEPT.glob("*/*.nettrace.zst"):
            text = self.ringtrace("dump", "--json", path).stdout
            self.assertLessEqual(set(re.findall(r'"(/\w+/\w+)', text)), {"/opt/bin", "/usr/lib"})
            self.assertEqual(self.info(path)["header"].get("ringtrace.Host", "example"), "example")


class Programs(Compat):
    def build(self, release):
        """The release's program, with today's header."""
        self.call("cc", "-O1", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/user/include",
                  *[f"-fsanitize={SANITIZE}"] * bool(SANITIZE), release / "program.c",
                  f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lringtrace", "-lringtrace-reader")
        return "./a.out"

    @heavy
    def test_a_program_of_0_1(self):
        program = self.build(FIRST)
        self.call(program, env={"RINGTRACE_OUTPUT": self.trace})
        self.assertEqual(self.assert_events()[2]["stack"][:2], ["emit_all", "main"])
        self.ringtrace("record", "-F", 0, program)
        self.assert_events()
        stats = self.call(program, self.trace).stdout
        self.assert_events()
        self.assertEqual(stats, "{events} {samples} {lost} {bytes}\n".format(**self.info()))

    @heavy
    def test_a_program_of_0_2(self):
        program = self.build(SECOND)
        heard = self.call(program, env={"RINGTRACE_OUTPUT": self.trace}).stdout
        self.assertEqual(heard, "Compat/step id=1 level=4 keywords=1 depth=0 size=16 "
                                "n=2 text=heard")
        self.assertEqual(self.essence(self.trace), self.essence(SECOND / "spans.nettrace.zst"))

    def essence(self, trace):
        """The program's own rows, without what differs from run to run."""
        varying = {"DurationNs", "IntervalSec", "address", "block"}
        rows = [(row["event"], row.get("labels", {}).get("TraceId"), "related_activity_id" in row,
                 {key: value for key, value in row["fields"].get("Payload", row["fields"]).items()
                  if key not in varying})
                for row in self.dump(trace) if row["provider"] == "Compat" or row["event"] == "Alloc"]
        self.assertGreater(len(rows), 12)
        return sorted(rows, key=str)
