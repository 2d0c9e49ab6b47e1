"""An output called NAME.zst, with the zstd command as the judge of its frames."""

import json
import random
import re
import resource
from pathlib import Path

from confined import CONFINED, ConfinedCase
from harness import forks_beside_a_flusher, heavy, needs_admin, needs_bpf, plain_only, program

ENDINGS = {"shutdown": 0, "signal=9": -9, "_exit": 0, "exec=true": 0}
AT_EXIT = 1  # the event with which the program tells its state


class CompressedCase(ConfinedCase):
    def setUp(self):
        super().setUp()
        self.trace = self.dir / "trace.nettrace.zst"

    def variables(self, **more):
        return super().variables(**{"output": self.trace.name, "on_full": "wait:60s", **more})

    def traces(self):
        return sorted(self.dir.glob("trace*"))

    def clear(self):
        for path in self.traces():
            path.unlink()

    def unpacked(self, *paths):
        """Each as `zstd -d` gives it, which fails on plain bytes and on a frame that is cut."""
        folder = self.dir / "unpacked"
        folder.mkdir(exist_ok=True)
        paths = paths or self.traces()
        self.assertEqual({path.read_bytes()[:4] for path in paths}, {b"\x28\xb5\x2f\xfd"})
        self.call("zstd", "-qdf", "--no-pass-through", "--output-dir-flat", folder, *paths)
        return [folder / path.stem for path in paths]

    def assert_packed(self, count, *paths):
        paths = paths or self.traces()
        plain = self.unpacked(*paths)
        self.assert_whole(count, *plain)
        self.assertLess(sum(path.stat().st_size for path in paths),
                        sum(path.stat().st_size for path in plain) * 0.6)

    def totals(self, *paths):
        info = json.loads(self.ringtrace("info", "--json", *paths).stdout.splitlines()[-1])
        return sum(events.get("step", 0) for events in info["providers"].values()), info["lost"]

    def await_finisher(self):
        self.wait_until(lambda: not self.holders())


class Library(CompressedCase):
    def test_every_ending_leaves_all_events_compressed(self):
        """The sleep leaves events that have left the rings, and are in no frame yet."""
        for ending, status in ENDINGS.items():
            for variables in {}, {"disable": "io_uring"}, {"rotate": "16KB"}:
                with self.subTest(ending=ending, **variables):
                    self.run_steps("steps=5000", "flush", "steps=5000", "sleep=80", "steps=5000",
                                   ending, status=status, **variables)
                    self.await_finisher()
                    self.assert_packed(15000)
                    self.clear()

    def test_kills_at_random_moments_lose_and_repeat_nothing(self):
        chance = random.Random(14)
        for variables in [{}, {"rotate": "16KB"}] * 4:
            self.doom("threads=3", f"sleep={chance.randrange(70)}", "signal=9", **variables)
            self.await_finisher()
            steps = self.steps(*self.unpacked())
            for thread in 1, 2, 3:
                self.assertIn(len(steps[thread]) - self.emitted()[thread], (0, 1), variables)
                self.assert_run(steps[thread], 1, len(steps[thread]))
            self.clear()

    @heavy
    def test_a_kill_in_a_flood_of_several_frames(self):
        for count in 150000, 400000, 900000:
            self.run_steps(f"steps={count}", "signal=9", status=-9)
            self.await_finisher()
            self.assertEqual(self.totals(*self.unpacked(self.trace)), (count, 0))

    def test_it_reads_while_it_grows_with_or_without_a_flush(self):
        self.launch(env=self.settings())
        self.order("steps=100")
        self.order("flush")
        self.assert_run(self.steps(*self.unpacked())[0], 1, 100)
        self.order("steps=100")
        self.wait_until(lambda: self.totals(self.trace) == (200, 0))
        self.assert_run(self.steps(*self.unpacked())[0], 1, 200)

    def test_a_steady_flow_shares_frames(self):
        """However slow the machine is: a frame a second, and a few at the start and the end."""
        self.run_steps(*["steps=10", "sleep=55"] * 20)
        rows = self.dump()
        frames = re.search(r"Zstandard Frames: (\d+)", self.call("zstd", "-lv", self.trace).stdout)
        self.assertLessEqual(int(frames[1]), 7 + rows[-1]["time_ns"] // 10**9)

    @forks_beside_a_flusher
    def test_any_name_that_ends_so_and_its_children_and_its_successor(self):
        for name in "trace.zst", "trace.ZST\r":
            self.run_steps("steps=5", "child", "steps=5", "signal=9", output=name)
            self.await_finisher()
            child, parent = self.traces()
            self.assertRegex(child.name, r"^trace\.\d+\.nettrace\.zst$")
            self.assertEqual(parent.name, name.strip())
            self.assert_whole(10, *self.unpacked(child, parent.rename(self.dir / "trace.zst")))
            child.unlink()
            self.run_steps("steps=1", output="trace.zst")
            self.assertEqual([path.name for path in self.traces()], ["trace.zst", "trace.zst.old"])
            self.clear()

    def test_a_named_pipe(self):
        self.call("mkfifo", "pipe.zst")
        reader = self.start("zstd", "-qdc", "--no-pass-through", "-", text=False,
                            stdin=self.start("cat", "pipe.zst").stdout)
        self.run_steps("steps=500", "flush", "steps=500", output="pipe.zst")
        self.trace.write_bytes(self.finish(reader).stdout)
        self.assert_whole(1000)

    @plain_only("a sanitizer's runtime loads more")
    def test_only_such_an_output_loads_zstd(self):
        for name, more in ("trace.nettrace", set()), ("trace.nettrace.zst", {"libzstd"}):
            pid = self.begin("init", "steps=9", "flush", "wait", env=self.variables(output=name))
            loaded = set(re.findall(r"/(lib\w+)\.so", Path(f"/proc/{pid}/maps").read_text()))
            self.assertEqual(loaded, {"libc", "liburing", "libringtrace"} | more)

    def test_without_zstd_it_is_refused_and_no_file_is_made(self):
        (self.dir / "libzstd.so.1").write_text("no library")
        for variables in {}, {"rotate": "1h"}, {"flight": "1MB"}:
            said = self.call(CONFINED, "init", status=1,
                             env={**self.variables(**variables), "LD_LIBRARY_PATH": self.dir}).stderr
            self.assertIn("libzstd.so.1 cannot be loaded; install", said)
            self.assertEqual(self.traces(), [])


class Limits(CompressedCase):
    def test_rotation_and_retention_count_compressed_bytes(self):
        self.run_steps("steps=9", rotate="1h", output="trace.nettrace")
        self.run_steps("steps=300000", rotate="32KB", keep=3)
        plain, *packed = self.traces()
        self.assertEqual((plain.name, len(packed)), ("trace.0001.nettrace", 3))
        for path in packed[:-1]:
            self.assertIn(path.stat().st_size, range(24 << 10, 40 << 10))
        numbers = self.steps(*self.unpacked(*packed))[0]
        self.assert_run(numbers, numbers[0], 300000)
        self.run_steps("steps=1", rotate="32KB", keep=3)
        self.assertEqual(self.traces()[:-1], [plain, *packed[1:]])

    def test_a_file_that_cannot_grow_is_ended_and_counts_the_rest(self):
        for ending, status, more in ("signal=9", -9, 0), ("sleep=0", 0, AT_EXIT):
            steps = ["steps=2000", "sleep=1"] * 100
            self.call(CONFINED, "init", "steps=9", "flush", *steps, ending,
                      status=status, env=self.variables(),
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60000, 60000)))
            self.await_finisher()
            read, lost = self.totals(*self.unpacked())
            self.assertTrue(read and lost, (read, lost))
            self.assertEqual(read + lost, 200009 + more)
            self.clear()

    @needs_admin
    def test_a_full_disk(self):
        (self.dir / "disk").mkdir()
        script = 'mount -t tmpfs -o size=64k none disk && "$@" && cp disk/* .'
        for variables in {}, {"rotate": "16KB"}:
            self.run_steps("steps=9", "flush", "steps=300000", output="disk/trace.zst", **variables,
                           before=["unshare", "--mount", "sh", "-c", script, "sh"])
            read, lost = self.totals(*self.unpacked())
            self.assertTrue(read and lost, (read, lost))
            self.assertEqual(read + lost, 300009 + AT_EXIT)
            self.clear()


