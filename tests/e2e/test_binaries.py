"""No ordinary binary loses its names or its callers, however it was linked, stripped or loaded."""

import os
import platform
import re
import subprocess
import unittest

from binaries import (CHAIN, HOST, SOURCES, TIMERS, UNPRIVILEGED, WITHOUT_MAP_FILES, BinariesCase,
                      drop_sections)
from harness import RINGTRACE, heavy, needs_bpf, program

LINKERS = [f"-fuse-ld={name}" for name in ("bfd", "gold", "lld", "mold")]
STATIC = "-DLINKAGE=static"


class Tables(BinariesCase):
    """What the profiler finds in a file, against binutils."""

    def functions(self, path):
        lines = self.call(program("binaries/names_of"), self.dir / path).stdout.splitlines()
        return [(int(start), int(end), name) for start, end, name in (line.split(" ", 2) for line in lines)]

    def disassembly(self, path, *options):
        """{name: offset in the file}"""
        text = self.call("objdump", "-dF", *options, path).stdout
        return {name: int(offset, 16)
                for name, offset in re.findall(r"(?m)^\w+ <(.*)> \(File Offset: (\w+)\):", text)}

    def test_a_stripped_function_has_the_bounds_that_its_symbol_had(self):
        for flags in ([], ["-fuse-ld=lld"], ["-static", "-Wl,--no-eh-frame-hdr"], ["-no-pie"],
                      ["-g", "-fno-asynchronous-unwind-tables"]):
            with self.subTest(flags):
                self.program("app", STATIC, *flags)
                whole = [row for row in self.functions("app") if row[2] in CHAIN]
                self.call("strip", "--keep-section=.debug_frame", "app")
                self.assertEqual(len(whole), 3)
                wanted = {(start, end, f"app+{start:#x}") for start, end, _ in whole}
                self.assertLessEqual(wanted, set(self.functions("app")))
                if "-g" not in flags:
                    drop_sections(self.dir / "app")
                    self.assertLessEqual(wanted, set(self.functions("app")))

    def test_assembly_without_sizes_or_types(self):
        (self.dir / "kernels.s").write_text("""
            .macro body; nop; nop; nop; nop; ret; .endm
            .text
            .globl typed, plain, bare, last, __start_marker
            .type typed, %function
            typed: .cfi_startproc; body; .cfi_endproc
            plain: .cfi_startproc; nop; inner_label: body; .cfi_endproc
            local: .cfi_startproc; body; .cfi_endproc
            bare: nop; bare.loop: body
            __start_marker: .Lhidden: .cfi_startproc; body; .cfi_endproc
            .type sized, %function
            sized: nop; sized_label: body; .size sized, . - sized
            last: body
            .section .rodata; data: .long 0
            """)
        self.cc("k.so", "-shared", "-nostdlib", "kernels.s", "-Wl,-z,noexecstack,-z,noseparate-code")
        at = self.disassembly("k.so")
        size = at["plain"] - at["typed"]
        self.assertEqual(self.functions("k.so"), [
            (at["typed"], at["plain"], "typed"), (at["plain"], at["local"], "plain"),
            (at["local"], at["bare"], "local"), (at["bare"], at["__start_marker"], "bare"),
            (at["__start_marker"], at["sized"], f"k.so+{at['__start_marker']:#x}"),
            (at["sized"], at["last"], "sized"), (at["last"], at["last"] + size, "last")])

    def called(self, path):
        """The offsets that main() calls."""
        text = self.call("objdump", "-dF", "--disassemble=main", path).stdout
        return {int(offset, 16) for offset in re.findall(r"\t(?:call|bl)\s.*File Offset: (\w+)", text)}

    def test_the_stubs_of_each_linker(self):
        self.library()
        marked = "-fcf-protection -Wl,-z,ibtplt" if platform.machine() == "x86_64" else "-Wl,-z,force-bti"
        for flags in *LINKERS, marked, "-DTAKE_ADDRESS", "-DTAKE_ADDRESS -fuse-ld=mold", "-Wl,-z,now":
            with self.subTest(flags):
                app = self.cc("app", SOURCES / "calls.c", "./chain.so", *flags.split())
                calls = self.called(app)

                def stubs():
                    return {name for start, _, name in self.functions(app) if start in calls}

                self.assertEqual(stubs(), {"leaf@plt", "strlen@plt", "clock_gettime@plt"})
                drop_sections(app)
                self.assertIn("strlen@plt", stubs())

    def test_a_static_programs_stubs_are_named_for_their_indirect_functions(self):
        app = self.cc("app", "-static", SOURCES / "calls.c", SOURCES / "chain.c")
        calls = self.called(app)
        self.assertIn("strlen@plt", {name for start, _, name in self.functions(app) if start in calls})

    def test_exported_names_need_no_section_headers(self):
        for flags in *LINKERS, "-Wl,--hash-style=sysv":
            with self.subTest(flags):
                path = self.library("chain.so", flags)
                whole = [row for row in self.functions(path) if row[2] in CHAIN]
                drop_sections(path)
                self.assertEqual([row for row in self.functions(path) if "+0x" not in row[2]], whole)
                self.assertEqual(len(whole), 3)

    def test_another_builds_debug_file_with_the_same_id_lends_no_names(self):
        fixed = "-Wl,--build-id=0x0123456789abcdef", STATIC
        self.library("app", *fixed)
        self.library("other", *fixed, "-DLEAF=impostor", "-DPAD=8")
        self.call("objcopy", "--only-keep-debug", "app", "app.debug")
        self.call("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
        self.assertIn("leaf", [name for *_, name in self.functions("app")])
        self.call("objcopy", "--only-keep-debug", "other", "app.debug")
        self.assertFalse({"impostor", "middle"} & {name for *_, name in self.functions("app")})


@needs_bpf
class Stacks(BinariesCase):
    def test_a_stripped_function_is_one_row(self):
        app = self.program("app", STATIC)
        symbols = self.call("objdump", "-dF", "--disassemble=leaf", app).stdout
        name = "app+" + re.search(r"<leaf> \(File Offset: (\w+)", symbols)[1]
        self.call("strip", app)
        self.record_host(app, "own")
        self.assert_chain((name,), root=())
        self.assertRegex(self.ringtrace("report", "-n", "1", self.trace).stdout, re.escape(name) + r"\n")

    def test_debug_frame_compressed_or_in_a_debug_file(self):
        self.library("whole", "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
        for packing in "zlib", "zstd":
            self.call("objcopy", f"--compress-debug-sections={packing}", "whole", packing)
        self.call("objcopy", "--only-keep-debug", "zlib", "split.debug")
        self.call("objcopy", "--strip-all", "--add-gnu-debuglink=split.debug", "whole", "split")
        for name in "zlib", "zstd", "split":
            with self.subTest(name):
                self.record_host(HOST, "load", f"./{name}")
                self.assert_chain()

    def test_stubs_have_their_callers_without_section_headers(self):
        self.library()
        app = self.cc("app", SOURCES / "calls.c", "./chain.so", "-fuse-ld=lld", "-rdynamic")
        drop_sections(app)
        self.ringtrace("record", "--", app)
        stacks = self.stacks()
        self.assertGreater(sum(count for stack, count in stacks.items() if "main" in stack), 10)
        self.assertFalse([stack for stack in stacks if stack and stack[-1].endswith("@plt")
                          and stack[-1].startswith(("leaf", "strlen")) and stack[-2:-1] != ("main",)])

    def test_two_libraries_with_one_build_id_and_size(self):
        for name, pad in ("aaaa", 200), ("bbbb", 400):
            self.library(f"{name}.so", "-Wl,--build-id=0x0123456789abcdef", f"-DLEAF={name}", f"-DPAD={pad}")
        self.assertEqual(*((self.dir / name).stat().st_size for name in ("aaaa.so", "bbbb.so")))
        for wrapper in (), TIMERS:
            with self.subTest(wrapper):
                self.call(*wrapper, RINGTRACE, "record", "--", HOST, "close", 100000, "./aaaa.so", "./bbbb.so")
                for name in "aaaa", "bbbb":
                    self.assert_chain(("outer", "middle", name), root=("run",))


@needs_bpf
class Placement(BinariesCase):
    def archive(self, front):
        """A library at a page boundary in another file, which starts with @front."""
        offset = -(-len(front) // 65536) * 65536
        (self.dir / "archive").write_bytes(front.ljust(offset, b"\0") + self.library("in", STATIC).read_bytes())
        return "archive", offset

    def test_a_library_in_an_archive_or_behind_a_program(self):
        for front in b"PK\3\4", HOST.read_bytes():
            with self.subTest(front[:4]):
                archive = self.archive(front)
                (self.dir / "archive").chmod(0o755)
                self.record_host("./archive" if len(front) > 4 else HOST, "private", *archive)
                self.assert_chain()

    def test_a_library_that_is_mapped_shared(self):
        self.record_host(HOST, "shared", self.library())
        self.assert_chain()

    def test_a_library_without_a_path(self):
        for how, wrapper, flags in (("unlink", UNPRIVILEGED, []), ("unlink", WITHOUT_MAP_FILES, ["-fuse-ld=lld"]),
                                    ("memfd-closed", WITHOUT_MAP_FILES, ["-Wl,--build-id=none,-z,noseparate-code"]),
                                    ("memfd", UNPRIVILEGED, [STATIC]), ("unlink", TIMERS, [])):
            with self.subTest(how, wrapper=wrapper, flags=flags):
                self.record_host(HOST, how, self.library("chain.so", *flags), wrapper=wrapper)
                self.assert_chain()

    def test_text_that_was_moved(self):
        for how, flags in (("move", []), ("move", ["-Wl,-z,noseparate-code"]), ("move", ["-fuse-ld=lld"]),
                           ("move-by-mremap", []), ("move-to-memfd", [])):
            with self.subTest(how, flags=flags):
                self.record_host(HOST, how, self.library("chain.so", STATIC, *flags))
                self.assert_chain()

    def test_a_program_that_moved_its_own_text_before_we_came(self):
        app = self.start(self.program("app", STATIC, "-no-pie"), "move-by-mremap", stdin=subprocess.PIPE)
        app.stdout.readline()
        recorder = self.start(RINGTRACE, "record", "-p", app.pid)
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size and self.dump())
        app.stdin.write("1")
        app.stdin.flush()
        self.await_done("done again")
        self.finish(app)
        self.finish(recorder)
        self.assert_chain(root=("outer",) * 20)

    def test_other_code_in_the_place_of_text_does_not_get_its_names(self):
        self.library("other.so", "-DLEAF=other", "-O0")
        self.record_host(HOST, "overwrite", self.library("chain.so", "-O0", "-falign-functions=256"), "./other.so")
        self.assertFalse([stack for stack in self.stacks() if set(stack) & set(CHAIN)])
        self.assertIn("[anon]+0x", str(self.stacks()))

    @unittest.skipIf(os.environ.get("KERNEL_UNWIND") == "0", "built with KERNEL_UNWIND=0")
    def test_the_kernel_takes_over_such_code(self):
        """The stack is deeper than a copy."""
        for command in ("move", self.library()), ("read", "chain.so"), ("private", *self.archive(b"PK")):
            with self.subTest(command[0]):
                recorder = self.start_host(HOST, *command)

                def has_deep_stack():
                    recorder.stdin.write("3")
                    recorder.stdin.flush()
                    recorder.stdout.readline()
                    return any(stack[-65:] == ("main", "run", *["outer"] * 60, *CHAIN) for stack in self.stacks())

                self.assertIn("tables in the kernel", str(self.info()))
                self.wait_until(has_deep_stack)
                self.finish(recorder)


class Many(BinariesCase):
    def turns(self, how, count, us, wrapper=()):
        """Runs so many libraries in turn, and returns the stacks in them, in the order of time."""
        paths = self.libraries(count)
        self.call(*wrapper, RINGTRACE, "record", "--", HOST, how, us, *paths)
        return [row["stack"] for row in self.dump() if row["event"] == "cpu" and any(
            name.startswith("fn_") or re.match(r"\d+\.so\+", name) for name in row["stack"])]

    @needs_bpf
    @heavy
    def test_more_than_a_thousand_libraries(self):
        stacks = self.turns("keep", 1500, 1000)
        whole = [stack for stack in stacks if "main" in stack and "middle" in stack]
        self.assertGreater(len(stacks), 300)
        self.assertGreater(len(whole), 0.8 * len(stacks))

    def test_libraries_that_take_turns_at_one_address_under_timers(self):
        stacks = self.turns("close", 40, 20000, TIMERS)
        self.assertGreater(len({stack[0] for stack in stacks if stack[0].startswith("fn_")}), 30)
