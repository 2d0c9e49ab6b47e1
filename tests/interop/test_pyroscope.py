"""`record -o pyroscope+http://…` against Pyroscope's documented contract, with Go reading pprof."""

import email
import gzip
import json
import re
from collections import Counter
from datetime import datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from harness import RINGTRACE, needs_bpf, program
from nettrace import START, Trace
from uploading import Server, UploadCase

MAX_SAMPLES, BURST = 16000, 2 << 20


def push_failure(cause):
    """As /ingest words whatever its distributor returns."""
    return 422, {}, (b'{"code":"unknown","message":"pushing IngestInput-pprof failed '
                     b'push series with index 0 and id  failed: %s"}' % cause)


def date(text):
    return datetime.fromisoformat(re.search(r"Time: (\S+ \S+)", text)[1])


def form_files(request):
    """The server reads a form only where no format is named, and only its files."""
    if "format=" in request.path:
        return {"profile": request.body}
    form = email.message_from_bytes(
        f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body)
    return {part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
            for part in form.get_payload() if part.get_filename()}


def type_id(request, text):
    """The server names a profile after its first sample type, as the form or its own table calls that."""
    period = re.search(r"PeriodType: (\w+) (\w+)", text).groups()
    types = re.findall(r"(\w+)/(\w+)", re.search(r"Samples:\n(.*)", text)[1])
    config = json.loads(form_files(request).get("sample_type_config", "null")) or {
        "samples": {"display-name": "cpu"}, "delay": {"display-name": "mutex_duration"}}
    shown = config.get(types[0][0], {}).get("display-name", types[0][0])
    names = {"cpu": "process_cpu", "alloc_": "memory", "mutex_": "mutex", "block_": "block"}
    return ":".join([next((names[part] for part in names if part in shown), shown), *types[-1], *period])


