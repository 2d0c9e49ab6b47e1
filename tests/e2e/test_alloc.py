"""`record --alloc` and `--exceptions`, and their profiles."""

import gzip
import json
import os
import re
import shutil
import struct
import subprocess
import time
import unittest
from collections import Counter

from harness import BUILD, RINGTRACE, SANITIZED, Case, forks_beside_a_flusher, program
from test_unprivileged import NO_PERF

ALLOCATE, THROW, REPORT = (program("hooks/" + name) for name in ("allocate", "throw", "report"))
ALLOCATIONS, EXCEPTIONS = "Ringtrace-Allocations", "Ringtrace-Exceptions"
ALLOCATORS = "", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"
MB = 1 << 20


class Hooked(Case):
    def record(self, *arguments, **options):
        return self.ringtrace("record", "-F", 0, *arguments, **options)

    def over(self, allocator):
        env = {"LD_PRELOAD": allocator, "ASAN_OPTIONS": "verify_asan_link_order=0"}
        if self.call("true", env=env).stderr:
            self.skipTest(f"needs {allocator}")
        return "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {allocator}" exec "$@"', "sh"

    def stacks(self, profile, *arguments):
        text = self.ringtrace("convert", *(arguments or [self.trace]), "--format", "folded",
                              "--profile", profile).stdout
        pairs = (line.rsplit(" ", 1) for line in text.splitlines())
        return {tuple(stack.split(";")): int(weight) for stack, weight in pairs}

    def leaves(self, profile, *arguments):
        leaves = Counter()
        for stack, weight in self.stacks(profile, *arguments).items():
            leaves[stack[-1]] += weight
        return leaves

    def events(self, provider):
        return [row for row in self.dump() if row["provider"] == provider]


