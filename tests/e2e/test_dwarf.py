"""The resolver, on every instruction of a small program, against llvm-symbolizer."""

import random
import re
import shutil

import lines
from harness import BUILD, plain_only, program
from lines import LinesCase


class DwarfCase(LinesCase):
    def assert_agrees(self, binary, reference=None, step=1):
        """llvm-symbolizer 14 reads neither zstd nor dwz, and misplaces the ranges of GCC's split
        units. Those are compared with a @reference that has the same code."""
        addresses = lines.instructions(reference or binary)[::step]
        ours, theirs = lines.ours(binary, addresses), lines.llvm(reference or binary, addresses)
        self.assertEqual([(hex(address), mine, other) for address, mine, other
                          in zip(addresses, ours, theirs, strict=True)
                          if not lines.agree(mine, other)][:3], [])
        self.assertGreater(sum(len(frame) > 1 for frame in ours), 50)
        return ours


class Compilers(DwarfCase):
    def test_gcc_and_clang_with_dwarf_4_and_5(self):
        for compiler in "gcc", "clang":
            for version in 4, 5:
                with self.subTest(compiler=compiler, version=version):
                    self.assert_agrees(self.build(compiler, f"-gdwarf-{version}"))

    def test_link_time_optimization(self):
        self.assert_agrees(self.build("gcc", "-flto"))
        self.assert_agrees(self.build("clang", "-flto", "-fuse-ld=gold"))

    def test_lines_alone_wide_offsets_and_a_fixed_address(self):
        self.assert_agrees(self.build("clang", "-gline-tables-only", "-no-pie"))
        self.assert_agrees(self.build("gcc", "-gdwarf64"))

    def test_units_of_two_compilers(self):
        self.call("clang", "-O2", "-g", "-c", lines.SOURCES / "plain.c", "-o", "other.o")
        self.assert_agrees(self.build("gcc", sources=["shop.cpp", "audit.cpp"], more=["other.o"]))

    def test_rust(self):
        self.call("rustc", "-O", "-g", lines.SOURCES / "shop.rs", "-o", "shop")
        frames = self.assert_agrees(self.dir / "shop", step=7)
        self.assertIn("shop::Till::total", {name.strip("<").replace(">", "")
                                            for frame in frames for name, _, _ in frame})

    def test_functions_without_a_linkage_name_have_their_scopes(self):
        binary = self.build("gcc")
        names = {name for frame in lines.ours(binary, lines.instructions(binary)) for name, _, _ in frame}
        self.assertLessEqual({"(anonymous namespace)::Till::three", "(anonymous namespace)::one",
                              "sums::Account::add", "steps"}, names)
        for function, mark in ("Till::three", "three"), ("one", "one"):
            self.assertIn(f"(anonymous namespace)::{function}::{{lambda:{lines.line_of(mark)}}}::operator()",
                          names)

    def test_a_discarded_function_lends_no_lines(self):
        """The linker moves it to address 0, and it is long enough to reach the real code from there."""
        binary = self.build("gcc", "-ffunction-sections", "-Wl,--gc-sections,-z,noseparate-code")
        frames = lines.ours(binary, lines.instructions(binary))
        unused = lines.line_of("unused", "audit.cpp")
        self.assertEqual([frame for frame in frames for name, file, line in frame
                          if "unused" in name or (file.endswith("audit.cpp") and line == unused)], [])
        self.assertIn("audit", {frame[-1][0] for frame in frames if frame})


