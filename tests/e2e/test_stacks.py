"""Whole stacks of programs that keep no frame pointers, by each way of unwinding."""

import os
import platform
import random
import re
import shutil
import struct
import unittest
from collections import Counter

from harness import (RINGTRACE, SANITIZED, SLOWER, Case, all_heavy, needs_bpf, needs_kernel_names,
                     program)

load_tests = all_heavy

SHAPES = program("stacks/shapes")
TRUNCATED, BROKEN = "[truncated]", "[broken]"
MARKER_ADDRESS = 0x100
BY_TABLES = ("kernel", "copy")


def user_part(stack):
    return tuple(frame for frame in stack if not frame.endswith("_[k]"))


@needs_bpf
class StacksCase(Case):
    def record(self, *command, unwind="kernel", hz=999, **options):
        done = self.ringtrace("record", "-F", hz, "--unwind", unwind, "--", *command, **options)
        info = self.info()
        self.method = info["header"]["ringtrace.Sampler"]
        self.assertRegex(self.method, "^bpf, [a-z ]+$")
        self.assertEqual(info["lost"], 0)
        return done

    def skip_unless_in_kernel(self):
        if os.environ.get("KERNEL_UNWIND") == "0":
            self.skipTest("built with KERNEL_UNWIND=0")

    def stacks(self, process=None):
        """The user parts, outermost first, with their counts."""
        counts = Counter()
        for stack, count in self.folded().items():
            if process in (None, stack[0]):
                counts[user_part(stack[1:])] += count
        return counts

    def callers_of_spin(self):
        """The different stacks above spin(), as names and innermost first."""
        found = Counter(stack[:stack.index("spin")][::-1] for stack in self.stacks().elements()
                        if "spin" in stack)
        self.assertGreater(found.total(), 30)
        return set(found)

    def assert_whole(self, process):
        """Of the samples that have a user part. The loader's own entry point has no name."""
        roots = Counter(re.sub(r"^ld-.*\+0x.*", "_start", stack[0])
                        for stack in self.stacks(process).elements() if stack)
        self.assertGreater(roots["_start"], 100)
        self.assertGreaterEqual(roots["_start"], 0.99 * roots.total(), roots)


class AgainstLibgcc(StacksCase):
    def both_unwinders(self, *arguments, unwind):
        """The addresses above spin(): the one stack of all our samples, and backtrace()'s."""
        done = self.record(SHAPES, *arguments, unwind=unwind, env={"BACKTRACE": 1})
        with self.trace.open() as trace:
            lines = self.call(program("stacks/addresses"), stdin=trace).stdout.splitlines()
        names = [row["stack"] for row in self.dump() if row["event"] == "cpu"]
        ours = Counter(tuple(map(int, line.split()[1:]))
                       for line, stack in zip(lines, names, strict=True) if stack[:1] == ["spin"])
        self.assertEqual(len(ours), 1, ours)
        self.assertGreater(ours.total(), 30 / SLOWER)
        return list(*ours), [int(address) - 1 for address in done.stdout.split()]

    def test_every_frame_is_the_same(self):
        for unwind in BY_TABLES:
            for shape in ("qsort", 60), ("thread", 60), ("noreturn", 60), ("depth", 60, 300):
                with self.subTest(unwind=unwind, shape=shape):
                    self.assertEqual(*self.both_unwinders(*shape, unwind=unwind))

    def assert_same_across_a_signal(self, ours, theirs):
        theirs[2] += 1  # the interrupted frame has no return address
        self.assertEqual(ours, theirs)

    def test_a_signal_handler(self):
        for unwind in BY_TABLES:
            with self.subTest(unwind):
                self.assert_same_across_a_signal(*self.both_unwinders("signal", 60, unwind=unwind))

    def test_a_handler_on_an_alternate_stack(self):
        ours, theirs = self.both_unwinders("altstack", 60, unwind="copy")
        self.assertEqual(ours[:2], theirs[:2])
        self.assertLess(ours[-1], 0x1000)
        self.skip_unless_in_kernel()
        self.assert_same_across_a_signal(*self.both_unwinders("altstack", 60, unwind="kernel"))

    def test_a_stack_too_deep_keeps_its_leaf_side_under_a_marker(self):
        for unwind in BY_TABLES:
            with self.subTest(unwind):
                ours, theirs = self.both_unwinders("depth", 60, 5000, unwind=unwind)
                self.assertEqual(ours, theirs[:511] + [MARKER_ADDRESS])
                self.assertEqual({stack[-1] for stack in self.callers_of_spin()}, {TRUNCATED})

    def test_a_commands_tables_are_in_the_kernel_from_its_first_sample(self):
        # No copy holds this stack, so one that is whole was walked in the kernel.
        ours, theirs = self.both_unwinders("width", 60, 100, unwind="copy")
        self.assertEqual(ours, theirs[:len(ours) - 1] + [MARKER_ADDRESS])
        self.assertGreater(len(ours), 30)
        self.skip_unless_in_kernel()
        self.assertEqual(*self.both_unwinders("width", 60, 100, unwind="kernel"))
        self.assertEqual(self.method, "bpf, tables in the kernel")


