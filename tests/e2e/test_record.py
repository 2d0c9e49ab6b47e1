"""`ringtrace record`: its arguments, its command, its signals and what it says."""

import fcntl
import os
import pty
import re
import resource
import select
import signal
import struct
import termios

from harness import (CAP_BPF, RINGTRACE, Case, forks_beside_a_flusher, has_capability, heavy,
                     needs_admin, needs_bpf, program)

RECORDED = program("recorded")
EVENTS_ONLY = RINGTRACE, "record", "-F", 0
SPIN = "sh", "-c", "while :; do :; done"


class RecordCase(Case):
    def record(self, *arguments, **options):
        return self.call(*EVENTS_ONLY, *arguments, **options)

    def numbers(self, event, path=None):
        return [row["fields"]["number"] for row in self.dump(path) if row["event"] == event]

    def assert_whole(self, steps, path=None):
        info = self.info(path)
        self.assertEqual((info["complete"], info["lost"]), (True, 0))
        self.assertEqual(self.numbers("step", path), list(steps))

    def serve(self, *flags, ending="serve", **options):
        """A recorder and its command's pid, once that waits for signals."""
        options.setdefault("preexec_fn", lambda: self.set_signals(signal.SIG_DFL))
        recorder = self.start(*EVENTS_ONLY, *flags, RECORDED, 1000, ending, **options)
        return recorder, int(recorder.stdout.readline().split()[1])

    @staticmethod
    def set_signals(action):
        for number in signal.SIGINT, signal.SIGHUP:
            signal.signal(number, action)


class Arguments(RecordCase):
    def test_wrong_calls_are_explained_and_write_nothing(self):
        for arguments, words in [
                ((), "nothing to record"),
                (("-p", "1x"), "'1x'"),
                (("-p", os.getpid(), "true"), "not both"),
                (("-p", os.getpid(), "-F", 0), "nothing to record"),
                (("-a", "-p", os.getpid()), "only one of"),
                (("--cgroup", "/no/such"), "no folder and no cgroup"),
                (("--cgroup", self.dir), "not a cgroup"),
                (("--cgroup", ""), "no cgroup"),
                (("--unwind", "dwarf", "true"), "kernel, copy or fp"),
                (("--off-cpu=maybe", "true"), "1 or 0"),
                (("-F", "fast", "true"), "--sample-hz"),
                (("--ouput", "x", "true"), "did you mean --output"),
                (("-o",), "needs a value")]:
            with self.subTest(arguments):
                self.assertIn(words, self.ringtrace("record", *arguments, status=2).stderr)
        self.assertEqual(list(self.dir.iterdir()), [])

    def test_help_lists_the_options(self):
        text = self.ringtrace("record", "--help").stdout
        for flag in ("--pid", "--output", "--providers", "--sample-hz", "--on-full", "--duration",
                     "--cgroup", "--all", "--unwind", "--off-cpu"):
            self.assertIn(flag, text)

    def test_flags_win_over_variables(self):
        variables = {"RINGTRACE_OUTPUT": "variable.nettrace", "RINGTRACE_PROVIDERS": "Other"}
        self.record("--providers", "Recorded", RECORDED, 5, env=variables)
        self.assert_whole(range(5), self.dir / "variable.nettrace")
        self.record("-o", self.trace, RECORDED, 5, env=variables)
        self.assert_whole([])

    @heavy
    @needs_admin
    def test_variables_that_setcap_hides_are_named(self):
        # Two groups put it in the same secure mode, on a file system without capabilities too.
        said = self.call("setpriv", "--rgid=65534", "--keep-groups", *EVENTS_ONLY, "true",
                         env={"RINGTRACE_OUTPUT": "other", "RINGTRACE_SPOOL_MAX": "1GB"}).stderr
        self.assertEqual(re.findall(r"(\w+) is ignored.*use (\S+)", said),
                         [("RINGTRACE_OUTPUT", "--output"), ("RINGTRACE_SPOOL_MAX", "--spool-max")])
        self.assert_whole([])

    def test_flags_after_the_command_are_its_own(self):
        self.assertEqual(self.record("echo", "-o", "x", "--help").stdout, "-o x --help\n")