class Pyroscope(UploadCase):
    def read(self, request):
        """The weights of a profile's samples, and all that `go tool pprof` prints of it."""
        self.trace.write_bytes(form_files(request)["profile"])
        text = self.call("go", "tool", "pprof", "-raw", self.trace, env={"HOME": self.dir, "TZ": "UTC"}).stdout
        return [int(weight) for weight in re.findall(r"^ +(\d+) +\d+: ", text, re.M)], text

    def test_what_snapshots_share_is_pushed_once(self):
        def work(recorder):
            print(file=recorder.stdin, flush=True)
            recorder.stdout.readline()

        answers = [503]
        server = Server(self, lambda request: answers[0])
        self.snapshots("pyroscope+" + server.url, "sh", "-c",
                       "while echo && read -r _; do head -c 30M /dev/zero | md5sum >&2; done; true",
                       between=work, flags=("--drain-timeout", 0))
        samples, answers[0] = self.info(self.spool)["samples"], 200
        server.requests.clear()
        self.upload("pyroscope+" + server.url)
        profiles = [self.read(request) for request in server.requests]
        self.assertEqual(sum(sum(weights) for weights, _ in profiles), samples)
        self.assertEqual(len({date(text) for _, text in profiles}), 3)

    @needs_bpf
    def test_every_sample_is_pushed_once_with_its_names(self):
        server = Server(self)
        self.call(RINGTRACE, "record", "-o", f"pyroscope+{server.url}/", "-o", "t.nettrace",
                  "--spool-dir", self.spool, "--rotate", "200ms", program("hot"),
                  env={"PYROSCOPE_TENANT_ID": "team", "PYROSCOPE_BASIC_AUTH_USER": "me",
                       "PYROSCOPE_BASIC_AUTH_PASSWORD": "pw", "RINGTRACE_TOKEN": "not-theirs"})
        samples = sum(self.info(path)["samples"] for path in self.dir.glob("t.*.nettrace"))
        profiles = [self.read(request) for request in server.requests]
        self.assertEqual(sum(sum(weights) for weights, _ in profiles), samples)
        self.assertTrue(any("hot_three" in text for _, text in profiles))
        for request, (_, text) in zip(server.requests, profiles):
            url = urlsplit(request.path)
            query = {key: value for key, (value,) in parse_qs(url.query).items()}
            self.assertEqual((request.method, url.path, query["format"]), ("POST", "/ingest", "pprof"))
            self.assertRegex(query["name"], r"^hot\{host=[\w./-]+\}$")
            self.assertIn(int(query["until"]) - int(query["from"]), range(1, 120))
            self.assertIn("samples/count cpu/nanoseconds", text.replace("[dflt]", ""))
            self.assertEqual((request.headers["X-Scope-OrgID"], request.headers["Authorization"]),
                             ("team", "Basic bWU6cHc="))

    def test_a_host_that_is_called_ingest_is_not_taken_for_the_route(self):
        proxy = Server(self)
        self.call(RINGTRACE, "record", "-o", "pyroscope+http://ingest", "--spool-dir", self.spool,
                  program("hot"), env={"http_proxy": proxy.url})
        self.assertEqual({request.path.split("?")[0] for request in proxy.requests},
                         {"http://ingest/ingest"})

    @needs_bpf
    def test_profiles_have_the_standard_types(self):
        server = Server(self)
        self.call(RINGTRACE, "record", "-o", f"pyroscope+{server.url}", "--spool-dir", self.spool,
                  "--off-cpu", "--alloc=1B", "--exceptions", "sh", "-c", '"$0"; sleep 0.05; "$1"',
                  program("hot"), program("spans_cplusplus"))
        self.assertEqual({type_id(request, self.read(request)[1]) for request in server.requests}, {
            "process_cpu:cpu:nanoseconds:cpu:nanoseconds", "memory:alloc_space:bytes:space:bytes",
            "block:delay:nanoseconds:contentions:count", "exception:exception:count:cpu:nanoseconds"})

    @needs_bpf
    def test_a_requests_samples_have_the_id_and_the_service_that_its_span_has(self):
        pyroscope, otlp = Server(self), Server(self)
        self.call(RINGTRACE, "record", "-o", f"pyroscope+{pyroscope.url}", "-o", f"otlp+{otlp.url}",
                  "-o", self.trace, "--spool-dir", self.spool, program("plugins/requests"), 300, 5000,
                  env={"OTEL_SERVICE_NAME": "shop"})
        rows = self.dump()
        requests = {row["activity_id"]: row["labels"]["SpanId"] for row in rows
                    if row["event"] in ("requestStart", "jobStart")}
        roots = {**requests, **{row["activity_id"]: requests[row["related_activity_id"]]
                                for row in rows if row["event"] == "queryStart"}}
        expected = Counter(roots[row["activity_id"]] for row in rows
                           if row["event"] == "cpu" and "activity_id" in row)
        sent = Counter()
        for request in pyroscope.requests:
            self.assertIn("name=shop%7B", request.path)
            for count, span in re.findall(r"(?m)^ +(\d+) +\d+: .*\n.*span_id:\[(\w+)", self.read(request)[1]):
                sent[span] += int(count)
        self.assertEqual(sent, expected)
        self.assertGreater(len(sent), 10)
        linked = re.findall(rb"(?s)pyroscope.profile.id....(\w{16})",
                            b"".join(request.body for request in otlp.requests))
        self.assertEqual(sorted(map(bytes.decode, linked)), sorted(requests.values()))

    def test_a_large_profile_is_split_and_only_the_part_that_failed_is_sent_again_by_any_recorder(self):
        answers = []
        server = Server(self, lambda request: answers.pop(0) if answers else 503)
        trace = Trace([("ringtrace.Program", "a {b},é")])
        trace.data = bytearray(trace.data)
        trace.mapping(1, 0x1000, 0x100000, "/bin/a", [
            (0x1000 + 16 * n, 0x1010 + 16 * n, f"f{n}" + "x" * (5000 if n > 17000 else 0))
            for n in range(17600)])
        for n in range(17600):
            trace.sample(0x1000 + 16 * n)
        self.plant(f"pyroscope+{server.url}", trace.end())
        answers += [200, 429, 408, push_failure(b"rpc error: code = Unavailable"), 401] + [200] * 9
        self.upload(f"pyroscope+{server.url}", status=1)
        self.upload(f"pyroscope+{server.url}")
        self.assertEqual(len({request.body for request in server.requests[1:6]}), 1)
        taken = server.requests[:1] + server.requests[5:]
        parts, texts = zip(*map(self.read, taken))
        self.assertEqual(len(set(map(date, texts))), len(parts))
        self.assertEqual((sum(map(sum, parts)), self.spooled()), (17600, []))
        self.assertLessEqual(max(map(len, parts)), MAX_SAMPLES)
        self.assertLess(max(len(gzip.decompress(request.body)) for request in taken), BURST)
        self.assertIn("name=a__b____%7B", taken[0].path)

    def test_a_long_segment_is_dated_near_its_end(self):
        server, trace = Server(self), Trace()
        trace.time = START + 2 * 3600 * 10**9
        trace.sample(0x1000)
        self.plant(f"pyroscope+{server.url}", trace.end())
        self.upload(f"pyroscope+{server.url}")
        delay = date(self.read(server.requests[-1])[1]) - datetime(2024, 2, 29, 23, 59, 58)
        self.assertEqual(delay // timedelta(minutes=1), 110)

    def test_a_profile_that_is_too_old_is_not_tried_again(self):
        server = Server(self, lambda request: push_failure(
            b"invalid_argument: profile is outside of ingestion window"))
        trace = Trace()
        trace.sample(0x1000)
        self.plant(f"pyroscope+{server.url}", trace.end())
        said = self.upload(f"pyroscope+{server.url}", status=1)
        self.assertRegex(said, "refused 3 events: HTTP 422, .*profile is outside")
        self.assertEqual((len(server.requests), len(self.spooled("*.refused"))), (1, 1))
