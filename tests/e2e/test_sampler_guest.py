"""The sampler inside a program that uses the library, and what is said when it cannot start."""

from collections import Counter

from harness import (CAP_SETPCAP, RINGTRACE, all_heavy, forks_beside_a_flusher, has_capability,
                     needs_admin, needs_bpf, program, without)
from test_sampler import HOT, SamplerCase

load_tests = all_heavy


@needs_bpf
class Guest(SamplerCase):
    def sample(self, *command, **variables):
        done = self.call(*command, env={"RINGTRACE_OUTPUT": self.trace,
                                        "RINGTRACE_SAMPLE_HZ": 999, **variables})
        self.assertEqual(done.stderr, "")
        return int(done.stdout)

    def test_samples_fall_inside_their_events_with_either_clock(self):
        for disabled in "", "tsc":
            with self.subTest(disabled):
                self.sample(HOT, "-e", RINGTRACE_DISABLE=disabled)
                share, seen = None, Counter()
                for row in self.dump():
                    if row["provider"] == "Test-Hot":
                        share = row["fields"]["share"] if row["event"] == "enter" else None
                    elif row["event"] == "cpu":
                        seen.update((name, share) for name in ("hot_three", "hot_one")
                                    if name in str(row["stack"]))
                self.assertEqual(set(seen), {("hot_three", 3), ("hot_one", 1)})

    def test_a_flood_of_events_costs_no_sample(self):
        self.sample(HOT, "-f", 200000, RINGTRACE_BUFFER_MB=1)
        info = self.info()
        self.assertEqual(info["providers"]["Test-Hot"]["flood"] + info["lost"], 20 * 200000)
        self.assert_near(self.samples_in("hot_three") + self.samples_in("hot_one"), 400)

    @forks_beside_a_flusher
    def test_a_forked_child_is_not_in_its_parents_trace(self):
        self.call(program("unprivileged"), "family",
                  env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 999})
        self.assert_near(self.samples_in("heavy"), 100)
        self.assertEqual(self.samples_in("in_child"), 0)
        childs = list(self.dir.glob("trace.*.nettrace*"))
        # The child runs on while its sampler starts.
        self.assertGreater(sum(self.samples_in("in_child", path=path) for path in childs), 0)
        self.assertEqual(sum(self.samples_in("heavy", path=path) for path in childs), 0)

    def test_two_capabilities_are_enough(self):
        only = ("setpriv", "--bounding-set=-all,+bpf,+perfmon") if has_capability(CAP_SETPCAP) else ()
        self.sample(*only, HOT, "-m", 200)
        self.assertRegex(self.info()["header"]["ringtrace.Sampler"], "^bpf")
        self.assert_near(self.samples_in("work"), 200)

    def test_events_and_samples_flow_without_bpf(self):
        for wrapper, disabled in (without("bpf", "sys_admin"), ""), ((), "bpf"):
            self.sample(*wrapper, HOT, "-e", "-m", 200, RINGTRACE_DISABLE=disabled)
            info = self.info()
            self.assertEqual(info["providers"]["Test-Hot"]["enter"], 20)
            self.assertRegex(info["header"]["ringtrace.Sampler"], "^perf events.*(CAP_BPF|DISABLE)")
            self.assert_near(self.samples_in("work"), 200)


@needs_bpf
class Refusals(SamplerCase):
    def complaint(self, *wrapper, hz=999):
        err = self.call(*wrapper, RINGTRACE, "record", "-F", hz, "--", HOT, "-e", "-m", 20).stderr
        self.assertEqual(self.info()["providers"]["Test-Hot"]["enter"], 2)
        return err

    def test_the_missing_capability_is_named(self):
        for missing, text in ((["bpf"], "CAP_BPF is missing"),
                              (["perfmon"], "CAP_PERFMON is missing"),
                              (["bpf", "perfmon"], "CAP_BPF and CAP_PERFMON are missing")):
            self.assertRegex(self.complaint(*without("sys_admin", *missing)),
                             f"{text}.*sudo.*setcap.*--cap-add")

    def test_libbpfs_probe_for_mappable_arrays(self):
        self.assertIn("cannot map the BPF program's variables", self.complaint(
            "env", f"LD_PRELOAD={program('stacks/spoil_probe.so')}", "ASAN_OPTIONS=verify_asan_link_order=0"))

    @needs_admin
    def test_missing_btf(self):
        hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
        self.assertIn("BTF is missing", self.complaint("unshare", "-m", "sh", "-c", hide, "sh"))

    def test_doctor_tries_the_sampler(self):
        self.assertRegex(self.ringtrace("doctor").stdout, r"(?m)^bpf +yes")
        self.assertRegex(self.call(*without("bpf", "sys_admin"), RINGTRACE, "doctor").stdout,
                         r"(?m)^bpf +no .*\n.*CAP_BPF is missing")
        self.assertRegex(self.ringtrace("doctor", env={"RINGTRACE_DISABLE": "bpf"}).stdout,
                         r"(?m)^bpf +no .*\n.*RINGTRACE_DISABLE")
        self.assertIn("There are no CPU samples",
                      self.ringtrace("doctor", env={"RINGTRACE_DISABLE": "bpf,perf,timers"}).stdout)
