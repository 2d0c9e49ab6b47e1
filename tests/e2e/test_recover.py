"""`recover`, and ring files."""

import os
import random
import resource
import signal
import struct
import subprocess
import time
from pathlib import Path

from doomed import DoomedCase
from harness import RINGTRACE, forks_beside_a_flusher, needs_admin, program
from nettrace import OldTrace

ATOMIC = {"disable": "rseq,tsc,io_uring"}


class RecoverCase(DoomedCase):
    def setUp(self):
        super().setUp()
        self.rings, self.out = self.dir / "rings", self.dir / "out" / "out.nettrace"
        self.out.parent.mkdir()

    def recover(self, path=None, *flags, **options):
        return self.ringtrace("recover", path or self.trace, *flags, "-o", self.out, **options)

    def with_rings(self, path=None, **options):
        return self.recover(path, "--ring-dir", self.rings, **options)

    def ring_files(self):
        return sorted(self.rings.iterdir())


class Mending(RecoverCase):
    def test_a_file_cut_anywhere_keeps_its_whole_blocks_and_invents_nothing(self):
        self.doom("steps=2", "flush", "steps=1", status=0)
        whole, cut, counts = self.trace.read_bytes(), self.dir / "cut", []
        header = 24 + int.from_bytes(whole[20:23], "little")
        for size in (0, 7, 20, header - 1):
            cut.write_bytes(whole[:size])
            self.recover(cut, status=1)
            self.assertFalse(self.out.exists())
        # At every byte of the last blocks, and at some before.
        tail = len(whole) - 60
        for size in (header, *random.Random(6).sample(range(header, tail), 30), *range(tail, len(whole))):
            cut.write_bytes(whole[:size])
            self.recover(cut)
            self.out.rename(self.out.with_name(f"{size}"))
        for mended in {path.read_bytes(): path for path in sorted(
                self.out.parent.iterdir(), key=lambda path: int(path.name))}.values():
            info, numbers = self.info(mended), self.steps(mended)[0]
            self.assert_run(numbers, 1, len(numbers))
            self.assertEqual((info["complete"], info["cause"]), (False, "its writer did not finish it"))
            self.assertLessEqual(info["events"] + info["lost"], 3)
            counts.append(info["events"])
        self.assertEqual((counts, counts[-1]), (sorted(counts), 3))

    def test_a_whole_or_mended_file_stays_as_it_is(self):
        self.doom("steps=1000", status=0)
        for _ in range(2):
            self.assertIn("needs no mending", self.recover().stderr)
            self.assertEqual(self.out.read_bytes(), self.trace.read_bytes())
            os.truncate(self.trace, self.trace.stat().st_size - 2)
            self.ringtrace("recover", self.trace, "-o", self.trace)

    def test_compressed_piped_and_damaged_input(self):
        self.doom("steps=30000", "flush", "signal=9")
        whole = self.trace.read_bytes()
        packed = subprocess.run(["zstd", "-c"], input=whole, capture_output=True, check=True).stdout
        for name, data, least in (("zst", packed, 30000), ("cut.zst", packed[:-9], 1),
                                  ("zeros", whole + bytes(4096), 30000)):
            (self.dir / name).write_bytes(data)
            with open(self.dir / name, "rb") as file:
                cat = self.start("cat", stdin=file)
                said = self.recover("-", stdin=cat.stdout).stderr
            numbers = self.steps(self.out)[0]
            self.assert_run(numbers, 1, max(len(numbers), least))
            self.assertEqual("damaged" in said, name == "zeros")

    def test_old_versions_get_their_end_tag(self):
        for version in (4, 5):
            trace = OldTrace(version)
            for _ in range(3):
                trace.event("Old", "one")
            whole = trace.end()
            for lack, events in ((1, 3), (5, 2)):
                self.trace.write_bytes(whole[:-lack])
                self.recover()
                info = self.info(self.out)
                self.assertEqual((info["complete"], info["events"]), (True, events))

    def test_wrong_calls(self):
        self.doom("steps=1", "flush", "signal=9", ring_dir="elsewhere")
        self.ringtrace("recover", status=2)
        self.ringtrace("recover", self.trace, self.trace, status=2)
        self.assertIn("last segment", self.recover(self.dir, status=1).stderr)
        self.recover(program("doomed"), status=1)
        self.assertIn("RINGTRACE_RING_DIR", self.with_rings(status=1).stderr)
        self.ringtrace("recover", self.trace, "-o", "/dev/full", status=1)
        self.rings.mkdir()
        self.assertIn("no ring file of this trace", self.with_rings().stderr)

    def test_a_killed_recorders_file_has_each_thread_up_to_some_event(self):
        self.launch_recorded("-F", 0, "--on-full", "wait")
        self.order("threads=2")
        self.wait_until(lambda: self.trace.stat().st_size > 100000)
        self.process.kill()
        os.kill(self.pid, signal.SIGKILL)
        self.recover()
        for numbers in self.steps(self.out).values():
            self.assertEqual(len(numbers), len(set(numbers)))
        self.assertGreater(self.info(self.out)["events"], 1000)


