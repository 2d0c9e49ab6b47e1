"""A clone is installed, by make or as Debian packages, and does the main job once it is gone."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, Case, needs_admin, needs_bpf
from installed import MULTIARCH, MainJob, tree

# What is written to the system's folders goes to changes/, and is seen only in here.
OVERLAY = """
mkdir changes && mount -t tmpfs none changes && mount -t tmpfs none "$0" || exit
for top in usr etc var; do
    mkdir changes/$top changes/$top.work
    mount -t overlay none -o lowerdir=/$top,upperdir=changes/$top,workdir=changes/$top.work /$top || exit
done
echo && exec cat
"""


@needs_admin
@needs_bpf
class Clone(MainJob, Case):
    def setUp(self):
        super().setUp()
        self.clone()
        holder = self.start("unshare", "--mount", "sh", "-c", OVERLAY, ROOT, stdin=subprocess.PIPE)
        self.assertTrue(holder.stdout.readline(), "cannot mount an overlay")
        self.inside = "nsenter", f"--mount=/proc/{holder.pid}/ns/mnt", f"--wdns={self.dir}"
        self.changes = Path(f"/proc/{holder.pid}/root{self.dir}/changes")

    def clone(self):
        self.call("git", "clone", "--depth=1", f"file://{ROOT}", "a clone")

    def make(self, *arguments):
        """The build may outlast the deadline of call()."""
        make = self.start(*self.inside, "make", "-C", "a clone", f"-j{os.cpu_count()}", *arguments,
                          env={"MAKEFLAGS": "", "BUILD": "build"}, stderr=subprocess.STDOUT)
        said = make.stdout.read()
        self.assertEqual(make.wait(), 0, said[-5000:])
        self.assertNotRegex(said, r"\.mk:\d+:")

    def assert_works(self):
        self.do_the_main_job()
        self.assertIn("-ETIMEDOUT", self.call(*self.inside, "man", "ringtrace_flush").stdout)
        self.call(*self.inside, "zsh", "-fc", "autoload +X _ringtrace")
        self.call(*self.inside, "bash", "-c", "source /usr/share/bash-completion/bash_completion;"
                  "__load_completion ringtrace && complete -p ringtrace")

    def test_make_install_and_uninstall(self):
        self.prefix = Path("/usr/local")
        self.make("install")
        shutil.rmtree(self.dir / "a clone")
        self.assert_works()
        self.clone()
        self.make("uninstall")
        self.assertEqual(tree(self.changes / "usr"), set())
        self.assertNotIn("ringtrace", self.call(*self.inside, "ldconfig", "-p").stdout)

    def test_debian_packages(self):
        self.prefix = Path("/usr")
        self.make("deb")
        debs = [shutil.copy(deb, self.dir) for deb in (self.dir / "a clone/build/deb").glob("*.deb")
                if "dbgsym" not in deb.name]
        names = sorted(Path(deb).name.split("_")[0] for deb in debs)
        self.assertEqual(names, ["libringtrace-dev", "libringtrace0", "ringtrace"])
        shutil.rmtree(self.dir / "a clone")

        self.call(*self.inside, "dpkg", "--install", *debs)
        self.assert_works()
        self.assertIn(f"{MULTIARCH}/libringtrace.so.0", self.call(*self.inside, "ldd", "shop").stdout)
        self.assertEqual(self.flags("ringtrace"), ["-lringtrace"])
        self.call(*self.inside, "dpkg", "--purge", *names)
        self.assertEqual(tree(self.changes / "usr"), set())