class Shapes(StacksCase):
    def test_stubs_the_vdso_and_system_calls(self):
        for unwind in BY_TABLES:
            for shape, callee in (("plt", "labs@plt"), ("vdso", "clock_gettime"),
                                  ("kernel", "read"), ("vfork", "vfork")):
                with self.subTest(unwind=unwind, shape=shape):
                    for ms in 150, 600, 2400:  # some CPUs seldom take an interrupt in a stub
                        self.record(SHAPES, shape, ms, unwind=unwind)
                        stacks = [stack for stack in self.stacks().elements() if callee in stack]
                        if len(stacks) > 5:
                            break
                    self.assertGreater(len(stacks), 5)
                    self.assertEqual(
                        {(stack[0], *stack[:stack.index(callee)][-2:]) for stack in stacks},
                        {("_start", "main", f"in_{shape}")})

    def test_jit_code_with_frame_pointers(self):
        for unwind in BY_TABLES:
            with self.subTest(unwind):
                self.record(SHAPES, "jit", 60, unwind=unwind)
                (callers,) = self.callers_of_spin()
                self.assertEqual((*callers[1:3], callers[-1]), ("in_jit", "main", "_start"))

    def test_libraries_that_take_turns_at_one_address(self):
        for unwind in BY_TABLES:
            with self.subTest(unwind):
                done = self.record(SHAPES, "libraries", 500, unwind=unwind)
                self.assertEqual(len(set(done.stdout.split())), 1)
                self.assertEqual(
                    {(*callers[:4], callers[-1]) for callers in self.callers_of_spin()},
                    {(f"spin_{x}", f"through_{x}", "in_libraries", "main", "_start") for x in "ab"})

    def test_the_kernel_takes_over_a_program_that_nobody_foresaw(self):
        self.skip_unless_in_kernel()
        self.record("sh", "-c", f"{SHAPES} width {1000 * SLOWER} 100; true", hz=999 // SLOWER)
        self.assertEqual({callers[-1] for callers in self.callers_of_spin()}, {TRUNCATED, "_start"})

    def test_processes_that_live_20_ms(self):
        self.record("sh", "-c", f"for i in $(seq 40); do env {SHAPES} qsort 20; done")
        self.assert_whole("shapes")

    @needs_kernel_names
    def test_a_kernel_worker_has_no_user_part(self):
        self.record(SHAPES, "uring", 100)
        polling = {stack for stack in self.folded() if "io_sq_thread_[k]" in stack}
        self.assertEqual({user_part(stack[1:]) for stack in polling}, {()})

    def test_frame_pointers_alone(self):
        self.record(program("hot"), "-m", 100, unwind="fp")
        self.assertEqual(self.method, "bpf, frame pointers")
        self.assertEqual({stack[-4:] for stack in self.stacks() if stack[-1:] == ("hot_three",)
                          and "call" in stack}, {("main", "work", "call", "hot_three")})
        self.record(SHAPES, "qsort", 60, unwind="fp")
        self.assertEqual({callers[-1] for callers in self.callers_of_spin()}, {BROKEN})


class Hazards(StacksCase):
    def test_a_malformed_file_gives_marked_stacks(self):
        sections = self.call("readelf", "-SW", SHAPES).stdout
        start, size = (int(number, 16) for number in re.search(
            r"\.eh_frame +\S+ +\S+ (\S+) (\S+)", sections).groups())
        for seed, unwind in enumerate(BY_TABLES):
            with self.subTest(unwind):
                with open(shutil.copy(SHAPES, self.dir / "spoilt"), "r+b") as file:
                    file.seek(start)
                    file.write(random.Random(seed).randbytes(size))
                self.record("./spoilt", "qsort", 60, unwind=unwind)
                self.assertEqual({callers[-1] for callers in self.callers_of_spin()}, {BROKEN})

    def build_huge(self, rows):
        """A program that runs through a function with a row for each push and pop."""
        (self.dir / "cfi").write_bytes(b"\x41\x0e\x10\x41\x0e\x08" * (rows // 2))
        common = struct.pack("<II", 20, 0) + b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
        (self.dir / "common").write_bytes(common)
        (self.dir / "huge.s").write_text(f"""
            .globl huge; .type huge, @function
            huge: 0: .fill {rows // 2}, 2, 0x5850; ret; 1: .size huge, . - huge
            .section .eh_frame, "a", @unwind
            2: .incbin "common"
            .long 4f - 3f; 3: .long . - 2b, 0b - ., 1b - 0b; .byte 0; .incbin "cfi"; .balign 8; 4:
            .section .note.GNU-stack, ""
            """)
        (self.dir / "main.c").write_text(
            "#include <time.h>\nvoid huge(void); int main(void) { while (clock() < 5e5) huge(); }")
        self.call("cc", "-O2", "-o", "huge", "main.c", "huge.s")

    @unittest.skipUnless(platform.machine() == "x86_64", "is written for x86-64")
    def test_three_million_rows_in_128_mib(self):
        self.build_huge(3_000_000)
        done = self.record("sh", "-c", "./huge; sleep 1; cat /proc/$PPID/status /proc/$PPID/fdinfo/*")
        self.assert_whole("huge")
        resident = int(re.search(r"VmHWM:\s*(\d+)", done.stdout)[1]) << 10
        maps = sum(map(int, re.findall(r"memlock:\s*(\d+)", done.stdout)))
        if not SANITIZED:
            self.assertLess(resident + maps, 128 << 20)

    @unittest.skipUnless(platform.machine() == "x86_64", "is written for x86-64")
    def test_a_table_past_the_budget_is_reported_by_name(self):
        self.build_huge(4_300_000)
        done = self.record("./huge")
        self.assertEqual(done.stderr.count(f"the unwind table of {self.dir}/huge does not fit"), 1)
        self.assertEqual({stack for stack in self.stacks() if "huge" in stack}, {(BROKEN, "huge")})

    def test_a_verifier_that_refuses(self):
        environment = {"LD_PRELOAD": program("stacks/spoil_bpf.so"),
                       "ASAN_OPTIONS": "verify_asan_link_order=0"}
        done = self.call(RINGTRACE, "record", "--", program("hot"), "-e", "-m", 100, env=environment)
        info = self.info()
        self.assertRegex(info["header"]["ringtrace.Sampler"], "^perf.*verifier refused")
        self.assertIn("verifier refused", done.stderr)
        self.assertEqual(info["providers"]["Test-Hot"], {"enter": 10, "leave": 10})
        self.assertTrue(any("hot_three" in stack for stack in self.stacks()))
