"""`make install` and `make uninstall`, and outside projects built against the installed tree."""

from harness import ROOT, Case, all_heavy, needs_admin, needs_bpf
from installed import MAKE, MainJob, Moved, tree

load_tests = all_heavy

OUTSIDE = ROOT / "tests" / "outside"
STRICT = "-O1", "-Wall", "-Wextra", "-Werror"


class Folders(Case):
    def test_uninstall_removes_what_was_installed_and_no_more(self):
        stage = self.dir / "a stage"
        prefix = stage / "opt" / "Zoë's tools, & more"
        others = {"bin/other", "include/ringtrace_mine.h", "lib64/libringtrace-mine.so",
                  "share/man/man3/ringtrace_mine.3"}
        for name in others:
            (prefix / name).parent.mkdir(parents=True)
            (prefix / name).touch()
        folders = (f"DESTDIR={stage}", f"PREFIX=/opt/{prefix.name}/",
                   f"LIBDIR=/opt/{prefix.name}/lib64")
        self.assertNotIn("LD_LIBRARY_PATH", self.call(*MAKE, "install", *folders, umask=0o077).stdout)
        for name in tree(prefix) - others:
            self.assertEqual((prefix / name).stat().st_mode & 0o777,
                             0o755 if name == "bin/ringtrace" else 0o644, name)
        self.assertEqual({path.stat().st_mode & 0o777 for path in prefix.rglob("*/")}, {0o755})
        self.call(prefix / "bin" / "ringtrace", "record", "-F", 0, "--alloc=1B", "ls")
        self.assertIn("Alloc", self.info()["providers"]["Ringtrace-Allocations"])

        self.assertIn("is PREFIX right?", self.call(*MAKE, "uninstall", f"DESTDIR={stage}").stderr)
        self.assertEqual(self.call(*MAKE, "uninstall", *folders, "BUILD=never-built").stderr, "")
        self.assertEqual(tree(prefix), others)
        self.assertEqual(len(list(stage.rglob("*ringtrace*"))), 3)

    def test_a_relative_folder_is_refused(self):
        said = self.call(*MAKE, "install", "PREFIX=here", f"DESTDIR={self.dir}/", status=2).stderr
        self.assertIn("must start with /, and 'here' does not", said)
        self.assertEqual(tree(self.dir), set())


class Use(MainJob, Moved):
    def setUp(self):
        super().setUp()
        self.inside = "env", f"PKG_CONFIG_PATH={self.libdir}/pkgconfig"

    def flags(self, *arguments):
        return [*super().flags(*arguments), f"-Wl,-rpath,{self.libdir}"]

    def assert_greets(self, folder):
        for kind in "", "_static":
            for program in f"greet{kind}", f"print{kind}":
                self.assertEqual(str(self.prefix) in self.call("ldd", folder / program).stdout, not kind)
            self.call(folder / f"greet{kind}", env={"RINGTRACE_OUTPUT": self.trace})
            self.assertRegex(self.call(folder / f"print{kind}", self.trace).stdout,
                             r"\d+ App/greet name=Zoë\n")
            self.trace.unlink()

    @needs_bpf
    @needs_admin
    def test_the_main_job(self):
        self.do_the_main_job()

    def test_pkg_config_builds_shared_and_static(self):
        printer = self.prefix / "share/doc/ringtrace/examples/print_events.c"
        for name, package, compiler in [
                ("greet", "ringtrace", ("c++", "-std=c++17", OUTSIDE / "greet.cpp")),
                ("print", "ringtrace-reader", ("cc", "-std=c11", "-Wpedantic", printer))]:
            self.call(*compiler, *STRICT, *self.flags(package), "-o", name)
            static = [f"-l:lib{package}.a" if flag == f"-l{package}" else flag
                      for flag in self.flags("--static", package)]
            self.call(*compiler, *STRICT, *static, "-o", f"{name}_static")
        self.assert_greets(self.dir)

    def test_cmake_builds_shared_and_static(self):
        self.call("cmake", "-S", OUTSIDE, "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}",
                  f"-DEXAMPLES={self.prefix}/share/doc/ringtrace/examples", env={"MAKEFLAGS": ""})
        self.call("cmake", "--build", "out", env={"MAKEFLAGS": ""})
        self.assert_greets(self.dir / "out")

    @needs_bpf
    def test_a_static_program_finds_the_profiler_on_the_library_path(self):
        self.call("cc", *STRICT, ROOT / "docs/examples/shop.c", f"-I{self.prefix}/include",
                  self.libdir / "libringtrace.a", "-luring", "-o", "shop")
        self.call("./shop", 1000, env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 999,
                                       "LD_LIBRARY_PATH": self.libdir})
        self.assert_sampled()

    def test_every_file_has_the_same_version(self):
        version = self.tool("--version").stdout.split()[1]
        self.assertEqual(self.call(*self.inside, "pkg-config", "--modversion", "ringtrace",
                                   "ringtrace-reader").stdout.split(), [version] * 2)
        self.assertEqual((ROOT / "debian/changelog").read_text().split()[1], f"({version})")
