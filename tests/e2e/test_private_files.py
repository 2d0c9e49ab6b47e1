"""Who can read the files that we make, and who owns them under sudo."""

import os
import stat
import subprocess
import unittest

from harness import RINGTRACE, Case, program
from uploading import UploadCase

USER = 54321
needs_root = unittest.skipUnless(os.geteuid() == 0, "needs root")
FLOOD = program("flood"), 1, 5000


def sudo(command):
    return {"SUDO_UID": USER, "SUDO_GID": USER + 1, "SUDO_COMMAND": command}


class Files(Case):
    def make_every_kind(self, env):
        """Returns the status of each."""
        options = {"env": env, "umask": 0}
        self.ringtrace("record", "-F", 0, "-o", "one.nettrace", *FLOOD, **options)
        self.ringtrace("record", "-F", 0, "-o", "series", "--rotate", "16KB", *FLOOD, **options)
        self.call(*FLOOD, umask=0, env={**env, "RINGTRACE_OUTPUT": "library.nettrace"})
        self.ringtrace("convert", "one.nettrace", "-o", "page.html", **options)
        self.ringtrace("recover", "one.nettrace", "-o", "recovered.nettrace", **options)
        flier = self.start(program("steady"), stdin=subprocess.PIPE, umask=0, env={
            **env, "RINGTRACE_FLIGHT": "1MB", "RINGTRACE_OUTPUT": "saved.nettrace"})
        print(1, file=flier.stdin, flush=True)
        flier.stdout.readline()
        self.ringtrace("snapshot", "-p", flier.pid, **options)
        self.ringtrace("snapshot", "-p", flier.pid, "-o", "sent.nettrace", **options)
        self.finish(flier)
        found = {path.name: path.stat() for path in self.dir.iterdir()}
        self.assertEqual({name.split(".")[0] for name in found},
                         {"one", "series", "library", "page", "recovered", "saved", "sent"})
        return found

    def owner(self, name):
        return (self.dir / name).stat().st_uid

    def test_every_kind_is_for_its_owner_alone(self):
        for name, status in self.make_every_kind({}).items():
            self.assertEqual(stat.S_IMODE(status.st_mode), 0o600, name)

    def test_an_empty_file_loses_the_worlds_rights_but_not_a_groups(self):
        for before, after in (0o644, 0o600), (0o660, 0o660):
            self.trace.write_text("")
            self.trace.chmod(before)
            self.call(*FLOOD, env={"RINGTRACE_OUTPUT": self.trace})
            self.assertEqual(stat.S_IMODE(self.trace.stat().st_mode), after)

    @needs_root
    def test_under_sudo_all_in_the_users_folder_is_the_users(self):
        os.chown(self.dir, USER, USER)
        for name, status in self.make_every_kind(sudo("/usr/bin/make profile")).items():
            self.assertEqual((status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)),
                             (USER, USER + 1, 0o600), name)

    @needs_root
    def test_elsewhere_only_if_sudo_ran_this_program(self):
        self.dir.chmod(0o1777)
        for command, owner in ((f"{RINGTRACE} record -- x", USER), ("/bin/sh -c ringtrace record", USER),
                               ("/etc/init.d/ringtrace start", 0), ("/bin/bash", 0)):
            self.call("ringtrace", "record", "-F", 0, "true", executable=RINGTRACE, env=sudo(command))
            self.assertEqual(self.owner(self.trace), owner, command)

    @needs_root
    def test_a_file_that_we_did_not_create_is_not_given_away(self):
        os.chown(self.dir, USER, USER)
        for name in "empty", "linked", "twin":
            (self.dir / name).touch()
        (self.dir / "link").symlink_to("linked")
        (self.dir / "hard").hardlink_to(self.dir / "twin")
        (self.dir / "dangling").symlink_to("absent")
        (self.dir / "page.html").symlink_to("absent.html")
        for name in "empty", "link", "hard", "dangling":
            self.ringtrace("record", "-F", 0, "-o", name, *FLOOD, env=sudo(RINGTRACE))
        self.ringtrace("convert", "empty", "-o", "page.html", env=sudo(RINGTRACE))
        for path in self.dir.iterdir():
            self.assertEqual((self.owner(path), stat.S_IMODE(path.stat().st_mode)), (0, 0o600), path)


class Spool(UploadCase):
    @needs_root
    def test_what_waits_to_be_uploaded_stays_the_recorders(self):
        self.recorder(f"http://127.0.0.1:{self.closed_port()}", env=sudo(RINGTRACE))
        self.assertEqual({(path.stat().st_uid, stat.S_IMODE(path.stat().st_mode))
                          for path in self.spooled("*.nettrace")}, {(0, 0o600)})
