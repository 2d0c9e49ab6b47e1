"""What the BPF sampler takes and leaves out: our own waits, and missed forks."""

from harness import IO_URING, Case, all_heavy, needs_bpf, program

load_tests = all_heavy

SPIN, WAITS = program("spin"), program("waits")


@needs_bpf
class OwnThreads(Case):
    def check(self, done):
        waited = {row["tid"] for row in self.dump() if row["event"] == "cswitch" and row["stack"]}
        theirs = set(map(int, done.stdout.split()))
        self.assertLessEqual(theirs, waited)
        self.assertEqual(len(waited - theirs), IO_URING, "only the program's worker of io_uring")

    def test_under_the_recorder_only_the_programs_threads_wait(self):
        self.check(self.ringtrace("record", "--off-cpu", WAITS))

    def test_nor_does_the_finisher_of_a_session_of_its_own(self):
        self.ringtrace("record", "--off-cpu", WAITS, "own.nettrace")
        self.assertIn("ringtrace-finis", str(self.dump(provider="Ringtrace-Process")))
        waits = self.ringtrace("convert", self.trace, "-f", "folded", "--profile", "off-cpu").stdout
        total = sum(int(line.rsplit(" ", 1)[1]) for line in waits.splitlines())
        self.assertEqual(self.info(self.dir / "own.nettrace")["events"], 30)
        self.assertLess(sum(int(line.rsplit(" ", 1)[1]) for line in waits.splitlines()
                            if not line.startswith(("waits;", "ringtrace-user;"))), total / 10)

    def test_and_in_a_program_that_writes_its_own_trace(self):
        self.check(self.call(WAITS, env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_OFF_CPU": 1,
                                         "RINGTRACE_SAMPLE_HZ": 99}))


@needs_bpf
class MissedForks(Case):
    def test_a_command_its_child_and_an_orphan_are_found(self):
        stranger = self.start(SPIN, 0, "undumpable")
        self.ringtrace("record", "-F", 999, "sh", "-c", f"({SPIN} 500 &) | {SPIN} 500; sleep 0.5",
                       env={"LD_PRELOAD": program("stacks/miss_forks.so")})
        pids = [row["pid"] for row in self.dump() if "spin_openly" in row.get("stack", ())]
        self.assertEqual([pids.count(pid) > 100 for pid in set(pids)], [True, True])
        self.assertNotIn(stranger.pid, {row["pid"] for row in self.dump()})