class RingFiles(RecoverCase):
    def test_every_event_before_an_abort_or_a_kill(self):
        for number, variables in ((6, {}), (9, {}), (9, ATOMIC)):
            self.doom("steps=100000", f"signal={number}", status=-number, ring_dir=self.rings,
                      on_full="wait:60s", **variables)
            self.with_rings()
            self.assert_run(self.steps(self.out)[0], 1, 100000)
            info = self.info(self.out)
            self.assertEqual((info["lost"], info["complete"]), (0, False))

    def kill_at_random(self, chance, **variables):
        self.launch(env=self.settings(ring_dir=self.rings, buffer_mb=1, **variables))
        self.order("threads=3")
        time.sleep(chance.uniform(0, 0.06))
        self.process.kill()
        self.process.wait()
        files = sorted(self.dir.glob("trace*.nettrace"))
        # The kill may come between the making of a segment's file and its header.
        files = [path for path in files if path.stat().st_size]
        self.with_rings(files[-1])
        steps, lost = self.steps(*files[:-1], self.out), self.info(self.out)["lost"]
        for path in [*self.dir.glob("trace*"), *self.ring_files()]:
            path.unlink()
        return steps, lost

    def test_kills_at_random_moments_lose_and_repeat_nothing(self):
        chance = random.Random(1)
        for variables in ({}, ATOMIC, {"rotate": "16kb"}, {"rotate": "16kb", **ATOMIC}) * 3:
            steps, lost = self.kill_at_random(chance, on_full="wait:60s", **variables)
            for thread in (1, 2, 3):
                # The kill may come between an emit and its count.
                done, count = self.emitted()[thread], len(steps[thread])
                self.assertIn(count - done, (0, 1), variables)
                self.assert_run(sorted(steps[thread]), 1, count)
            self.assertLessEqual(lost, 3 if "disable" in variables else 0)

    def test_keep_leaves_a_segment_for_the_rings(self):
        chance = random.Random(2)
        for keep in (1, 2):
            steps, lost = self.kill_at_random(chance, on_full="wait:60s", rotate="16kb", keep=keep)
            self.assertEqual(lost, 0)
            for thread, numbers in steps.items():
                self.assert_run(sorted(numbers), min(numbers), max(numbers))
                self.assertIn(max(numbers) - self.emitted()[thread], (0, 1))

    def test_drops_are_counted_once(self):
        for variables in ({}, ATOMIC):
            self.doom("steps=1000000", "signal=9", ring_dir=self.rings, buffer_mb=1, **variables)
            self.with_rings()
            info = self.info(self.out)
            self.assertEqual(info["events"] + info["lost"], 1000000)

    def kill_after(self, before, after, **variables):
        """The kill comes at once after @after, whose events are then most likely in the rings."""
        self.doom(*before, "flush", "sleep=20", *after, "signal=9", ring_dir=self.rings, **variables)

    def test_times_fields_and_known_names_survive(self):
        for variables in ({}, ATOMIC):
            self.launch(env=self.settings(ring_dir=self.rings, providers="*", **variables))
            self.order("spin=1")
            self.order("mark")
            self.wait_until(lambda: b"spin" in self.trace.read_bytes())
            self.order("flush")
            self.tell("mark\nspin=1\nmark\nsignal=9")
            self.finish(self.process, -9)
            self.with_rings()
            start, rows = self.info(self.out)["start_ns"], self.dump(self.out, "Doomed")
            marks = [row for row in rows if row["event"] == "mark"]
            self.assertEqual([row["fields"]["text"] for row in marks], ["Zoë"] * 3)
            nows = [row["fields"]["now"] for row in marks] + [time.monotonic_ns()]
            for row, now, later in zip(marks, nows, nows[1:]):
                self.assertTrue(now - 50000 < start + row["time_ns"] < later + 50000)
            self.assertEqual([row["stack"][0] for row in rows if row["event"] == "here"], ["spin"] * 2)

    def test_recovering_again_changes_nothing(self):
        self.kill_after(["steps=10"], ["steps=10"])
        self.with_rings()
        first = self.out.read_bytes()
        self.with_rings(self.out)
        self.assertEqual(self.out.read_bytes(), first)

    def test_what_a_trace_lost_after_its_commit_is_counted(self):
        self.kill_after(["steps=100000"], ["steps=10"], on_full="wait:60s")
        os.truncate(self.trace, 100000)
        self.with_rings()
        info = self.info(self.out)
        self.assertGreater(info["lost"], 0)
        self.assertEqual(info["events"] + info["lost"], 100010)

    def test_only_the_last_segment_gets_the_rings(self):
        self.kill_after(["steps=4000"], ["steps=10"], rotate="16kb", on_full="wait:60s")
        for path in sorted(self.dir.glob("trace.*.nettrace")):
            self.ringtrace("recover", path, "--ring-dir", self.rings, "-o", path)
        self.assert_run(self.steps(self.dir)[0], 1, 4010)

    def test_a_live_programs_file_is_refused_and_goes_at_its_exit(self):
        self.launch(env=self.settings(ring_dir=self.rings))
        [file] = self.ring_files()
        self.assertEqual(file.stat().st_mode & 0o777, 0o600)
        self.assertIn(f"process {self.pid} still runs", self.with_rings(status=1).stderr)
        self.assertIn("still runs", self.recover(file, status=1).stderr)
        self.assertIn("in use", self.ringtrace("recover", self.trace, "-o", self.trace, status=1).stderr)
        self.finish(self.process)
        self.assertEqual(self.ring_files(), [])

    @forks_beside_a_flusher
    def test_children_have_files_of_their_own(self):
        self.launch(env=self.settings(ring_dir=self.rings))
        for _ in range(3):
            self.order("quiet_child")
        pid = self.order("killed_child=5")
        self.finish(self.process)
        trace = self.dir / f"trace.{pid}.nettrace"
        if trace.exists() and trace.stat().st_size:
            self.with_rings(trace)
        else:
            [file] = self.ring_files()
            self.assertIn(str(file), self.with_rings().stderr)
            self.recover(file)
        self.assertEqual([(row["pid"], row["fields"]["n"]) for row in self.dump(self.out, "Doomed")],
                         [(pid, n) for n in range(1, 6)])

    @forks_beside_a_flusher
    def test_a_surviving_child_does_not_keep_its_parents_file_in_use(self):
        self.launch(env=self.settings(ring_dir=self.rings))
        self.order("daemon")
        os.kill(self.pid, signal.SIGKILL)
        self.wait_until(lambda: self.process.poll() is not None)
        self.assertIn("from the rings", self.with_rings().stderr)

    @needs_admin
    @forks_beside_a_flusher
    def test_files_on_a_containers_overlay_are_in_use_just_as_long(self):
        script = """mkdir layers rings && mount -t tmpfs none layers && cd layers && mkdir l u w &&
            mount -t overlay -o lowerdir=l,upperdir=u,workdir=w none ../rings && exec "$0" """
        self.launch("unshare", "--mount", "sh", "-c", script, env=self.settings(ring_dir=self.rings))
        child = self.order("daemon")
        self.rings = Path(f"/proc/{child}/root{self.rings}")
        self.wait_until(lambda: sum(file.stat().st_size > 0 for file in self.ring_files()) == 2)
        files = self.ring_files()
        self.assertEqual(self.doom(status=0, ring_dir=self.rings, output="other").stderr, "")
        self.assertEqual(self.ring_files(), files)
        for file in files:
            self.assertIn("still runs", self.recover(file, status=1).stderr)
        os.kill(self.pid, signal.SIGKILL)
        self.wait_until(lambda: self.process.poll() is not None)
        self.assertIn("from the rings", self.with_rings().stderr)

    def test_a_crash_loop_is_told_and_bounded(self):
        self.doom("signal=9", ring_dir=self.rings, buffer_mb=1)
        [first] = self.ring_files()
        for i in range(70):
            os.link(first, self.rings / f"ringtrace-{i}.rings")
        (self.rings / "ringtrace-0-other.rings").write_text("not ours")
        log = self.doom(status=0, ring_dir=self.rings, buffer_mb=1).stderr
        self.assertIn("deleted the oldest 7 ring files", log)
        self.assertIn("has 64 ring files", log)
        self.assertEqual(len(self.ring_files()), 65)
        self.assertTrue(first.exists())

    def test_a_damaged_file_is_refused_or_read_within_bounds(self):
        self.kill_after(["steps=10"], ["steps=100", "mark", "spin=1"], buffer_mb=1, providers="*")
        [file] = self.ring_files()
        whole, chance = file.read_bytes(), random.Random(2)
        journal = whole.rindex(b"rjournal")
        used = [at for at in range(0, len(whole), 4096) if any(whole[at:at + 256])]
        with open(file, "r+b", buffering=0) as changed:
            def spoilt(at, data):
                os.pwrite(changed.fileno(), data, at)
                done = self.start(RINGTRACE, "recover", file, "-o", self.out)
                said = done.communicate()[1]
                os.pwrite(changed.fileno(), whole[at:at + len(data)], at)
                self.assertIn(done.returncode, (0, 1), said)
                return said
            self.assertIn("another version", spoilt(journal + 8, struct.pack("I", 99)))
            self.assertIn("another version", spoilt(7, b"x"))
            for _ in range(60):
                spoilt(chance.choice(used) + chance.randrange(400 // 8) * 8 + chance.randrange(8),
                       chance.randbytes(1))
            for size in (journal + 8, journal // 2):
                changed.truncate(size)
                self.assertIn("cut short", self.with_rings(status=1).stderr)

    def test_a_folder_that_cannot_be_made_and_an_output_that_is_no_file(self):
        self.assertIn("cannot make a ring file", self.doom(status=3, ring_dir="/dev/null/x").stderr)
        self.assertIn("get no file", self.doom("signal=9", ring_dir=self.rings, output="/dev/null").stderr)
        self.assertEqual(self.ring_files(), [])

    def test_a_limit_on_file_size_raises_no_signal(self):
        done = self.call(program("doomed"), "steps=10", env=self.settings(ring_dir=self.rings),
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2))
        self.assertIn("File too large", done.stderr)
        self.assert_run(self.steps(self.trace)[0], 1, 10)

    @needs_admin
    def test_a_full_disk_gives_no_sigbus(self):
        self.rings.mkdir()
        for size, said in (("1m", "No space left"), ("12m", "")):
            script = f"""mount -t tmpfs -o size={size} none rings && mkfifo go$$ &&
                {{ {program("doomed")} pid < go$$ & exec 3> go$$; }} > pid$$ &&
                until [ -s pid$$ ]; do sleep 0.01; done
                cat /dev/zero > rings/filler 2> /dev/null; echo steps=200000 >&3; exec 3>&-; wait $!"""
            done = self.call("unshare", "--mount", "sh", "-c", script, env=self.settings(
                ring_dir=self.rings, buffer_mb=2, on_full="wait:60s"))
            self.assertRegex(done.stderr, said or "^$")
            self.assertEqual(self.info()["providers"]["Doomed"], {"step": 200000})
