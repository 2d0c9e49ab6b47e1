"""Shares are true under every sampler, what one misses is [unsampled], and timers do no harm."""

import signal
import subprocess
import unittest
from collections import Counter

from harness import (RINGTRACE, SLOWER, Case, all_heavy, freeze, needs_bpf, needs_perf, plain_only,
                     program)
from test_unprivileged import NO_CAPABILITIES, NO_PERF, PARANOID, UNSAMPLED

load_tests = all_heavy

SHARES = program("shares")
small_stacks = plain_only("ASan's own calls overflow these stacks")


class SharesCase(Case):
    denial = ()

    def record(self, scene, *options):
        return self.call(*self.denial, RINGTRACE, "record", *options, SHARES, scene)

    def in_library(self, scene):
        return self.call(*self.denial, SHARES, scene,
                         env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 999})

    def each_way(self, scene):
        return (run(scene) for run in (self.record, self.in_library))

    def samples(self):
        """By the outermost of the program's functions that have a known share."""
        counts = Counter()
        for stack, count in self.folded().items():
            counts[next((f for f in stack if f.startswith("in_") and not f.endswith("_[k]")
                         and f != "in_thread" or f == UNSAMPLED), "other")] += count
        return counts

    def assert_shares(self, expected, delta=5):
        """Percentages of what is not "other"; nothing else may have any to speak of."""
        counts = self.samples()
        total = counts.total() - counts["other"]
        for name in {UNSAMPLED, *expected}:
            self.assertAlmostEqual(100 * counts[name] / total, expected.get(name, 0),
                                   delta=delta * SLOWER, msg=f"{name} in {counts}")

    def assert_all_time_is_shown(self, done, hz=999):
        expected = int(done.stdout.split()[-1]) * hz / 1000
        self.assertAlmostEqual(self.samples().total(), expected, delta=expected * 0.15 * SLOWER)


class WithTimers:
    """What holds wherever there are timers: alone, or beside perf events."""

    def test_threads_that_are_shorter_than_a_period_or_than_a_few(self):
        for scene in "short-threads", "longer-threads":
            for _ in self.each_way(scene):
                self.assert_shares({"in_job": 50, "in_user": 50})

    def test_time_in_the_kernel_goes_to_its_caller(self):
        for done in self.each_way("kernel"):
            self.assert_shares({"in_kernel": 90, "in_user": 10})
            self.assertNotIn(UNSAMPLED, done.stderr)

    def test_quick_turns_in_the_kernel_and_out(self):
        # 500 ticks decide, and so it varies by 2.2 points; by more where threads dodge them.
        self.assert_all_time_is_shown(self.record("turns", "-F", 499), 499)
        self.assert_shares({"in_kernel": 50, "in_user": 50}, delta=15)

    def test_what_brief_processes_hide_adds_up(self):
        done = self.record("deaf-children")
        self.assert_all_time_is_shown(done)
        self.assertGreater(self.samples()[UNSAMPLED], 400)
        self.assertIn(UNSAMPLED, done.stderr)

    @small_stacks
    def test_coroutines_keep_their_stacks_to_themselves(self):
        for _ in self.each_way("coroutines"):
            self.assertGreater(self.samples()["in_coroutine"], 100)

    @small_stacks
    def test_a_program_keeps_its_own_signal_stacks(self):
        for _ in self.each_way("own-stacks"):
            self.assertGreater(self.samples()["in_coroutine"], 150)

    def test_signal_stacks_are_used_again(self):
        list(self.each_way("many-threads"))

    def test_a_program_that_waits_for_any_signal_gets_none_of_ours(self):
        list(self.each_way("wait-for-signals"))

    def test_thread_sanitizer_finds_no_race_of_ours(self):
        (self.dir / "two.c").write_text("""#include <pthread.h>
            void *work(void *p) { for (volatile long i = 0; i < 30000000; i++); return p; }
            int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); work(0); return pthread_join(t, 0); }""")
        self.call("cc", "-fsanitize=thread", "two.c", "-o", "two")
        self.call(*self.denial, RINGTRACE, "record", "setarch", "-R", "./two")

    def test_a_stopped_recorder_holds_no_process_up(self):
        # Each process would wait at its fork, its start and its exit.
        script = "echo; read _; for i in $(seq 100); do /bin/true; done; : > done"
        recorder = self.start(*self.denial, RINGTRACE, "record", "timeout", 30 * SLOWER, "sh", "-c",
                              script, stdin=subprocess.PIPE)
        recorder.stdout.readline()
        freeze(recorder)
        recorder.stdin.write("\n")
        recorder.stdin.flush()
        self.wait_until((self.dir / "done").exists)
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)


@needs_perf
@unittest.skipUnless(PARANOID == 2, "needs kernel.perf_event_paranoid = 2")
class PerfEventsAndTimers(WithTimers, SharesCase):
    denial = NO_CAPABILITIES

    def attach(self, scene):
        target = self.start(*self.denial, SHARES, scene, "wait", stdin=subprocess.PIPE)
        target.stdout.readline()
        recorder = self.start(*self.denial, RINGTRACE, "record", "-p", target.pid)
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size)
        target.stdin.close()
        # Its parent does not wait for it yet, so that its clock stays.
        return self.finish(recorder)

    def test_kernel_time_of_a_running_process_is_unsampled(self):
        done = self.attach("kernel")
        self.assert_shares({UNSAMPLED: 90, "in_user": 10})
        self.assertRegex(done.stderr, r"\[unsampled\]: perf events .* the kernel")

    def test_the_timers_can_be_left_out(self):
        done = self.call(*self.denial, RINGTRACE, "record", "env", env={"RINGTRACE_DISABLE": "timers"})
        self.assertNotIn("LD_PRELOAD", done.stdout)
        self.assertIn("user mode only\n", done.stderr)

    def test_user_time_is_sampled_while_the_signal_is_blocked(self):
        self.record("deaf-for-a-while")
        self.assert_shares({"in_user": 80, "in_kernel": 20})


class Timers(WithTimers, SharesCase):
    denial = NO_PERF

    def test_time_with_the_signal_blocked_goes_to_no_function(self):
        for done in self.each_way("deaf-for-a-while"):
            self.assert_all_time_is_shown(done)
            self.assert_shares({UNSAMPLED: 80, "in_kernel": 20})


@needs_bpf
class Bpf(SharesCase):
    def test_nothing_is_unsampled_by_chance(self):
        for scene, hz in ("short-threads", 999), ("short-threads", 49), ("deaf-children", 99):
            self.record(scene, "-F", hz)
            self.assertEqual(self.samples()[UNSAMPLED], 0)

    def test_time_in_map_calls_is_shown(self):
        self.assert_all_time_is_shown(self.record("map"))
        counts = self.samples()
        self.assertAlmostEqual(100 * counts["in_user"] / counts.total(), 33, delta=5 * SLOWER)
