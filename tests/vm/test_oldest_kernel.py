"""Records on Linux 6.1, in one boot, and reads the traces here."""

import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, RINGTRACE, Case, program
from spans import REQUESTS, attributions, share_right

QUERY = ("WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c WHERE x < 150000) "
         "SELECT count(DISTINCT hex(x * x)) FROM c")
SCRIPT = f"""
record() {{ name=$1; shift; {RINGTRACE} record -F 99 -o "$name" "$@" >"$name.log" 2>&1; }}
uname -r >release
record kernel -- sqlite3 :memory: '{QUERY}'
record copy --unwind copy -- sqlite3 :memory: '{QUERY}'
record off-cpu --off-cpu -- sleep 1
record spans --off-cpu -- {REQUESTS} 1500 5000
record all -a -- sqlite3 :memory: '{QUERY}'
RINGTRACE_OUTPUT=events RINGTRACE_BUFFER_MB=1 {program("flood")} 4 100000 2>events.log
echo 0 >/sys/devices/system/cpu/cpu1/online
record late-cpu -- sh -c "echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 2
    taskset 2 sqlite3 :memory: '{QUERY}'"
"""


class OldestKernel(Case):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="ringtrace-")
        cls.addClassCleanup(folder.cleanup)
        cls.shared = Path(folder.name)
        (cls.shared / "script").write_text(SCRIPT)
        share = "local,security_model=none,multidevs=remap"
        console = subprocess.run(
            ["qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", "1G",
             "-nographic", "-no-reboot", "-nic", "none",
             "-kernel", BUILD / "vm/vmlinuz", "-initrd", BUILD / "vm/initrd",
             "-append", "console=ttyS0 quiet panic=-1 mitigations=off",
             "-virtfs", f"{share},mount_tag=host,path=/,readonly=on",
             "-virtfs", f"{share},mount_tag=shared,path={cls.shared}"],
            stdin=subprocess.DEVNULL, capture_output=True, timeout=500, check=True).stdout
        release = cls.shared / "release"
        assert release.exists() and release.read_text().startswith("6.1."), console.decode()

    def recorded(self, name):
        """The trace, which the BPF programs must have sampled."""
        log = (self.shared / f"{name}.log").read_text()
        self.assertTrue((self.shared / name).exists(), log)
        info = self.info(self.shared / name)
        self.assertTrue(info["header"]["ringtrace.Sampler"].startswith("bpf"), log)
        self.assertEqual((info["complete"], info["lost"]), (True, 0), log)
        return self.shared / name

    def test_stacks_are_whole_and_named(self):
        for name in ("kernel", "copy", "all"):
            with self.subTest(name):
                stacks = {stack: count for stack, count in self.folded(self.recorded(name)).items()
                          if stack[0] == "sqlite3" and "sqlite3VdbeExec" in stack}
                whole = sum(count for stack, count in stacks.items()
                            if {"__libc_start_main", "sqlite3_step"} <= set(stack))
                self.assertGreater(whole, 10)
                self.assertGreaterEqual(whole, 0.95 * sum(stacks.values()))

    def test_time_off_the_cpu(self):
        text = self.ringtrace("convert", self.recorded("off-cpu"), "--format", "folded",
                              "--profile", "off-cpu").stdout
        self.assertGreater(sum(int(line.rsplit(" ", 1)[1]) for line in text.splitlines()
                               if "nanosleep" in line), 0.9e9)

    def test_samples_carry_their_spans(self):
        rows = self.dump(self.recorded("spans"))
        for event in "cpu", "cswitch":
            counts = attributions(rows, event)
            self.assertGreater(share_right(counts), 0.8, counts)

    def test_events_go_through_rseq_and_io_uring(self):
        info = self.info(self.shared / "events")
        self.assertEqual(info["events"] + info["lost"], 400000)
        self.assertEqual([info["header"][f"ringtrace.{key}"] for key in ("Rings", "Writes")],
                         ["rseq", "io_uring"])

    def test_a_cpu_that_comes_online_is_sampled(self):
        self.assertGreater(sum(row["cpu"] == 1 and "sqlite3VdbeExec" in row["stack"]
                               for row in self.dump(self.recorded("late-cpu"))), 10)
