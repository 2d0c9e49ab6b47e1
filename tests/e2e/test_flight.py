"""The flight recorder."""

import errno
import os
import signal
import socket
import time
from pathlib import Path

import served
from collecting import Collector
from doomed import DoomedCase
from harness import RINGTRACE, SANITIZED, forks_beside_a_flusher, needs_admin, needs_bpf, program


class FlightCase(DoomedCase):
    def snapshot(self, *flags, pid=None, **options):
        """Returns the file that it names."""
        return self.dir / self.ringtrace("snapshot", "-p", pid or self.pid, *flags, **options).stdout.strip()

    def traces(self):
        return sorted(path.name for path in self.dir.glob("*.nettrace*"))

    def assert_latest(self, path, last):
        """Returns how many it has."""
        numbers, info = self.steps(path)[0], self.info(path)
        self.assert_run(numbers, last - len(numbers) + 1, last)
        self.assertEqual((info["complete"], info["lost"]), (True, 0))
        return len(numbers)


class Library(FlightCase):
    def fly(self, flight, **variables):
        self.launch(env=self.settings(flight=flight, on_full="wait:60s", **variables))

    def test_nothing_is_written_unasked(self):
        self.doom("steps=100000", "flush", status=0, flight="30s")
        self.assertEqual(self.traces(), [])

    def test_after_a_hundred_wraps_a_snapshot_has_the_latest_with_names(self):
        self.fly("256kb", providers="*")
        self.order("spin=1")
        last = self.order("steps=2000000")
        self.order("spin=1")
        path = self.snapshot("-o", "one")
        self.assertGreater(self.assert_latest(path, last), 8000)
        self.assertLess(path.stat().st_size, 300 << 10)
        self.assertEqual([row["stack"][0] for row in self.dump(path) if row["event"] == "here"], ["spin"])

    def test_a_time_keeps_at_least_that_and_lets_the_older_go(self):
        self.fly("400ms")
        self.order("steps=10")
        self.order("flush")
        self.wait_until(lambda: not self.info(self.snapshot("-o", "one"))["providers"].get("Doomed"))
        began = time.monotonic()
        self.order("steps=10")
        path = self.snapshot("-o", "one")
        if time.monotonic() - began < 0.4:
            self.assert_run(self.steps(path)[0], 11, 20)

    def test_a_time_alone_bounds_memory(self):
        self.fly("1h")
        last = self.order("steps=12000000")
        peak = int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        self.assertLess(peak, (400 if SANITIZED else 160) * 1024 + os.cpu_count() * 4096)
        info = self.info(self.snapshot())
        self.assertTrue(100 << 20 < info["bytes"] < 129 << 20 and info["events"] < last, info)
        self.assertEqual(self.finish(self.process).stderr.count("hold less than the time"), 1)

    def test_snapshots_replace_nothing_and_empty_nothing(self):
        self.fly("30s")
        self.trace.write_text("Nettrace, an earlier one")
        for count, name in enumerate(("trace.0002.nettrace", "trace.0003.nettrace"), 1):
            self.order("steps=5")
            self.assertEqual(self.snapshot(), (self.dir / name).resolve())
            self.assert_run(self.steps(name)[0], 1, 5 * count)
        for _ in range(2):
            self.assert_run(self.steps(self.snapshot("-o", self.trace))[0], 1, 10)
        self.assertEqual((self.dir / "trace.nettrace.old").read_text(), "Nettrace, an earlier one")
        self.assertEqual(len(self.traces()), 5)

    def test_overlapping_snapshots_read_as_one_trace(self):
        self.fly("64mb")
        self.order("threads=2")
        paths = [self.snapshot() for _ in range(5)]
        for chosen in (paths, paths[::2]):
            self.assertEqual(self.steps(*chosen), self.steps(paths[-1]))
        self.assertEqual(self.info(self.dir)["lost"], 0)

    def test_keep_deletes_the_oldest_snapshots(self):
        self.fly("30s", keep=2)
        for _ in range(4):
            self.snapshot()
        self.assertEqual(self.traces(), ["trace.0003.nettrace", "trace.0004.nettrace"])

    def test_a_client_that_stalls_pauses_no_writer_and_no_other_snapshot(self):
        self.fly("8mb", buffer_mb=1)
        self.order("steps=1000000")
        stalled = self.start(RINGTRACE, "snapshot", "-p", self.pid, "-o", "-", text=False)
        first = stalled.stdout.read(1)
        last = self.order("steps=1000000")
        self.assertEqual((self.order("snapshot"), self.order("flush")), (0, 0))
        (self.dir / "piped").write_bytes(first + stalled.stdout.read())
        self.assertEqual(self.info()["lost"], 0)
        self.assertEqual(self.dump_last(self.trace), last)
        if stalled.wait() == 0:  # a loaded machine may outlast its patience
            self.assertEqual(self.dump_last(self.dir / "piped"), 1000000)

    def test_a_program_with_all_its_sessions_in_use_still_gives_a_snapshot(self):
        self.fly("1mb")
        last = self.order("steps=10")
        (address,) = self.dir.glob("dotnet-diagnostic-*")
        for _ in range(12):
            client = self.enterContext(socket.socket(socket.AF_UNIX))
            client.connect(str(address))
            served.ask(client, served.collect())
        self.assert_latest(self.snapshot(), last)

    def dump_last(self, path):
        end = self.info(path)["duration_ns"]
        return self.steps("--from", f"{end}ns", path)[0][-1]

    def test_the_call_is_rate_limited_and_outlives_the_program(self):
        for ending, status in ((["exit=0"], 0), (["flush", "signal=6"], -6)):
            done = self.doom("steps=1000", "snapshot", "snapshot", *ending, status=status, flight="30s")
            self.assertEqual(done.stdout.split()[1:3], ["0", str(-errno.EAGAIN)])
            self.assertEqual(self.traces(), ["trace.nettrace"])
            self.assertEqual(self.assert_latest(self.trace, 1000), 1000)
            self.trace.unlink()

    def test_without_an_output_or_a_flight_recorder(self):
        self.launch(env={"RINGTRACE_FLIGHT": "30s"})
        self.assertEqual(self.snapshot().name, f"flight-{self.pid}.nettrace")
        self.launch(env=self.settings())
        self.assertEqual(self.order("snapshot"), -errno.ENOENT)
        self.assertIn("RINGTRACE_FLIGHT", self.ringtrace("snapshot", "-p", self.pid, status=1).stderr)

    def test_drops_inside_the_window_are_loss(self):
        self.doom("steps=1000000", "snapshot", status=0, flight="64mb", buffer_mb=1)
        info = self.info()
        self.assertEqual(info["providers"]["Doomed"]["step"] + info["lost"], 1000000)

    @forks_beside_a_flusher
    def test_a_child_has_its_own(self):
        self.fly("30s")
        self.order("steps=5")
        pid = self.order("asking_child=3")
        self.assertEqual(self.steps(f"trace.{pid}.nettrace"), {7: [1, 2, 3]})

    def test_wrong_calls_and_places(self):
        for variables, said in (({"output": "-"}, "as files"), ({"output": "no/x"}, "No such file"),
                                ({"output": "unix:socket"}, "as files"), ({"rotate": "1h"}, "not both")):
            self.assertIn(said, self.doom(status=3, flight="30s", **variables).stderr)
        for arguments in ((), ("-p", "x"), ("-p", os.getpid(), "extra")):
            self.ringtrace("snapshot", *arguments, status=2)
        (self.dir / "gone").mkdir()
        self.fly("30s", output="gone/x")
        (self.dir / "gone").rmdir()
        for flags in ((), ("-o", "gone/y")):
            self.assertIn("No such file", self.ringtrace("snapshot", "-p", self.pid, *flags, status=1).stderr)
        self.assertTrue(self.info(self.snapshot("-o", "here"))["complete"])

    @needs_admin
    def test_a_full_disk_leaves_no_part_of_a_file(self):
        (self.dir / "disk").mkdir()
        script = f"""mount -t tmpfs -o size=64k none disk &&
            {program("doomed")} steps=100000 snapshot flush > /dev/null && ls -A disk"""
        done = self.call("unshare", "--mount", "sh", "-c", script,
                         env=self.settings(flight="30s", output="disk/t"))
        self.assertEqual(done.stdout, "")
        self.assertIn("No space left", done.stderr)


