"""The library takes no profiler from another release."""

import shutil

from harness import BUILD, Case

EMITTER = BUILD / "tests" / "unwind" / "emitter"
OTHERS = {
    'struct { const char *version; } ringtrace_profiler = { "9.8.7" };': "version 9.8.7",
    "void *ringtrace_profiler_v2[9];": "an earlier release",
}


class ProfilerVersion(Case):
    def test_events_go_on_and_the_warning_names_both_versions(self):
        shutil.copy(BUILD / "libringtrace.so.0", self.dir)
        ours = self.ringtrace("--version").stdout.split()[1]
        for source, theirs in OTHERS.items():
            (self.dir / "other.c").write_text(source)
            self.call("cc", "-shared", "-fPIC", self.dir / "other.c",
                      "-o", self.dir / "libringtrace-profile.so")
            result = self.call(EMITTER, "outer",
                               env={"RINGTRACE_OUTPUT": self.trace, "LD_LIBRARY_PATH": self.dir})
            self.assertIn(f"libringtrace-profile.so is of {theirs}, and this is {ours}; install",
                          result.stderr)
            self.assertEqual(len(self.dump(provider="Stacks")[0]["stack"]), 6)
