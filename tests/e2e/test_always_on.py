"""The parts of a production set-up together: real senders, the real collector and its page."""

import random
import time

from collecting import Collector, in_memory
from harness import RINGTRACE, SLOWER, needs_bpf, program
from steady import Steady, numbers
from uploading import UploadCase


class AlwaysOn(UploadCase):
    @needs_bpf
    def test_a_file_an_upload_and_a_stream_get_the_same_named_samples(self):
        uploads, live = (Collector(self, store=in_memory(self)) for _ in range(2))
        (self.dir / "files").mkdir()
        self.ringtrace("record", "-F", 499, "--rotate", "150ms", "-o", "files/t.nettrace", "-o",
                       uploads.url, "-o", f"tcp://127.0.0.1:{live.port}", "--spool-dir", self.spool,
                       program("hot"), "-m", 600 * SLOWER)
        stacks = self.folded("files")
        self.assertEqual([self.folded(uploads.store), self.folded(live.store)], [stacks] * 2)

        def hot(stacks):
            return sum(count for stack, count in stacks.items() if stack[-1] == "hot_three")

        for collector in uploads, live:
            alone = [hot(self.folded(collector.store / path)) for path in collector.files()
                     if self.info(collector.store / path)["samples"]]
            self.assertGreater(len(alone), 1)
            self.assertEqual(sum(alone), hot(stacks))
            self.assertEqual(collector.get("/view?program=hot").status, 200)

    def test_recorders_that_are_killed_at_random_store_each_event_once(self):
        dice, collector = random.Random(6), Collector(self, store=in_memory(self))
        record = RINGTRACE, "record", "-F", 0, "-o", collector.url, "--spool-dir", self.spool
        for count in range(1, 5):
            steady = Steady(self, rate=20000, wrapper=(*record, "--rotate", "100ms"))
            self.wait_until(lambda: len(list(collector.store.glob("*/steady/*"))) == count)
            time.sleep(dice.uniform(0, 0.2))
            steady.process.kill()
            steady.process.stdin.close()
            steady.process.wait()
        self.call(*record, "true")
        self.assertEqual([path for path in self.spooled() if path.stat().st_size], [])
        for stream in collector.store.glob("*/steady/*"):
            stored = numbers(self, stream)
            self.assertEqual(stored, list(range(len(stored))))
