"""Our client against a real .NET runtime."""

import json
import signal
from pathlib import Path

from harness import BUILD, RINGTRACE, needs_admin
from stock import VERSIONS, StockCase

SAVE = "record", "--runtime-trace"


class Client(StockCase):
    def launch(self, *wrapper):
        target = self.start(*wrapper, "dotnet", BUILD / "interop/managed/Managed.dll")
        self.assertEqual(target.stdout.readline(), "Till\n")
        return target

    def record(self, target, *flags):
        """Returns once the trace has some of the program's events."""
        recorder = self.start(RINGTRACE, *SAVE, "-p", target.pid, *flags)
        self.wait_until(lambda: self.trace.exists() and
                        "Sale".encode("utf-16-le") in self.trace.read_bytes())
        return recorder

    def test_the_default_is_samples_with_names(self):
        said = self.ringtrace(*SAVE, "-p", self.launch().pid, "-d", "1s").stderr
        self.assertNotIn("warning", said)
        info = self.info()
        self.assertTrue(info["complete"])
        self.assertIn("Microsoft-Windows-DotNETRuntimeRundown", info["providers"])
        self.assertIn("Managed.Main", self.dotnet_trace("report", self.trace, "topN", "-n", 500))
        self.assertIn("Managed.Main", self.ringtrace("report", self.trace).stdout)

    def test_providers_with_their_level_and_arguments_until_ctrl_c(self):
        target = self.launch()
        recorder = self.record(target, "--providers", 'Till::informational:who=Zoë;sum="a=b;c"')
        self.assertEqual(target.stdout.readline(), "who=Zoë sum=a=b;c\n")
        recorder.send_signal(signal.SIGINT)
        self.assertNotIn("warning", self.finish(recorder).stderr)
        self.assertIsNone(target.poll())
        info = self.info()
        self.assertEqual((info["complete"], info["samples"]), (True, 0))
        self.assertIn("Sale", info["providers"]["Till"])
        self.assertNotIn("Detail", info["providers"]["Till"])
        *events, _ = self.read(VERSIONS[0], "direct")
        self.assertEqual(len([event for event in events if event["provider"] == "Till"]),
                         sum(info["providers"]["Till"].values()))

    def test_a_killed_runtime_leaves_a_cut_trace_and_a_warning(self):
        target = self.launch()
        recorder = self.record(target, "--providers", "Till")
        target.kill()
        self.assertIn("did not finish", self.finish(recorder).stderr)
        self.assertFalse(self.info()["complete"])

    def test_an_output_called_zst_is_compressed(self):
        said = self.ringtrace(*SAVE, "-p", self.launch().pid, "-d", "200ms", "-o", "t.zst").stderr
        self.assertNotIn("warning", said)
        self.call("zstd", "-qd", "--no-pass-through", "t.zst", "-o", self.trace)
        self.assertTrue(self.info()["complete"])

    def test_a_stalled_reader_does_not_keep_us(self):
        target = self.launch()
        recorder = self.start(RINGTRACE, *SAVE, "-p", target.pid, "--providers", "Till", "-o",
                              "-", text=False)
        target.stdout.readline()
        self.wait_until(lambda: recorder.terminate() or recorder.poll() is not None)
        self.assertIn(b"did not finish", self.finish(recorder).stderr)

    def test_what_cannot_apply_is_refused(self):
        pid = self.launch().pid
        self.assertIn("whole name", self.ringtrace(*SAVE, "-p", pid, "--providers", "T*",
                                                   status=2).stderr)
        self.ringtrace(*SAVE, "-p", pid, "-F", 99, status=2)
        self.assertIn("is .NET", self.ringtrace("list", "-p", pid, status=1).stderr)
        self.assertIn("missing/t", self.ringtrace(*SAVE, "-p", pid, "-o", "missing/t",
                                                  status=1).stderr)
        self.assertFalse(self.trace.exists())

    def test_waiting_threads_can_be_left_out(self):
        self.ringtrace(*SAVE, "-p", self.launch().pid, "-d", "1s")
        kinds = [row["fields"]["Type"] for row in self.dump()
                 if row["provider"] == "Microsoft-DotNETCore-SampleProfiler"]
        self.assertIn(1, kinds)
        info = json.loads(self.ringtrace("info", "--json", "--no-waiting", self.trace).stdout)
        self.assertEqual(info["samples"], kinds.count(2))

    def test_it_is_what_is_left_without_perf_events(self):
        said = self.ringtrace("record", "-p", self.launch().pid, "-d", "300ms",
                              env={"RINGTRACE_DISABLE": "bpf,perf"}).stderr
        self.assertIn("own trace", said)
        self.assertIn("Managed.Main", self.ringtrace("report", self.trace).stdout)

    @needs_admin
    def test_in_a_container(self):
        outer = self.launch("unshare", "--pid", "--net", "--fork", "--kill-child", "--mount-proc",
                            "sh", "-c", 'mount -t tmpfs none "$TMPDIR" && exec "$@"', "-").pid
        pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
        [row] = json.loads(self.call("nsenter", "--target", pid, "--pid", "--mount",
                                     RINGTRACE, "ps", "--json").stdout)
        self.assertEqual((row["pid"], row["runtime"]), (1, ".NET"))
        self.assertRegex(row["version"], r"^\d+\.\d+\.\d+")
        self.ringtrace(*SAVE, "-p", pid, "--providers", "Till", "-d", "100ms")
        self.assertTrue(self.info()["complete"])
