"""Events that are defined at run time, and dynamic ones."""

import json
import subprocess
import sys

from dynamic import ALL, MADE, SITES, kinds, pairs
from harness import BUILD, ROOT, SANITIZED, program
from served import ServedCase

MAX_DEFINITIONS = 16384
PLUGIN = """
#include "tests/programs/dynamic_sites.h"
#ifdef __cplusplus
extern "C"
#endif
void emit(void) { emit_sites(); }
"""
HOST = """
#include <dlfcn.h>
#include <ringtrace.h>
int main(void)
{
	struct ringtrace_options options = { .size = sizeof(options), .output = "later.nettrace" };

	ringtrace_init(NULL);
	for (int i = 0; i < 2; i++) {
		void *plugin = dlopen("./plugin.so", RTLD_NOW);

		((void (*)(void))dlsym(plugin, "emit"))();
		dlclose(plugin);
	}
	return dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) || ringtrace_session_start(&options, NULL);
}
"""


def without_detail(events):
    return [event for event in events if event[0] not in ("detail", "other")]


class Dynamic(ServedCase):
    def play(self, *scene, **variables):
        return self.call(program("dynamic"), *scene,
                         env={"RINGTRACE_OUTPUT": self.trace, **variables})

    def assert_holds(self, events, lost=0):
        info = self.info()
        self.assertEqual((info["complete"], info["lost"]), (True, lost))
        self.assertEqual(pairs(self.dump()), events)

    def test_in_a_file(self):
        self.assertEqual(self.play("all").stdout, "2 1 1 1 1\n")
        self.assert_holds(ALL)

    def test_under_a_recorder(self):
        self.ringtrace("record", "--", program("dynamic"), "all")
        self.assert_holds(ALL)

    def test_over_the_socket_and_in_the_list(self):
        process = self.start(program("dynamic"), "late", stdin=subprocess.PIPE)
        process.stdout.readline()
        listed = self.ringtrace("list", "-p", process.pid).stdout
        self.assertIn("made(u32 n, str text, u16[] list)", listed)
        self.assertIn("order(u64 id, i8 change, bool paid, f32 weight)", listed)
        stream = self.stream("Test-Dynamic", 1, 4, address=self.sockets(process.pid)[0])
        self.assertEqual(self.finish(process).stdout, "0 1 1 0 0\n")
        stream.save(self.trace)
        self.assert_holds(without_detail(ALL))

    def test_level_and_keywords_gate_them_before_arguments_are_evaluated(self):
        self.assertEqual(self.play("all", RINGTRACE_PROVIDERS="test-*:1:4").stdout, "0 1 1 0 0\n")
        self.assert_holds(without_detail(ALL))
        self.assertEqual(self.play("all", RINGTRACE_PROVIDERS="Other").stdout, "0 0 0 0 0\n")
        self.assert_holds([])
        self.assertEqual(self.call(program("dynamic"), "all").stdout, "0 0 0 0 0\n")

    def test_cplusplus(self):
        self.call(program("dynamic_cpp"), env={"RINGTRACE_OUTPUT": self.trace})
        self.assert_holds([("constructor", {}), *SITES, ("generic", {"value": 1}),
                           ("generic", {"value": 2.5}),
                           ("temporary", {"text": "x" * 40, "after": 1}), ("destructor", {})])

    def test_call_sites_come_and_go_with_their_library(self):
        flags = [f"-I{ROOT}", f"-I{ROOT}/user/include", "-Wall", "-Wextra", "-Werror", f"-L{BUILD}",
                 f"-Wl,-rpath,{BUILD},--gc-sections", "-lringtrace"]
        (self.dir / "plugin.c").write_text(PLUGIN)
        (self.dir / "host.c").write_text(HOST)
        self.call("cc", "host.c", *flags, *["-fsanitize=address"] * SANITIZED, "-o", "host")
        for compiler in "gcc -std=c11", "clang -std=c11", "g++ -xc++", "clang++ -std=c++17 -xc++":
            with self.subTest(compiler=compiler):
                self.call(*compiler.split(), "-O1", "-pedantic", "-shared", "-fPIC", "plugin.c",
                          *flags, "-o", "plugin.so")
                self.call("./host", env={"RINGTRACE_OUTPUT": self.trace})
                self.assert_holds(SITES * 2)

    def test_misuse_is_an_error_and_a_count(self):
        done = self.play("misuse")
        self.assert_holds([MADE], lost=int(done.stdout))
        self.assertIn("'made': its provider has one with that id", done.stderr)

    def test_closing_calls_can_still_write(self):
        self.play("closing")
        self.assert_holds([MADE])

    def test_deleting_while_threads_write(self):
        self.play("race", RINGTRACE_ON_FULL="wait")
        self.assertEqual(self.info()["lost"], 0)
        self.assertEqual({json.dumps(pair) for pair in pairs(self.dump())},
                         {json.dumps(MADE), json.dumps(("told", {}))})

    def test_kinds_past_the_limit_are_refused_and_counted(self):
        log = self.play("kinds", MAX_DEFINITIONS + 5, RINGTRACE_ON_FULL="wait").stderr
        self.assert_holds(kinds(MAX_DEFINITIONS), lost=5)
        self.assertRegex(log, r"^[^\n]*'kind16384' counts as lost: there are too many[^\n]*\n$")

    def test_definitions_past_the_limit_are_refused(self):
        self.assertIn("there are too many", self.call(program("dynamic"), "definitions").stderr)

    def test_a_stack_starts_at_the_caller(self):
        self.play("stacks")
        self.assertEqual([(row["event"], row["stack"][0]) for row in self.dump(provider="Test-Dynamic")],
                         [("made", "stacks"), ("told", "stacks"), ("site", "stacks")])

    def test_the_python_example(self):
        env = {"RINGTRACE_OUTPUT": self.trace, "LD_LIBRARY_PATH": BUILD,
               "RINGTRACE_PROVIDERS": "Acme-Python::4"}
        if SANITIZED:
            env |= {"LD_PRELOAD": self.call("cc", "-print-file-name=libasan.so").stdout.strip(),
                    "ASAN_OPTIONS": "detect_leaks=0"}
        self.call(sys.executable, ROOT / "docs" / "examples" / "tracing.py", env=env)
        self.assertEqual([(row["event"], row["fields"]) for row in self.dump(provider="Acme-Python")], [
            ("order", {"cents": 1999, "customer": "Zoë"}),
            ("order", {"cents": 250, "customer": "東京"}),
            ("refund", {"order": 42, "share": 0.5, "reason": "late", "full": False, "tag": [1, 2]})])
