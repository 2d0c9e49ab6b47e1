"""Several segments are read as one trace."""

import json
import os
import shutil
import subprocess

from doomed import DoomedCase
from nettrace import Trace

COUNT = 8000


class SegmentReading(DoomedCase):
    def setUp(self):
        super().setUp()
        self.folder = self.dir / "segments"
        self.folder.mkdir()
        self.doom(f"steps={COUNT}", status=0, output=self.folder / "t.nettrace", rotate="16kb",
                  on_full="wait:60s")
        self.files = sorted(self.folder.iterdir())
        self.assertGreater(len(self.files), 6)

    def summary(self, *arguments):
        done = self.ringtrace("info", "--json", *arguments)
        return json.loads(done.stdout), done.stderr

    def test_files_in_any_order_and_a_nested_store(self):
        self.assert_run(self.steps(*reversed(self.files))[0], 1, COUNT)
        store = self.folder / "host" / "program" / "stream"
        store.mkdir(parents=True)
        for path in self.files[1::2]:
            subprocess.run(["zstd", "-q", "--rm", path, "-o", store / f"{path.name}.zst"], check=True)
        self.assert_run(self.steps(self.folder)[0], 1, COUNT)
        info, said = self.summary(self.folder)
        self.assertEqual((info["lost"], info["complete"], said), (0, True, ""))

    def test_missing_segments_are_loss_in_every_command(self):
        total = self.summary(self.folder)[0]["events"]
        for index in (1, 3, 4):
            self.files[index].unlink()
        info, said = self.summary(self.folder)
        self.assertEqual((info["events"] + info["lost"], info["missing_segments"]), (total, 3))
        self.assertRegex(said, "(?s)segment 2 is missing.*segments 4 to 5 are missing")
        self.assertNotIn("--buffer-mb", said)
        self.assertEqual(self.ringtrace("dump", self.folder).stderr, said)
        self.ringtrace("convert", self.folder, "--format", "nettrace", "-o", self.trace)
        self.assertEqual(self.info()["lost"], info["lost"])

    def test_a_gap_outside_the_range_is_not_counted(self):
        self.files[2].unlink()
        starts = [self.info(self.files[i])["start_ns"] for i in (0, 1, 4)]
        for flag, start in (("--to", starts[1]), ("--from", starts[2])):
            self.assertEqual(self.summary(flag, f"{start - starts[0]}ns", self.folder)[0]["lost"], 0)

    def test_the_missing_end_of_a_segment_is_loss(self):
        total = self.summary(self.folder)[0]["events"]
        os.truncate(self.files[2], 5000)
        info, said = self.summary(self.folder)
        self.assertEqual(info["events"] + info["lost"], total)
        self.assertIn("its end is missing", said)
        self.ringtrace("recover", self.files[2], "-o", self.files[2])
        info = self.summary(self.folder)[0]
        self.assertEqual(info["events"] + info["lost"], total)

    def test_deleted_earlier_segments_are_said_and_are_no_loss(self):
        info, said = self.summary(*self.files[2:])
        self.assertEqual((info["lost"], info["earlier_segments"]), (0, 2))
        self.assertIn("2 earlier segments", said)

    def test_a_lost_start_is_loss_once_in_a_copy_too(self):
        trace = Trace(keys=[("ringtrace.Stream", "ab"), ("ringtrace.Segment", "2"),
                            ("ringtrace.Before", "7"), ("ringtrace.Earlier", "absent")])
        trace.event("P", "e")
        (self.dir / "late").write_bytes(trace.end())
        self.ringtrace("convert", "late", "--format", "nettrace", "-o", "copy")
        self.assertEqual([self.summary(name)[0]["lost"] for name in ("late", "copy")], [7, 7])

    def test_a_segment_counts_once_by_its_fullest_copy(self):
        shutil.copy(self.files[1], self.folder / "z.nettrace")
        os.truncate(self.files[1], 5000)
        self.assert_run(self.steps(self.folder, self.files[0])[0], 1, COUNT)
        self.assertIn("2 files are left out", self.summary(self.folder, self.files[0])[1])

    def test_two_parts_of_one_segment_are_both_read(self):
        middle = f"{self.info(self.files[1])['duration_ns'] // 2}ns"
        for flag in ("from", "to"):
            self.ringtrace("convert", self.files[1], f"--{flag}", middle, "--format", "nettrace", "-o", flag)
        self.assertEqual(self.steps("from", "to"), self.steps(self.files[1]))
