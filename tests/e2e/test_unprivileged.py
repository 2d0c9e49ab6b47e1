"""Sampling where BPF is denied: by plain perf events, and else by timers."""

import os
import resource
import shutil
import signal
import subprocess
import unittest
from collections import Counter
from pathlib import Path

from harness import (BUILD, CAP_PERFMON, RINGTRACE, SLOWER, Case, all_heavy, alone,
                     forks_beside_a_flusher, freeze, has_capability, needs_admin, needs_perf,
                     program, without)

load_tests = all_heavy

LINKED, ARCHIVE, PLAIN, STATIC = (program("unprivileged" + kind)
                                  for kind in ("", "-archive", "-plain", "-static"))
CAP_SETUID = 7
NO_CAPABILITIES = without("all")
NO_PERF = *NO_CAPABILITIES, program("deny"), "bpf", 1, program("deny"), "perf_event_open", 1
NOBODY = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
UNSAMPLED = "[unsampled]"

needs_setuid = unittest.skipUnless(has_capability(CAP_SETUID), "needs CAP_SETUID")


class Fallback:
    """What holds for both methods. @denial is the wrapper that leaves only @method."""

    def record(self, *arguments, **options):
        return self.call(*self.denial, RINGTRACE, "record", *arguments, **options)

    def in_library(self, *command, **options):
        return self.call(*self.denial, *command, **options,
                         env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 999})

    def samples_in(self, function, path=None):
        return sum(count for stack, count in self.folded(path).items() if function in stack[1:])

    def assert_near(self, samples, expected, share=0.1):
        self.assertAlmostEqual(samples, expected, delta=expected * share * SLOWER)

    def assert_threads_are_whole(self, done, hz=999):
        paths, roots = Counter(), set()
        for stack, count in self.folded().items():
            if "compare" in stack[:-1]:
                at = stack.index("compare")
                paths[stack[at + 1]] += count
                self.assertRegex(";".join(stack[:at]), r"^unprivileged[^;]*;.*;search;lfind$")
                roots.add(stack[1:stack.index("search")])
        self.assert_near(paths["heavy"], 450 * hz / 1000)
        self.assert_near(paths["light"], 150 * hz / 1000, 0.25)
        self.assertEqual(len(roots), 3, roots)
        self.assertIn(("_start", "threads"), {(root[0], root[-1]) for root in roots})
        self.assertNotRegex(str(roots), r"broken|truncated|run_posix|run_c11")
        self.assertEqual(self.info()["lost"], 0)
        self.assertRegex(self.info()["header"]["ringtrace.Sampler"],
                         f"^{self.method}.*CAP_BPF.*missing.*setcap")
        self.assertRegex(done.stderr, "without BPF: .*CAP_BPF.*missing.*sudo.*setcap.*--cap-add")

    def test_an_unmodified_program_has_whole_stacks_and_the_right_time(self):
        done = self.record(PLAIN, "threads")
        self.assert_threads_are_whole(done)
        self.assertIn(f"sampled by {self.method}", done.stderr)
        self.assert_near(self.info()["samples"], int(done.stdout))
        self.assert_near(sum(row["fields"]["Value"] for row in self.dump() if row["event"] == "cpu"),
                         int(done.stdout))

    def test_the_library_samples_its_program(self):
        self.assert_threads_are_whole(self.in_library(LINKED, "threads"))

    def test_a_program_with_either_library_is_sampled_once_under_record(self):
        for path, hz in (LINKED, 199), (ARCHIVE, 1999):
            with self.subTest(path.name):
                self.assert_threads_are_whole(self.record("-F", hz, path, "threads"), hz)
                self.assertEqual(self.info()["providers"]["Test-Scene"], {"begin": 1})

    def test_children_and_what_they_exec(self):
        self.record("sh", "-c", '"$0" family; true', PLAIN)
        for function, expected in ("heavy", 100), ("in_child", 300), ("after_exec", 100):
            self.assert_near(self.samples_in(function), expected, 0.3)

    @forks_beside_a_flusher
    def test_the_library_gives_a_child_its_own_trace(self):
        self.in_library(LINKED, "family")
        self.assert_near(self.samples_in("heavy"), 100, 0.3)
        self.assertEqual(self.samples_in("in_child"), 0)
        self.assertGreater(sum(self.samples_in("in_child", path)
                               for path in self.dir.glob("trace.*.nettrace*")), 30)

    @alone
    def test_processes_that_are_soon_gone_have_names(self):
        self.record("sh", "-c", 'for i in $(seq 30); do "$0" fleeting; done; "$0" late-library',
                    PLAIN)
        self.assert_near(self.samples_in("light"), 300, 0.25)
        self.assertGreater(self.samples_in("crc32_z"), 10)

    def test_errno_and_blocking_calls_are_undisturbed(self):
        self.record(PLAIN, "manners")
        self.assertGreater(self.samples_in("light"), 100)

    def test_what_needs_bpf_is_said(self):
        done = self.record("--off-cpu", "true")
        self.assertIn("off-CPU time is not recorded", done.stderr)
        self.assertNotIn("--profile off-cpu", done.stderr)

    @needs_admin
    def test_many_processes_are_refused_without_bpf(self):
        def refused(*scope):
            return self.call("unshare", "--pid", "--fork", "--mount-proc", *self.denial, RINGTRACE,
                             "record", *scope, "echo", "ran", status=1)

        self.trace.write_text("Nettrace")
        done = refused("-a")
        self.assertRegex(done.stderr, "every process needs BPF: .*CAP_BPF")
        self.assertEqual((done.stdout, self.trace.read_text()), ("", "Nettrace"))
        own = Path("/proc/self/cgroup").read_text().splitlines()[-1]
        self.assertIn("a cgroup needs BPF", refused("--cgroup", own).stderr)

    def test_doctor_names_the_method(self):
        self.assertRegex(self.call(*self.denial, RINGTRACE, "doctor").stdout,
                         f"(?s)\nbpf +no .*CAP_BPF.*taken by {self.method}")

    def install_for_nobody(self):
        folder = self.dir / "my tools"
        folder.mkdir()
        for path in RINGTRACE, PLAIN, *BUILD.glob("libringtrace-*.so"):
            shutil.copy(path, folder)
        self.dir.chmod(0o777)
        return folder

    @needs_setuid
    def test_an_ordinary_user_with_little_locked_memory(self):
        folder = self.install_for_nobody()
        done = self.call(*self.denial[len(NO_CAPABILITIES):], *NOBODY, folder / "ringtrace",
                         "record", folder / PLAIN.name, "threads",
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)))
        info = self.info()
        self.assertIn(f"sampled by {self.method}", done.stderr)
        self.assertGreater(info["samples"] + info["lost"], int(done.stdout) * 0.9)
        self.assertLess(info["samples"], int(done.stdout) * 1.1 * SLOWER)
        self.assertGreater(self.samples_in("search") + self.samples_in(UNSAMPLED),
                           info["samples"] * 0.9)