class Command(RecordCase):
    def test_its_status_is_ours(self):
        self.record("--", "sh", "-c", "exit 42", status=42)
        self.record("sh", "-c", "exit 43", status=43,
                    preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))

    def test_one_that_cannot_run_leaves_the_folder_as_it_was(self):
        (self.dir / "data").write_text("")
        (self.dir / "script").write_text("#!/no/such/interpreter\n")
        (self.dir / "script").chmod(0o755)
        for earlier in False, True:
            if earlier:
                self.record(RECORDED, 3)
            before = {path: path.read_bytes() for path in self.dir.iterdir()}
            for name, status in ("no-such", 127), ("./data", 126), ("/", 126), ("./script", 127):
                with self.subTest(name, earlier=earlier):
                    self.assertIn("cannot run", self.record(name, status=status).stderr)
                    self.assertEqual({p: p.read_bytes() for p in self.dir.iterdir()}, before)

    def test_it_does_not_run_if_the_output_cannot_be_opened(self):
        result = self.record("-o", "missing/t.nettrace", "echo", "ran", status=1)
        self.assertEqual(result.stdout, "")
        self.assertIn("missing/t.nettrace", result.stderr)

    def test_it_runs_on_when_the_output_fails(self):
        with open("/dev/full", "wb") as full:
            result = self.record("-o", "-", "echo", "ran", stdout=full, status=1)
        self.assertIn("No space left", result.stderr)
        self.assertIn("ran\n", result.stderr)

    def test_it_inherits_as_if_we_were_not_there(self):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            resource.setrlimit(resource.RLIMIT_NOFILE, (200, 400))
            os.close(0)

        # Without BPF there are timers, which do take a signal.
        record = (RINGTRACE, "record") if has_capability(CAP_BPF) else EVENTS_ONLY
        for command in (("grep", "-hE", "^(Sig[BIC]|Max)", "/proc/self/status", "/proc/self/limits"),
                        ("ls", "/proc/self/fd")):
            self.assertEqual(self.call(*record, *command, preexec_fn=prepare).stdout,
                             self.call(*command, preexec_fn=prepare).stdout)

    def test_one_variable_replaces_the_session_settings(self):
        text = self.record("env", env={"RINGTRACE_OUTPUT": "t", "RINGTRACE_BUFFER_MB": 8,
                                       "RINGTRACE_RECORDER": "stale"}).stdout
        [line] = re.findall("^RINGTRACE_.*", text, re.M)
        self.assertRegex(line, "^RINGTRACE_RECORDER=(?!stale)")

    def test_its_output_stays_out_of_a_trace_on_standard_output(self):
        with self.trace.open("wb") as file:
            result = self.record("-o", "-", "sh", "-c", 'echo hello; "$0" 9', RECORDED, stdout=file)
        self.assertIn("hello\n", result.stderr)
        self.assert_whole(range(9))

    def test_a_closed_standard_error_does_not_spoil_the_trace(self):
        self.ringtrace("record", RECORDED, 9, env={"RINGTRACE_DISABLE": "bpf"},
                       preexec_fn=lambda: os.close(2))
        self.assert_whole(range(9))


class Events(RecordCase):
    def test_they_outlive_a_crash(self):
        for ending, number in ("abort", signal.SIGABRT), ("kill", signal.SIGKILL):
            with self.subTest(ending):
                self.record(RECORDED, 5000, ending, status=128 + number)
                self.assert_whole(range(5000))

    @forks_beside_a_flusher
    def test_a_forked_child_has_its_own_pid(self):
        self.record(RECORDED, 100, "fork")
        self.assert_whole([*range(100), *range(100)])
        self.assertEqual(len({row["pid"] for row in self.dump(provider="Recorded")}), 2)

    def test_they_go_on_after_an_exec(self):
        self.record(RECORDED, 100, "exec")
        self.assert_whole([*range(100), *range(100)])

    def test_none_is_lost_if_they_may_wait(self):
        self.record("--on-full", "wait:60s", "--buffer-mb", 1, RECORDED, 2000000)
        info = self.info()
        self.assertEqual((info["providers"]["Recorded"]["step"], info["lost"]), (2000000, 0))

    def test_many_short_programs(self):
        self.record("sh", "-c", 'for i in $(seq 30); do "$0" 2; done', RECORDED)
        self.assert_whole([0, 1] * 30)

    def test_they_flow_without_bpf(self):
        result = self.ringtrace("record", RECORDED, 10, env={"RINGTRACE_DISABLE": "bpf"})
        self.assertRegex(result.stderr, "warning: .*RINGTRACE_DISABLE")
        self.assert_whole(range(10))


class Stopping(RecordCase):
    def test_each_signal_is_passed_on_and_finishes_the_file(self):
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            with self.subTest(number):
                recorder, _ = self.serve()
                recorder.send_signal(number)
                self.finish(recorder, 7)
                self.assert_whole(range(1000))
                self.assertEqual(self.numbers("signalled"), [number])

    def test_in_a_background_job_under_nohup(self):
        recorder, _ = self.serve(preexec_fn=lambda: self.set_signals(signal.SIG_IGN))
        recorder.send_signal(signal.SIGHUP)
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder, 7)
        self.assertEqual(self.numbers("signalled"), [signal.SIGTERM])

    def test_a_second_signal_finishes_the_file_while_the_command_lives(self):
        recorder, pid = self.serve(ending="stubborn")
        try:
            self.pass_fallback_notice(recorder)
            while not select.select([recorder.stderr], [], [], 0.1)[0]:
                recorder.send_signal(signal.SIGINT)
            self.assert_whole(range(1000))
            self.assertIsNone(recorder.poll())
        finally:
            os.kill(pid, signal.SIGKILL)
        self.assertIn(f"kill -9 {pid}", self.finish(recorder, 128 + signal.SIGKILL).stderr)

    def test_the_duration_ends_the_command(self):
        self.record("-d", "100ms", "sleep", 1000)
        self.assert_whole([])