class Recorder(FlightCase):
    def fly(self, *flags):
        self.launch_recorded("--flight", "1mb", "--on-full", "wait:60s", "-F", 0, *flags)

    def test_the_program_the_recorder_and_the_call_all_reach_it(self):
        self.fly()
        for pid in (self.pid, self.process.pid):
            last = self.order("steps=100000")
            self.assert_latest(self.snapshot("-o", "one", pid=pid), last)
        self.assertEqual(self.traces(), [])
        self.assertEqual(self.order("snapshot"), 0)
        self.wait_until(self.trace.exists)
        self.assertGreater(self.assert_latest(self.trace, last), 30000)
        self.assertIn("trace.nettrace", self.finish(self.process).stderr)
        self.assertEqual(self.traces(), ["trace.nettrace"])

    def test_a_descendant_reaches_it(self):
        self.launch(RINGTRACE, "record", "--flight", "30s", "-F", 0, "--", "sh", "-c", '"$0"; :')
        self.assert_latest(self.snapshot(), self.order("steps=10"))

    def test_only_a_death_by_a_signal_is_saved(self):
        for order, status in (("exit=7", 7), ("signal=6", 134), ("signal=9", 137)):
            self.fly()
            self.tell(f"steps=100000\n{order}")
            self.finish(self.process, status)
            self.assertEqual(self.trace.exists(), status > 128)
            if status > 128:
                self.assert_latest(self.trace, 100000)
                self.trace.unlink()

    def test_the_end_of_a_duration_is_no_crash(self):
        self.ringtrace("record", "--flight", "30s", "-F", 0, "-d", "50ms", "--", "sleep", 60)
        self.assertEqual(self.traces(), [])

    def test_a_process_that_it_attached_to(self):
        for order, saved in (("exit=0", False), ("signal=9", True)):
            self.launch()
            recorder = self.start(RINGTRACE, "record", "--flight", "30s", "-F", 0, "-p", self.pid)
            self.wait_until(lambda: self.order("mark") and self.start(
                RINGTRACE, "snapshot", "-p", self.pid, "-o", "one").wait() == 0 and
                self.info(self.dir / "one")["providers"].get("Doomed"))
            self.tell(f"steps=10\n{order}")
            self.finish(recorder)
            self.assertEqual(self.trace.exists(), saved)
        self.assert_latest(self.trace, 10)

    def test_kills_at_random_moments_keep_each_threads_last_event(self):
        for ms in (3, 17, 41):
            self.fly()
            self.order("threads=3")
            time.sleep(ms / 1000)
            os.kill(self.pid, signal.SIGKILL)
            self.finish(self.process, 137)
            for thread, numbers in self.steps(self.trace).items():
                self.assertIn(max(numbers) - self.emitted()[thread], (0, 1))
                self.assert_run(sorted(numbers), min(numbers), max(numbers))
            self.trace.unlink()

    @needs_bpf
    def test_samples_keep_their_names_and_modules_after_wraps(self):
        self.fly("-F", 999, "--flight", "256kb")
        for _ in range(2):
            self.order("spin=30")
            self.order("steps=1000000")
        self.order("spin=100")
        path = self.snapshot()
        self.assertGreater(sum(weight for stack, weight in self.folded(path).items()
                               if stack[0] == "doomed" and "spin" in stack), 10)
        self.assertIn("ProcessMapping", self.info(path)["providers"]["Universal.System"])

    def test_snapshots_are_uploaded(self):
        collector = Collector(self)
        self.trace = collector.url
        self.fly("--spool-dir", "spool")
        self.order("steps=10")
        self.order("snapshot")
        self.wait_until(collector.files)
        self.tell("steps=10\nsignal=9")
        self.finish(self.process, 137)
        self.assertEqual(len(collector.files()), 2)
        self.assert_run(self.steps(collector.store)[0], 1, 20)

    def test_one_file_must_name_the_snapshots(self):
        for flags in (("-o", "a", "-o", "b"), ("--rotate", "1h")):
            self.ringtrace("record", "--flight", "30s", *flags, "--", "true", status=2)
