"""Every event is read or counted, however its program ends and whatever holds its recorder up."""

import json
import os
import random
import resource
import select
import signal
import subprocess
import time

from collecting import Collector
from confined import CONFINED, ConfinedCase
from doomed import no_core
from harness import (BUILD, RINGTRACE, ROOT, SANITIZED, forks_beside_a_flusher, freeze, heavy,
                     needs_admin)

ENDINGS = {"signal=15": -15, "signal=9": -9, "signal=6": -6, "_exit": 0, "exec=true": 0}


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


class EndingCase(ConfinedCase):
    def totals(self, *paths):
        """Of the steps: (read, lost)."""
        info = json.loads(self.ringtrace("info", "--json", *paths).stdout.splitlines()[-1])
        return sum(events.get("step", 0) for events in info["providers"].values()), info["lost"]

    def clear(self):
        for path in self.dir.glob("trace*"):
            path.unlink()


class Finisher(EndingCase):
    def await_finisher(self, variables):
        """Readers wait for a file that is there, but cannot for a segment that is yet to come."""
        if "rotate" in variables:
            self.wait_until(lambda: not self.holders())

    def test_every_ending_leaves_a_whole_trace(self):
        for ending, status in ENDINGS.items():
            for variables in {}, {"disable": "rseq,tsc,io_uring"}, {"rotate": "16KB"}:
                with self.subTest(ending=ending, **variables):
                    self.run_steps("steps=3000", "flush", "steps=1000", ending, status=status,
                                   **variables)
                    self.await_finisher(variables)
                    self.assert_whole(4000)
                    self.clear()

    def test_a_kill_of_the_whole_group(self):
        self.run_steps("steps=10", "kill-group", before=["setsid"], status=-9)
        self.assert_whole(10)

    def test_kills_at_random_moments_lose_and_repeat_nothing(self):
        chance = random.Random(12)
        for variables in [{}, {"rotate": "64KB"}, {"disable": "rseq"}] * 5:
            self.doom("threads=3", f"sleep={chance.randrange(70)}", "signal=9", **variables)
            self.await_finisher(variables)
            steps = self.steps(*self.traces())
            for thread in 1, 2, 3:
                # An emit may have ended, and not yet been counted.
                self.assertIn(len(steps[thread]) - self.emitted()[thread], (0, 1), variables)
                self.assert_run(steps[thread], 1, len(steps[thread]))
            self.clear()

    @heavy
    def test_a_kill_in_a_flood_finds_the_queue_unwritten(self):
        for count in 200000, 500000, 900000:
            self.run_steps(f"steps={count}", "signal=9", status=-9, on_full="wait:60s")
            self.assertEqual(self.totals(self.trace), (count, 0))
            self.run_steps(f"steps={count}", "signal=9", status=-9, buffer_mb=1)
            self.assertEqual(sum(self.totals(self.trace)), count)

    def test_under_a_limit_on_file_size(self):
        self.call(CONFINED, "init", "steps=100000", "sleep=100", "steps=500", "signal=15", status=-15,
                  env=self.variables(), preexec_fn=limit(resource.RLIMIT_FSIZE, 100 << 10))
        self.assertEqual(sum(self.totals(self.trace)), 100500)

    @forks_beside_a_flusher
    def test_children_that_end_before_they_have_a_file(self):
        for variables in {}, {"rotate": "1h"}:
            self.doom(*["child=1000", "killed_child=1000"] * 10, "exit", status=0, **variables)
            self.assertEqual(len(self.traces()), 21)
            self.assert_run(sorted(self.steps(*self.traces())[7]), 1, 20000)
            self.clear()

    @forks_beside_a_flusher
    def test_a_daemon_and_the_parent_that_it_leaves(self):
        self.run_steps("steps=5", "daemon", "steps=5", "signal=11")
        self.wait_until(lambda: len(self.traces()) == 2 and all(
            path.stat().st_size and self.info(path)["complete"] for path in self.traces()))
        self.assert_whole(10)

    @needs_admin
    @forks_beside_a_flusher
    def test_no_file_is_made_that_the_child_could_not_make(self):
        self.run_steps("child", "nobody", "sleep=40", "steps=7", "_exit")
        self.assertEqual((self.traces(), self.totals(self.trace)), ([self.trace], (0, 7)))

    def test_a_pipe(self):
        for ending, status in ENDINGS.items():
            writer = self.start(CONFINED, "init", "steps=500", "flush", "sleep=20", "steps=500", ending,
                                env=self.variables(output="-"), text=False, preexec_fn=no_core)
            self.trace.write_bytes(self.finish(writer, status).stdout)
            self.assert_whole(1000)

    def test_a_stream(self):
        """Most of the first kind die while they are still connecting."""
        collector = Collector(self)
        for number, early in enumerate([[]] * 10 + [["steps=400", "sleep=300"]], 1):
            self.run_steps(*early, f"steps={600 if early else 1000}", "signal=15", status=-15,
                           output=f"tcp://localhost:{collector.port}")
            self.wait_until(lambda: sum(self.stored(collector) or ()) >= 1000 * number)
            self.assertEqual(self.stored(collector), (1000 * number, 0))

    def stored(self, collector):
        return self.totals(collector.store) if list(collector.store.rglob("*.zst")) else None

    def test_the_static_library_in_a_program_and_in_a_plugin(self):
        folder = self.dir / "a b:c"
        folder.mkdir()
        flags = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/user/include", "-luring",
                 *[f"-fsanitize={os.environ.get('SANITIZE')}"] * SANITIZED]
        source = ROOT / "tests/programs/confined.c", BUILD / "libringtrace.a"
        self.call("cc", *source, *flags, "-o", folder / "static")
        self.call("cc", "-shared", "-fPIC", *source, *flags, "-o", folder / "libplugin.so")
        self.call("cc", f"-L{folder}", "-lplugin", *flags, "-Wl,-rpath,$ORIGIN", "-o", folder / "host")
        for name in "static", "host":
            self.call(folder / name, "init", "steps=9", "signal=15", status=-15,
                      env={**self.variables(), "ASAN_OPTIONS": "verify_asan_link_order=0"})
            self.assert_whole(9)

    def test_the_program_cannot_tell_that_it_is_there(self):
        for reaper in [], ["reaper"]:
            self.call(CONFINED, *reaper, "no-sigchld", "init", "childless", "shutdown", "sleep=50",
                      "childless", env=self.variables())

    @needs_admin
    @forks_beside_a_flusher
    def test_process_1_is_left_no_zombies(self):
        self.begin("init", *["brief-child", "sleep=50"] * 3, "wait", "childless", env=self.variables(),
                   before=["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"])
        [init] = self.children(self.process.pid)
        self.wait_until(lambda: not self.children(init))
        self.go_on()
        self.finish(self.process)
        self.assertEqual(self.totals(*self.traces()), (3, 0))

    @forks_beside_a_flusher
    def test_it_ends_though_two_parents_died_waiting_for_it(self):
        """Each asks it, at exit, to finish the dead first; by then each is one of the dead."""
        child = self.begin("init", "child", "brief-child", "wait", env=self.variables())
        self.wait_until(lambda: len(self.holders()) == 1)
        [finisher] = self.holders()
        pidfd = os.pidfd_open(finisher)
        self.addCleanup(os.close, pidfd)
        os.kill(finisher, signal.SIGSTOP)
        self.go_on()
        for parent in child, self.process.pid:
            time.sleep(0.3)
            os.kill(parent, signal.SIGKILL)
        self.finish(self.process, -9)
        os.kill(finisher, signal.SIGCONT)
        self.wait_until(lambda: select.select([pidfd], [], [], 0)[0])
        self.assertEqual(self.totals(*self.traces()), (1, 0))

    def test_it_keeps_no_descriptor_of_the_program_and_goes_with_it(self):
        reader, writer = os.pipe()
        self.process = self.start(CONFINED, "init", f"close={writer}", "wait", stdin=subprocess.PIPE,
                                  env=self.variables(), pass_fds=[writer])
        os.close(writer)
        self.process.stdout.readline()
        self.assertEqual(os.read(reader, 1), b"")
        os.close(reader)
        self.wait_until(self.holders)
        [finisher] = self.holders()
        self.assertEqual(os.readlink(f"/proc/{finisher}/cwd"), "/")
        pidfd = os.pidfd_open(finisher)
        self.addCleanup(os.close, pidfd)
        self.go_on()
        self.finish(self.process)
        self.wait_until(lambda: select.select([pidfd], [], [], 0)[0])


