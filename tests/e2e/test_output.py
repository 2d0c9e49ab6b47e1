"""Where a trace goes, and what happens when it cannot."""

import errno
import os
import re
import resource
import subprocess

from harness import Case, needs_admin, program

WAYS = ("", "io_uring")


class Output(Case):
    def flood(self, events, *wrapper, env=None, **options):
        """Returns what the library logged."""
        variables = {"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_ON_FULL": "wait:60s", **(env or {})}
        return self.call(*wrapper, program("flood"), 1, events, env=variables, **options).stderr

    def echo(self):
        guest = self.start(program("guest"), "echo", stdin=subprocess.PIPE,
                           env={"RINGTRACE_OUTPUT": self.trace})
        print("first", file=guest.stdin, flush=True)
        self.assertEqual(guest.stdout.readline(), "on\n")
        return guest

    def test_a_lone_event_reaches_the_file_while_the_program_idles(self):
        self.echo()
        self.wait_until(lambda: self.info()["events"] == 1)
        self.assertFalse(self.info()["complete"])

    def test_an_earlier_trace_is_kept(self):
        self.flood(1)
        self.flood(2)
        self.assertEqual((self.info()["events"], self.info(f"{self.trace}.old")["events"]), (2, 1))

    def test_a_trace_that_is_being_written_is_left_alone(self):
        guest = self.echo()
        self.flood(5)
        self.finish(guest)
        (newcomer,) = self.dir.glob("trace.*.nettrace")
        self.assertEqual((self.info()["events"], self.info(newcomer)["events"]), (1, 5))

    def test_pid_and_time_expand(self):
        self.flood(1, env={"RINGTRACE_OUTPUT": "é %s-{PID}-{time}.nettrace\r"})
        (path,) = self.dir.iterdir()
        pid = self.dump(path)[0]["pid"]
        self.assertRegex(path.name, rf"^é %s-{pid}-20\d{{6}}T\d{{6}}Z\.nettrace$")

    def test_errors_at_the_start_name_cause_and_remedy(self):
        for variable, value, code, words in [
                ("OUTPUT", "no/such/folder", errno.ENOENT, "create its folder"),
                ("OUTPUT", ".", errno.EISDIR, "name a file"),
                ("OUTPUT", "x" * 5000, errno.ENAMETOOLONG, "choose another path"),
                ("BUFFER_MB", "lots\x1b", errno.EINVAL, 'RINGTRACE_BUFFER_MB: cannot use "lots?"'),
                ("DISABLE", "magic", errno.EINVAL, "give any of rseq")]:
            log = self.flood(1, env={f"RINGTRACE_{variable}": value})
            self.assertIn(words, log)
            self.assertIn(f"init: -{code}\n", log)
        self.assertEqual(list(self.dir.iterdir()), [])

    def test_a_slow_pipe_gets_every_byte(self):
        for disabled in WAYS:
            flood = self.start(program("flood"), 1, 300000, text=False, pipesize=4096, env={
                "RINGTRACE_OUTPUT": "-", "RINGTRACE_ON_FULL": "wait:60s",
                "RINGTRACE_DISABLE": disabled})
            self.trace.write_bytes(self.finish(flood).stdout)
            info = self.info()
            self.assertEqual((info["events"], info["complete"]), (300000, True))

    def test_a_named_pipe_is_written_and_not_replaced(self):
        os.mkfifo(self.dir / "pipe")
        with self.trace.open("wb") as copy:
            reader = self.start("cat", "pipe", stdout=copy)
        self.flood(1000, env={"RINGTRACE_OUTPUT": "pipe"})
        self.finish(reader)
        self.assertEqual(self.info()["events"], 1000)

    def test_a_second_writer_is_kept_off_a_pipe(self):
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading)
        self.addCleanup(os.close, writing)
        self.start(program("guest"), "echo", stdin=subprocess.PIPE, stdout=writing,
                   env={"RINGTRACE_OUTPUT": "-"})
        self.assertEqual(os.read(reading, 8), b"Nettrace")
        self.assertIn("another trace is going there",
                      self.flood(1, stdout=writing, env={"RINGTRACE_OUTPUT": "-"}))

    def test_a_path_that_follows_its_file_is_refused(self):
        (self.dir / "log").write_text("mine")
        log = self.flood(1, "sh", "-c", '"$@" 3>>log', "sh", env={"RINGTRACE_OUTPUT": "/dev/fd/3"})
        self.assertIn(f"init: -{errno.EEXIST}\n", log)
        self.assertEqual([(path.name, path.read_text()) for path in self.dir.iterdir()], [("log", "mine")])

    def test_a_read_only_earlier_trace_is_kept_too(self):
        self.flood(1)
        self.trace.chmod(0o444)
        self.flood(2, *(["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []))
        self.assertEqual((self.info()["events"], self.info(f"{self.trace}.old")["events"]), (2, 1))

    def test_a_closed_pipe_is_reported_and_the_program_runs_on(self):
        for disabled in WAYS:
            reading, writing = os.pipe()
            os.close(reading)
            log = self.flood(1000000, stdout=writing,
                             env={"RINGTRACE_OUTPUT": "-", "RINGTRACE_DISABLE": disabled})
            os.close(writing)
            self.assertIn("cannot write standard output: Broken pipe", log)
            self.assertIn(f"shutdown: -{errno.EPIPE}\n", log)

    def test_a_stalled_reader_does_not_hold_up_the_exit(self):
        floods = [self.start(program("flood"), 1, 5000000, text=False, env={
            "RINGTRACE_OUTPUT": "-", "RINGTRACE_DISABLE": disabled}) for disabled in WAYS]
        for flood in floods:
            self.assertIn(b"its reader has stalled", flood.stderr.read())
            self.assertEqual(flood.wait(), 0)

    def check_cut(self, log, code, size):
        self.assertIn(f"shutdown: -{code}\n", log)
        self.assertEqual(len(re.findall(f"log 2: cannot write .*{os.strerror(code)}", log)), 1)
        result = self.ringtrace("info", self.trace)
        self.assertIn(os.strerror(code), result.stderr)
        info = self.info()
        self.assertFalse(info["complete"])
        self.assertEqual(info["events"] + info["lost"], 1000000)
        self.assertGreater(info["events"], (size - 40000) / 16)

    def test_a_file_size_limit_leaves_a_readable_trace(self):
        for disabled in WAYS:
            log = self.flood(1000000, env={"RINGTRACE_DISABLE": disabled}, preexec_fn=lambda:
                             resource.setrlimit(resource.RLIMIT_FSIZE, (100001, 100001)))
            self.check_cut(log, errno.EFBIG, 100001)

    @needs_admin
    def test_a_full_disk_leaves_a_readable_trace(self):
        (self.dir / "disk").mkdir()
        script = 'mount -t tmpfs -o size=1m none disk && "$@" && cp disk/t trace.nettrace'
        for disabled in WAYS:
            log = self.flood(1000000, "unshare", "--mount", "sh", "-c", script, "sh",
                             env={"RINGTRACE_OUTPUT": "disk/t", "RINGTRACE_DISABLE": disabled})
            self.check_cut(log, errno.ENOSPC, 1 << 20)


class Fallbacks(Case):
    def header(self, *wrapper, **variables):
        """Floods the rings from more threads than CPUs, which keep moving, and checks the count."""
        self.call(*wrapper, program("flood"), 8, 50000,
                  env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_BUFFER_MB": 1,
                       "FLOOD_MIGRATE": 1, **variables})
        info = self.info()
        self.assertEqual(info["events"] + info["lost"], 400000)
        self.assertGreater(info["events"], 1000)
        self.assertTrue(info["complete"])
        return info["header"]

    def test_each_is_named_in_the_header(self):
        header = self.header(RINGTRACE_DISABLE="rseq, TSC,io_uring")
        self.assertEqual([header[f"ringtrace.{key}"] for key in ("Rings", "Clock", "Writes")], [
            "atomic: RINGTRACE_DISABLE names rseq", "monotonic: RINGTRACE_DISABLE names tsc",
            "plain: RINGTRACE_DISABLE names io_uring"])

    def test_glibc_without_rseq(self):
        self.assertIn("atomic", self.header(GLIBC_TUNABLES="glibc.pthread.rseq=0")["ringtrace.Rings"])

    def test_refused_system_calls(self):
        for call, code, key, words in [
                ("io_uring_setup", errno.EPERM, "Writes", "plain: io_uring is refused"),
                ("io_uring_setup", errno.ENOSYS, "Writes", "plain: io_uring is not available"),
                ("io_uring_setup", errno.ENOMEM, "Writes", "ulimit -l"),
                ("io_uring_enter", errno.EPERM, "Writes", "plain: io_uring is refused"),
                ("io_uring_register", errno.ENOMEM, "Version", ""),
                ("close_range", errno.ENOSYS, "Writes", "plain: close_range is refused"),
                ("rseq", errno.ENOSYS, "Rings", "atomic: glibc has not registered"),
                ("membarrier", errno.EPERM, "Rings", "atomic: membarrier is refused")]:
            with self.subTest(call=call, code=code):
                self.assertIn(words, self.header(program("deny"), call, code)[f"ringtrace.{key}"])

    def test_a_forced_fallback_never_makes_the_call(self):
        self.header(program("deny"), "io_uring_setup", 0, RINGTRACE_DISABLE="io_uring")
        self.header(program("deny"), "membarrier", 0, RINGTRACE_DISABLE="rseq")

    def mocked(self, path, text):
        (self.dir / "mock").write_text(text)
        return "unshare", "--mount", "sh", "-c", f'mount --bind mock {path} && exec "$@"', "sh"

    @needs_admin
    def test_an_untrusted_counter_is_not_used(self):
        source = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
        self.assertIn("monotonic: the kernel's clock source",
                      self.header(*self.mocked(source, "hpet\n"))["ringtrace.Clock"])

    @needs_admin
    def test_many_possible_cpus_share_a_small_buffer(self):
        self.header(*self.mocked("/sys/devices/system/cpu/possible", "0-127\n"),
                    RINGTRACE_ON_FULL="wait:60s")
