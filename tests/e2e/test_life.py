"""The life of processes in the trace, and which processes are in it."""

import ctypes
import os
import re
import shutil
import signal
import subprocess

from harness import RINGTRACE, SLOWER, needs_admin, needs_bpf
from names import NAMED, NEST, NamesCase

IN_OPEN = 0x20


class LifeCase(NamesCase):
    def life(self):
        return self.dump(provider="Ringtrace-Process")

    def fields(self, event):
        return {row["pid"]: row["fields"] for row in self.life() if row["event"] == event}

    def stop(self, recorder):
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)


@needs_bpf
class Life(LifeCase):
    def setUp(self):
        super().setUp()
        self.library = self.dir / "libë.so"
        self.call("cc", "-shared", "-Wl,--build-id", "-xc", "/dev/null", "-o", self.library)

    def story(self):
        """The events, but for the modules that every program has."""
        return [(row["event"], row["fields"].get("Name") or row["fields"]["BuildId"])
                for row in self.life()
                if row["fields"].get("Path") in (None, str(self.library))]

    def test_from_start_to_exit(self):
        recorder = self.start_recording("--", NAMED, "life", self.library)
        recorder.stdout.readline()
        self.await_event("ThreadRename")
        self.tell(recorder, "\n")
        self.await_event("ModuleUnload", Path=str(self.library))
        self.tell(recorder, "\n")
        self.finish(recorder)
        id = self.build_id(self.library)
        self.assertEqual(self.story(), [
            ("ProcessCreate", "named"), ("ThreadCreate", "named"), ("ModuleLoad", id),
            ("ThreadCreate", "named"), ("ThreadRename", "wörker"), ("ThreadExit", "wörker"),
            ("ModuleUnload", id), ("Exec", "true"), ("ThreadExit", "true"),
            ("ProcessExit", "true")])
        (pid, created), = self.fields("ProcessCreate").items()
        self.assertEqual(created, {"Name": "named", "ParentId": recorder.pid, "Existing": False,
                                   "CommandLine": f"{NAMED} life {self.library}"})
        self.assertEqual(self.fields("Exec")[pid]["CommandLine"], "true 'the end'")
        loads, unloads = ([sorted(row["fields"].items()) for row in self.life()
                           if row["event"] == event] for event in ("ModuleLoad", "ModuleUnload"))
        self.assertCountEqual(loads, unloads)

    def test_what_exists_is_there_though_it_never_runs(self):
        target = self.start(NAMED, "life", self.library, stdin=subprocess.PIPE)
        target.stdout.readline()
        id = self.build_id(self.library)
        recorder = self.start_recording("-p", target.pid)
        self.await_event("ProcessCreate")
        self.stop(recorder)
        self.assertEqual(self.story(), [("ProcessCreate", "named"), ("ThreadCreate", "named"),
                                        ("ThreadCreate", "wörker"), ("ModuleLoad", id)])
        self.assertEqual(self.fields("ProcessCreate"), {target.pid: {
            "Name": "named", "ParentId": os.getpid(), "Existing": True,
            "CommandLine": f"{NAMED} life {self.library}"}})

    def test_every_short_process_has_its_command_line(self):
        self.record("sh", "-c", "for i in $(seq 200); do /bin/true $i 'é;' ''; done;"
                    " /bin/true $(seq 5000)")
        *lines, long = (fields["CommandLine"] for fields in self.fields("Exec").values()
                        if fields["Name"] == "true")
        self.assertEqual(lines, [f"/bin/true {i} 'é;' ''" for i in range(1, 201)])
        self.assertEqual(long.strip(), " ".join(["/bin/true", *map(str, range(1, 5000))])[:4096].strip())
        self.assertEqual(self.fields("ProcessCreate").keys(), self.fields("ProcessExit").keys())

    @needs_admin
    def test_a_reused_pid_is_another_process(self):
        script = ("for name in true false; do"
                  " echo 499 > /proc/sys/kernel/ns_last_pid; /bin/$name; done; true")
        self.call(*NEST, RINGTRACE, "record", "--", "sh", "-c", script)
        self.assertEqual([(row["event"], row["fields"]["Name"]) for row in self.life()
                          if row["pid"] == 500 and not re.match("Thread|Module", row["event"])],
                         [("ProcessCreate", "sh"), ("Exec", "true"), ("ProcessExit", "true"),
                          ("ProcessCreate", "sh"), ("Exec", "false"), ("ProcessExit", "false")])

    @needs_admin
    def test_an_exec_that_changes_the_user_is_no_exit(self):
        self.build("setuid")
        os.chown(self.dir / "setuid", 65534, 65534)
        os.chmod(self.dir / "setuid", 0o4755)
        # Its mappings can only be read from /proc, so it must live until they have been.
        recorder = self.start_recording("--", "sh", "-c", "echo $$; exec ./setuid spin 1000000")
        pid = int(recorder.stdout.readline())
        try:
            self.await_row(lambda row: "spin" in row["stack"])
            self.wait_until(lambda: self.leaves()["spin"] > 200)
        finally:
            os.kill(pid, signal.SIGKILL)
        self.finish(recorder, 128 + signal.SIGKILL)
        self.assertEqual([(row["event"], row["fields"]["Name"]) for row in self.life()
                          if not re.match("Thread|Module", row["event"])],
                         [("ProcessCreate", "sh"), ("Exec", "setuid"), ("ProcessExit", "setuid")])

    def test_time_blocked_has_its_stack_and_is_no_sample(self):
        self.ringtrace("record", "--off-cpu", "--", "sh", "-c", f"sleep 0.3; {NAMED} spin 50")
        text = self.ringtrace("convert", self.trace, "-f", "folded", "--profile", "off-cpu").stdout
        asleep = sum(map(int, re.findall(r"(?m)^sleep;.*;clock_nanosleep;.* (\d+)$", text)))
        self.assertTrue(0.29e9 < asleep < 3e9, text)
        self.assertEqual(self.info()["samples"], self.info()["providers"]["Universal.Events"]["cpu"])
        self.assertLess(self.leaves()["clock_nanosleep"], 5)