class DebugFiles(DwarfCase):
    def separate(self, binary, *flags):
        stripped = self.dir / "stripped"
        self.call("objcopy", "--only-keep-debug", *flags, binary, "stripped.debug")
        self.call("objcopy", "--strip-all", "--add-gnu-debuglink=stripped.debug", binary, stripped)
        return stripped

    def test_separate_and_compressed(self):
        binary = self.build("gcc")
        for way in "none", "zlib", "zstd":
            with self.subTest(way):
                self.assert_agrees(self.separate(binary, f"--compress-debug-sections={way}"), binary)

    def test_dwz(self):
        binary = self.build("gcc")
        for name in "one", "two":
            shutil.copy(binary, self.dir / name)
        (self.dir / "common").mkdir()
        self.call("dwz", "-m", "common/shared.debug", "one", "two")
        self.assert_agrees(self.dir / "one", binary)
        (self.dir / "common/shared.debug").unlink()
        self.assertIn("dwz", self.refusal(self.dir / "one"))

    def test_split_units_and_their_packages(self):
        for compiler, version, packer in (("gcc", 4, "dwp"), ("gcc", 5, "llvm-dwp"),
                                          ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")):
            with self.subTest(compiler=compiler, version=version):
                whole = self.build(compiler, f"-gdwarf-{version}", name=f"whole{compiler}{version}")
                split = self.build(compiler, f"-gdwarf-{version}", "-gsplit-dwarf",
                                   name=f"split{compiler}{version}")
                parts = list(self.dir.glob("*.dwo"))
                self.assertEqual(len(parts), 3)
                self.assert_agrees(split, whole)
                if (compiler, version) != ("gcc", 5):  # on which both packers of Debian 12 fail
                    self.call(packer, "-o", f"{split}.dwp", *parts)
                    for part in parts:
                        part.unlink()
                    self.assert_agrees(split, whole)
                for part in self.dir.glob("*.dwo"):
                    part.unlink()

    def test_the_split_units_of_another_build_are_not_used(self):
        old = self.build("clang", "-gsplit-dwarf", name="old")
        self.build("clang", "-gsplit-dwarf", "-O1", name="new")
        self.assertEqual([frame for frame in lines.ours(old, lines.instructions(old))
                          if len(frame) > 1], [])

    def test_none(self):
        self.assertIn("no debug information", self.refusal(self.build("gcc", "-g0")))


class Hazards(DwarfCase):
    def test_damage_anywhere_ends_in_an_answer_or_a_reason(self):
        binary, chance = self.build("gcc", f"-ffile-prefix-map={self.dir}=/src"), random.Random(1)
        image, offsets = binary.read_bytes(), "".join(f"{at:x}\n" for at in lines.instructions(binary))
        places = lines.debug_sections(binary).values()
        for start, size in [*places] * 6:
            damaged = bytearray(image)
            for _ in range(1 + size // 200):
                damaged[start + chance.randrange(size)] = chance.choice([0, 255, chance.randrange(256)])
            (self.dir / "damaged").write_bytes(damaged)
            process = self.start(program("resolve"), BUILD / "libringtrace-profile.so", "damaged",
                                 1 << 30, stdin=-1, errors="replace")
            _, said = process.communicate(offsets)
            self.assertIn((process.returncode, said),
                          [(0, ""), (1, "its debug information is damaged\n")])

    @plain_only("a sanitizer's own memory would count")
    def test_mapped_pages_stay_within_the_budget(self):
        """A unit of 96 MB, all of which must be walked to reach its function."""
        (self.dir / "wide.s").write_text(WIDE_UNIT)
        self.call("gcc", "wide.s", "-o", "wide")
        binary = self.dir / "wide"
        main = int(re.search(r"(\w+) T main", self.call("nm", binary).stdout)[1], 16)
        process = self.start(program("resolve"), BUILD / "libringtrace-profile.so", binary, 30 << 20,
                             stdin=-1, env={"PEAK": 1})
        out, peak = process.communicate(f"{main - lines.bias(binary):x}\n")
        self.assertEqual(out.split("\t")[1], "far")
        self.assertLess(int(peak), 30 << 10)


WIDE_UNIT = """
	.globl main
main:	ret
	.section .note.GNU-stack, "", @progbits
	.section .debug_abbrev
	.byte 1, 0x11, 1, 0x11, 1, 0x12, 0x0b, 0, 0	/* a unit, with low_pc and high_pc */
	.byte 2, 0x34, 0, 3, 8, 0, 0			/* a variable, with a name */
	.byte 3, 0x2e, 0, 3, 8, 0x11, 1, 0x12, 0x0b, 0, 0, 0
	.section .debug_info
	.long 2f - 1f
1:	.short 4
	.long 0
	.byte 8, 1
	.quad main
	.byte 1
	.rept 96 << 10
	.byte 2
	.fill 1022, 1, 'x'
	.byte 0
	.endr
	.byte 3
	.asciz "far"
	.quad main
	.byte 1, 0
2:
"""
