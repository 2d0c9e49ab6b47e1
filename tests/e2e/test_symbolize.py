"""`ringtrace symbolize`, against llvm-symbolizer and Debian's debuginfod."""

import os
import shutil
import time
import unittest

import lines
from harness import RINGTRACE, ROOT, UNSHARE, needs_perf
from nettrace import Trace
from stripped import PIDS, build_id, stripped_trace, with_lines


class Symbolize(lines.LinesCase):
    def plant(self, *flags, compiler="gcc", step=7, **options):
        """Leaves the unstripped program in out/, and a trace of it."""
        (self.dir / "out").mkdir(exist_ok=True)
        self.binary = self.build(compiler, *flags, name="out/shop")
        self.addresses, self.truth = with_lines(self.binary, step)
        self.trace.write_bytes(stripped_trace(self.binary, self.addresses, **options))

    def plant_split(self, **options):
        """llvm-symbolizer misreads split units, so the truth is that of the same code built whole."""
        self.plant("-gsplit-dwarf", compiler="clang", **options)
        self.truth = lines.llvm(self.build("clang", name="whole"), self.addresses)

    def split(self, target):
        (self.dir / target).parent.mkdir(parents=True, exist_ok=True)
        self.call("objcopy", "--only-keep-debug", self.binary, target)

    def symbolize(self, *flags, urls="", source=None, **options):
        return self.ringtrace("symbolize", source or self.trace, "-o", "named", *flags, **options, env={
            "DEBUGINFOD_URLS": urls, "DEBUGINFOD_CACHE_PATH": self.dir / "cache"}).stderr

    def frames(self, path="named"):
        return [[(name, *(place or {"file": "", "line": 0}).values())
                 for name, place in zip(row["stack"], row.get("lines", [None] * len(row["stack"])))]
                for row in self.dump(self.dir / path) if row["stack"]]

    def check_named(self):
        frames = self.frames()
        self.assertGreater(sum(len(frame) > 2 for frame in frames), 4)
        for mine, theirs in zip(frames, self.truth * len(PIDS), strict=True):
            self.assertNotIn("0x", mine[-1][0])
            self.assertTrue(lines.agree(mine, theirs), (mine, theirs))
        self.assertIn("main", {frame[-1][0] for frame in frames})

    def check_unnamed(self):
        self.assertEqual(self.frames(), self.frames(self.trace))
        self.assertTrue(all("+0x" in name for (name, *_), in self.frames()))

    def test_a_debug_file_in_any_layout(self):
        self.plant()
        id = build_id(self.binary)
        for index, path in enumerate([f".build-id/{id[:2]}/{id[2:]}.debug", f"{id}/debuginfo",
                                      "usr/lib/any name"]):
            self.split(f"{index}/{path}")
            (self.dir / f"{index}/notes.txt").write_text("no ELF")
            os.mkfifo(self.dir / f"{index}/fifo")
            (self.dir / f"{index}/loop").symlink_to(".")
            self.assertIn(f"shop: names and lines from {index}/{path}\n",
                          self.symbolize("--debug-dir", index))
            self.check_named()

    def test_an_unstripped_binary_by_folder_by_name_and_where_it_ran(self):
        self.plant("-no-pie", compiler="clang")
        (self.dir / "empty").mkdir()
        for flags in ["--debug-dir", "empty", "--debug-dir", "out/"], ["--debug-dir=out/shop"]:
            self.symbolize(*flags)
            self.check_named()
        self.trace.write_bytes(stripped_trace(self.binary, self.addresses, path=self.binary))
        self.symbolize()
        self.check_named()

    def test_the_debug_link_of_the_binary_where_it_ran(self):
        self.plant(path=self.dir / "out/shop")
        self.split("out/.debug/shop.debug")
        self.call("objcopy", "-S", "--add-gnu-debuglink=out/.debug/shop.debug", self.binary)
        self.symbolize()
        self.check_named()

    def test_symbols_without_dwarf_give_names_and_overloads_stay_apart(self):
        self.plant(step=1)
        self.call("strip", "-g", self.binary)
        self.assertIn("shop: names from out/shop", self.symbolize("--debug-dir", "out"))
        names = {stack[-1] for stack in self.folded(self.dir / "named")}
        self.assertLessEqual({"main", "sums::Account::add(int) &", "sums::Account::add(double) &"},
                             names)

    def test_a_file_of_dwz_is_found_by_its_own_id(self):
        self.plant()
        shutil.copy(self.binary, self.dir / "twin")
        self.call("dwz", "-m", "out/common", "-M", "/gone/common", self.binary, "twin")
        self.symbolize("--debug-dir", "out")
        self.check_named()

    def test_split_dwarf_beside_a_file_that_was_given_by_a_relative_path(self):
        self.plant_split()
        for unit in self.dir.glob("*.dwo"):
            unit.rename(self.dir / "out" / unit.name)
        self.symbolize("--debug-dir", "out")
        self.check_named()

    def test_a_package_adds_the_calls_to_lines_that_were_read_without_it(self):
        self.plant_split(path=self.dir / "out/shop")
        (self.dir / "kept").mkdir()
        self.call("llvm-dwp", "-e", self.binary, "-o", "kept/shop.dwp")
        for unit in self.dir.glob("*.dwo"):
            unit.unlink()
        self.symbolize()
        self.assertEqual({len(frame) for frame in self.frames()}, {1})
        (self.dir / "named").rename(self.trace)
        self.assertIn("found nothing to add", self.symbolize())
        self.assertIn("shop: lines from", self.symbolize("--debug-dir", "kept"))
        self.check_named()

    def test_another_build_names_nothing(self):
        self.plant(path=self.dir / "out/shop")
        id = build_id(self.binary)
        self.build("gcc", "-O1", name="out/shop")
        self.split(f"out/.build-id/{id[:2]}/{id[2:]}.debug")
        said = self.symbolize("--debug-dir", "out")
        self.assertIn(f"shop: found no debug file with build id {id}", said)
        self.assertRegex(said, "found nothing to add; .* DEBUGINFOD_URLS")
        self.check_unnamed()
        self.build("gcc", f"-Wl,--build-id=0x{id},-Ttext-segment=0x800000", "-no-pie", name="out/shop")
        self.symbolize("--debug-dir", "out")
        self.check_unnamed()

    @needs_perf
    def test_without_an_id_only_the_unchanged_file_is_matched(self):
        def has_lines():
            return any(file.endswith("shop.cpp") for frame in self.frames() for _, file, _ in frame)

        binary = self.build("gcc", "-Wl,--build-id=none")
        self.wait_until(lambda: time.time() > binary.stat().st_ctime + 0.01)
        self.ringtrace("record", "-o", self.trace, "--", binary, 100, env={"RINGTRACE_DISABLE": "lines"})
        self.symbolize()
        self.assertTrue(has_lines())
        (self.dir / "other").write_bytes(self.trace.read_bytes().replace(b"\4\0main", b"\4\0niam"))
        self.symbolize(source="other")
        self.assertFalse(has_lines())
        binary.touch()
        self.symbolize("--debug-dir", binary)
        self.assertFalse(has_lines())

    def test_a_stripped_module_without_an_id_gets_no_names(self):
        self.plant("-Wl,--build-id=none", path=self.dir / "out/shop", id="")
        self.assertIn("shop has no build id", self.symbolize("--debug-dir", "out"))
        self.check_unnamed()

    def test_split_dwarf_beside_the_file_that_is_found(self):
        self.plant(compiler="clang")  # the same code; llvm-symbolizer 14 misses calls in split DWARF
        self.build("clang", "-gsplit-dwarf", name="out/shop")
        self.trace.write_bytes(stripped_trace(self.binary, self.addresses))
        self.call("llvm-dwp", "-e", self.binary, "-o", "out/shop.dwp")
        for path in self.dir.glob("*.dwo"):
            path.unlink()
        self.symbolize("--debug-dir", "out")
        self.check_named()

    def test_damaged_dwarf_gives_plain_names(self):
        self.plant()
        offset, size = lines.debug_sections(self.binary)[".debug_info"]
        with self.binary.open("r+b") as file:
            file.seek(offset)
            file.write(b"\xff" * size)
        self.symbolize("--debug-dir", "out")
        self.assertIn([("main", "", 0)], self.frames())
        self.assertFalse([frame for frame in self.frames() if "0x" in frame[-1][0] or frame[1:]])

    def test_all_else_stays_and_a_second_run_adds_nothing(self):
        def own(path):
            return [(row["time_ns"], row["pid"], row["event"], row["fields"]) for row in self.dump(path)
                    if row["provider"] in ("Shop", "Universal.Events")]

        self.plant()
        before = self.trace.read_bytes()
        self.assertIn("6 events were lost", self.symbolize("--debug-dir", "out"))
        self.assertEqual(self.trace.read_bytes(), before)
        self.assertEqual(own(self.dir / "named"), own(self.trace))
        once = (self.dir / "named").rename(self.dir / "once")
        self.symbolize("--debug-dir", "out", source=once)
        self.assertEqual(self.dump(self.dir / "named"), self.dump(once))
        self.assertEqual(self.info(once)["lost"], 6)

    def test_pipes_compressed_files_and_several_inputs(self):
        self.plant()
        packed = self.start("zstd", "-c", self.trace)
        self.symbolize("--debug-dir", "out", source="-", stdin=packed.stdout)
        self.check_named()
        self.symbolize("--debug-dir", "out", self.trace)
        self.assertCountEqual(self.frames()[::2], self.frames()[1::2])
        self.assertFalse([frame for frame in self.frames() if "0x" in frame[-1][0]])

    def test_the_input_is_never_the_output(self):
        self.trace.write_bytes(before := Trace().end())
        os.link(self.trace, self.dir / "hard")
        (self.dir / "soft").symlink_to(self.trace)
        for out in self.trace, "hard", "soft", "/dev/stdout", "-":
            with self.trace.open("a") as appended:
                done = self.ringtrace("symbolize", self.trace, "-o", out, stdout=appended, status=2)
            self.assertIn("is also an input", done.stderr)
        self.assertIn("needs -o OUT", self.ringtrace("symbolize", self.trace, status=2).stderr)
        self.assertIn("--debug-dir nowhere: No such", self.symbolize("--debug-dir=nowhere", status=2))
        self.assertEqual(self.trace.read_bytes(), before)

    def test_the_stored_traces_of_0_2_0_keep_their_names(self):
        for name in "events", "spans":
            old = ROOT / "tests" / "compat" / "0.2.0" / f"{name}.nettrace.zst"
            self.symbolize(source=old)
            stacks = [[frame for frame in row["stack"] if "0x" not in frame] for row in self.dump(old)
                      if row["stack"]]
            named = [row["stack"] for row in self.dump(self.dir / "named") if row["stack"]]
            self.assertTrue(stacks)
            for before, after in zip(stacks, named, strict=True):
                self.assertLessEqual(set(before), set(after))

    def beside_debuginfod(self, script):
        """It listens on every address, so it and its client get a network of their own."""
        user = ["--map-root-user"] if os.getuid() else []
        apart = "unshare", *user, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"
        return self.call(*apart, "sh", "-ec", f"""
            ip link set lo up
            DEBUGINFOD_URLS= debuginfod -F -p 8002 -d :memory: -C2 -c1 served >server.log 2>&1 &
            until DEBUGINFOD_CACHE_PATH=$(mktemp -d) debuginfod-find debuginfo {build_id(self.binary)}
            do kill -0 $!; sleep 0.05; done >/dev/null 2>&1
            {script}""", RINGTRACE, env={"DEBUGINFOD_URLS": "http://127.0.0.1:8002",
                                         "DEBUGINFOD_CACHE_PATH": self.dir / "cache"}).stderr

    @unittest.skipUnless(UNSHARE, "needs namespaces")
    def test_debuginfod(self):
        self.plant()
        self.split("served/shop.debug")
        (self.dir / "other").write_bytes(stripped_trace(self.binary, self.addresses, id="ab" * 20))
        said = self.beside_debuginfod("""
            "$0" report trace.nettrace >/dev/null; "$0" dump trace.nettrace >/dev/null
            "$0" symbolize trace.nettrace -o local --debug-dir served; test ! -e cache
            "$0" symbolize trace.nettrace -o named; "$0" symbolize other -o unknown
            DEBUGINFOD_URLS=http://127.0.0.1:8003 DEBUGINFOD_CACHE_PATH=new "$0" symbolize other -o down""")
        self.assertRegex(said, r"(?s)names and lines from \S*/cache/\w+/debuginfo\n.*"
                         r"found no debug file with build id (ab)+\n.*"
                         r"cannot get build id (ab)+ from DEBUGINFOD_URLS: Connection refused")
        self.check_named()

    @needs_perf
    def test_a_recording_of_a_stripped_program(self):
        binary = self.build("gcc")
        self.call("strip", "-o", "run", binary)
        self.ringtrace("record", "-o", self.trace, "--", "./run", 400)
        self.assertIn("ringtrace symbolize", self.ringtrace("report", self.trace).stdout)
        (self.dir / "run").unlink()
        self.symbolize("--debug-dir", binary)
        leaves = [frame[:3] for frame in self.frames() if frame[0][1].endswith(("sums.h", "shop.cpp"))]
        hot = [frame for frame in leaves if lines.line_of("three") in (line for *_, line in frame)]
        self.assertGreater(len(hot), len(leaves) / 2)
        self.assertNotIn("run+0x", self.ringtrace("report", "-n0", "named").stdout)
