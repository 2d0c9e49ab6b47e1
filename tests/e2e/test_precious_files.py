"""A slip in the name of an output destroys nothing."""

import os
import shutil

from harness import Case, program, without
from steady import Steady

FLOOD = program("flood"), 1, 5
ORDINARY = without("dac_override", "dac_read_search") if os.geteuid() == 0 else ()


class Precious(Case):
    def contents(self):
        return {path.name: path.read_bytes() for path in self.dir.iterdir() if path.is_file()}

    def refused(self, words, *arguments):
        before = self.contents()
        self.assertIn(words, self.ringtrace(*arguments, status=1).stderr)
        self.assertEqual(self.contents(), before)

    def record(self, name):
        self.call(*FLOOD, env={"RINGTRACE_OUTPUT": name})

    def test_a_file_that_is_no_trace_is_not_set_aside(self):
        (self.dir / "notes.txt").write_text("mine")
        (self.dir / "link").symlink_to("notes.txt")
        for name in "notes.txt", "link":
            self.refused("not a trace", "record", "-F", 0, "-o", name, "touch", "ran")
            self.assertIn("not a trace", self.call(*FLOOD, env={"RINGTRACE_OUTPUT": name}).stderr)
        self.assertEqual(self.contents(), {"notes.txt": b"mine", "link": b"mine"})

    def test_nor_is_one_replaced_by_the_earlier_trace(self):
        self.record("t")
        (self.dir / "t.old").write_text("mine")
        self.refused("t.old", "record", "-F", 0, "-o", "t", "true")

    def test_a_trace_that_was_cut_in_its_first_bytes_is_one(self):
        self.trace.write_text("Nett")
        self.record(self.trace)
        self.assertEqual(self.info()["events"], 5)

    def test_another_users_trace_is_set_aside_unread(self):
        self.record(self.trace)
        self.trace.chmod(0)
        self.call(*ORDINARY, *FLOOD, env={"RINGTRACE_OUTPUT": self.trace})
        self.assertEqual(sorted(path.stat().st_mode & 0o777 for path in self.dir.iterdir()), [0, 0o600])

    def test_other_commands_replace_only_their_like(self):
        self.record("a.nettrace")
        self.record("b.nettrace")
        (self.dir / "notes.txt").write_text("mine")
        shutil.copy(program("flood"), self.dir)
        writer = Steady(self, "open.nettrace")
        flier = Steady(self, flight="1MB")
        self.refused("is a trace", "convert", "-f", "folded", "-o", "a.nettrace", "b.nettrace")
        self.refused("would be lost", "convert", "-f", "html", "-o", "flood", "b.nettrace")
        for command in (("convert", "-f", "nettrace", "a.nettrace"), ("recover", "a.nettrace"),
                        ("snapshot", "-p", flier.process.pid)):
            self.refused("not a trace", *command, "-o", "notes.txt")
            self.refused("in use", *command, "-o", "open.nettrace")
            self.ringtrace(*command, "-o", "b.nettrace")
        writer.end()

    def test_a_folder_that_cannot_be_written_is_not_called_missing(self):
        (self.dir / "shut").mkdir(0o555)
        for more in {}, {"RINGTRACE_ROTATE": "1h"}, {"RINGTRACE_FLIGHT": "1MB"}:
            log = self.call(*ORDINARY, *FLOOD, env={"RINGTRACE_OUTPUT": "shut/t", **more}).stderr
            self.assertRegex(log, "Permission denied; .* that you can write")