class Allocations(Hooked):
    def test_every_entry_point_counts_once_over_each_allocator(self):
        sizes = {"malloc": 1001, "calloc": 1002, "realloc": 1003, "reallocarray": 1004,
                 "aligned_alloc": 1024, "memalign": 1006, "valloc": 1007, "posix_memalign": 1009,
                 "pvalloc": 1008}
        for allocator in ALLOCATORS:
            with self.subTest(allocator):
                has_pvalloc = "jemalloc" not in allocator
                self.record("--alloc=1B", *self.over(allocator), ALLOCATE, "entries", +has_pvalloc)
                stacks, live = self.stacks("alloc"), self.leaves("live")
                for name, size in list(sizes.items())[:8 + has_pvalloc]:
                    (stack,) = (stack for stack in stacks if "by_" + name in stack)
                    self.assertEqual(stack[:2] + stack[-3:],
                                     ("allocate", "_start", "main", "entries", "by_" + name))
                    self.assertEqual((stacks[stack], live["by_" + name]), (2 * size, size), name)
                self.assertEqual(live["hold"], 777)

    def test_every_new_and_delete_counts_once_also_in_a_library_of_a_c_program(self):
        for command in (THROW, "news"), (ALLOCATE, program("hooks/throw.so"), "news"):
            for allocator in ALLOCATORS:
                with self.subTest(allocator, command=command):
                    self.record("--alloc=1B", *self.over(allocator), *command)
                    ours = {stack[-1]: weight for stack, weight in self.stacks("alloc").items()
                            if "each_new" in stack}
                    self.assertEqual(ours, {"each_new": 10 * 3072})
                    self.assertEqual(self.leaves("live")["each_new"], 4 * 3072)

    def test_unsampled_news_count_once_too(self):
        for allocator in ALLOCATORS:
            with self.subTest(allocator):
                self.record("--alloc=64KB", *self.over(allocator), THROW, "many")
                self.assertAlmostEqual(self.leaves("alloc")["many_news"] / (64 * MB), 1, delta=0.25)

    def test_estimates_hold_while_it_thins_itself(self):
        began = time.monotonic()
        self.record("--alloc=8KB", ALLOCATE, "churn", 512)
        # It aims at 10,000 samples a second, so a slow run keeps more.
        most = max(2048 * MB / 8192 / 5, 12000 * (time.monotonic() - began))
        totals = Counter()
        for stack, weight in self.stacks("alloc").items():
            totals[stack[-2]] += weight
        self.assertAlmostEqual(totals["small"] / (512 * MB), 1, delta=0.25)
        self.assertLess(self.info()["providers"][ALLOCATIONS]["Alloc"], most)
        self.assertEqual((self.leaves("live")["churn"], self.info()["lost"]), (0, 0))

    def test_what_follows_a_burst_has_all_its_samples(self):
        self.record("--alloc=256KB", ALLOCATE, "burst", 50000)
        self.assertAlmostEqual(self.leaves("live")["hold"] / (20 * MB), 1, delta=0.5)
        self.assertGreater(sum(row["stack"][:1] == ["hold"] for row in self.events(ALLOCATIONS)), 35)

    def test_threads_forks_and_execs_are_followed_and_so_is_start_up(self):
        self.record("--alloc=1B", *self.over(program("hooks/early.so")), ALLOCATE, "family")
        live, made = self.leaves("live"), self.leaves("alloc")
        self.assertEqual(made["hold"], 2002 + 3000 + 3001 + 3002 + 3003)
        self.assertEqual(live["hold"], 2002 + 3000 + 3001 + 3003)
        self.assertEqual((made["in_thread"], live["in_thread"]), (2001, 0))
        self.assertEqual(live["allocate_early"], 2 * 4001)
        rows = [row for row in self.events(ALLOCATIONS) if row["fields"].get("size") == 3001]
        self.assertEqual(self.leaves("live", self.trace, "-p", rows[0]["pid"]), {"hold": 3001})

    def test_brief_processes_have_names_without_perf_events(self):
        self.record("--alloc=1B", ALLOCATE, "family", env={"RINGTRACE_DISABLE": "perf"})
        self.assertEqual(self.leaves("alloc")["hold"], 2002 + 3000 + 3001 + 3002 + 3003)

    def test_a_library_has_names_on_each_cpu_without_perf_events(self):
        for _ in range(10):  # its two threads seldom share a CPU
            self.record("--exceptions", ALLOCATE, program("hooks/throw.so"), "throws",
                        env={"RINGTRACE_DISABLE": "perf"})
            self.assertIn("pass_on", str(self.events(EXCEPTIONS)[1]["stack"][0]))

    def test_a_free_counts_whichever_thread_made_it(self):
        self.record("--alloc=1B", ALLOCATE, "family")
        main = self.events(ALLOCATIONS)[0]["pid"]
        self.assertGreaterEqual(self.leaves("alloc", self.trace, "-t", main)["family"], 2000)
        self.assertLess(self.leaves("live", self.trace, "-t", main)["family"], 2000)

    def test_live_is_as_of_the_end_or_of_to_across_segments(self):
        recorder = self.start(RINGTRACE, "record", "-F", 0, "--alloc=1KB", "--rotate", "100ms", "-o",
                              self.dir / "t.nettrace", ALLOCATE, "wait", stdin=subprocess.PIPE)
        self.wait_until(lambda: b"".join(path.read_bytes() for path in self.dir.glob("t.*")).count(
            (2 * MB).to_bytes(8, "little") * 2) and len(list(self.dir.glob("t.*"))) > 1)
        self.finish(recorder)
        files = sorted(self.dir.glob("t.*"))
        self.assertEqual(self.leaves("live", *files)["hold"], 6 * MB)
        rows = map(json.loads, self.ringtrace("dump", "--json", *files).stdout.splitlines())
        freed = [row["time_ns"] for row in rows if row["event"] == "Free"][-1]
        self.assertEqual(self.leaves("live", *files, "--to", f"{freed}ns")["hold"], 3 * MB)

    def test_live_says_when_it_is_doubtful(self):
        self.record("--alloc=1B", ALLOCATE, "hoard", 500)
        self.assertEqual(self.ringtrace("report", "--profile=live", self.trace).stderr, "")
        self.trace.write_bytes(self.trace.read_bytes()[:-1])
        self.assertIn("live profile is doubtful",
                      self.ringtrace("report", "--profile=live", self.trace).stderr)
        self.assertNotIn("doubtful", self.ringtrace("report", "--profile=alloc", self.trace).stderr)

    def test_live_says_what_it_could_not_track(self):
        self.record("--alloc=1B", ALLOCATE, "hold", 5000)
        (row,) = (row["fields"] for row in self.events(ALLOCATIONS) if row["event"] == "Alloc")
        tracked, untracked = (struct.pack("<QI", row["address"], n) for n in (row["block"], 0))
        self.trace.write_bytes(self.trace.read_bytes().replace(tracked, untracked))
        done = self.ringtrace("report", "--profile=live", self.trace)
        self.assertIn("no sampled block that is still held", done.stdout)
        self.assertIn("leaves out 5,000 bytes", done.stderr)

    def test_it_needs_no_privilege_and_works_beside_the_timers(self):
        self.call(*NO_PERF, RINGTRACE, "record", ALLOCATE, "churn", 256,
                  env={"RINGTRACE_ALLOC": "1", "RINGTRACE_EXCEPTIONS": "on"})
        self.assertRegex(self.info()["header"]["ringtrace.Sampler"], "^timers")
        self.assertTrue(any("churn" in stack for stack in self.folded()))
        self.assertAlmostEqual(self.leaves("alloc")["churn"] / (1024 * MB), 1, delta=0.25)

    def test_only_a_program_that_asks_has_its_malloc_wrapped(self):
        for flags, wanted in [((), ["preload"]), (("-F", 0, "--alloc"), ["hooks"]),
                              (("--exceptions",), ["hooks", "preload"]), (("-F", 0), [])]:
            maps = self.call(*NO_PERF, RINGTRACE, "record", *flags, "cat", "/proc/self/maps").stdout
            self.assertEqual(sorted(set(re.findall(r"libringtrace-(\w+)\.so", maps))), wanted)
        self.assertEqual(self.call("nm", "-Dgj", "--defined-only", BUILD / "libringtrace-preload.so")
                         .stdout.split(), ["pthread_create", "sigaltstack", "signalfd", "sigtimedwait",
                                           "sigwait", "sigwaitinfo", "thrd_create"])

    def test_nothing_is_taken_unasked(self):
        for command in (THROW, "news"), (REPORT,):
            self.call(*NO_PERF, RINGTRACE, "record", *command)
            self.assertFalse({ALLOCATIONS, EXCEPTIONS} & set(self.info()["providers"]))
        for profile, flag in ("alloc", "alloc"), ("live", "alloc"), ("exceptions", "exceptions"):
            self.assertIn(f"record --{flag}'",
                          self.ringtrace("report", "--profile", profile, self.trace).stdout)

    def test_what_cannot_be_done_is_explained(self):
        for size in "lots", "-5", "2TB", "0KB":
            self.assertIn("such as 64KB", self.record(f"--alloc={size}", "true", status=2).stderr)
        self.assertIn("is statically linked",
                      self.record("--alloc", program("hooks/early-static")).stderr)
        running = self.start(ALLOCATE, "wait", stdin=subprocess.PIPE)
        self.assertIn("runs already",
                      self.ringtrace("record", "--alloc", "-p", running.pid, status=2).stderr)

    @unittest.skipIf(os.getuid(), "needs root")
    def test_a_set_id_program_is_refused(self):
        copy = shutil.copy(ALLOCATE, BUILD / "tests" / f"set-id-{os.getpid()}")
        self.addCleanup(os.remove, copy)
        os.chown(copy, 65534, 65534)
        os.chmod(copy, 0o4700)
        self.assertIn("is set-id", self.record("--exceptions", copy, "hold", 1, status=1).stderr)


