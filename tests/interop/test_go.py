"""Go programs, by Debian's Go and by the newest, against the runtime's own account of their stacks."""

import shutil
import signal

from binaries import drop_sections
from go_stacks import MARKERS, account, callers, names, scenes, user_stacks
from harness import BUILD, PATIENCE, RINGTRACE, Case, program
from lines import instructions, llvm, ours
from stock import StockCase

MAIN = ["main.main", "runtime.main", "runtime.goexit"]


class Scenes:
    def record(self, binary, *played, wrapper=(), env=None):
        done = self.call(*wrapper, RINGTRACE, "record", "--", binary, *played, env=env)
        return self.read_stacks(), done.stderr

    def read_stacks(self):
        return user_stacks(Case.dump(self, provider="Universal.Events"))

    def assert_nearly_all(self, found, right):
        """A sample that comes before its table is in the kernel has a copy of one stack only."""
        self.assertGreater(len(found), 10)
        wrong = [stack for stack in found if not right(stack)]
        self.assertLess(len(wrong), len(found) / 2, wrong[:3])
        self.assertFalse([stack for stack in wrong if not MARKERS & set(names(stack))])

    def assert_account(self, stacks, printed, scene):
        own = account(printed, scene)
        found = [stack for stack in callers(stacks, "main.spin") if stack[0][0] == own[0][0]]
        self.assert_nearly_all(found, lambda stack: stack == own)

    def test_every_form_has_the_runtimes_names_lines_and_inlined_calls(self):
        bare = self.dir / "without-sections"
        shutil.copy(scenes(self.go, "stripped"), bare)
        drop_sections(bare)
        for binary in (*(scenes(self.go, form) for form in ("plain", "stripped", "cgo", "cgo-pie-stripped")), bare):
            with self.subTest(binary.name):
                stacks, printed = self.record(binary, "plain", "fault")
                self.assertIn("main.inlinedInner", names(account(printed, "plain")))
                self.assert_account(stacks, printed, "plain")
                self.assert_account(stacks, printed, "fault")
                self.assertLessEqual({stack[0][0] for stack in callers(stacks, "main.leaf")}, {"main.spin", *MARKERS})

    def test_without_bpf(self):
        stacks, printed = self.record(scenes(self.go, "stripped"), "plain", "fault", wrapper=(program("deny"), "bpf", 1))
        self.assertIn("sampled by perf events", printed)
        self.assert_account(stacks, printed, "plain")
        self.assert_account(stacks, printed, "fault")

    def test_attached(self):
        log = self.dir / "account"
        with log.open("w") as file:
            target = self.start(scenes(self.go, "stripped"), *["plain"] * 3000, stderr=file)
        self.wait_until(lambda: "runtime.goexit" in log.read_text())
        recorder = self.start(RINGTRACE, "record", "-p", target.pid)
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size
                        and len(callers(self.read_stacks(), "main.spin")) > 50)
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        self.assert_account(self.read_stacks(), log.read_text(), "plain")

    def test_go_calls_c_which_calls_go(self):
        stacks, printed = self.record(scenes(self.go, "cgo"), "cgo")
        own = account(printed, "callback")
        inner, outer = own[:names(own).index("runtime.cgocallback") + 1], own[names(own).index("runtime.cgocall"):]
        in_c = ["c_middle", "c_outer", "runtime.asmcgocall"]
        self.assert_nearly_all(
            callers(stacks, "main.spin"),
            lambda stack: stack[:len(inner)] == inner and stack[-len(outer):] == outer
            and names(stack[len(inner):-len(outer)]) == ["crosscall2", "goCallback", *in_c])
        # By now the goroutine's stack has moved.
        self.assert_nearly_all(callers(stacks, "c_leaf"), lambda stack: names(stack[:3]) == in_c and stack[3:] == outer
                               and stack[0][1].endswith("/calls.c"))

    def test_a_thread_of_c_calls_go(self):
        stacks, _ = self.record(scenes(self.go, "cgo"), "thread")
        self.assert_nearly_all(callers(stacks, "main.spin"), lambda stack: names(stack)[-5:-2]
                               == ["crosscall2", "goCallback", "c_middle"])

    def test_other_stacks_lead_back_to_the_goroutine(self):
        for form in "stripped", "cgo":
            stacks, _ = self.record(scenes(self.go, form), "clock", "system", "system")
            for function, scene in ("clock_gettime", "main.clock"), ("runtime.Stack.func1", "main.system"):
                with self.subTest(form=form, function=function):
                    # The runtime reads the clock too, on its own stacks.
                    found = [stack for stack in callers(stacks, function)
                             if function != "clock_gettime" or stack[0][0] == "time.now"]
                    self.assert_nearly_all(found, lambda stack, scene=scene: names(stack)[-4:] == [scene, *MAIN])

    def test_a_signal_handler_has_what_it_interrupted_below_it(self):
        stacks, _ = self.record(scenes(self.go, "stripped"), *["signals"] * 10)
        found = [stack for stack in callers(stacks, "runtime.sigtramp") if "syscall.Tgkill" in names(stack)]
        self.assert_nearly_all(found, lambda stack: names(stack)[-4:] == ["main.signals", *MAIN])
        # A rare sample lacks the stub's frame.
        self.assertGreater(sum(stack[0][0].startswith("runtime.sigreturn") for stack in found),
                           len(found) / 2)

    def test_the_scheduler_has_a_root_of_its_own(self):
        stacks, _ = self.record(scenes(self.go, "stripped"), "schedule", "schedule")
        self.assert_nearly_all(callers(stacks, "runtime.gosched_m"), lambda stack: names(stack) == ["runtime.mcall"])

    def test_lines_agree_with_llvm_on_the_dwarf(self):
        binary = scenes(self.go, "plain")
        addresses = instructions(binary)[::31]
        # The DWARF leaves out the wrappers that the compiler generates.
        pairs = [([place[1:] for place in mine], [place[1:] for place in theirs])
                 for mine, theirs in zip(ours(binary, addresses), llvm(binary, addresses))
                 if not mine or mine[-1][1] != "<autogenerated>"]
        self.assertGreater(sum(len(mine) > 1 for mine, _ in pairs), 100)
        self.assertEqual([pair for pair in pairs if pair[0] != pair[1]], [])

    def test_lines_afterwards(self):
        _, printed = self.record(scenes(self.go, "stripped"), "plain", env={"RINGTRACE_DISABLE": "lines"})
        self.assertEqual({line for stack in self.read_stacks() for _, _, line in stack}, {None})
        self.ringtrace("symbolize", self.trace, "-o", "whole.nettrace")
        self.trace = self.dir / "whole.nettrace"
        self.assert_account(self.read_stacks(), printed, "plain")


