"""Records on Linux 6.1, in one boot of each machine, and reads the traces here."""

import os
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from harness import BUILD, ROOT, Case
from spans import attributions, share_right

QUERY = ("WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c WHERE x < 150000) "
         "SELECT count(DISTINCT hex(x * x)) FROM c")
SCRIPT = f"""
record() {{ name=$1; shift; "$build/ringtrace" record -F 99 -o "$name" "$@" >"$name.log" 2>&1; }}
uname -r >release
record kernel -- sqlite3 :memory: '{QUERY}'
record copy --unwind copy -- sqlite3 :memory: '{QUERY}'
record off-cpu --off-cpu -- sleep 1
record spans --off-cpu -- "$build/tests/programs/plugins/requests" 1500 5000
record all -a -- sqlite3 :memory: '{QUERY}'
FLOOD_MIGRATE=1 RINGTRACE_OUTPUT=events RINGTRACE_BUFFER_MB=1 "$build/tests/programs/flood" 4 25000
RINGTRACE_OUTPUT=stacks "$build/tests/unwind/emitter" deep 300
echo 0 >/sys/devices/system/cpu/cpu1/online
record late-cpu -- sh -c "echo 1 >/sys/devices/system/cpu/cpu1/online; sleep 2
    taskset 2 sqlite3 :memory: '{QUERY}'"
"""


class Guest:
    """Runs @script with the programs of @build, on Debian's kernel for @architecture."""

    script = SCRIPT

    @classmethod
    def setUpClass(cls):
        cls.shared = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="ringtrace-")))
        command = f"build={cls.build}; cd $(mktemp -d -p /run)\n{cls.script}\ncp ./* /run/shared"
        done = subprocess.run([ROOT / "tests/vm/boot.sh", cls.architecture, command], cwd=ROOT,
                              env={**os.environ, "BUILD": BUILD, "SHARED": cls.shared},
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=1800)
        assert done.returncode == 0, done.stdout.decode()

    def test_it_is_that_kernel(self):
        self.assertRegex((self.shared / "release").read_text(), rf"^6\.1\..*-{self.architecture}$")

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
        self.assertEqual(info["events"] + info["lost"], 100000)
        numbers = defaultdict(list)
        for row in self.dump(self.shared / "events"):
            self.assertEqual(row["tid"], row["fields"]["tid"])
            numbers[row["tid"]].append(row["fields"]["n"])
        self.assertGreater(sum(map(len, numbers.values())), 1000)
        for of_thread in numbers.values():
            self.assertEqual(len(of_thread), len(set(of_thread)))
        self.assertEqual([info["header"][f"ringtrace.{key}"] for key in ("Rings", "Writes")],
                         ["rseq", "io_uring"])

    def test_an_event_has_its_stack(self):
        [row] = self.dump(self.shared / "stacks", "Stacks")
        self.assertEqual(row["stack"][:303], ["bottom", *["descend"] * 300, "deep", "main"])
        self.assertEqual(row["stack"][-1], "_start")

    def test_a_cpu_that_comes_online_is_sampled(self):
        self.assertGreater(sum(row["cpu"] == 1 and "sqlite3VdbeExec" in row["stack"]
                               for row in self.dump(self.recorded("late-cpu"))), 10)


class Amd64(Guest, Case):
    architecture, build = "amd64", BUILD
    script = SCRIPT + """for name in stock relaxed; do
        setpriv --bounding-set=-all,+bpf,+perfmon "$build/ringtrace" record -o $name true 2>$name.log
        echo 2 >/proc/sys/kernel/perf_event_paranoid
    done
    user="setpriv --reuid=65534 --regid=65534 --clear-groups"
    mkdir /run/caps; mount -t tmpfs -o mode=755 none /run/caps; mkdir -m 777 /run/caps/out
    cp "$build/ringtrace" "$build/libringtrace-profile.so" "$build/tests/programs/spin" /run/caps
    cp /run/caps/spin /run/caps/roots; setcap cap_bpf,cap_perfmon+ep /run/caps/ringtrace
    /run/caps/roots 0 & roots=$!
    (cd /run/caps; $user ./ringtrace record -a --off-cpu -o out/limited sh -c './spin 500 x; ./spin 500') 2>limited.log
    kill $roots; cp /run/caps/out/limited .
    echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
    set=/sys/fs/cgroup/set; mkdir $set; echo 0 >$set/cpuset.cpus; spin="$build/tests/programs/spin"
    for scope in "" "--cgroup $set"; do
        name=cpuset${scope:+-cgroup}
        taskset 1 "$build/ringtrace" record -F 499 -o $name $scope -- sh -c "
            echo 0 >$set/cgroup.procs; $spin 300; grep LOC: /proc/interrupts; sleep 2; grep LOC: /proc/interrupts
            echo 1 >$set/cpuset.cpus; $spin 300; echo 0 >$set/cpuset.cpus" >$name.log 2>&1
    done
    record waits --off-cpu "$build/tests/programs/waits"
    ip link set lo up; echo 2 >/sys/class/net/lo/queues/rx-0/rps_cpus
    record idle -a -F 499 taskset 1 bash -c 'for i in {1..10000}; do echo >/dev/udp/127.0.0.1/9; done'
    """

    def test_file_capabilities_serve_only_the_callers_processes(self):
        stacks = self.folded(self.recorded("limited"))
        self.assertTrue(any("spin_openly" in stack for stack in stacks))
        self.assertFalse([stack for stack in stacks if stack[0] == "roots" or "spin_privately" in stack])

    def test_the_clocks_follow_a_cpuset(self):
        for name in "cpuset", "cpuset-cgroup":
            cpus = Counter(row["cpu"] for row in self.dump(self.recorded(name))
                           if row["event"] == "cpu" and "spin_openly" in row["stack"])
            self.assertGreater(min(cpus[0], cpus[1]), 15, name)
            before, after = ([*map(int, line.split()[1:3])] for line in
                             (self.shared / f"{name}.log").read_text().splitlines() if "LOC:" in line)
            self.assertLess(after[1] - before[1], (after[0] - before[0]) / 2, name)

    def test_our_threads_waits_are_left_out(self):
        waited = {row["tid"] for row in self.dump(self.recorded("waits"))
                  if row["event"] == "cswitch" and row["stack"]}
        self.assertEqual(len(waited), 4, "three threads and a worker of io_uring")

    def test_interrupts_on_an_idle_cpu_are_sampled(self):
        stacks = self.folded(self.recorded("idle"))
        self.assertGreater(sum(count for stack, count in stacks.items()
                               if stack[0] == "swapper" and "softirq" in str(stack)), 5)

    def test_two_capabilities_need_debians_sysctl_lowered_and_that_is_said(self):
        self.assertRegex((self.shared / "stock.log").read_text(),
                         "without BPF.*perf_event_paranoid is at most 2 or add CAP_SYS_ADMIN")
        self.recorded("relaxed")


class Arm64(Guest, Case):
    architecture, build = "arm64", BUILD / "arm64"
    script = SCRIPT + 'CK_RUN_SUITE=ring CK_TIMEOUT_MULTIPLIER=10 "$build/tests/check" >check.log 2>&1'

    def test_the_rings_suite(self):
        """It has writers under signals and migration, and a reader of scribbled rings."""
        self.assertRegex((self.shared / "check.log").read_text(), r"100%: Checks: [1-9]")