@needs_perf
@unittest.skipUnless(PARANOID == 2, "needs kernel.perf_event_paranoid = 2")
class PerfEvents(Fallback, Case):
    denial, method = NO_CAPABILITIES, "perf events, stack copies, user mode only"

    def test_a_static_program(self):
        self.record(STATIC, "threads")
        self.assert_near(self.samples_in("compare"), 600)

    def test_a_running_process_of_ones_own(self):
        target = self.start(*self.denial, PLAIN, "waiting", stdin=subprocess.PIPE)
        target.stdout.readline()
        recorder = self.start(*self.denial, RINGTRACE, "record", "-p", target.pid)
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size)
        self.finish(target)
        self.finish(recorder)
        self.assert_near(self.samples_in("heavy"), 300)

    def test_samples_that_nobody_reads_are_counted(self):
        # Where addresses are not randomized, only this makes the stack's copies large.
        recorder = self.start(*self.denial, RINGTRACE, "record", PLAIN, "waiting",
                              stdin=subprocess.PIPE, env={"PADDING": "x" * 32768})
        recorder.stdout.readline()
        freeze(recorder)
        recorder.stdin.close()
        recorder.stdin = None
        cpu_ms = int(recorder.stdout.readline())
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        info = self.info()
        self.assertGreater(info["lost"], 100)
        self.assert_near(self.samples_in(UNSAMPLED), info["lost"])
        self.assert_near(info["samples"], cpu_ms)

    @needs_setuid
    def test_a_set_id_program_is_refused(self):
        folder = self.install_for_nobody()
        (folder / PLAIN.name).chmod(0o4755)
        done = self.call(*NOBODY, folder / "ringtrace", "record", folder / PLAIN.name, "manners",
                         status=1)
        self.assertIn("set-id", done.stderr)

    @needs_setuid
    def test_a_set_id_program_says_that_it_ignores_its_variables(self):
        path = self.install_for_nobody() / ARCHIVE.name
        shutil.copy(ARCHIVE, path)
        path.chmod(0o4755)
        done = self.call(*NOBODY, path, "fleeting", env={"RINGTRACE_OUTPUT": self.trace})
        self.assertIn("ignores RINGTRACE_* variables", done.stderr)
        self.assertFalse(self.trace.exists())

    @unittest.skipUnless(has_capability(CAP_PERFMON), "needs CAP_PERFMON")
    def test_with_privilege_the_kernel_is_sampled_too(self):
        for method, words in ("kernel", "stack copies"), ("fp", "frame pointers"):
            done = self.ringtrace("record", "--unwind", method, "dd", "if=/dev/zero",
                                  "of=/dev/null", "bs=1M", "count=2000",
                                  env={"RINGTRACE_DISABLE": "bpf"})
            self.assertIn(f"sampled by perf events, {words}\n", done.stderr)
            self.assertTrue(any(stack[-1].endswith("_[k]") and "read" in stack
                                for stack in self.folded()))


