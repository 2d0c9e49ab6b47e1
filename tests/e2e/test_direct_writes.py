"""A steady flow goes to its file past the page cache, and the file is as good as any."""

import ctypes
import json
import mmap
import os
import random
import resource

from confined import CONFINED, ConfinedCase
from harness import IO_URING, heavy, needs_admin

COUNT = 600000


class Flood(ConfinedCase):
    def variables(self, **more):
        return super().variables(on_full="wait:60s", **more)

    def totals(self, *paths):
        """The reader checks each block, so a hole or a stale page shows as damage."""
        info = json.loads(self.ringtrace("info", "--json", *paths).stdout.splitlines()[-1])
        return info["providers"]["Confined"]["step"], info["lost"]

    def cached(self):
        """The share of the trace's pages that are in the page cache."""
        with self.trace.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as view:
            pages = ctypes.create_string_buffer(-(-len(view) // mmap.PAGESIZE))
            self.assertEqual(ctypes.CDLL(None).mincore(ctypes.byref(ctypes.c_char.from_buffer(view)),
                                                       ctypes.c_size_t(len(view)), pages), 0)
        return sum(page & 1 for page in pages.raw) / len(pages)

    def takes_direct_writes(self):
        if self.call("stat", "-fc", "%T", ".").stdout.strip() not in ("ext2/ext3", "xfs"):
            return False
        os.close(os.open(self.dir / "probe", os.O_CREAT | os.O_WRONLY | os.O_DIRECT))
        return IO_URING

    def test_some_of_a_flow_is_not_cached_where_the_file_system_allows_that(self):
        """On a busy machine a flow may stay thin, or come as one backlog, so it has several tries."""
        def bypasses():
            self.run_steps(*["steps=20000", "sleep=1"] * 30, "sleep=100")
            cached = self.cached()
            self.assertEqual(self.totals(self.trace), (COUNT, 0))
            return cached < 0.9 or not self.takes_direct_writes()

        self.wait_until(bypasses)

    def test_a_flush_is_not_held_back_and_the_file_reads_while_it_grows(self):
        self.begin("init", *["steps=150000", "flush", "wait"] * 3, env=self.variables())
        for round_ in 1, 2, 3:
            self.assertEqual(self.totals(self.trace), (150000 * round_, 0))
            self.go_on()
            self.process.stdout.readline()

    def test_the_end_of_a_flow_arrives_unasked(self):
        self.begin("init", f"steps={COUNT}", "wait", env=self.variables())
        self.wait_until(lambda: self.trace.stat().st_size > COUNT
                        and self.totals(self.trace) == (COUNT, 0))

    @heavy
    def test_a_kill_at_any_moment_leaves_every_event(self):
        chance = random.Random(14)
        for variables in [{}, {"rotate": "3MB"}] * 3:
            count = chance.randrange(COUNT // 2, COUNT)
            self.run_steps(f"steps={count}", f"sleep={chance.randrange(3)}", "signal=9", status=-9,
                           **variables)
            self.wait_until(lambda: not self.holders())
            self.assertEqual(self.totals(*self.traces()), (count, 0))
            for path in self.traces():
                path.unlink()

    def test_a_limit_in_the_midst_of_a_page(self):
        limit = 3000001
        self.call(CONFINED, "init", *["steps=20000", "sleep=1"] * 30, env=self.variables(),
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
        self.assertIn(limit - self.trace.stat().st_size, range(200000))
        self.assertEqual(sum(self.totals(self.trace)), COUNT + 1)  # it tells its state at exit

    @needs_admin
    def test_a_file_system_that_refuses(self):
        (self.dir / "disk").mkdir()
        script = 'mount -t ramfs none disk && "$@" && cp disk/t trace.nettrace'
        self.run_steps(f"steps={COUNT}", output="disk/t",
                       before=["unshare", "--mount", "sh", "-c", script, "sh"])
        self.assertEqual(self.totals(self.trace), (COUNT, 0))
