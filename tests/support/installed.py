"""An installed ringtrace, and what its users do with it."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, Case

COUNTS = {"order": 1000, "corrected": 100, "paid": 1000}
NOBODY = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
# Installs the build as it stands.
MAKE = "env", "MAKEFLAGS=", "make", "-s", "-C", ROOT, "--assume-old=all", f"BUILD={BUILD}"
MULTIARCH = f"lib/{os.uname().machine}-linux-gnu"


def tree(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class Moved(Case):
    """Its tests share a tree that was installed under one name, and then moved to another."""

    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="ringtrace-")))
        folder.chmod(0o755)
        subprocess.run([*MAKE, "install", f"PREFIX={folder}/old", f"LIBDIR={folder}/old/{MULTIARCH}"],
                       env={**os.environ, "DESTDIR": "/"},  # or root would run ldconfig
                       check=True, stdout=subprocess.DEVNULL)
        cls.prefix = (folder / "old").rename(folder / "my tools")
        cls.libdir = cls.prefix / MULTIARCH


class MainJob:
    """For a Case with @prefix. Its commands run under @inside."""

    inside = ()

    def tool(self, *arguments, under=(), **options):
        return self.call(*self.inside, *under, self.prefix / "bin/ringtrace", *arguments, **options)

    def flags(self, *arguments):
        return shlex.split(self.call(*self.inside, "pkg-config", "--cflags", "--libs",
                                     *arguments).stdout)

    def assert_sampled(self, method="bpf"):
        info = self.info()
        self.assertEqual(info["providers"]["Acme-Shop"], COUNTS)
        self.assertRegex(info["header"]["ringtrace.Sampler"], f"^{method}")
        self.assertIn("edit_distance", self.tool("report", self.trace).stdout)

    def do_the_main_job(self):
        self.call(*self.inside, "cc", "-O2", "-pthread",
                  self.prefix / "share/doc/ringtrace/examples/shop.c", *self.flags("ringtrace"),
                  "-o", "shop")
        self.tool("record", "--alloc=1B", "--", "./shop", 1000)
        self.assert_sampled()
        self.assertIn("Alloc", self.info()["providers"]["Ringtrace-Allocations"])
        self.tool("convert", self.trace, "-o", "page.html")
        self.assertRegex((self.dir / "page.html").read_text(), r"(?is)^<!doctype html>.*<script")

        self.call(*self.inside, "./shop", 1000,
                  env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 999})
        self.assert_sampled()

        self.trace.unlink()
        self.dir.chmod(0o777)
        self.tool("record", "--", "./shop", 1000, under=NOBODY,
                  env={"RINGTRACE_DISABLE": "bpf,perf"})
        self.assert_sampled("timers")
