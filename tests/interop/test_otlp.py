"""`-o otlp+http://…`, as OpenTelemetry's own decoders read it."""

import base64
import json
import subprocess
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
                for body in bodies for resource in body[resources] for scope in resource[scopes]
                for record in scope[records]]

    def command(self, url, *flags):
        return [RINGTRACE, "record", "-F", 0, "-o", f"otlp+{url}", "--spool-dir", self.spool,
                "--on-full", "wait:30s", *flags, "--", program("requests")]

    def send(self, url, *commands, **options):
        return self.call(*self.command(url), *commands, **options).stderr

    def test_spans_and_logs(self):
        server, before = Server(self), time.time_ns()
        self.send(f"{server.url}/v1/traces", "steps=1", "open", "kinds", "query=5", "close", env={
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

    def test_other_failures_are_final_and_counted(self):
        for status in 400, 404, 408, 500:
            server = Server(self, lambda request, status=status: (
                (status, {}, b"\x08\3\x12\3why") if "logs" in request.path else 200))
            said = self.send(server.url, "a=0", "steps=3", status=1)
            self.assertEqual([request.path for request in server.requests],
                             ["/v1/traces", "/v1/logs"])
            self.assertRegex(said, rf"refused \d+ log records: HTTP {status}, why")
            (kept,) = self.spooled()
            self.assertEqual(self.info(kept)["providers"]["Web"]["step"], 3)
            kept.unlink()
        self.send(server.url, "a=0", "steps=3", env={"OTEL_LOGS_EXPORTER": "none"})
        self.assertEqual([request.path for request in server.requests[2:]], ["/v1/traces"])

    def test_an_answer_that_is_not_otlp_is_final_and_counted(self):
        for body in b"<!doctype html><title>Jaeger UI</title>", bytes(5 << 20):
            server = Server(self, lambda request, body=body: (200, {}, body))
            said = self.send(server.url, "steps=3", status=1)
            self.assertRegex(said, "refused 3 log records: HTTP 200, but .* port 4318")
            self.assertEqual(len(server.requests), 1)

    def test_partial_success_is_not_retried(self):
        replies = dict(zip(("/v1/traces", "/v1/logs"), map(base64.b64decode, self.official(
            ["ExportTraceServiceResponse",
             {"partialSuccess": {"rejectedSpans": 2, "errorMessage": "too old"}}],
            ["ExportLogsServiceResponse", {"partialSuccess": {"errorMessage": "slow down"}}]))))
        server = Server(self, lambda request: (200, {}, replies[request.path]))
        said = self.send(server.url, "a=0", "b=0", "c=0", "kinds", status=1)
        self.assertEqual(len(server.requests), 2)
        self.assertRegex(said, "(?s)refused 2 spans: too old.*says: slow down.* 2 events")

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
