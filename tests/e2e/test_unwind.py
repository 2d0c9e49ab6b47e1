"""The unwinder inside a program, and the stacks that it gives to events."""

import platform
import shutil
import unittest

from harness import BUILD, RINGTRACE, Case, forks_beside_a_flusher, needs_bpf, plain_only
from unwinding import OwnStacks

FOLDER = BUILD / "tests" / "unwind"
EMITTER = FOLDER / "emitter"


class Unwinder(OwnStacks, Case):
    folder = FOLDER

    @unittest.skipUnless(platform.machine() == "x86_64", "is written for x86-64")
    def test_at_every_instruction_of_plt_stubs_lazy_binding_the_vdso_and_vfork(self):
        self.assertGreater(self.compare("steps"), 1000)


class EventStacks(Case):
    def emit(self, *scene, **variables):
        result = self.call(EMITTER, *scene, env={"RINGTRACE_OUTPUT": self.trace, **variables})
        self.assertEqual(result.stderr, "")
        self.assertEqual(self.info()["lost"], 0)
        return self.dump(provider="Stacks")

    def check_stack(self, row, *names):
        """Its leaf is the first of the names, and it holds the others in order."""
        self.assertEqual(row["stack"][0], names[0])
        self.assertEqual([name for name in row["stack"] if name in names], list(names))
        self.assertEqual(row["stack"][-1], names[-1])

    def check_outer(self, rows):
        self.assertEqual([row["fields"] for row in rows],
                         [{"n": 0}, {"n": 1}, {"n": 2}, {"n": 3}, {"words": "Zoë", "n": 7}])
        for row in rows[:3]:
            self.assertEqual(row["stack"][:3], ["inner", "outer", "main"])
            self.check_stack(row, "inner", "__libc_start_main", "_start")
        self.assertEqual(rows[3]["stack"], [])
        self.check_stack(rows[4], "compare", "outer", "main", "_start")

    def test_a_declared_stack_is_whole_and_named(self):
        self.check_outer(self.emit("outer"))
        self.assertEqual(self.info()["samples"], 0)

    def test_with_every_fallback(self):
        self.check_outer(self.emit("outer", RINGTRACE_DISABLE="rseq,tsc,io_uring,bpf"))

    def test_under_the_recorder(self):
        for hz, disabled in (0, ""), (999, ""), (0, "perf"):
            with self.subTest(hz=hz, disabled=disabled):
                self.call(RINGTRACE, "record", "-F", hz, "--", EMITTER, "outer",
                          env={"RINGTRACE_DISABLE": disabled})
                self.check_outer(self.dump(provider="Stacks"))

    def test_a_providers_argument_decides_for_its_session_alone(self):
        other = self.dir / "other.nettrace"
        leaves = lambda rows: [row["stack"][:2] for row in rows]
        self.assertEqual(leaves(self.emit("twice", other)), [["inner", "twice"]] * 3 + [[]])
        self.assertEqual(leaves(self.dump(other, "Stacks")), [[]] * 3 + [["inner", "twice"]])

    def test_the_recorder_asks_for_stacks(self):
        self.call(RINGTRACE, "record", "-F", 0, "--providers", "Stacks:1:stacks=1", "--",
                  EMITTER, "outer")
        [row] = self.dump(provider="Stacks")
        self.check_stack(row, "inner", "outer", "main", "_start")

    def test_300_frames_are_whole_and_5000_are_cut_with_a_marker(self):
        [row] = self.emit("deep", 300)
        self.check_stack(row, "bottom", *["descend"] * 300, "deep", "main", "_start")
        [row] = self.emit("deep", 5000)
        self.assertEqual(row["stack"], ["bottom", *["descend"] * 511, "[truncated]"])

    def test_the_largest_payload_keeps_the_frames_that_fit(self):
        [row] = self.emit("large", 1)
        self.check_stack(row, "largest_payload", "descend", "large", "main", "_start")
        [cut] = self.emit("large", 50)
        self.assertEqual(cut["stack"], ["largest_payload", *["descend"] * 9, "[truncated]"])
        self.assertEqual(cut["fields"], row["fields"])
        self.assertGreaterEqual(len(row["fields"]["second"]), 32716)

    def test_from_a_handler_on_an_alternate_stack(self):
        [row] = self.emit("signalled", 1 << 16)
        self.check_stack(row, "handler", "interrupted", *["descend"] * 200, "main", "_start")

    @plain_only("ASan's own frames are too large")
    def test_a_small_alternate_stack_gets_every_frame_and_does_not_overflow(self):
        [row] = self.emit("signalled", 1536)
        self.check_stack(row, "handler", "interrupted", *["descend"] * 200, "main", "_start")

    def test_a_threads_stack_ends_at_its_entry_point(self):
        [row] = self.emit("threaded")
        self.assertEqual(row["stack"][:2], ["bottom", "thread_main"])
        self.assertRegex(row["stack"][-1], r"clone|^libc\.so")

    @forks_beside_a_flusher
    def test_a_forked_childs_stack_is_named_in_its_own_trace(self):
        self.assertEqual(self.emit("forked"), [])
        [child] = self.dir.glob("trace.*.nettrace")
        [row] = self.dump(child, "Stacks")
        self.check_stack(row, "bottom", "forked", "main", "_start")

    def test_a_plugin_brings_the_first_stack(self):
        self.emit("plugged", FOLDER / "emitting.so", RINGTRACE_PROVIDERS="Late")
        [row] = self.dump(provider="Late")
        self.check_stack(row, "plugin_work", "plugged", "main", "_start")

    @needs_bpf
    def test_a_plugin_that_is_gone_at_once_is_named(self):
        for recorder in [], [RINGTRACE, "record", "-F", 0, "--"]:
            with self.subTest(recorder=recorder):
                self.call(*recorder, EMITTER, "unplugged", FOLDER / "emitting.so",
                          env={"RINGTRACE_OUTPUT": self.trace})
                [row] = self.dump(provider="Late")
                self.check_stack(row, "plugin_work", "unplugged", "main", "_start")

    def test_many_stacks_from_threads_and_handlers_are_each_right(self):
        rows = self.emit("spelled", RINGTRACE_ON_FULL="wait:60s")
        handled = [row["stack"] for row in rows if row["stack"][0] == "handler"]
        self.assertGreater(len(handled), 0)
        self.assertEqual(len(rows) - len(handled), 10000)
        for row in rows:
            if row["stack"][0] != "handler":
                bits = f"{row['fields']['n']:016b}0"
                self.assertEqual(row["stack"][:18],
                                 [("left", "right")[int(bit)] for bit in bits] + ["spell_all"])

    def test_without_the_profiler_stacks_are_written_with_a_warning(self):
        shutil.copy(BUILD / "libringtrace.so.0", self.dir)
        (self.dir / "libringtrace-profile.so").touch()  # or an installed one would be found
        result = self.call(EMITTER, "outer",
                           env={"RINGTRACE_OUTPUT": self.trace, "LD_LIBRARY_PATH": self.dir})
        self.assertRegex(result.stderr, r"\Athe stacks of events get no names: .*profile.so.*\n\Z")
        stack = self.dump(provider="Stacks")[0]["stack"]
        self.assertEqual(len(stack), 6)
        self.assertRegex(stack[0], "^0x")
        self.call(EMITTER, "deep", 5000,
                  env={"RINGTRACE_OUTPUT": self.trace, "LD_LIBRARY_PATH": self.dir})
        self.assertEqual(self.dump(provider="Stacks")[0]["stack"][-1], "[truncated]")
