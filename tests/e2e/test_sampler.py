"""The sampler under `ringtrace record`: how many samples, of whom, and under which names."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter

from harness import (RINGTRACE, SLOWER, Case, all_heavy, alone, needs_admin, needs_bpf,
                     needs_kernel_names, program)

load_tests = all_heavy

HOT, SAMPLED = program("hot"), program("sampled")


def stolen_ms():
    with open("/proc/stat") as stat:
        return int(stat.readline().split()[8]) * 1000 // os.sysconf("SC_CLK_TCK")


class SamplerCase(Case):
    hz = 999

    def setUp(self):
        super().setUp()
        self.stolen_before = stolen_ms()

    def record(self, *command, wrapper=(), hz=999, unwind="kernel"):
        """Returns the CPU milliseconds that the command printed."""
        self.hz = hz
        done = self.call(*wrapper, RINGTRACE, "record", "-F", hz, "--unwind", unwind,
                         "--", *command)
        return sum(map(int, done.stdout.split()))

    def samples_in(self, function, process=None, path=None):
        return sum(count for stack, count in self.folded(path).items()
                   if function in stack[1:] and process in (None, stack[0]))

    def assert_near(self, samples, expected):
        """The clock that samples runs on while a hypervisor steals the CPU; CPU time does not."""
        stolen = (stolen_ms() - self.stolen_before + 10) * self.hz / 1000
        self.assertGreaterEqual(samples, expected * 0.9 / SLOWER)
        self.assertLessEqual(samples, expected * 1.1 * SLOWER + stolen)


@needs_bpf
class Counts(SamplerCase):
    def test_samples_match_cpu_time_and_are_small(self):
        cpu_ms = self.record(HOT, "-t", 3, "-s", 2, hz=3999)
        info = self.info()
        self.assert_near(info["samples"], cpu_ms * 4)
        self.assertEqual(info["lost"], 0)
        self.assertLess(self.trace.stat().st_size / info["samples"], 100)
        self.assert_near(self.samples_in("hot_three"), 3 * self.samples_in("hot_one"))
        self.assert_near(sum(row["fields"]["Value"] for row in self.dump(None, "Universal.Events")),
                         cpu_ms)

    def test_threads_and_processes_shorter_than_a_period(self):
        for kind in "threads", "processes":
            with self.subTest(kind):
                cpu_ms = self.record(SAMPLED, kind)
                self.assert_near(self.info()["samples"], cpu_ms)
                self.assertGreater(self.samples_in("brief"), 400)

    def test_no_stack_of_many_is_wrong(self):
        self.record(SAMPLED, "paths", hz=9999)
        paths = Counter()
        for stack, count in self.folded().items():
            user = [frame for frame in stack if not frame.endswith("_[k]")]
            bits = [frame for frame in user if frame in ("zero", "one")]
            if user[-1:] in (["odd"], ["even"]):
                self.assertEqual(len(bits), 18, stack)
                self.assertEqual(user[-1], ("even", "odd")[bits.count("one") % 2], stack)
                paths[tuple(bits)] += count
        self.assertGreater(len(paths), 500)
        self.assertGreater(paths[("zero",) * 18], sum(paths.values()) / 5)
        self.assertGreater(sum(paths.values()), self.info()["samples"] / 2)
        self.assertEqual(self.info()["lost"], 0)

    def test_samples_that_overflow_the_ring_are_counted(self):
        script = f"kill -STOP $PPID; env -i {SAMPLED} deep; kill -CONT $PPID"
        cpu_ms = self.record("sh", "-c", script, hz=1999, unwind="fp")
        info = self.info()
        self.assertGreater(info["lost"], 0)
        # Ticks that the clock missed are unsampled too; the total bounds those.
        self.assertGreaterEqual(self.samples_in("[unsampled]"), 0.9 * info["lost"])
        self.assert_near(info["samples"], cpu_ms * 2)

    @alone
    def test_a_storm_of_switches_costs_no_cpu_sample(self):
        naps = f"[__import__('time').sleep(1e-5) for _ in range({15000 * os.cpu_count()})]"
        storm = f'{sys.executable} -c "{naps}"'
        script = f"kill -STOP $PPID; {storm}; env -i {HOT} -m 300; kill -CONT $PPID"
        done = self.call(RINGTRACE, "record", "--off-cpu", "--unwind", "fp", "--", "sh", "-c", script)
        self.assertGreater(self.info()["lost"], 0)
        self.assert_near(self.samples_in("work"), int(done.stdout))

    def test_each_sample_has_its_cpu_event_and_each_burst_its_end(self):
        self.record(HOT, "-m", 100, "-s", 20, "-t", 2)
        rows, last = self.dump(), {}
        for before, row in zip(rows, rows[1:]):
            if row["event"] != "ThreadSample":
                continue
            previous = last.get(row["tid"])
            if previous and previous["fields"]["Type"] == 2:
                self.assertLess(row["time_ns"] - previous["time_ns"], 1_200_000)
            if row["fields"]["Type"] == 2:
                self.assertEqual((before["event"], before["time_ns"], before["stack"]),
                                 ("cpu", row["time_ns"], row["stack"]))
            last[row["tid"]] = row
        self.assertEqual({row["fields"]["Type"] for row in last.values()}, {1})


@needs_bpf
class Scope(SamplerCase):
    def attach(self, target, **options):
        """Records a target that waits for its input to end, and returns its CPU milliseconds."""
        self.assertEqual(target.stdout.readline(), "ready\n")
        recorder = self.start(RINGTRACE, "record", "-p", target.pid, **options)
        # The output is opened once the sampler runs.
        self.wait_until(lambda: self.assertIsNone(recorder.poll()) or self.trace.exists())
        cpu_ms = int(self.finish(target).stdout)
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        return cpu_ms

    def test_children_and_execs_have_their_own_names_and_strangers_none(self):
        stranger = self.start(HOT, "-m", 60000)
        shutil.copy(HOT, self.dir / "second")
        self.record("sh", "-c", f"{SAMPLED} fork; exec ./second -m 200")
        for function, process in ("in_child", "sampled"), ("in_parent", "sampled"):
            self.assert_near(self.samples_in(function, process), 200)
        self.assertGreater(self.samples_in("hot_three", "second"), 100)
        self.assertNotIn(stranger.pid, {row["pid"] for row in self.dump()})
        self.assertLessEqual({stack[0] for stack in self.folded()}, {"sh", "sampled", "second"})

    def test_attaching_covers_new_threads_and_a_deleted_program(self):
        copy = shutil.copy(HOT, self.dir / "gone")
        target = self.start(copy, "-w", "-t", 2, stdin=subprocess.PIPE)
        self.wait_until(lambda: os.readlink(f"/proc/{target.pid}/exe") == str(copy))
        os.unlink(copy)
        shutil.copy(SAMPLED, copy)
        cpu_ms = self.attach(target)
        self.assert_near(self.samples_in("work", "gone"), cpu_ms)

    def test_attaching_covers_children_that_exist(self):
        target = self.start("sh", "-c", f"{HOT} -w; true", stdin=subprocess.PIPE)
        cpu_ms = self.attach(target)
        self.assert_near(self.samples_in("work", "hot"), cpu_ms)

    def test_more_threads_than_descriptors(self):
        target = self.start(SAMPLED, "crowd", stdin=subprocess.PIPE)
        limit = 64 + 8 * os.cpu_count()
        cpu_ms = self.attach(target, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (limit, limit)))
        self.assert_near(self.info()["samples"], cpu_ms)
        self.assertGreater(self.samples_in("brief"), cpu_ms / 2)

    @needs_admin
    def test_nested_pid_namespaces_and_a_shifted_clock(self):
        nest = ("unshare", "--pid", "--fork", "--mount-proc")
        self.record(*nest, "env", "-i", HOT, "-m", 200,
                    wrapper=(*nest, "--time", "--monotonic", 100000))
        self.assert_near(self.samples_in("work", "hot"), 200)
        rows = [row for row in self.dump() if row["event"] == "cpu"]
        self.assertTrue(all(1 < row["pid"] < 100 for row in rows))
        self.assertTrue(150e6 < rows[-1]["time_ns"] - rows[0]["time_ns"] < 60e9)

    @needs_admin
    def test_cpu_lists_with_gaps(self):
        (self.dir / "online").write_text("0-1,6-7\n")
        (self.dir / "possible").write_text("0-127\n")
        mounts = "".join(f"mount --bind {name} /sys/devices/system/cpu/{name} && "
                         for name in ("online", "possible"))
        cpu_ms = self.record(HOT, wrapper=("unshare", "--mount", "sh", "-c",
                                           mounts + 'exec "$@"', "sh"))
        self.assert_near(self.samples_in("work"), cpu_ms)


@needs_bpf
class Names(SamplerCase):
    @needs_kernel_names
    def test_kernel_frames_lie_on_top_of_the_users(self):
        self.record(SAMPLED, "kernel")
        self.assertGreater(self.samples_in("vfs_read_[k]"), 100 / SLOWER)
        for stack in self.folded():
            in_kernel = [frame.endswith("_[k]") for frame in stack]
            self.assertEqual(in_kernel, sorted(in_kernel), stack)

    def test_the_vdso(self):
        self.record(SAMPLED, "vdso")
        names = {row["fields"].get("FileName") for row in self.dump(None, "Universal.System")}
        self.assertIn("[vdso]", names)

    def test_programs_that_follow_each_other_at_one_path(self):
        # Names are read after the first sample, so the file stays until the trace has them.
        named = f"until grep -q hot_three {self.trace}; do sleep 0.05; done"
        self.record("sh", "-c", f"cp {HOT} a; ./a -m 200; {named}; cat {SAMPLED} > a; ./a fork; rm a")
        self.assertGreater(self.samples_in("work"), 100)
        self.assertGreater(self.samples_in("in_parent"), 100)
        rows = self.dump(None, "Universal.Events")
        first, second = ({row["pid"] for row in rows if name in row["stack"]}
                         for name in ("work", "in_parent"))
        self.assertEqual((len(first), len(second), first & second), (1, 1, set()))

    def test_a_stripped_program_gets_no_names(self):
        self.call("strip", "-o", "bare", HOT)
        self.record("./bare", "-m", 200)
        bare = sum(count for stack, count in self.folded().items() if stack[-1].startswith("bare+"))
        self.assertGreater(bare, 150 / SLOWER)