class HeldUpRecorder(EndingCase):
    def behind_a_stopped_recorder(self, *flags, script):
        """Runs the script while the recorder is stopped, and then lets that end."""
        recorder = self.start(RINGTRACE, "record", "-F", 0, *flags, "--", "sh", "-c",
                              f"echo; read x; {script}; echo", CONFINED, stdin=subprocess.PIPE)
        recorder.stdout.readline()
        freeze(recorder)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)

    @forks_beside_a_flusher
    def test_programs_that_start_fork_and_end_meanwhile_keep_their_events_and_times(self):
        self.behind_a_stopped_recorder(
            script='"$0" init steps=1 sleep=300 steps=1 child steps=98 signal=9; "$0" init steps=50')
        rows = [row for row in self.dump() if row["event"] == "step"]
        self.assertEqual([row["fields"]["n"] for row in rows], [*range(1, 101), *range(1, 51)])
        self.assertEqual(len({row["pid"] for row in rows}), 3)
        self.assertGreaterEqual(rows[1]["time_ns"] - rows[0]["time_ns"], 299e6)

    def test_they_take_only_what_was_asked_and_count_what_does_not_fit(self):
        self.behind_a_stopped_recorder("--providers", "Confined:::only-ids=1", "--buffer-mb", 1,
                                       script='"$0" init steps=100000')
        read, lost = self.totals(self.trace)
        self.assertEqual((read + lost, self.info()["providers"]["Confined"]), (100000, {"step": read}))
        self.assertGreater(lost, 50000)
        self.assertEqual(list(self.dir.glob("ringtrace-recorder-*")), [])

    @heavy
    def test_more_programs_than_descriptors(self):
        self.ringtrace("record", "-F", 0, "--", "sh", "-c", 'for i in $(seq 300); do '
                       '"$0" init steps=10 sleep=2000 & done; wait', CONFINED,
                       preexec_fn=limit(resource.RLIMIT_NOFILE, 200))
        self.assertEqual(self.totals(self.trace), (3000, 0))

    def test_a_limit_on_file_size_makes_the_rings_small(self):
        for size, count in (50 << 10, 100000), (12 << 20, 5000):
            self.call("sh", "-c", '"$0" record -F 0 -- "$1" init "$2"; :', RINGTRACE, CONFINED,
                      f"steps={count}", preexec_fn=limit(resource.RLIMIT_FSIZE, size))
            read, lost = self.totals(self.trace)
            # The rows about the process may be lost too.
            self.assertIn(read + lost - count, range(50 if count > 5000 else 1))
            self.assertGreater(read, 100)

    def test_one_that_leaves_no_room_for_rings_is_refused(self):
        result = self.ringtrace("record", "-F", 0, "--", CONFINED, status=1,
                                preexec_fn=limit(resource.RLIMIT_FSIZE, 8 << 10))
        self.assertIn("ulimit -f", result.stderr)
