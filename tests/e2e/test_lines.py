"""Lines and inlined calls, from a recording to the reader."""

import collections
import hashlib
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import zlib
from pathlib import Path

import lines
from harness import BUILD, RINGTRACE, ROOT, SANITIZED, needs_admin, plain_only, program
from lines import LinesCase, line_of
from nettrace import Trace, sized, varuint

LEFT = "are left to `ringtrace symbolize`"


class RecordedCase(LinesCase):
    def stacks(self, event="cpu", path=None, module="shop", **options):
        """Each one's locations in @module, innermost first: (function, file's name, line)."""
        rows = self.call(program("locations"), path or self.trace, **options).stdout.splitlines()
        stacks = ([(function, Path(file).name, int(line)) for function, file, line
                   in re.findall(rf"\tnative\|([^|]*)\|{module}\|([^|\t]*):(\d+)", row)]
                  for row in rows if row.startswith(f"{event}\t"))
        return [stack for stack in stacks if stack]

    def record(self, *arguments, **options):
        return self.ringtrace("record", "-o", self.trace, *arguments, **options).stderr

    def assert_all_have_lines(self, path=None):
        """Returns how many there are."""
        mains = [place for stack in self.stacks(path=path) for place in stack if place[0] == "main"]
        self.assertEqual([place for place in mains if not place[1]], [], path)
        return len(mains)

    def assert_plain_names(self):
        self.assertIn([("main", "", 0), ("_start", "", 0)], self.stacks())
        self.assertEqual(self.info()["lost"], 0)

    def rows(self, event):
        return [row["fields"] for row in self.dump(provider="Ringtrace-Code") if row["event"] == event]


class Recording(RecordedCase):
    def test_the_planted_shares_and_lines(self):
        self.assertNotIn(LEFT, self.record(self.build("gcc"), 1000))
        self.assert_all_have_lines()
        counts = collections.Counter(
            tuple(stack[-3:-1]) for stack in self.stacks() if any("fold" in name for name, *_ in stack))
        three, one = (((f"(anonymous namespace)::{scope}{name}", "shop.cpp", line_of(name)),
                       ("main", "shop.cpp", line_of(f"calls {name}")))
                      for scope, name in (("Till::", "three"), ("", "one")))
        self.assertEqual(set(counts), {three, one})
        total = counts.total()
        self.assertAlmostEqual(counts[three] / total, 0.75, delta=0.03 + 5 * (0.19 / total) ** 0.5)

    def test_each_address_is_written_once_for_all_processes(self):
        shop = self.build("gcc")
        self.record("sh", "-c", f"{shop} 100; {shop} 100")
        frames = [(row["Table"], row["Offset"]) for row in self.rows("Frame")]
        self.assertEqual(len(frames), len(set(frames)))
        self.assertGreater(self.assert_all_have_lines(), 0)

    def test_every_segment_stands_alone(self):
        """Static, so that the resolver has no debug file of libc's to unpack on a busy machine."""
        self.ringtrace("record", "-o", "t.nettrace", "--rotate", "100ms", self.build("gcc", "-static"),
                       700, "all")
        whole = 0
        for path in sorted(self.dir.glob("t.*.nettrace")):
            mains = [place for stack in self.stacks(path=path) for place in stack if place[0] == "main"]
            whole += bool(mains)
            self.assertEqual([place for place in mains if not place[1]], [], path)
        self.assertGreater(whole, 2)

    def test_a_snapshot_stands_alone(self):
        recorder = self.start(RINGTRACE, "record", "--flight", "300ms", self.build("gcc", "-static"), 60000)

        def has_samples():
            asked = self.start(RINGTRACE, "snapshot", "-p", recorder.pid, "-o", "one")
            path = asked.communicate()[0].strip()
            return not asked.returncode and self.assert_all_have_lines(self.dir / path) > 50

        self.wait_until(has_samples)
        recorder.terminate()
        recorder.communicate()

    @plain_only("a sanitizer has its own allocator")
    def test_allocations_have_their_inlined_functions(self):
        self.call("gcc", "-O2", "-g", "-fno-builtin", "-xc", "-", "-o", "shop", stdin=self.start(
            "echo", "#include <stdlib.h>\nstatic inline void *get(void) { return malloc(64 << 20); }\n"
            "int main(void) { return !get(); }").stdout)
        self.record("--alloc", "./shop")
        self.assertIn([("get", "<stdin>", 2), ("main", "<stdin>", 3)],
                      [stack[:2] for stack in self.stacks("Alloc")])

    def test_overloads_have_their_parameters_even_without_debug_information(self):
        self.record(self.build("gcc", "-g0"), 300, "all")
        self.assertEqual({row["Parameters"] for row in self.rows("Parameters")} - {"(int) const"},
                         {"(int) &", "(double) &", "(sums::Account&, int)"})

    def test_what_tells_a_changed_source(self):
        source = lines.SOURCES / "plain.c"
        for compiler, md5, size in (("gcc", b"", source.stat().st_size),
                                    ("clang", hashlib.md5(source.read_bytes()).digest(), 0)):
            shop = self.build(compiler)
            self.record(shop, 400, "all")
            self.assertEqual({(bytes(row["Md5"]), row["Size"], row["Built"]) for row in self.rows("File")
                              if row["Path"] == str(self.dir / source.name)}, {(md5, size, shop.stat().st_mtime_ns)})

    def test_no_process_is_started_without_debug_information(self):
        shop = self.build("gcc", "-g0", "-static", "-Wl,-S")
        self.call("strace", "-f", "-o", "calls", "-e", "trace=execve", RINGTRACE, "record", "-o",
                  self.trace, shop, 100, env={"ASAN_OPTIONS": "detect_leaks=0"})
        tables = [row for row in self.dump(provider="Ringtrace-Code") if row["event"] == "LineTable"]
        self.assertEqual(("ringtrace-lines" in (self.dir / "calls").read_text()), bool(tables))
        self.assertEqual({file for stack in self.stacks() for _, file, _ in stack}, {""})

    @needs_admin
    def test_debug_files_are_found_in_another_mount_namespace(self):
        self.call("objcopy", "--only-keep-debug", self.build("clang", "-gsplit-dwarf"), "shop.debug")
        self.call("objcopy", "--strip-all", "--add-gnu-debuglink=shop.debug", "shop")
        (self.dir / "inside").mkdir()
        self.record("unshare", "--mount", "sh", "-c", "mount -t tmpfs none inside; mv shop shop.debug *.dwo "
                    f"inside; inside/shop 100; until {program('locations')} {self.trace} | grep -q "
                    "Till::three; do inside/shop 50; done")
        self.assertIn(("(anonymous namespace)::Till::three", "shop.cpp", line_of("three")),
                      {place for stack in self.stacks() for place in stack})

    def test_it_can_be_turned_off(self):
        self.record(self.build("gcc"), 100, env={"RINGTRACE_DISABLE": "lines"})
        self.assert_plain_names()
        self.assertEqual(self.rows("LineTable"), [])

    def test_the_network_is_never_asked(self):
        shop = self.build("gcc")
        shutil.copy(shop, self.dir / "twin")
        self.call("dwz", "-m", "shared", "shop", "twin")
        self.call("strip", "twin")
        (self.dir / "shared").unlink()
        with socket.create_server(("127.0.0.1", 0)) as server:
            said = self.record("sh", "-c", "./shop 100; ./twin 100", env={
                "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
                "DEBUGINFOD_CACHE_PATH": self.dir / "cache"})
            server.setblocking(False)
            self.assertRaises(BlockingIOError, server.accept)
        self.assertRegex(said, f"shop {LEFT}: .* dwz")
        self.assert_plain_names()


