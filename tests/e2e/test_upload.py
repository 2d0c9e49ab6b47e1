"""`record -o http(s)://…`, against the real collector wherever it can show the point."""

import fcntl
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from collecting import Collector, in_memory, needs_links, new_network, segment, zstd
from harness import RINGTRACE, needs_admin, program
from uploading import Server, UploadCase

SECRET = "s3cr3t-t0ken"
SILENT_NAME_SERVER = """import socket
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))
print("ready")
server.recv(512)
input("asked\\n")"""


class Uploads(UploadCase):
    def collector(self, *flags, port=0, **options):
        self.store = getattr(self, "store", None) or in_memory(self)
        return Collector(self, *flags, store=self.store, listen=f"127.0.0.1:{port}", **options)

    def assert_stored(self, steps):
        info = self.info(self.store)
        self.assertEqual((self.steps(self.store), info["lost"], self.spooled()), (steps, 0, []))

    def test_segments_are_named_by_host_program_stream_and_number(self):
        collector = self.collector()
        recorder = self.recorder(collector.url.upper() + "/")
        for count in 1, 2:
            self.emit(recorder, 10)
            self.wait_until(lambda: len(collector.files()) >= count)
        self.assertRegex(self.finish(recorder).stderr, r"sent \d+ segments to HTTP://")
        self.assert_stored(20)
        for number, name in enumerate(collector.files(), 1):
            self.assertRegex(name, rf"^{os.uname().nodename}/attached/[\w-]+/{number:08}.nettrace.zst$")

    def test_any_name_is_one_step_of_the_path(self):
        server, odd = Server(self), self.dir / "a b?#%é"
        shutil.copy(program("attached"), odd)
        self.ringtrace("record", "-F", 0, "-o", server.url + "/base", "--", odd, "emit", 3,
                       env={"XDG_CACHE_HOME": self.dir})
        (request,) = server.requests
        self.assertRegex(request.path, r"^/base/[^/]+/a%20b%3F%23%25%C3%A9/[^/]+/0+1.nettrace.zst$")
        self.trace.write_bytes(zstd(request.body, "-d"))
        self.assertEqual((request.method, self.steps(self.trace)), ("PUT", 3))
        self.assertEqual((self.dir / "ringtrace" / "spool").stat().st_mode & 0o777, 0o700)

    def test_each_output_gets_everything_though_another_is_down(self):
        collector, down = self.collector(), f"http://127.0.0.1:{self.closed_port()}"
        self.upload(collector.url, "-o", self.trace, "-o", down, "--drain-timeout", "2s")
        self.assertEqual([self.steps(path) for path in (self.store, self.trace, *self.spooled())],
                         [5, 5, 5])

    def test_one_server_that_speaks_two_protocols_is_two_outputs(self):
        answers = [401]
        server = Server(self, lambda request: answers[0])
        self.upload(server.url, "-o", "otlp+" + server.url, status=1)
        answers[0] = 200
        self.assertIn("sent 2 segments", self.upload(server.url))
        self.assertEqual(len(self.spooled()), 1)

    def test_a_collector_that_is_killed_at_random_loses_nothing(self):
        dice, port = random.Random(6), self.closed_port()
        recorder = self.recorder(f"http://127.0.0.1:{port}")
        for _ in range(6):
            collector = self.collector(port=port)
            for _ in range(dice.randrange(1, 20)):
                self.emit(recorder, 1000)
                time.sleep(dice.random() / 25)
            collector.kill()
            self.emit(recorder, 1000)
        self.collector(port=port)
        self.finish(recorder)
        self.assert_stored(recorder.emitted)

    def test_an_answer_that_is_lost_stores_nothing_twice(self):
        collector = self.collector()

        def forward(request):
            status = collector.put(request.path[1:], request.body)
            return 502 if status == 201 else status

        self.assertIn("HTTP 502", self.upload(Server(self, forward).url))
        self.assertEqual(collector.metric("repeated_uploads_total"), 1)
        self.assert_stored(5)

    def test_the_next_recorder_sends_what_the_last_one_left(self):
        port = self.closed_port()
        url = f"http://127.0.0.1:{port}"
        self.assertRegex(self.upload(url, "--drain-timeout", "300ms"),
                         f"(?s)cannot upload to {url}: .*1 segment waits? in {self.spool}")
        recorder = self.recorder(url, "--rotate", "1h")
        self.emit(recorder, 70)
        self.wait_until(lambda: any(path.stat().st_size and self.steps(path) == 70
                                    for path in self.spooled("*.nettrace")))
        recorder.kill()
        recorder.wait()
        self.collector(port=port)
        self.upload(url + "/", count=900)
        self.assert_stored(975)

    def fill_spool(self, recorder, bursts=30):
        """Far past its 1 MB, and in bursts that the rings can hold."""
        for _ in range(bursts):
            self.emit(recorder, 50000)

    def test_a_full_spool_drops_the_oldest_and_says_how_much(self):
        self.spool.mkdir()
        others = [self.spool / "notes.nettrace", self.spool / "to-do.1.nettrace"]
        for path in others:
            path.write_bytes(bytes(2 << 20))
        port = self.closed_port()
        recorder = self.recorder(f"http://127.0.0.1:{port}", "--spool-max", "1 MB", "--on-full",
                                 "wait:60s", "-o", self.trace, "--drain-timeout", "0")
        self.fill_spool(recorder)
        said = self.finish(recorder).stderr
        left = self.spooled("*.zst")
        self.assertTrue(all(path.exists() for path in others))
        stubs = self.spooled("*.lost")
        self.assertLessEqual(sum(path.stat().st_size for path in left + stubs), 1 << 20)
        self.assertIn(len(stubs), (1, 2))
        numbers = sorted(int(path.name.split(".")[1]) for path in left)
        self.assertEqual(numbers, list(range(max(numbers[0], 2), numbers[-1] + 1)))
        written = sum(self.info(path)["events"] for path in self.dir.glob("trace.*.nettrace"))
        self.assertEqual(sum(self.info(path)["events"] for path in left) + self.dropped(said), written)
        self.assertIn(f"dropped {self.dropped(said):,} events in all", said)

        self.collector(port=port)
        self.upload(f"http://127.0.0.1:{port}")
        self.assertEqual((self.info(self.store)["lost"], self.spooled("*-*")), (self.dropped(said), []))

    def test_a_stream_that_is_dropped_whole_is_loss_in_the_store_and_replaces_nothing(self):
        collector, answers = self.collector(), [502]
        # The first segment arrives, but its answer does not.
        server = Server(self, lambda request: answers[0] or collector.put(request.path[1:], request.body))
        recorder = self.recorder(server.url, "--drain-timeout", "0")
        for count in range(1, 6):
            self.emit(recorder, 10)
            self.wait_until(lambda: len(self.spooled("*.zst")) >= count and server.requests)
        self.finish(recorder)
        first, written = server.requests[0], sum(self.info(path)["events"] for path in self.spooled())
        self.assertEqual(collector.put(first.path[1:], first.body), 201)
        (stored,) = collector.files()

        crowding = self.recorder(f"http://127.0.0.1:{self.closed_port()}", "--spool-max", "256KB",
                                 "--on-full", "wait", "--drain-timeout", "0")
        self.fill_spool(crowding, 10)
        self.finish(crowding)
        answers[0] = None
        self.upload(server.url)
        info = self.info((self.store / stored).parent)
        self.assertEqual(info["events"] + info["lost"], written)
        self.assertEqual(info["events"], self.info(self.store / stored)["events"])
        self.assertEqual([request.path for request in server.requests if request.path == first.path
                          and request.body != first.body], [])

    def test_a_stalled_server_holds_up_neither_the_bound_nor_the_end(self):
        released = threading.Event()
        self.addCleanup(released.set)
        server = Server(self, lambda request: released.wait() and 503)
        recorder = self.recorder(server.url, "--spool-max", "1MB", "--on-full", "wait")
        self.emit(recorder, 1)
        self.wait_until(lambda: server.requests)
        self.fill_spool(recorder)
        self.pass_fallback_notice(recorder)
        self.assertIn("the spool is full", recorder.stderr.readline())
        recorder.stdin.close()
        while "Ctrl-C" not in recorder.stderr.readline():
            self.assertIsNone(recorder.poll())
        recorder.send_signal(signal.SIGINT)
        self.assertRegex(recorder.stderr.read(), r"segments wait in")
        self.assertEqual(recorder.wait(), 0)

    @needs_admin
    def test_a_full_disk_is_counted_and_outlived(self):
        port = self.closed_port()
        self.spool.mkdir()
        script = 'mount -t tmpfs -o size=1m none spool && exec "$@"'
        recorder = self.recorder(f"http://127.0.0.1:{port}", "--on-full", "wait",
                                 wrapper=("unshare", "--mount", "sh", "-c", script, "sh"))
        self.fill_spool(recorder)
        self.collector(port=port)
        spool = Path(f"/proc/{recorder.pid}/cwd/spool")
        self.wait_until(lambda: list(self.store.glob("*/*/*/*")))
        self.wait_until(lambda: not list(spool.glob("to-*")))
        self.emit(recorder, 1)
        recorder.communicate()
        info, steps = self.info(self.store), self.steps(self.store)
        self.assertGreater(info["lost"], 0)
        # The loss includes the rows that name the process in each segment.
        self.assertIn(steps + info["lost"] - recorder.emitted, range(1000))

    @needs_admin
    def test_a_disk_that_is_full_at_the_end_is_counted_though_the_last_file_is_being_sent(self):
        collector, released = self.collector(), threading.Event()
        self.addCleanup(released.set)
        server = Server(self, lambda request: released.wait() and collector.put(request.path[1:], request.body))
        self.spool.mkdir()
        script = 'mount -t tmpfs -o size=1m none spool && exec "$@"'
        recorder = self.recorder(server.url, "--rotate", "1h",
                                 wrapper=("unshare", "--mount", "sh", "-c", script, "sh"))
        self.fill_spool(recorder, 4)
        self.wait_until(lambda: server.requests)
        self.emit(recorder, 1000)
        threading.Timer(0.3, released.set).start()
        recorder.communicate()
        self.assertIn(self.steps(self.store) + self.info(self.store)["lost"] - recorder.emitted,
                      range(1000))

    @needs_links
    def test_a_link_that_is_stalled_and_partitioned_loses_nothing(self):
        inside = new_network(self)
        collector = self.collector(wrapper=inside)
        recorder = self.recorder(collector.url, "--on-full", "wait", wrapper=inside)
        incoming = self.store / ".incoming"

        def stall_a_body():
            self.wait_until(lambda: not self.spooled())
            self.call(*inside, "tc", "qdisc", "add", "dev", "lo", "root", "tbf", "rate", "80kbit",
                      "burst", 4000, "limit", 100000)
            self.emit(recorder, 50000)
            self.wait_until(lambda: any(path.stat().st_size for path in incoming.iterdir()))
            self.call(*inside, "ip", "link", "set", "lo", "down")
            self.emit(recorder, 1000)
            self.wait_until(lambda: len(self.spooled()) > 1)

        def mend():
            self.call(*inside, "tc", "qdisc", "del", "dev", "lo", "root")
            self.call(*inside, "ip", "link", "set", "lo", "up")

        stall_a_body()
        mend()
        stall_a_body()
        collector.kill()
        mend()
        self.collector(port=collector.port, wrapper=inside)
        self.finish(recorder)
        self.assert_stored(recorder.emitted)

    def test_a_refused_segment_is_kept_and_fails_the_recording(self):
        collector = self.collector("--max-upload", "20B")
        said = self.upload(collector.url, status=1)
        (kept,) = self.spooled("*.refused")
        self.assertRegex(said, f"refused \\d+ events: HTTP 413.*{kept}")
        self.assertEqual(self.steps(kept), 5)

    def test_a_segment_in_another_recorders_hands_is_left_to_it(self):
        server = Server(self)
        held = self.plant(server.url, segment())
        with held.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self.assertRegex(self.upload(server.url), r"sent 1 segment .*\n\Z")
        self.assertEqual(self.spooled(), [held])

    def test_retry_after_is_obeyed_and_no_redirect(self):
        elsewhere = Server(self)
        answers = iter([(429, {"Retry-After": 1}, b""), (307, {"Location": elsewhere.url}, b"\x1b[2J")])
        server = Server(self, lambda request: next(answers))
        said = self.upload(server.url, status=1)
        first, second = server.requests
        self.assertGreaterEqual(second.time - first.time, 1)
        self.assertEqual(("HTTP 307" in said, "\x1b" in said, elsewhere.requests), (True, False, []))

    def test_a_web_page_or_an_endless_answer_is_no_acknowledgement(self):
        for count, (body, cause) in enumerate([(b"\n<!DOCTYPE html><p>Sign in", "a web page"),
                                               (bytes(5 << 20), "over 4 MB")], 1):
            server = Server(self, lambda request, body=body: (200, {}, body))
            self.assertIn(f"HTTP 200, but the answer is {cause}", self.upload(server.url, status=1))
            self.assertEqual(len(self.spooled()), count)
        created = Server(self, lambda request: (201, {}, b"<html>Created"))
        self.assertIn("sent 1 segment ", self.upload(created.url))

    def test_s3_is_tried_again_after_its_timeout_and_names_the_right_region(self):
        answers = iter([(400, {}, b"<Error><Code>RequestTimeout</Code></Error>"), 200,
                        (301, {"x-amz-bucket-region": "eu-west-1"}, b"")])
        env = {"AWS_ENDPOINT_URL": Server(self, lambda request: next(answers)).url,
               "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": SECRET}
        self.assertIn("sent 1 segment ", self.upload("s3://traces", env=env))
        self.assertIn("AWS_REGION=eu-west-1", self.upload("s3://traces", env=env, status=1))

    @needs_links
    def test_a_silent_name_server_does_not_hold_up_the_end(self):
        inside = new_network(self)
        silent = self.start(*inside, sys.executable, "-uc", SILENT_NAME_SERVER, stdin=subprocess.PIPE)
        silent.stdout.readline()
        (self.dir / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
        (self.dir / "nsswitch.conf").write_text("hosts: dns\n")
        script = 'for name in *.conf; do mount --bind $name /etc/$name || exit; done; exec "$@"'
        recorder = self.recorder("http://collector.test", "--drain-timeout", "0",
                                 wrapper=(*inside, "unshare", "--mount", "sh", "-c", script, "sh"))
        self.emit(recorder, 1)
        self.assertEqual(silent.stdout.readline(), "asked\n")
        self.assertRegex(self.finish(recorder).stderr, "segments? waits? in")

    def test_the_token_comes_from_a_variable_or_a_file(self):
        collector = self.collector(env={"RINGTRACE_TOKEN": SECRET})
        said = self.upload(collector.url, status=1, env={"RINGTRACE_TOKEN": SECRET + "x"})
        self.assertRegex(said, "HTTP 401.*RINGTRACE_TOKEN")
        (self.dir / "token").write_bytes(SECRET.encode() + b"\r\n")
        said += self.upload(collector.url, "--token-file", "token")
        said += self.upload(collector.url, env={"RINGTRACE_TOKEN": SECRET})
        self.assertNotIn(SECRET, said + collector.stop())
        self.assert_stored(15)

    def test_https_verifies_the_certificate_and_its_name(self):
        self.call("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-nodes",
                  "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key",
                  "-out", "crt")
        collector = self.collector("--tls-cert", "crt", "--tls-key", "key")
        self.assertRegex(self.upload(collector.url, status=1), "certificate.*--ca-file")
        self.assertEqual(collector.files(), [])
        self.upload(collector.url, "--ca-file", "crt")
        self.upload(collector.url, env={"CURL_CA_BUNDLE": "", "SSL_CERT_FILE": "crt"})
        self.assert_stored(15)
        self.assertIn("HTTP 405", self.upload("otlp+" + collector.url, status=1,
                                              env={"OTEL_EXPORTER_OTLP_CERTIFICATE": "crt"}))
        self.assertIn("localhost", self.upload(f"https://localhost:{collector.port}", "--ca-file",
                                               "crt", status=1))

    def test_an_address_without_its_scheme_is_a_file_and_is_doubted(self):
        self.assertIn("give -o http://127.0.0.1:4780", self.upload("127.0.0.1:4780"))
        self.assertEqual(self.steps("127.0.0.1:4780"), 5)
        self.assertNotIn("warning", self.upload("./run:1"))

    def test_wrong_settings_are_refused_before_the_command_runs(self):
        url = f"http://127.0.0.1:{self.closed_port()}"
        (self.dir / "file").touch()
        for arguments, status, cause in [
                ((url.replace("//", f"//me:{SECRET}@"),), 2, "secrets come from the environment"),
                ((f"pyroscope+{url}/?key={SECRET}",), 2, "secrets come from the environment"),
                ((f"s3://me:{SECRET}@bucket",), 2, "secrets come from the environment"),
                ((f"ftp://me:{SECRET}@127.0.0.1",), 2, "s3://"),
                (("http://",), 2, "no usable URL"),
                (("pyroscope+ftp://127.0.0.1",), 2, "pyroscope+http(s)://"),
                (("s3://bucket",), 2, "AWS_ACCESS_KEY_ID"),
                ((url, "-o", url + "/"), 2, "twice"),
                ((url, "--spool-max", "10"), 2, "such as"),
                ((url, "--drain-timeout", "soon"), 2, "such as"),
                ((url, "--ca-file", "nowhere"), 1, "cannot read the certificates"),
                ((url, "--spool-dir", "file/spool"), 1, "--spool-dir")]:
            with self.subTest(arguments):
                done = self.call(RINGTRACE, "record", "--spool-dir", self.spool, "-o", *arguments,
                                 "echo", "ran", status=status)
                self.assertIn(cause, done.stderr)
                self.assertEqual((done.stdout, SECRET in done.stderr), ("", False))