class Exceptions(Hooked):
    def test_each_throw_and_catch_has_its_type_and_stack(self):
        missing, local = "shop::Missing<int>", "(anonymous namespace)::Local"
        for command in ((THROW, "throws"), (ALLOCATE, program("hooks/throw.so"), "throws"),
                        (ALLOCATE, program("hooks/throw-own.so"), "throws")):
            with self.subTest(command):
                self.record("--exceptions", *command)
                self.assertEqual(
                    [(row["event"], row["fields"]["type"]) for row in self.events(EXCEPTIONS)],
                    [(event, kind) for kind in (missing, local)
                     for event in ("Throw", "Catch", "Rethrow", "Catch")] +
                    [("Throw", "std::out_of_range"), ("Catch", "std::out_of_range"),
                     ("Catch", "[foreign]"), ("Rethrow", "[foreign]")])
                self.assertIn("pass_on", str(self.events(EXCEPTIONS)[1]["stack"][0]))
                ends = {tuple(name.split(".")[0].split(" [")[0] for name in stack[-3:]): count
                        for stack, count in self.stacks("exceptions").items() if "_start" in stack}
                self.assertEqual(sum(ends.values()), 5)
                for end in (("pass_on", "fail", missing), ("throws", "pass_on", missing),
                            ("resume", "save", local), ("throws", "resume", local)):
                    self.assertEqual(ends.get(end), 1, ends)

    def test_a_static_runtime_hides_its_throws_and_the_report_says_so(self):
        self.record("--exceptions", program("hooks/throw-hidden"), "throws")
        self.assertIn("libstdc++ linked in statically",
                      self.ringtrace("report", "--profile=exceptions", self.trace).stdout)