class Hazards(RecordedCase):
    def with_info(self, packed, size):
        """A program whose .debug_info is these bytes, and claims to unpack to @size."""
        shop = self.build("gcc", "-gz")
        (self.dir / "info").write_bytes(struct.pack("<IIQQ", 1, 0, size, 1) + packed)
        image = bytearray(shop.read_bytes())
        old = struct.pack("<QQ", *lines.debug_sections(shop)[".debug_info"])
        new = struct.pack("<QQ", len(image), (self.dir / "info").stat().st_size)
        shop.write_bytes(image.replace(old, new) + (self.dir / "info").read_bytes())
        return shop

    def test_damage_gives_plain_names(self):
        self.assertRegex(self.record(self.with_info(b"x" * 100, 5000), 100), f"shop {LEFT}: .* damaged")
        self.assert_plain_names()

    @plain_only("ASan's shadow memory would count")
    def test_past_the_budget_it_says_so(self):
        shop = self.with_info(zlib.compress(bytes(100 << 20), 1), 100 << 20)
        other = self.build("gcc", name="other")
        said = self.record("sh", "-c", f"{other} 50; {shop} 100; {other} 100 all")
        self.assertEqual(len(re.findall(f"shop {LEFT}: .* memory", said)), 1, said)
        self.assert_plain_names()
        self.assertIn(("plain", "plain.c"), {place[:2] for stack in self.stacks(module="other")
                                             for place in stack})

    def test_no_sample_waits_for_a_resolver_that_is_stuck(self):
        recorder = self.start(RINGTRACE, "record", "-o", self.trace, self.build("gcc"), 60000, "all")

        def resolvers():
            found = subprocess.run(["pgrep", "-P", str(recorder.pid), "-x", "ringtrace-lines"],
                                   stdout=subprocess.PIPE).stdout
            return list(map(int, found.split()))

        def samples():
            text = subprocess.run([program("locations"), self.trace], stdout=subprocess.PIPE).stdout
            return text.count(b"\ncpu\t")

        self.wait_until(resolvers)
        stuck, before = resolvers()[0], samples()
        os.kill(stuck, signal.SIGSTOP)
        self.wait_until(lambda: samples() > before + 300)
        if stuck in resolvers():
            os.kill(stuck, signal.SIGCONT)
        recorder.terminate()
        recorder.communicate()
        self.assertEqual(self.info()["lost"], 0)
        self.assertFalse(Path(f"/proc/{stuck}").exists())


