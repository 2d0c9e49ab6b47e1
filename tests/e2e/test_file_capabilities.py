"""A ringtrace that has its capabilities from its file serves only what its caller could ptrace."""

import os
import shutil
import unittest

from harness import BUILD, Case, all_heavy, needs_admin, needs_bpf, program

load_tests = all_heavy

USER = "setpriv --reuid=65534 --regid=65534 --clear-groups"
SECRET = "hunter2"
# Of these, only `own` and `contained` are the user's to see. Each starts early and late.
CAST = f"""
cast() {{
    ./roots $1 {SECRET} &
    setpriv --reuid=65533 --regid=65533 --clear-groups ./others $1 &
    {USER} ./closed $1 {SECRET} &
    {USER} ./setuid $1 &
    {USER} --inh-caps=+bpf --ambient-caps=+bpf ./capable $1 &
    {USER} ./own $1 &
    {USER} unshare --map-root-user ./contained $1 &
}}
"""
HIDDEN = "roots", "others", "closed", "setuid", "capable"


@needs_bpf
@needs_admin
@unittest.skipIf(os.getuid(), "needs root")
class FileCapabilities(Case):
    def setUp(self):
        super().setUp()
        self.dir.chmod(0o755)
        self.out = self.dir / "out"
        self.out.mkdir()
        os.chown(self.out, 65534, 65534)
        self.trace = self.out / "trace.nettrace"
        for path in BUILD / "ringtrace", *BUILD.glob("libringtrace-*.so"):
            shutil.copy(path, self.dir)
        for name in *HIDDEN, "own", "contained":
            shutil.copy(program("spin"), self.dir / name)
        (self.dir / "setuid").chmod(0o4755)
        self.grant("cap_bpf,cap_perfmon")
        self.record = f"{USER} ./ringtrace record -F 999 -o {self.trace}"

    def grant(self, capabilities):
        self.call("setcap", capabilities + "+ep", "ringtrace")

    def script(self, text, hidepid=0, **options):
        return self.call("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c",
                         f"mount -o remount,hidepid={hidepid} /proc\n{CAST}\n{text}", **options)

    def sampled(self):
        self.assertRegex(self.info()["header"]["ringtrace.Sampler"], "^bpf")
        return {stack[0] for stack in self.folded() if "spin_openly" in stack or "spin_privately" in stack}

    def assert_only_own(self):
        self.assertEqual(self.sampled(), {"own", "contained"})
        self.assertFalse({stack[0] for stack in self.folded()} & {"roots", "others", "capable", "sh"})
        self.assertNotIn("roots", str(self.dump()))

    def wide(self, flags, hidepid, enter=""):
        return self.script(f"""{enter}
            cast 0; sleep 0.2; {self.record} {flags} & recorder=$!
            until [ -s {self.trace} ] || ! kill -0 $recorder; do sleep 0.05; done
            cast 10; sleep 1; kill $recorder; wait $recorder""", hidepid)

    def test_all_is_the_callers_own(self):
        for hidepid in 0, 2:
            with self.subTest(hidepid=hidepid):
                self.trace.unlink(missing_ok=True)
                self.assertIn("only your own processes", self.wide("-a --off-cpu", hidepid).stderr)
                self.assert_only_own()

    def test_a_cgroup_likewise_whatever_else_the_file_may_do(self):
        self.grant("cap_bpf,cap_perfmon,cap_sys_ptrace,cap_dac_read_search,cap_sys_admin")
        group = self.new_cgroup()
        self.wide(f"--cgroup {group}", 0, enter=f"echo 0 >{group}/cgroup.procs")
        self.assert_only_own()

    def test_a_pid_that_is_not_the_callers_is_refused(self):
        for command in f"{self.record} -d 1s", f"{USER} ./ringtrace top":
            for target in "./roots 0", f"{USER} ./setuid 0", f"{USER} ./closed 0 x":
                with self.subTest(command=command, target=target):
                    done = self.script(f"{target} & until [ $(cut -d' ' -f14 /proc/$!/stat) -gt 0 ]; "
                                       f"do sleep 0.02; done; timeout 20 {command} -p $!", status=1)
                    self.assertIn("serve only your own", done.stderr)

    def test_a_descendant_is_left_once_it_is_set_id(self):
        self.script(f"{self.record} sh -c './setuid 200; ./own 50'")
        self.assertEqual(self.sampled(), {"own"})
        self.assertLess(sum(count for stack, count in self.folded().items()
                            if stack[0] == "setuid" and "[unsampled]" not in stack), 20)
        self.assertNotIn("/setuid", [row["fields"].get("Path", "")[-7:] for row in self.dump()])

    def test_and_so_is_one_that_is_set_id_already(self):
        self.script(f"""{USER} sh -c './setuid 0 & ./own 0; :' & sleep 0.3
                        {self.record} -d 500ms -p $!""")
        self.assertEqual(self.sampled(), {"own"})
        self.assertNotIn("setuid", {stack[0] for stack in self.folded()})

    def test_the_kernels_addresses_need_cap_syslog(self):
        def kernel_frames(capabilities):
            self.grant(capabilities)
            self.script(f"{self.record} dd if=/dev/zero of=/dev/null bs=4k count=200000")
            self.assertIn("__libc_start_main", max((stacks := self.folded()), key=stacks.get))
            return {name for stack in stacks for name in stack if name.endswith("_[k]")}

        with open("/proc/sys/kernel/perf_event_paranoid") as paranoid:
            self.assertEqual(len(kernel_frames("cap_bpf,cap_perfmon")) == 1, int(paranoid.read()) > 1)
        self.assertIn("vfs_read_[k]", kernel_frames("cap_bpf,cap_perfmon,cap_syslog"))

    def test_root_and_ambient_capabilities_see_everyone(self):
        shutil.copy(BUILD / "ringtrace", self.dir / "plain")
        capabilities = "+bpf,+perfmon,+sys_ptrace"
        for recorder in "./ringtrace", f"{USER} --inh-caps={capabilities} --ambient-caps={capabilities} ./plain":
            with self.subTest(recorder):
                self.trace.unlink(missing_ok=True)
                self.script(f"./roots 0 & {recorder} record -o {self.trace} -d 500ms -p $!")
                self.assertEqual(self.sampled(), {"roots"})

    def test_other_commands_have_none_of_the_capabilities(self):
        self.grant("cap_bpf,cap_perfmon,cap_dac_override,cap_sys_ptrace")
        self.script("./ringtrace record -F 0 -o private true; chmod 600 private")
        self.assertIn("ermission denied", self.script(f"{USER} ./ringtrace info private", status=1).stderr)
        waiting, open_end = os.pipe()
        self.addCleanup(os.close, waiting)
        self.addCleanup(os.close, open_end)
        for command in "ps", "list -p $!", "capture -p $!", "snapshot -p $!":
            with self.subTest(command):
                done = self.script(f"""exec 3<&0; {program("attached")} <&3 >ready & until [ -s ready ]; do sleep 0.02; done
                                       ./ringtrace ps | grep -q attached || exit 1
                                       {USER} ./ringtrace {command}; echo status $?; rm ready""",
                                   stdin=waiting)
                self.assertNotIn("attached", done.stdout)
                self.assertEqual("status 0" in done.stdout, command == "ps")

    def test_a_profiler_in_the_callers_folder_is_not_loaded(self):
        os.link(self.dir / "ringtrace", self.out / "ringtrace")
        (self.out / "libringtrace-profile.so").write_text("the caller's")
        done = self.script(f"{USER} out/ringtrace record -o {self.trace} true; :")
        self.assertNotIn("out/./libringtrace-profile.so", done.stderr)
        self.assertNotIn("out/libringtrace-profile.so", done.stderr)