class Reported(Hooked):
    def assert_reported(self, *files, child):
        expected = {"Node": 2000, "make": 3000, "Scratch": 5000, "Child": 700 * child, "Failed": 0,
                    "BeforeInit": 0}
        for profile, changes in ("alloc", {}), ("live", {"Node": 1000, "Scratch": 500}):
            leaves = self.leaves(profile, *files)
            self.assertEqual({name: leaves[name] for name in expected}, expected | changes)
        self.assertEqual({stack[-3:]: count for stack, count in
                          self.stacks("exceptions", *files).items()}, {("main", "fail", "KeyError"): 2})

    def test_a_program_with_the_library_is_counted_once(self):
        for path in REPORT, program("hooks/report-static"):
            with self.subTest(path):
                self.record("--alloc=1B", "--exceptions", "--providers", "Test-Runtime", path)
                self.assert_reported(child=not SANITIZED)
                self.assertEqual(self.leaves("alloc")["use_malloc"], 5005)
                self.assertEqual(sum(self.info()["providers"]["Test-Runtime"].values()), 2)
                self.assertEqual([row["fields"]["message"] for row in self.events(EXCEPTIONS)],
                                 ["no such key: Zoë", "", ""])
                self.assertNotIn("use_malloc", self.leaves("alloc", self.trace, "--providers",
                                                           ALLOCATIONS + ":0x2"))

    def test_a_sampled_malloc_carries_its_activity(self):
        self.record("--alloc=1B", REPORT)
        for profile in "alloc", "live":
            self.assertEqual(self.leaves(profile, self.trace, "--span", "request"), {"use_malloc": 5005})

    @forks_beside_a_flusher
    def test_a_program_can_write_its_own_trace(self):
        self.call(REPORT, env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_ALLOC": "1B",
                               "RINGTRACE_EXCEPTIONS": "1"})
        self.assert_reported(self.trace, child=False)
        self.assert_reported(*self.dir.glob("*.nettrace"), child=True)

    def test_every_format_has_the_type_and_the_unit(self):
        self.record("--alloc=1B", "--exceptions", REPORT)

        def convert(profile, form):
            out = self.dir / form
            self.ringtrace("convert", self.trace, "--profile", profile, "--format", form, "-o", out)
            return out.read_bytes()

        for profile, name, unit, measure, title in (
                ("alloc", "Node", "bytes", b"alloc_space", "bytes allocated"),
                ("live", "Node", "bytes", b"inuse_space", "bytes still held"),
                ("exceptions", "KeyError", "exceptions", b"exceptions", "exceptions thrown")):
            with self.subTest(profile):
                stacks = self.stacks(profile)
                total, typed = sum(stacks.values()), self.leaves(profile)[name]
                self.assertRegex(self.ringtrace("report", "-n0", "--profile", profile, self.trace).stdout,
                                 rf"(?s)^{total:,} {title}\n.* {typed:,}  \[type\] +{name}\n")
                scope = json.loads(convert(profile, "speedscope"))["profiles"]
                self.assertEqual(sum(sum(thread["weights"]) for thread in scope), total)
                self.assertEqual(scope[0]["unit"], "bytes" if unit == "bytes" else "none")
                rows = json.loads(convert(profile, "chrome"))["traceEvents"]
                self.assertEqual(sum(row["args"][unit] for row in rows if row["name"] == name), typed)
                pprof = gzip.decompress(convert(profile, "pprof"))
                self.assertTrue(measure in pprof and name.encode() in pprof)
                self.assertIn(b"<canvas", convert(profile, "html"))
                for form in ("nettrace", "nettrace4")[:1 if profile == "live" else 2]:
                    convert(profile, form)
                    self.assertEqual(self.leaves(profile, self.dir / form)[name], typed)