class Guest(RecordedCase):
    def run_guest(self, *arguments, before=()):
        self.call("gcc", "-O2", "-g", *["-fsanitize=address"] * SANITIZED, f"-I{ROOT}/user/include",
                  lines.SOURCES / "guest.c", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lringtrace", "-o", "guest")
        said = self.call(*before, "./guest", *arguments, env={"RINGTRACE_OUTPUT": self.trace}).stdout
        return said, self.stacks("here", module="guest")[0][:-1]

    def test_an_event_has_its_inlined_function_and_the_program_no_child(self):
        self.assertEqual(self.run_guest()[1], [("tell", "guest.c", line_of("emits", "guest.c")),
                                               ("main", "guest.c", line_of("tells", "guest.c"))])

    @plain_only("the leak check needs more than the sandbox allows")
    def test_a_sandbox_is_not_tried(self):
        said, stack = self.run_guest("sandbox")
        self.assertEqual(stack, [("main", "", 0)])
        self.assertRegex(said, f"guest {LEFT}: a seccomp filter")

    @plain_only("the leak check needs more than the filter allows")
    def test_a_filter_that_let_the_finisher_start_is_no_obstacle(self):
        said, stack = self.run_guest("service")
        self.assertNotIn(LEFT, said)
        self.assertEqual(stack[0], ("tell", "guest.c", line_of("emits", "guest.c")))

    @plain_only("the leak check needs more than the filter allows")
    def test_a_filter_that_kills_for_sampling_costs_neither_life_nor_lines(self):
        for call in "perf_event_open", "bpf":
            for rate in 0, 99:
                stack = self.run_guest(before=["env", f"RINGTRACE_SAMPLE_HZ={rate}", program("deny"), call, 0])[1]
                self.assertEqual(stack[0], ("tell", "guest.c", line_of("emits", "guest.c")))
                self.assertEqual(list(self.dir.glob("core*")), [])

    @needs_admin
    @plain_only("the leak check fails in process 1")
    def test_process_1_gets_no_child_either(self):
        said, stack = self.run_guest(before=["unshare", "--pid", "--fork", "--mount-proc"])
        self.assertEqual(stack, [("main", "", 0)])
        self.assertRegex(said, f"guest {LEFT}: process 1")


class Reading(RecordedCase):
    def write(self):
        def row(name, id, *parts):
            trace.event("Ringtrace-Code", name, struct.pack("<Q", 77) + b"".join(parts), id=id)

        def frame(offset, *numbers):
            row("Frame", 5, varuint(offset), struct.pack("<H", len(numbers)), varuint(*numbers))

        trace = Trace(keys=[("ringtrace.Version", "0.3.0")])
        trace.process("shop")
        trace.mapping(1, 0x10000, 0x20000, "/bin/shop", [(0x10000, 0x10100, "main")], offset=0x1000)
        row("LineTable", 2, struct.pack("<Q", 0x10000))
        for _ in range(2):
            trace.event("Acme", "here", stack=[0x10010, 0x10200, 0x10020])
            for id, name in (1, b"inner"), (2, b"real_main"), (4, b"ringtrace_send_"):
                row("Function", 3, varuint(id), sized(name), sized(b""), varuint(1))
            row("File", 4, varuint(3), sized(b"/src/a.c"), sized(b""), varuint(0, 0))
            frame(0x1010, 4, 3, 5, 1, 3, 10, 9, 3, 15, 2, 3, 20)
            frame(0x1200, 1, 3, 30)
        self.trace.write_bytes(trace.end())

    WHOLE = [("inner", "a.c", 10), ("main", "a.c", 20), ("inner", "a.c", 30), ("main", "", 0)]

    def test_a_file_has_its_lines_from_the_first_stack_on(self):
        self.write()
        self.assertEqual(self.stacks("here"), [self.WHOLE] * 2)

    def test_a_pipe_has_them_once_they_have_come(self):
        self.write()
        feeder = self.start("cat", self.trace)
        self.assertEqual(self.stacks("here", "/dev/stdin", stdin=feeder.stdout),
                         [[("main", "", 0), ("shop+0x1200", "", 0), ("main", "", 0)], self.WHOLE])
