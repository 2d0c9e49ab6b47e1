"""`make install`, and the example built and traced as a user of the installed tree would."""

import os
import shlex

from harness import BUILD, ROOT, Case, heavy, needs_bpf

SANITIZE = os.environ.get("SANITIZE")
SHOP = ROOT / "docs" / "examples" / "shop.c"
COUNTS = {"order": 1000, "corrected": 100, "paid": 1000}
GREETER = """
#include <ringtrace.h>
#include <string>
RINGTRACE_PROVIDER(app, "App");
RINGTRACE_EVENT(app, greet, 1, RINGTRACE_INFO, 0, (str, name));
int main() { ringtrace_init(nullptr); ringtrace_emit(app, greet, std::string("Zoë").c_str()); }
"""


class Install(Case):
    def install(self, libdir="lib"):
        self.stage = self.dir / "stage"
        self.prefix = self.stage / "opt" / "rt"
        self.libdir = self.prefix / libdir
        self.call("make", "-C", ROOT, "--assume-old=all", "install", f"BUILD={BUILD}",
                  f"DESTDIR={self.stage}", "PREFIX=/opt/rt", f"LIBDIR=/opt/rt/{libdir}",
                  env={"MAKEFLAGS": ""})

    def build(self, compiler, source, static):
        flags = self.call("pkg-config", "--cflags", "--libs", *["--static"] * static, "ringtrace",
                          env={"PKG_CONFIG_PATH": self.libdir / "pkgconfig",
                               "PKG_CONFIG_SYSROOT_DIR": self.stage}).stdout
        flags = flags.replace("-lringtrace", "-l:libringtrace.a" if static else
                              f"-lringtrace -Wl,-rpath,{self.libdir}")
        self.call(*compiler.split(), "-O2", "-fno-omit-frame-pointer", "-Wall", "-Wextra", "-Werror",
                  *[f"-fsanitize={SANITIZE}"] * bool(SANITIZE), source, *shlex.split(flags),
                  "-o", "program")
        self.assertEqual("libringtrace" in self.call("ldd", "program").stdout, not static)
        return self.dir / "program"

    def assert_sampled(self):
        self.assertEqual(self.info()["providers"]["Acme-Shop"], COUNTS)
        self.assertIn("edit_distance", {stack[-1] for stack in self.folded()})

    @heavy
    def test_c_and_cpp_build_shared_and_static(self):
        self.install()
        (self.dir / "greeter.cpp").write_text(GREETER)
        for static in False, True:
            with self.subTest(static=static):
                output = {"RINGTRACE_OUTPUT": self.trace}
                self.call(self.build("cc", SHOP, static), 1000, env=output)
                self.assertEqual(self.info()["providers"]["Acme-Shop"], COUNTS)
                self.call(self.build("c++ -std=c++17", "greeter.cpp", static), env=output)
                self.assertEqual([row["fields"] for row in self.dump(provider="App")],
                                 [{"name": "Zoë"}])

    def test_the_installed_tool_finds_the_hooks(self):
        self.install("lib64")
        self.call(self.prefix / "bin" / "ringtrace", "record", "-F", 0, "--alloc=1B", "ls")
        self.assertIn("Alloc", self.info()["providers"]["Ringtrace-Allocations"])

    @heavy
    @needs_bpf
    def test_the_installed_tool_and_libraries_find_the_profiler(self):
        self.install("lib/" + self.call("cc", "-dumpmachine").stdout.strip())
        sampled = {"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 999}
        shop = self.build("cc", SHOP, static=False)
        self.call(self.prefix / "bin" / "ringtrace", "record", "--", shop, 1000)
        self.assert_sampled()
        self.call(shop, 1000, env=sampled)
        self.assert_sampled()
        self.call(self.build("cc", SHOP, static=True), 1000,
                  env={**sampled, "LD_LIBRARY_PATH": self.libdir})
        self.assert_sampled()
