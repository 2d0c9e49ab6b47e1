"""Command-line arguments stay on the machine, unless --arguments is given."""

import shlex
import subprocess
import sys

from collecting import Collector
from harness import RINGTRACE, program
from uploading import UploadCase

SCRIPT = "zoë's app.py"
COMMAND = sys.executable, "-W", "ignore:hunter2", SCRIPT, "--password=hunter2"


class Arguments(UploadCase):
    def setUp(self):
        super().setUp()
        (self.dir / SCRIPT).write_text("""import os, sys, time
for _ in range(3):
    os.fork() or os._exit(0)
while time.process_time() < 0.2:
    pass
print(flush=True)
sys.stdin.read()
""")

    def lines(self, path):
        return {row["fields"]["CommandLine"] for row in self.dump(path, "Ringtrace-Process")
                if "CommandLine" in row["fields"]} - {""}

    def all_else(self, path):
        return [(row["event"], row["pid"], row.get("stack"), {**row["fields"], "CommandLine": ""})
                for row in self.dump(path)]

    def stored(self, collector):
        self.wait_until(lambda: list(collector.store.rglob("*.zst")))
        return collector.store

    def check(self, path, kept):
        words = COMMAND if kept else (sys.executable, SCRIPT)
        self.assertEqual({tuple(shlex.split(line)) for line in self.lines(path)}, {words})

    def test_uploads_and_streams_lose_them_and_a_file_beside_keeps_them(self):
        for scheme in "http", "tcp":
            for number, (flags, env) in enumerate((((), {}), (("--arguments",), {}),
                                                   ((), {"RINGTRACE_ARGUMENTS": 1}))):
                with self.subTest(scheme=scheme, flags=flags, env=env):
                    collector = Collector(self, store=f"{scheme}{number}")
                    self.ringtrace("record", "-o", f"{scheme}://127.0.0.1:{collector.port}", "-o",
                                   self.trace, "--spool-dir", self.spool, *flags, *COMMAND, env=env)
                    store = self.stored(collector)
                    self.check(store, kept=number)
                    self.check(self.trace, kept=True)
                    self.assertEqual(self.all_else(store), self.all_else(self.trace))

    def test_they_never_reach_the_spool_of_any_protocol(self):
        server = f"http://127.0.0.1:{self.closed_port()}"
        for number, url in enumerate(("s3://bucket", f"pyroscope+{server}", f"otlp+{server}")):
            self.spool = self.dir / f"spool{number}"
            recorder = self.start(RINGTRACE, "record", "-o", url, "--spool-dir", self.spool, *COMMAND,
                                  stdin=subprocess.PIPE, env={
                                      "AWS_ENDPOINT_URL": server, "AWS_ACCESS_KEY_ID": "a",
                                      "AWS_SECRET_ACCESS_KEY": "b"})
            recorder.stdout.readline()
            (path,) = self.spooled("*.nettrace")
            self.wait_until(lambda: self.lines(path))
            self.check(path, kept=False)
            self.assertNotIn("hunter2".encode("utf-16-le"), path.read_bytes())

    def test_the_librarys_stream(self):
        for kept in 0, 1:
            collector = Collector(self, store=f"store{kept}")
            self.call(program("flood"), 1, 5, env={
                "RINGTRACE_OUTPUT": f"tcp://127.0.0.1:{collector.port}", "RINGTRACE_ARGUMENTS": kept,
                "RINGTRACE_PROVIDERS": "*:::stacks=1"})
            self.assertEqual(self.lines(self.stored(collector)),
                             {shlex.quote(str(program("flood"))) + " 1 5" * kept})

    def test_a_title_does_not_name_the_stream(self):
        for number, title in enumerate(("worker --password=hunter2", "worker --url=db://a:b/hunter2")):
            collector = Collector(self, store=f"store{number}")
            self.call("bash", "-c", 'exec -a "$0" "$1" 1 5', title, program("flood"),
                      env={"RINGTRACE_OUTPUT": f"tcp://127.0.0.1:{collector.port}"})
            self.assertEqual(self.info(self.stored(collector))["header"]["ringtrace.Program"], "flood")

    def test_a_snapshot_loses_them_only_if_it_is_uploaded(self):
        collector = Collector(self)
        recorder = self.start(RINGTRACE, "record", "--flight", "8MB", "-o", collector.url,
                              "--spool-dir", self.spool, *COMMAND, stdin=subprocess.PIPE)
        recorder.stdout.readline()
        self.wait_until(lambda: self.ringtrace("snapshot", "-p", recorder.pid, "-o", self.trace) and
                        self.lines(self.trace))
        self.ringtrace("snapshot", "-p", recorder.pid)
        self.finish(recorder)
        self.check(self.trace, kept=True)
        self.check(self.stored(collector), kept=False)