class Timers(Fallback, Case):
    denial, method = NO_PERF, "timers on SIGURG"

    def each_way(self, scene):
        for run, path in (self.record, PLAIN), (self.in_library, LINKED):
            yield run(path, scene)

    def test_a_thread_that_blocks_the_signal_is_reported(self):
        for done in self.each_way("blocked"):
            self.assertRegex(done.stderr, r"thread \d+ \(deaf\) blocks SIGURG")
            self.assert_near(self.samples_in(UNSAMPLED), 400, 0.15)
            self.assert_near(self.samples_in("light"), 100, 0.3)

    def test_a_worker_that_is_born_with_the_signal_blocked_is_sampled(self):
        self.record(PLAIN, "pool")
        self.assert_near(self.samples_in("compare"), 200)

    @needs_admin
    def test_a_child_that_has_its_parents_pid_in_a_new_namespace(self):
        self.ringtrace("record", "unshare", "-pf", "unshare", "-pf", PLAIN, "threads",
                       env={"RINGTRACE_DISABLE": "perf"})
        self.assert_near(self.samples_in("compare"), 600)

    def test_the_time_that_brief_processes_hide_is_counted(self):
        done = self.record("bash", "-c", 'for i in {1..20}; do "$0" slow-start; done', PLAIN)
        self.assertIn("start and end of each process", done.stderr)
        self.assertGreater(self.samples_in(UNSAMPLED), 200)

    def test_a_library_in_anothers_place_gets_its_own_names(self):
        (self.dir / "host.c").write_text("""#include <dlfcn.h>
            void use(char *path) { void *h = dlopen(path, RTLD_NOW); ((void (*)(void))dlsym(h, "run"))(); dlclose(h); }
            void first(void) { use("./a.so"); }
            void second(void) { use("./b.so"); }
            int main(void) { first(); second(); }""")
        (self.dir / "work.c").write_text("""#include <time.h>
            static void NAME(void) { for (volatile int i = 0; i < 100000; i++); }
            void run(void) { for (clock_t end = clock() + 400000; clock() < end;) NAME(); }""")
        self.call("cc", "host.c", "-o", "host")
        for name in "ab":
            self.call("cc", "-shared", "-fPIC", f"-DNAME=in_{name}", "work.c", "-o", f"{name}.so")
        self.record("./host")
        self.assert_near(self.samples_in("in_b"), 400, 0.4)

    def test_a_program_keeps_its_own_handler(self):
        for done in self.each_way("own-handler"):
            self.assertRegex(done.stderr, "own handler for SIGURG")
            self.assertEqual(self.info()["samples"], self.samples_in(UNSAMPLED))

    def test_a_handler_that_comes_later_is_spared_and_reported(self):
        for done in self.each_way("late-handler"):
            self.assertIn("took over", done.stderr)
            self.assert_near(self.samples_in(UNSAMPLED), 200, 0.15)

    def test_a_stopped_session_leaves_nothing_behind(self):
        self.call(*self.denial, LINKED, "sessions")
        for path in self.dir / "1.nettrace", self.dir / "2.nettrace":
            self.assert_near(self.samples_in("heavy", path), 200)
            self.assertEqual(self.samples_in("light", path), 0)

    def test_a_plugin_that_samples_can_be_unloaded(self):
        self.call(*self.denial, program("plugin_host"), program("plugins/plugin-static.so"), 5,
                  env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 9999,
                       "LD_LIBRARY_PATH": BUILD})
        self.assertRegex(self.info()["header"]["ringtrace.Sampler"], "^timers")

    def test_a_static_program_is_refused_and_the_earlier_trace_kept(self):
        script = self.dir / "script"
        script.write_text(f"#!{STATIC} manners\n")
        script.chmod(0o755)
        self.record("true")
        earlier = self.trace.read_bytes()
        for command in (STATIC, "manners"), (script,):
            done = self.record(*command, status=1)
            self.assertRegex(done.stderr, "unprivileged-static.*statically linked.*-F 0")
            self.assertEqual((done.stdout, self.trace.read_bytes()), ("", earlier))
        self.record("-F", 0, STATIC, "fleeting")

    def test_a_static_program_that_is_reached_by_exec_is_reported(self):
        done = self.record("sh", "-c", 'exec "$0" threads', STATIC)
        self.assertIn("cannot load the timers", done.stderr)
        self.assert_near(self.samples_in(UNSAMPLED), 600, 0.2)

    def test_a_running_process_cannot_be_given_timers(self):
        done = self.record("-p", os.getpid(), status=1)
        self.assertRegex(done.stderr, "without samples: .*perf events fail too.*seccomp")

    def test_the_users_preload_stays(self):
        done = self.record("env", "sh", "-c", "echo $LD_PRELOAD",
                           env={"LD_PRELOAD": "libm.so.6",
                                "ASAN_OPTIONS": "verify_asan_link_order=0"})
        self.assertRegex(done.stdout, r"^/.*:libm\.so\.6$")