class Old(Scenes, StockCase):
    go = "old"


class New(Scenes, StockCase):
    go = "new"

    def test_dotnet_trace_shows_the_names(self):
        self.record(scenes(self.go, "stripped"), "plain")
        table = self.dotnet_trace("report", self.trace, "topN", "-n", 50, "--inclusive")
        for name in "main.leaf", "main.spin", "runtime.goexit":
            self.assertIn(name, table)

    def test_the_compiler_at_work(self):
        """Its names are too many to be copied, and are read from its file."""
        root = BUILD / "interop/go/go"
        sources = [path for path in root.glob("src/unicode/*.go") if not path.stem.endswith("_test")]
        compiler = next(root.glob("pkg/tool/*/compile")), "-p", "unicode", "-o", "out.a", *sources
        stacks, _ = self.record("sh", "-c", '"$@" && "$@" && "$@"', "sh", *compiler)
        self.assert_nearly_all(callers(stacks, "cmd/compile/internal/gc.Main"), lambda stack: names(stack) == MAIN)
        self.assertFalse([name for stack in stacks for name in names(stack) if name.startswith("compile+0x")])

    def test_an_unknown_version_gets_advice(self):
        """The runtime refuses the changed table too."""
        header = bytes.fromhex("f1ffffff0000")
        future = self.dir / "future"
        future.write_bytes(scenes(self.go, "stripped").read_bytes().replace(header, b"\xf2" + header[1:]))
        future.chmod(0o755)
        printed = self.start(RINGTRACE, "record", "--", future).communicate(timeout=PATIENCE)[1]
        self.assertEqual(printed.count("future was built by a version of Go that ringtrace does not know"), 1, printed)
