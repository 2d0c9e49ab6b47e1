"""`record -o pyroscope+http://…` against Pyroscope's documented contract, with Go reading pprof."""

import gzip
import re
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


class Pyroscope(UploadCase):
    def read(self, request):
        """The weights of a profile's samples, and all that `go tool pprof` prints of it."""
        self.trace.write_bytes(request.body)
        text = self.call("go", "tool", "pprof", "-raw", self.trace, env={"HOME": self.dir, "TZ": "UTC"}).stdout
        return [int(weight) for weight in re.findall(r"^ +(\d+) +\d+: ", text, re.M)], text

    def spool_trace(self, url, trace):
        """Puts it in the place of a segment that could not be sent."""
        self.upload(url, "--drain-timeout", 0)
        (left,) = self.spooled()
        left.unlink()
        left.with_name(left.name.removesuffix(".zst")).write_bytes(trace.end())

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

    def test_a_large_profile_is_split_and_only_the_part_that_failed_is_sent_again(self):
        answers = []
        server = Server(self, lambda request: answers.pop(0) if answers else 503)
        trace = Trace([("ringtrace.Program", "a {b},é")])
        trace.data = bytearray(trace.data)
        trace.mapping(1, 0x1000, 0x100000, "/bin/a", [
            (0x1000 + 16 * n, 0x1010 + 16 * n, f"f{n}" + "x" * (5000 if n > 17000 else 0))
            for n in range(17600)])
        for n in range(17600):
            trace.sample(0x1000 + 16 * n)
        self.spool_trace(f"pyroscope+{server.url}", trace)
        server.requests.clear()
        answers += [200, 429, 408, push_failure(b"rpc error: code = Unavailable")] + [200] * 9
        self.upload(f"pyroscope+{server.url}")
        self.assertEqual(len({request.body for request in server.requests[1:5]}), 1)
        taken = server.requests[:1] + server.requests[4:]
        parts, texts = zip(*map(self.read, taken))
        self.assertEqual(len(set(map(date, texts))), len(parts))
        self.assertEqual((sum(map(sum, parts)), self.spooled()), (17600, []))
        self.assertLessEqual(max(map(len, parts)), MAX_SAMPLES)
        self.assertLess(max(len(gzip.decompress(request.body)) for request in taken), BURST)
        self.assertIn("name=a__b____%7B", taken[0].path)

    def test_a_long_segment_is_dated_near_its_end(self):
        answers = [503]
        server = Server(self, lambda request: answers[0])
        trace = Trace()
        trace.time = START + 2 * 3600 * 10**9
        trace.sample(0x1000)
        self.spool_trace(f"pyroscope+{server.url}", trace)
        answers[0] = 200
        self.upload(f"pyroscope+{server.url}")
        delay = date(self.read(server.requests[-1])[1]) - datetime(2024, 2, 29, 23, 59, 58)
        self.assertEqual(delay // timedelta(minutes=1), 110)

    def test_a_profile_that_is_too_old_is_not_tried_again(self):
        answers = [503]
        server = Server(self, lambda request: answers[0])
        trace = Trace()
        trace.sample(0x1000)
        self.spool_trace(f"pyroscope+{server.url}", trace)
        server.requests.clear()
        answers[0] = push_failure(b"invalid_argument: profile is outside of ingestion window")
        said = self.upload(f"pyroscope+{server.url}", status=1)
        self.assertRegex(said, "refused 3 events: HTTP 422, .*profile is outside")
        self.assertEqual((len(server.requests), len(self.spooled("*.refused"))), (1, 1))