class WithoutBpf(LifeCase):
    def test_a_process_that_lasts_has_its_life_from_proc(self):
        for disabled in "bpf", "perf":
            with self.subTest(disabled):
                recorder = self.start_recording(
                    "--", "sh", "-c", "read go; exec cat -", env={"RINGTRACE_DISABLE": disabled})
                self.await_event("ProcessCreate", CommandLine="sh -c 'read go; exec cat -'")
                self.tell(recorder, "go\necho\n")
                self.await_event("Exec", CommandLine="cat -")
                self.finish(recorder)
                self.assertEqual(list(self.fields("ProcessExit").values()), [{"Name": "cat"}])


@needs_bpf
@needs_admin
class Scopes(LifeCase):
    def start_stranger(self):
        """Returns a function that says whether its program has been opened since."""
        path = shutil.copy(NAMED, self.dir / "stranger")
        self.stranger = self.start(path, "jit", stdin=subprocess.PIPE)
        self.stranger.stdout.readline()
        libc = ctypes.CDLL(None)
        watch = open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0)
        self.addCleanup(watch.close)
        self.assertGreater(libc.inotify_add_watch(watch.fileno(), bytes(path), IN_OPEN), 0)
        return lambda: watch.read(4096) is not None

    def assert_no_stranger(self, was_opened):
        self.assertFalse(was_opened())
        self.assertNotIn("stranger", str(self.dump()))
        (self.dir / "stranger").read_bytes()
        self.assertTrue(was_opened())

    def start_in(self, cgroup, *command):
        return self.start(*command, stdin=subprocess.PIPE,
                          preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0"))

    def test_a_cgroup_with_those_below_it_and_those_moved_in(self):
        outer = self.new_cgroup()
        inner = self.new_cgroup(outer)
        was_opened = self.start_stranger()
        idle = self.start_in(inner, NAMED, "jit")
        moved = self.start(NAMED, "jit", stdin=subprocess.PIPE)
        idle.stdout.readline()
        moved.stdout.readline()
        recorder = self.start_recording("--cgroup", outer)
        self.await_event("ProcessCreate")
        (inner / "cgroup.procs").write_text(str(moved.pid))
        # LeakSanitizer would start a process of its own.
        fresh = self.start_in(outer, "sh", "-c",
                              f"ASAN_OPTIONS=detect_leaks=0 {NAMED} spin 100; true")
        self.tell(self.stranger, "0")
        self.call("true", "stranger")
        self.finish(fresh)
        self.await_row(lambda row: row["pid"] == moved.pid)
        self.stop(recorder)
        created = self.fields("ProcessCreate")
        child, = (pid for pid, fields in created.items() if fields["ParentId"] == fresh.pid)
        self.assertEqual({row["pid"] for row in self.dump()},
                         {idle.pid, moved.pid, fresh.pid, child})
        self.assertEqual(created[moved.pid]["CommandLine"], f"{NAMED} jit")
        self.assertEqual(self.fields("Exec")[child]["CommandLine"], f"{NAMED} spin 100")
        self.assertEqual(self.fields("ProcessExit").keys(), {fresh.pid, child})
        self.assertGreater(self.leaves("named")["spin"], 70 / SLOWER)
        self.assert_no_stranger(was_opened)

    def test_all_of_a_pid_namespace(self):
        was_opened = self.start_stranger()
        script = f"""sleep 1000 &
            while [ "$(cat /proc/$!/comm)" != sleep ]; do :; done
            {RINGTRACE} record -a & recorder=$!
            read go; {" ".join(NEST)} {NAMED} spin 100
            kill -TERM $recorder; wait $recorder"""
        shell = self.start(*NEST, "sh", "-c", script, stdin=subprocess.PIPE)
        self.await_event("ProcessCreate", Name="sleep", CommandLine="sleep 1000", Existing=True)
        self.tell(self.stranger, "0")
        self.call("true", "stranger")
        self.finish(shell)
        self.assertIn(f"{NAMED} spin 100",
                      [fields["CommandLine"] for fields in self.fields("Exec").values()])
        self.assertGreater(self.leaves("named")["spin"], 70 / SLOWER)
        self.assertEqual({row["pid"] for row in self.dump()}, self.fields("ProcessCreate").keys())
        self.assert_no_stranger(was_opened)
