"""Recorders that share a spool or take one over, and what each says of the result."""

import re

from collecting import Collector
from harness import ROOT
from uploading import Server, UploadCase


def services(requests):
    return [re.search(rb"service.name....(\w+)", request.body, re.S)[1] for request in requests]


class Sharing(UploadCase):
    def test_a_second_recorder_leaves_the_firsts_segments_to_it(self):
        server = Server(self, lambda request: 503 if request.headers["Who"] == "first" else 200)
        url = "otlp+" + server.url
        first = self.recorder(url, env={"OTEL_SERVICE_NAME": "first",
                                        "OTEL_EXPORTER_OTLP_HEADERS": "Who=first"})
        for count in 1, 2, 3:
            self.emit(first, 1)
            self.wait_until(lambda: len(self.spooled("*.zst")) >= count and server.requests)
        second = {"OTEL_SERVICE_NAME": "second", "OTEL_EXPORTER_OTLP_HEADERS": "Who=second"}

        def sent_by_second():
            return services(request for request in server.requests if request.headers["Who"] == "second")

        self.assertNotIn("wait", self.upload(url, env=second))
        self.assertEqual(sent_by_second(), [b"second"])
        first.kill()
        first.wait()
        self.upload(url, env=second)
        self.assertEqual(sent_by_second(), [b"second", b"first", b"first", b"first", b"second"])
        self.assertEqual(list(self.spool.iterdir()), [])

    def test_anothers_open_file_does_not_wait(self):
        server = Server(self)
        first = self.recorder(server.url, "--rotate", "1h")
        self.emit(first, 1)
        self.assertNotIn("wait", self.upload(server.url))
        self.assertIn("sent 1 segment ", self.finish(first).stderr)

    def test_an_earlier_releases_spool_or_one_with_damaged_state_is_sent(self):
        server, (old,) = Server(self), ROOT.glob("tests/compat/0.2.0/to-*")
        for url in server.url, "otlp+" + server.url:
            for state in None, b"", b"\xff" * 7, b"\xff" * 99:
                left = self.plant(url, old.read_bytes(), ".zst")
                if state is not None:
                    left.with_name(f".{left.name.partition('.')[0]}.state").write_bytes(state)
                self.assertIn("sent 2 segments", self.upload(url))
                self.assertEqual(list(self.spool.iterdir()), [])


class Results(UploadCase):
    def test_what_a_server_does_not_take_is_not_sent_and_is_kept(self):
        for status in 400, 401, 500:
            server = Server(self, lambda request, status=status: status)
            env = {"AWS_ENDPOINT_URL": server.url, "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
            for url in server.url, "s3://traces", "otlp+" + server.url:
                outage = status == 500 and not url.startswith("otlp+")
                self.assertIn("sent 0 segments", self.upload_in_vain(url, int(not outage), env=env))
                (kept,) = self.spooled()
                self.assertEqual(self.steps(kept), 5)
                kept.unlink()

    def test_the_store_counts_a_refused_segment_as_lost(self):
        collector = Collector(self, "--max-unpacked", "4KB")
        self.upload(collector.url, count=5000, status=1)
        (kept,) = self.spooled()
        self.assertEqual(self.info(collector.store)["lost"], self.info(kept)["events"])

    def test_a_proxy_gets_nothing_that_is_for_loopback(self):
        server, proxy = Server(self), Server(self)
        for host in "127.0.0.1", "LocalHost", "collector.test":
            self.upload(f"http://{host}:{server.server_port}",
                        env={"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""})
        self.assertEqual((len(server.requests), len(proxy.requests)), (2, 1))
        self.assertIn("collector.test", proxy.requests[0].path)

    def test_a_server_that_is_away_fails_only_otlp(self):
        for scheme, status in ("otlp+", 1), ("", 0):
            said = self.upload(f"{scheme}http://127.0.0.1:{self.closed_port()}", "--drain-timeout",
                               "300ms", status=status)
            self.assertRegex(said, "(?s)sent 0 segments.*1 segment waits")

    def test_a_segment_with_nothing_for_the_server_is_not_called_sent(self):
        server = Server(self)
        self.assertRegex(self.upload("pyroscope+" + server.url), "(?s)sent 0 segments.*takes profiles")
        self.assertEqual((server.requests, self.spooled()), ([], []))

    def test_a_segment_that_cannot_be_read_is_kept(self):
        server = Server(self)
        for count, scheme in enumerate(("otlp+", "pyroscope+"), 1):
            self.plant(scheme + server.url, b"Nettrace of a later release", ".zst")
            self.assertIn("cannot be read", self.upload(scheme + server.url, status=1))
            self.assertEqual(len(self.spooled("*.refused")), count)

    def test_a_redirects_target_is_named_without_its_secrets(self):
        server = Server(self, lambda request: (
            308, {"Location": f"http://me:secret@127.0.0.1:{server.server_port}/new?key=secret"}, b""))
        for scheme in "", "otlp+":
            said = self.upload(scheme + server.url, status=1)
            self.assertIn(f"HTTP 308, a redirect to {server.url}/new,", said)
            self.assertNotIn("secret", said)
        self.assertEqual(len(self.spooled("*.zst")), 2)
        self.assertFalse([request for request in server.requests if "new" in request.path])
