"""--keep bounds what a program and its children write together."""

import contextlib
import ctypes
import os
import struct
import subprocess

from harness import Case, forks_beside_a_flusher, program
from steady import Steady

IN_OPEN = 0x20


class Family(Case):
    def setUp(self):
        super().setUp()
        self.out = self.dir / "out"
        self.out.mkdir()

    def family(self, *arguments, **variables):
        """Returns once the children have ended, while their parent runs."""
        env = {"output": "out/t.nettrace", "rotate": "1h", **variables}
        parent = self.start(program("family"), *arguments, stdin=subprocess.PIPE,
                            env={f"RINGTRACE_{name.upper()}": value for name, value in env.items()})
        self.assertEqual(parent.stdout.readline(), "ended\n")
        return parent

    def sizes(self):
        found = []
        for path in self.out.glob("t*"):
            with contextlib.suppress(FileNotFoundError):
                found.append(path.stat().st_size)
        return found

    @forks_beside_a_flusher
    def test_workers_share_a_size(self):
        parent = self.family(8, 8, 60000, keep="512KB")
        self.assertLess(sum(self.sizes()), 600 << 10)
        self.assertEqual(self.info(self.out)["lost"], 0)  # the ledger is no trace to a reader
        self.finish(parent)
        self.assertIn(sum(self.sizes()) >> 10, range(256, 513))
        self.assertEqual(list(self.out.glob(".*")), [])

    @forks_beside_a_flusher
    def test_children_share_a_count_however_they_end(self):
        for ending in (), ("kill",):
            parent = self.family(60, 1, 10, *ending, keep=10)
            self.wait_until(lambda: len(self.sizes()) <= 11)
            self.finish(parent)
            self.wait_until(lambda: len(self.sizes()) == 10)

    @forks_beside_a_flusher
    def test_a_child_does_not_open_all_its_siblings_files(self):
        libc = ctypes.CDLL(None)
        watch = self.enterContext(open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0))
        libc.inotify_add_watch(watch.fileno(), bytes(self.out), IN_OPEN)
        self.finish(self.family(200, 4, 10, keep=100))
        events, opens = watch.read(1 << 20), 0
        while events:
            events, opens = events[16 + struct.unpack_from("I", events, 12)[0]:], opens + 1
        self.assertIn(opens, range(200, 200 * 10))
        self.assertEqual(len(self.sizes()), 100)

    def test_writers_that_are_no_kin_cut_their_segments_to_fit_together(self):
        writers = [Steady(self, "out/t.nettrace", rotate="1h", keep="256KB") for _ in range(4)]
        for writer in writers:
            writer.ask(10000)
        self.wait_until(lambda: sum(self.sizes()) <= 256 << 10)
        self.assertLess(max(self.sizes()), 64 << 10)

    def test_a_ledger_that_is_damaged_or_not_ours_deletes_nothing_else(self):
        (self.dir / "notes").write_text("mine")
        writer = Steady(self, "out/t.nettrace", rotate="16KB", keep=2)
        (ledger,) = self.out.glob(".*")
        ledger.write_bytes(b"\xff" * 1000)
        writer.ask(10000)
        self.assertEqual(len(self.sizes()), 2)
        ledger.unlink()
        ledger.symlink_to(self.dir / "notes")
        writer.ask(10000)
        writer.end()
        self.assertEqual((len(self.sizes()), (self.dir / "notes").read_text()), (2, "mine"))