class Summary(RecordCase):
    def test_the_next_command_can_be_pasted(self):
        text = self.record("-o", "-it's $HOME.nettrace", RECORDED, 1234).stderr
        self.assertRegex(text, r"0 samples, 1,2\d\d events, 0 lost, [\d.]+ KB")
        self.assertNotRegex(text, "[\r\033]")
        self.assertIn("Recorded", self.call("sh", "-c", text.split("next: ")[1]).stdout)

    @needs_bpf
    def test_it_names_the_method_and_the_way_to_blocked_time(self):
        text = self.ringtrace("record", "--off-cpu", "sh", "-c", "sleep 0.1; true",
                              env={"RINGTRACE_UNWIND": " Copy "}).stderr
        self.assertIn("sampled by bpf, stack copies\n", text)
        self.assertIn("sleep", self.call("sh", "-c", text.split("blocked time: ")[1]).stdout)

    def test_loss_comes_with_its_remedy(self):
        recorder = self.start(*EVENTS_ONLY, "-o", "-", "--buffer-mb", 1, "sh", "-c",
                              '"$0" 5000000; echo done', RECORDED, text=False)
        self.pass_fallback_notice(recorder)
        # Nothing reads the trace yet, so the rings must overflow.
        self.assertEqual(recorder.stderr.readline(), b"done\n")
        result = self.finish(recorder)
        self.trace.write_bytes(result.stdout)
        info = self.info()
        self.assertEqual(info["providers"]["Recorded"]["step"] + info["lost"], 5000000)
        self.assertIn(f" {info['lost']:,} lost".encode(), result.stderr)
        self.assertIn(b"--buffer-mb", result.stderr)


class Terminal(RecordCase):
    def on_terminal(self, *arguments, rows=24):
        def take_terminal():
            self.set_signals(signal.SIG_DFL)
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        self.terminal, theirs = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        self.addCleanup(os.close, theirs)
        self.screen = b""
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, 80, 0, 0))
        return self.start(*EVENTS_ONLY, *arguments, stdin=theirs, stdout=theirs, stderr=theirs,
                          env={"TERM": "xterm"}, start_new_session=True, preexec_fn=take_terminal)

    def expect(self, pattern):
        def shown():
            if select.select([self.terminal], [], [], 0)[0]:
                self.screen += os.read(self.terminal, 65536)
            return re.search(pattern, self.screen, re.S)

        self.wait_until(shown)

    def test_the_status_is_live_and_ctrl_c_reaches_the_command_once(self):
        recorder = self.on_terminal(RECORDED, 1000, "serve")
        self.expect(rb"ready.*\x1b\[24;1Hrecording, [\d.]+ s: 0 samples, 1,0\d\d events")
        os.write(self.terminal, b"\x03")
        self.expect(rb"\x1b\[1;23r.*\x1b\[r.*ringtrace: recorded")
        self.finish(recorder, 7)
        self.assert_whole(range(1000))
        self.assertEqual(self.numbers("signalled"), [signal.SIGINT])

    def test_a_terminal_of_unknown_size_gets_a_plain_line(self):
        recorder = self.on_terminal("-d", "500ms", "sleep", 1000, rows=0)
        self.expect(rb"\rrecording, .*\r\x1b\[Kringtrace: recorded")
        self.finish(recorder)

    def test_a_trace_is_not_written_to_it(self):
        recorder = self.on_terminal("-o", "-", "true")
        self.expect(b"not for a terminal")
        self.finish(recorder, 2)


class RunningProcess(RecordCase):
    def attach(self, target):
        recorder = self.start(RINGTRACE, "record", "-p", target.pid)
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size and
                        self.info()["samples"])
        return recorder

    @needs_bpf
    def test_a_signal_finishes_the_file_and_spares_the_process(self):
        target = self.start(*SPIN)
        for number in signal.SIGINT, signal.SIGTERM:
            recorder = self.attach(target)
            recorder.send_signal(number)
            self.assertIn(" report trace.nettrace", self.finish(recorder).stderr)
            self.assert_whole([])
            self.trace.unlink()
        self.assertIsNone(target.poll())

    @needs_bpf
    def test_its_exit_or_the_duration_ends_the_recording(self):
        target = self.start(*SPIN)
        self.ringtrace("record", "-p", target.pid, "-d", "100ms", "-o", "timed.nettrace")
        self.assert_whole([], self.dir / "timed.nettrace")
        recorder = self.attach(target)
        target.kill()
        self.finish(recorder)
        self.assert_whole([])

    def test_without_the_sampler_there_is_nothing_to_record(self):
        self.record(RECORDED, 3)
        result = self.ringtrace("record", "-p", self.start("sleep", 1000).pid, status=1,
                                env={"RINGTRACE_DISABLE": "bpf,perf"})
        self.assertIn("without samples", result.stderr)
        self.assert_whole(range(3))

    def test_one_that_does_not_exist(self):
        self.assertIn("no process", self.ringtrace("record", "-p", 2**31 - 1, status=1).stderr)