class Commands(CompressedCase):
    def test_a_recorder_that_is_killed_leaves_whole_frames(self):
        self.launch_recorded("-F", 0)
        self.order("steps=1000")
        self.wait_until(lambda: self.totals(self.trace) == (1000, 0))
        self.process.kill()
        self.process.wait()
        self.assert_run(self.steps(*self.unpacked())[0], 1, 1000)

    @needs_bpf
    def test_record_beside_a_plain_output(self):
        said = self.ringtrace("record", "-o", self.trace, "-o", "trace.nettrace", "--rotate", "1h",
                              program("hot")).stderr
        self.assertIn("trace.[0-9]*.nettrace.zst", said)
        plain, packed = self.traces()
        self.assertEqual(self.folded(packed), self.folded(plain))
        self.assertTrue(any("hot_three" in stack for stack in self.folded(*self.unpacked(packed))))

    def test_snapshots(self):
        self.launch(env=self.settings(flight="4MB", keep=2))
        self.order("steps=20000")
        for flags in [[]] * 3 + [["-o", "own.nettrace.zst"]] * 2:
            self.ringtrace("snapshot", "-p", self.pid, *flags)
        self.assertEqual([path.name for path in self.traces()],
                         ["trace.0002.nettrace.zst", "trace.0003.nettrace.zst"])
        for path in *self.traces(), self.dir / "own.nettrace.zst":
            self.assert_packed(20000, path)
        self.assertTrue((self.dir / "own.nettrace.zst.old").exists())

    def test_recover_adds_the_rings_and_convert_compresses_too(self):
        self.doom("steps=10000", "flush", "steps=5000", "sleep=70", "steps=5000", "signal=9",
                  ring_dir="rings", on_full="wait:60s")
        self.ringtrace("recover", self.trace, "--ring-dir", "rings", "-o", self.trace)
        self.ringtrace("convert", self.trace, "-o", "copy.nettrace.zst")
        for path in self.trace, self.dir / "copy.nettrace.zst":
            self.assert_run(self.steps(*self.unpacked(path))[0], 1, 20000)
