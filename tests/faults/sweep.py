"""Runs a scenario once for each call that can fail, and judges what is left."""

import collections
import concurrent.futures
import contextlib
import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import harness

KINDS = "allocate", "map", "open", "write", "send", "thread"
SUBJECT = harness.BUILD / "tests/faults/subject"
PRELOAD = f"{harness.BUILD}/tests/faults/inject.so {os.environ.get('CHECKER')}"
QUICK = bool(os.environ.get("QUICK"))
# What a run may not have more of at its end than one without a fault.
STOCK = "mapped", "rings", "descriptors", "threads"
RUNS_AT_ONCE = 4

Fault = collections.namedtuple("Fault", "kind nth lasting")
NO_FAULT = Fault("thread", 1 << 60, False)


class Plan(ctypes.Structure):
    """As in plan.h."""
    _fields_ = [("program", ctypes.c_char * 16),
                *((name, ctypes.c_int64) for name in ("kind", "nth", "lasting", "linger_ms")),
                ("calls", ctypes.c_int64 * len(KINDS)),
                *((name, ctypes.c_int64) for name in ("faults", *STOCK)),
                ("where", ctypes.c_char * 2048)]


class Flaw(AssertionError):
    pass


def require(condition, flaw):
    if not condition:
        raise Flaw(flaw)


class Run:
    """One process under one fault, in a folder of its own."""

    patience = 120

    def __init__(self, folder, fault, env):
        self.dir, self.fault, self.env = Path(tempfile.mkdtemp(prefix="", dir=folder)), fault, env
        self.process, self.out, self.err = None, "", ""

    def start(self, *command, victim="subject", linger_ms=20000, leaks=True, **env):
        plan = Plan(victim.encode(), KINDS.index(self.fault.kind), self.fault.nth,
                    self.fault.lasting, linger_ms)
        (self.dir / "plan").write_bytes(plan)
        options = (f"log_path={self.dir}/sanitizer:intercept_tls_get_addr=0:detect_leaks={leaks:d}:"
                   "verify_asan_link_order=0:handle_abort=1:symbolize=0")
        self.process = subprocess.Popen(
            command, cwd=self.dir, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, text=True, errors="replace", start_new_session=True,
            env={"TMPDIR": self.dir, "FAULT_PLAN": self.dir / "plan", "LSAN_OPTIONS": options,
                 "ASAN_OPTIONS": options, "UBSAN_OPTIONS": options,
                 "LD_PRELOAD": PRELOAD if leaks or harness.SANITIZED else PRELOAD.split()[0],
                 **{f"RINGTRACE_{name.upper()}": value for name, value in env.items()}, **self.env})

    def await_pause(self):
        while (line := self.process.stdout.readline()) not in ("", "paused\n"):
            self.out += line

    def resume(self):
        os.write(self.process.stdin.fileno(), b"\n")

    def finish(self, statuses=(0,)):
        try:
            out, self.err = self.process.communicate(timeout=self.patience)
        except subprocess.TimeoutExpired:
            raise Flaw("it hangs") from None
        self.out += out
        reports = "".join(path.read_text() for path in self.dir.glob("sanitizer.*"))
        require(not reports, reports)
        require(self.process.returncode in statuses, f"its status is {self.process.returncode}")
        litter = [path.name for path in self.dir.iterdir()
                  if path.is_socket() or path.name.startswith(".")]
        require(not litter, f"it leaves {litter}")

    def said(self, pattern):
        return re.findall(f"(?m)^{pattern}", self.out)

    @property
    def plan(self):
        return Plan.from_buffer_copy((self.dir / "plan").read_bytes())

    @property
    def failed(self):
        return bool(self.said("failed ") or self.process.returncode)

    @property
    def warned(self):
        return bool(self.said("log [123] ") or "warning" in self.err)

    @property
    def written(self):
        return sum(map(int, self.said(r"wrote (\d+)")))

    def read(self, *paths):
        """What `info` says of them. Only a run that failed may leave none, or an empty one."""
        paths = [path for path in paths or self.dir.glob("*.nettrace") if path.stat().st_size]
        if not paths:
            return None
        done = subprocess.run([harness.READER, "info", "--json", *paths], capture_output=True,
                              text=True, check=False)
        require(not done.returncode, f"the output does not open: {done.stderr}")
        return json.loads(done.stdout)

    def account(self, info, exact=True):
        """Unless it is @exact, the library has events of its own, which may be among the lost."""
        stored = sum(info["providers"].get("Subject", {}).values()) if info else 0
        lost = info["lost"] if info else 0
        sums = f"{self.written} events were written, {stored} stored and {lost} counted as lost"
        if exact:
            require(stored + lost <= self.written, sums)
        require(stored + lost >= self.written, sums)

    def describe(self, flaw):
        """`addr2line -fe` names the frames."""
        frames = "\n".join(self.plan.where.decode().split("\n")[2:10])
        return f"{self.fault} {self.env}: {str(flaw) or repr(flaw)}\n{self.out}{self.err}The first fault:\n{frames}\n"

    def close(self):
        if self.process:
            if self.process.returncode is None:
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.__exit__(None, None, None)
        shutil.rmtree(self.dir)


class Sweep:
    """@scenario takes a Run from its start to its verdict."""

    def __init__(self, folder, scenario, env):
        self.folder, self.scenario, self.env = folder, scenario, env
        self.flaws, self.runs, self.base = [], collections.Counter(), None
        self.base = self.run(NO_FAULT)

    def judge(self, run):
        self.scenario(run)
        if not self.base:
            require(not run.failed and not run.warned and run.written, "it fails without a fault")
        for name in STOCK if self.base else ():
            require(getattr(run.plan, name) <= getattr(self.base, name), f"it leaks {name}")

    def run(self, fault):
        with contextlib.closing(Run(self.folder, fault, self.env)) as run:
            try:
                self.judge(run)
            except (AssertionError, OSError) as flaw:
                self.flaws.append(run.describe(flaw))
            return run.plan

    def through(self, kinds, stride):
        """Threads make the number of calls vary, so it goes on until a run meets no fault."""
        pending = [Fault(kind, nth, lasting) for kind in kinds for lasting in (False, True)
                   for nth in range(1 + lasting * stride // 2, self.calls(kind) + 1, stride)]
        with concurrent.futures.ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
            while pending and not self.flaws:
                met = [fault for fault, plan in zip(pending, pool.map(self.run, pending))
                       if plan.faults]
                self.runs.update(fault.kind for fault in met)
                pending = [fault._replace(nth=fault.nth + stride) for fault in met
                           if fault.nth + stride > self.calls(fault.kind)]
        return self

    def calls(self, kind):
        return self.base.calls[KINDS.index(kind)]
