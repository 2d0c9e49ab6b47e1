"""What the end-to-end and interop tests share."""

import ctypes
import errno
import functools
import itertools
import json
import os
import platform
import re
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
RINGTRACE = BUILD / "ringtrace"
# Checks what other commands wrote. A sanitized one takes three times as long to start.
READER = os.environ.get("READ_WITH") or RINGTRACE
SANITIZED = bool(os.environ.get("SANITIZE"))
# A developer's own must not send a test's traces anywhere.
SETTINGS = ("RINGTRACE_", "AWS_", "OTEL_", "PYROSCOPE_", "DOTNET_Diagnostic", "SUDO_",
            "DEBUGINFOD_", "http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
# An emulated machine needs more time, and its timers miss periods, so it takes fewer samples.
SLOWER = int(os.environ.get("SLOWER", 1))
# Seconds after which a command or a condition counts as hung.
PATIENCE = 120 * SLOWER
CAP_SETPCAP, CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 8, 21, 38, 39


def program(name):
    return BUILD / "tests" / "programs" / name


@functools.cache
def has_capability(number):
    status = Path("/proc/self/status").read_text()
    return bool(int(status.split("CapEff:")[1].split()[0], 16) >> number & 1)


def without(*capabilities):
    """What to put before a command to take them from it, as root or as a user who was given them."""
    names = ",".join(f"-{name}" for name in capabilities)
    bounds = [f"--bounding-set={names}"] if has_capability(CAP_SETPCAP) else []
    return "setpriv", f"--inh-caps={names}", *bounds


def allows(x86_64, aarch64, first=0):
    """Whether the system call of that number gets past the host's filter, to look at its arguments."""
    number = x86_64 if platform.machine() == "x86_64" else aarch64
    result = ctypes.CDLL(None, use_errno=True).syscall(number, *map(ctypes.c_long, [first, 0, 0, 0, 0]))
    return result >= 0 or ctypes.get_errno() not in (errno.EPERM, errno.ENOSYS)


def has_kernel_names():
    with open("/proc/kallsyms") as symbols:
        return any(int(line.split()[0], 16) for line in itertools.islice(symbols, 1000))


IO_URING, PERF_EVENTS, UNSHARE = allows(425, 425), allows(298, 241), allows(272, 97)

needs_perf = unittest.skipUnless(PERF_EVENTS, "needs perf events")
needs_bpf = unittest.skipUnless(
    has_capability(CAP_BPF) and has_capability(CAP_PERFMON), "needs CAP_BPF and CAP_PERFMON")
needs_kernel_names = unittest.skipUnless(has_kernel_names(), "needs CAP_SYSLOG")
needs_admin = unittest.skipUnless(has_capability(CAP_SYS_ADMIN), "needs CAP_SYS_ADMIN")


def freeze(process):
    """Stops a child, and returns once every thread of it has stopped."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


def plain_only(why, unless=False):
    """Skips a test in a sanitized build. run.py knows these words, and lets that pass in CI."""
    return unittest.skipIf(SANITIZED and not unless, f"left to the plain build: {why}")


forks_beside_a_flusher = plain_only("GCC 12's ASan can hand a child its allocator locked")
heavy = plain_only("a test of volume or accuracy; HEAVY=1 runs it", unless=os.environ.get("HEAVY"))


def flatten(suite):
    return [suite] if isinstance(suite, unittest.TestCase) else [
        test for member in suite for test in flatten(member)]


def all_heavy(loader, tests, pattern):
    """As a file's load_tests. Marks classes of its own, since other files may share the file's."""
    @functools.cache
    def marked(kind):
        return heavy(type(kind.__name__, (kind,), {"__module__": kind.__module__}))

    return unittest.TestSuite(marked(type(test))(test._testMethodName) for test in flatten(tests))


def alone(test):
    """Runs a test while no other does: it needs the CPUs, or counts what the whole host has."""
    test.alone = True
    return test


class Case(unittest.TestCase):
    """Each test has a folder of its own, which is its commands' working folder and TMPDIR."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="ringtrace-")
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)
        self.trace = self.dir / "trace.nettrace"
        self.addCleanup(lambda: self.assertFalse(self.sanitizer_reports()))

    def sanitizer_reports(self):
        """They go to files, as a flusher has no standard error."""
        text = "".join(path.read_text() for path in self.dir.glob("sanitizer.*"))
        # In a forked child, the leak check misses the parent's threads.
        return re.sub(r"==\d+==Running thread \d+ was not suspended.*\n", "", text)

    def start(self, *command, env=None, **options):
        """Starts a command, which is killed if it outlives the test."""
        log = f"log_path={self.dir}/sanitizer"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(SETTINGS)}
        ours = {"TMPDIR": self.dir, "UBSAN_OPTIONS": log, **(env or {})}
        # GCC 12's leak check misreads the thread-local storage of a library that dlopen() loaded.
        ours["ASAN_OPTIONS"] = f"{log}:intercept_tls_get_addr=0:{ours.get('ASAN_OPTIONS', '')}"
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "cwd": self.dir, "text": True}
        process = subprocess.Popen(
            [str(word) for word in command],
            env={**inherited, **{k: str(v) for k, v in ours.items()}}, **{**defaults, **options})
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        """Waits for a started command and checks its exit status."""
        out, err = process.communicate(timeout=PATIENCE)
        self.assertEqual(process.returncode, status, f"{process.args}\n{err}")
        return subprocess.CompletedProcess(process.args, status, out, err)

    def pass_fallback_notice(self, recorder):
        """Where io_uring is denied, that is the first thing that `record` says."""
        if not IO_URING:
            self.assertIn("io_uring falls back", os.fsdecode(recorder.stderr.readline()))

    def call(self, *command, status=0, **options):
        return self.finish(self.start(*command, **options), status)

    def ringtrace(self, *arguments, **options):
        return self.call(RINGTRACE, *arguments, **options)

    def info(self, path=None):
        return json.loads(self.call(READER, "info", "--json", path or self.trace).stdout)

    def dump(self, path=None, provider=None):
        lines = self.call(READER, "dump", "--json", path or self.trace).stdout.split("\n")[:-1]
        return [row for row in map(json.loads, lines) if provider in (None, row["provider"])]

    def folded(self, path=None):
        """{(process, outermost, ..., innermost): samples}"""
        text = self.call(READER, "convert", path or self.trace, "--format", "folded").stdout
        pairs = (line.rsplit(" ", 1) for line in text.splitlines())
        return {tuple(stack.split(";")): int(weight) for stack, weight in pairs}

    def new_cgroup(self, parent=None):
        mount = re.search(r"(?m)^\S+ (\S+) cgroup2 ", Path("/proc/self/mounts").read_text())[1]
        own = re.search(r"(?m)^0::/(.*)", Path("/proc/self/cgroup").read_text())[1]
        group = (parent or Path(mount, own)) / self.dir.name
        group.mkdir()
        self.addCleanup(group.rmdir)
        return group

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, "the condition never came true")
            time.sleep(0.01)
