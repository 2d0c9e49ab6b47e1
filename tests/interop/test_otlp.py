"""`-o otlp+http://…`, as OpenTelemetry's own decoders read it."""

import base64
import gzip
import json
import ssl
import subprocess
import threading
import time
from pathlib import Path

from harness import BUILD, RINGTRACE, program
from uploading import Server, UploadCase

TRACE_ID, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
SIGNALS = {"traces": ("ExportTraceServiceRequest", "resourceSpans", "scopeSpans", "spans"),
           "logs": ("ExportLogsServiceRequest", "resourceLogs", "scopeLogs", "logRecords")}


def plain(value):
    (kind, it), = value.items()
    if kind == "arrayValue":
        return [plain(item) for item in it.get("values", [])]
    return int(it) if kind == "intValue" else it


def attributes(message):
    return {pair["key"]: plain(pair["value"]) for pair in message.get("attributes", [])}


class Otlp(UploadCase):
    def official(self, *messages):
        node = self.start("node", Path(__file__).with_name("otlp.mjs"), BUILD / "interop" / "otlp",
                          stdin=subprocess.PIPE)
        out, err = node.communicate("\n".join(map(json.dumps, messages)))
        self.assertEqual(err, "")
        return [json.loads(line) for line in out.splitlines()]

    def records(self, requests, signal):
        """With ids in hexadecimal, and each with its resource and scope."""
        name, resources, scopes, records = SIGNALS[signal]
        bodies = self.official(*([name, base64.b64encode(request.body).decode()]
                                 for request in requests if request.path == f"/v1/{signal}"))
        return [{**{key: base64.b64decode(it).hex() if key.endswith("Id") else it
                    for key, it in record.items()},
                 "attributes": attributes(record), "scope": scope["scope"]["name"],
                 "resource": attributes(resource["resource"])}
                for body in bodies for resource in body.get(resources, []) for scope in resource[scopes]
                for record in scope[records]]

    def command(self, url, *flags):
        return [RINGTRACE, "record", "-F", 0, "-o", f"otlp+{url}", "--spool-dir", self.spool,
                "--on-full", "wait:30s", *flags, "--", program("requests")]

    def send(self, url, *commands, **options):
        return self.call(*self.command(url), *commands, **options).stderr

    def test_what_snapshots_share_is_sent_once(self):
        server = Server(self)
        self.snapshots("otlp+" + server.url, program("attached"), flags=("-F", 0),
                       between=lambda recorder: self.emit(recorder, 5))
        self.assertEqual([record["body"] for record in self.records(server.requests, "logs")]
                         .count({"stringValue": "step"}), 15)

    def test_spans_and_logs(self):
        server, before = Server(self), time.time_ns()
        self.send(f"{server.url}/v1/traces", "steps=1", "open", "kinds", "query=5", "fail", "close", env={
            "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20YQ==, x-team = a%2Cb,",
            "OTEL_SERVICE_NAME": "shop", "OTEL_RESOURCE_ATTRIBUTES": "service.name=no,zone=b"})
        for request in server.requests:
            self.assertEqual([request.headers[key] for key in (
                "Content-Type", "Authorization", "x-team")],
                ["application/x-protobuf", "Basic YQ==", "a,b"])
        spans = {span["name"]: span for span in self.records(server.requests, "traces")}
        request, query = spans.pop("request"), spans.pop("query")
        self.assertEqual(spans, {})
        self.assertEqual([request[key] for key in ("traceId", "parentSpanId", "kind", "scope")],
                         [TRACE_ID, CALLER, 2, "Web"])
        self.assertEqual([query[key] for key in ("traceId", "parentSpanId", "kind")],
                         [TRACE_ID, request["spanId"], 1])
        self.assertEqual(request["attributes"]["path"], "/cart")
        self.assertEqual([(span.get("status"), span["attributes"].get("pyroscope.profile.id"))
                          for span in (request, query)],
                         [({"code": 2, "message": "no stock \ufffd"}, request["spanId"]), (None, None)])
        self.assertEqual(request["resource"], {
            **request["resource"], "service.name": "shop", "zone": "b",
            "process.pid": request["attributes"]["thread.id"]})
        step, kinds = self.records(server.requests, "logs")
        times = [before - 10**7, *map(int, (
            request["startTimeUnixNano"], kinds["timeUnixNano"], query["startTimeUnixNano"],
            query["endTimeUnixNano"])), int(request["endTimeUnixNano"]), time.time_ns() + 10**7]
        self.assertEqual(times, sorted(times))
        self.assertGreaterEqual(times[4] - times[3], 4_900_000)
        self.assertEqual([kinds[key] for key in ("traceId", "spanId", "severityNumber", "eventName")],
                         [TRACE_ID, request["spanId"], 13, "kinds"])
        self.assertEqual(kinds["attributes"], {
            **kinds["attributes"], "below": -5, "huge": str(2**64 - 1), "real": 0.5, "truth": False,
            "text": "Zoë \ufffd", "list": [0, 2], "none": []})
        self.assertEqual((step["severityNumber"], plain(step["body"]), step.get("traceId")),
                         (5, "step", None))
        self.assertEqual(self.spooled(), [])

    def test_what_serves_profiles_is_not_sent(self):
        server = Server(self)
        self.call(*self.command(server.url, "--alloc=1B", "-o", self.trace), "steps=1")
        self.assertLessEqual({"Ringtrace-Process", "Ringtrace-Allocations"},
                             set(self.info()["providers"]))
        self.assertEqual([log["scope"] for log in self.records(server.requests, "logs")], ["Web"])

    def test_a_span_across_segments_and_an_outage_goes_whole_and_once(self):
        def tell(*commands):
            for command in commands:
                print(command, file=recorder.stdin, flush=True)
                recorder.stdout.readline()

        def answer(request):
            if request.path.endswith("traces") and not refused:
                return refused.append(request) or 503
            return taken.append(request) or 200

        refused, taken = [], []
        recorder = self.start(*self.command(Server(self, answer).url, "--rotate", "100ms"),
                              stdin=subprocess.PIPE)
        tell("open", "kinds")
        self.wait_until(lambda: any(b"kinds" in request.body for request in taken))
        tell("close", "open")
        self.assertIn("1 span had no stop", self.finish(recorder).stderr)
        (span,) = self.records(taken, "traces")
        self.assertEqual(span["attributes"]["path"], "/cart")
        self.assertEqual(len(refused), 1)

    def test_a_span_keeps_its_attributes_though_another_recorder_sends_its_stop(self):
        def answer(request):
            return 503 if down else taken.append(request) or 200

        down, taken = False, []
        url = Server(self, answer).url
        recorder = self.start(*self.command(url, "--rotate", "100ms"), stdin=subprocess.PIPE)
        print("open\nkinds", file=recorder.stdin, flush=True)
        self.wait_until(lambda: taken and not self.spooled())
        down = True
        print("close", file=recorder.stdin, flush=True)
        self.wait_until(lambda: self.spooled("*.zst"))
        recorder.kill()
        recorder.wait()
        down = False
        self.send(url)
        (span,) = self.records(taken, "traces")
        self.assertEqual(span["attributes"]["path"], "/cart")

    def test_retries_repeat_only_the_request_that_failed(self):
        def answer(request):
            status = next(statuses, 200)
            taken.extend([request] * (status == 200))
            return status, {"Retry-After": 1} if status == 429 else {}, b""

        statuses, taken = iter([200, 429, 200, 502, 200, 504, 503]), []
        server = Server(self, answer)
        self.send(server.url, "steps=4000")
        self.assertEqual([log["attributes"]["number"] for log in self.records(taken, "logs")],
                         list(range(4000)))
        self.assertGreaterEqual(server.requests[2].time - server.requests[1].time, 1)
        self.assertLess(max(len(request.body) for request in server.requests), 2**20)

    def test_the_next_recorder_sends_what_was_not_taken_and_nothing_twice(self):
        def answer(request):
            if failure and len(taken) == 3:
                return failure, {}, b"\x08\3\x12\3why"
            return taken.append(request) or 200

        for failure in 401, 404, 500, 503:
            taken, expected = [], f"(?s)HTTP {failure}, why.*sent 0 segments.*1 segment waits"
            url = Server(self, answer).url
            self.assertRegex(self.give_up(self.start(
                *self.command(url), "open", "a=0", "steps=4000", "close",
                env={"OTEL_SERVICE_NAME": "shop"})), expected)
            failure = None
            self.assertIn("sent 1 segment ", self.send(url))
            logs, spans = self.records(taken, "logs"), self.records(taken, "traces")
            self.assertEqual([log["attributes"]["number"] for log in logs], list(range(4000)))
            self.assertEqual([(span["name"], span["attributes"].get("path")) for span in spans],
                             [("a", None), ("request", "/cart")])
            (resource,) = {frozenset(record["resource"].items()) for record in logs + spans}
            self.assertEqual((dict(resource)["service.name"], self.spooled()), ("shop", []))

    def test_a_signal_that_was_taken_is_not_sent_again_with_the_other(self):
        denied = ["/v1/logs"]
        server = Server(self, lambda request: 401 if request.path in denied else 200)
        self.assertIn("OTEL_EXPORTER_OTLP_HEADERS", self.send(server.url, "a=0", "steps=1", status=1))
        denied.clear()
        self.send(server.url)
        self.assertEqual([request.path for request in server.requests].count("/v1/traces"), 1)
        self.assertEqual((len(self.records(server.requests[-1:], "logs")), self.spooled()), (1, []))

    def test_a_refusal_is_final_and_holds_up_nothing(self):
        for status in 400, 404, 413:
            server = Server(self, lambda request, status=status: (
                (status, {}, b"\x08\3\x12\3why") if "logs" in request.path else 200))
            said = self.send(server.url, "steps=600", "a=0", status=1)
            self.assertEqual([span["name"] for span in self.records(server.requests, "traces")], ["a"])
            self.assertRegex(said, rf"(?s)log records: HTTP {status}, why.*sent 0 segments.* 600 events")
            (kept,) = self.spooled("*.refused")
            self.assertEqual(self.info(kept)["providers"]["Web"]["step"], 600)
            kept.unlink()
        server.requests.clear()
        self.send(server.url, "a=0", "steps=3", env={"OTEL_LOGS_EXPORTER": "none"})
        self.assertEqual([request.path for request in server.requests], ["/v1/traces"])

    def test_what_goes_to_a_wrong_address_waits(self):
        for answer, cause in [((200, {}, b"<!doctype html><title>Jaeger UI</title>"), "port 4318"),
                              ((200, {}, bytes(5 << 20)), "port 4318"), (404, "HTTP 404")]:
            server = Server(self, lambda request, answer=answer: answer)
            self.assertRegex(self.send(server.url, "steps=3", status=1), f"(?s){cause}.*1 segment waits")

    def test_each_signal_has_its_own_variables(self):
        general, own = Server(self), Server(self)
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": own.url, "OTEL_EXPORTER_OTLP_HEADERS": "Key=all,More=1",
               "OTEL_EXPORTER_OTLP_COMPRESSION": "GZIP\r", "OTEL_EXPORTER_OTLP_LOGS_COMPRESSION": "none",
               "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": own.url + "/as/it/is?secret",
               "OTEL_EXPORTER_OTLP_TRACES_HEADERS": "Key=traces", "OTEL_EXPORTER_OTLP_LOGS_HEADERS": ""}
        said = self.send(general.url, "a=0", "steps=1", env=env)
        self.assertIn(f"spans go to {own.url}/as/it/is, as", said)
        (traces,), (logs,) = own.requests, general.requests
        self.assertEqual([(request.path, *map(request.headers.get, ("Key", "More", "Content-Encoding")))
                          for request in (traces, logs)],
                         [("/as/it/is?secret", "traces", None, "gzip"), ("/v1/logs", "all", "1", None)])
        (span,) = self.records([traces._replace(path="/v1/traces", body=gzip.decompress(traces.body))],
                               "traces")
        self.assertEqual(span["name"], "a")

        self.send(general.url, "a=0", env={**env, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})
        self.assertEqual((len(own.requests), general.requests[-1].headers["Key"]), (1, "all"))
        self.assertIn("give one", self.call(*self.command(general.url, "-o", "otlp+" + own.url),
                                            env=env, status=2).stderr)

    def test_a_request_is_given_up_after_its_timeout(self):
        released = threading.Event()
        self.addCleanup(released.set)
        server = Server(self, lambda request: (len(server.requests) > 1 or released.wait()) and 200)
        self.assertIn("timed out after 1", self.send(
            server.url, "a=0", env={"OTEL_EXPORTER_OTLP_TRACES_TIMEOUT": 1000}))

    def test_mutual_tls(self):
        for name in "server", "client", "stranger":
            self.call("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-nodes",
                      "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1",
                      "-keyout", f"{name}.key", "-out", f"{name}.crt")

        def identity(name, signal=""):
            return {f"OTEL_EXPORTER_OTLP_{signal}CERTIFICATE": "server.crt",
                    f"OTEL_EXPORTER_OTLP_{signal}CLIENT_CERTIFICATE": name and f"{name}.crt",
                    f"OTEL_EXPORTER_OTLP_{signal}CLIENT_KEY": name and f"{name}.key"}

        for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.dir / "client.crt")
            tls.load_cert_chain(self.dir / "server.crt", self.dir / "server.key")
            tls.verify_mode, tls.maximum_version = ssl.CERT_REQUIRED, version
            server = Server(self, tls=tls)
            for name in "", "stranger":
                said = self.give_up(self.start(*self.command(server.url), "a=0", env=identity(name)))
                self.assertRegex(said, "(?s)OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE.*sent 0 segments")
            self.send(server.url, "a=0", env=identity("client"))
            self.send(server.url, "a=0", env={**identity("stranger"), **identity("client", "TRACES_")})
            self.assertEqual(len(self.records(server.requests, "traces")), 4)
        self.assertIn("CLIENT_CERTIFICATE names", self.send(server.url, env=identity("none"), status=1))

    def test_partial_success_is_not_retried(self):
        replies = dict(zip(("/v1/traces", "/v1/logs"), map(base64.b64decode, self.official(
            ["ExportTraceServiceResponse",
             {"partialSuccess": {"rejectedSpans": 2, "errorMessage": "too old"}}],
            ["ExportLogsServiceResponse", {"partialSuccess": {"errorMessage": "slow down"}}]))))
        server = Server(self, lambda request: (200, {}, replies[request.path]))
        said = self.send(server.url, "a=0", "b=0", "c=0", "kinds", status=1)
        self.assertEqual(len(server.requests), 2)
        self.assertRegex(said, "(?s)refused 2 spans: too old.*says: slow down.*sent 0 segments.* 2 events")
        self.assertEqual(len(self.spooled("*.refused")), 1)

    def test_plain_http_needs_no_certificates(self):
        server = Server(self)
        self.send(server.url, "a=0", env={"SSL_CERT_FILE": "nowhere", "CURL_CA_BUNDLE": "nowhere",
                                          "OTEL_EXPORTER_OTLP_CERTIFICATE": "nowhere"})
        self.assertEqual(len(server.requests), 1)

    def test_bad_settings(self):
        for headers in "secret", "a=b%0Asecret", "a b=secret":
            said = self.send(Server(self).url, env={"OTEL_EXPORTER_OTLP_HEADERS": headers}, status=2)
            self.assertRegex(said, "OTEL_EXPORTER_OTLP_HEADERS|one line")
            self.assertNotIn("secret", said)
        self.assertIn("otlp+http(s)://", self.send("grpc://127.0.0.1", status=2))
