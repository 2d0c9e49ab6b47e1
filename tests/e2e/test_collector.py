"""What the collector takes, from whom, and how long it keeps it."""

import base64
import functools
import http.client
import os
import random
import socket
import ssl
import time

import nettrace
from collecting import Collector, in_memory, name, segment, zstd
from harness import RINGTRACE, Case, needs_admin, program

TOKEN = "s3cret-Token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def noise(size):
    return random.Random(size).randbytes(size)


class Uploads(Case):
    def test_a_recorded_trace_is_stored_as_sent_and_read_from_the_folder(self):
        self.call(program("flood"), 2, 20000, env={"RINGTRACE_OUTPUT": self.trace})
        collector, packed = Collector(self, store="made/store"), zstd(self.trace.read_bytes())
        self.assertEqual(collector.put(name(), packed), 201)
        self.assertEqual((collector.store / name()).read_bytes(), packed)
        self.assertEqual(self.info(collector.store)["providers"]["Test-Flood"], {"tick": 40000})
        self.assertEqual([collector.metric(key) for key in (
            "uploads_total", "store_segments", "store_bytes", "received_bytes_total")],
            [1, 1, len(packed), len(packed)])
        self.assertEqual(collector.stop(), f"ringtrace: listening on {collector.url}\n")

    def test_plain_chunked_and_many_framed_bodies(self):
        collector, plain = Collector(self), segment(padding=noise(300000))
        exact = segment(padding=bytes((256 << 10) - len(segment()) - 4))
        bodies = [plain, iter([plain[:7], plain[7:]]), zstd(plain[:9]) + zstd(plain[9:]),
                  exact, zstd(exact)]
        for number, (body, trace) in enumerate(zip(bodies, [plain] * 3 + [exact] * 2)):
            self.assertEqual(collector.put(f"any/base/h/p/s/{number}.nettrace", body), 201)
            self.assertEqual(collector.stored(name(number)), trace)

    def test_an_older_version_of_the_format(self):
        self.trace.write_bytes(segment())
        self.ringtrace("convert", self.trace, "--format", "nettrace4", "-o", "old")
        collector = Collector(self)
        self.assertEqual(collector.put(name(), (self.dir / "old").read_bytes()), 201)
        self.assertEqual(collector.numbers(), [1000, 1001, 1002])

    def test_an_end_marker_may_have_content_as_the_format_reserves(self):
        collector = Collector(self)
        self.assertEqual(collector.put(name(), segment()[:-4] + b"\2\0\0\0ab"), 201)
        self.assertEqual(collector.numbers(), [1000, 1001, 1002])

    def test_a_retry_is_harmless_and_nothing_is_replaced(self):
        collector, first = Collector(self), zstd(segment())
        self.assertEqual([collector.put(name(), body) for body in (
            first, first, zstd(segment(), "--no-check"), segment(), segment(events=4))],
            [201, 200, 200, 200, 422])
        self.assertEqual(collector.files(), [name()])
        self.assertEqual((collector.store / name()).read_bytes(), first)
        self.assertEqual((collector.metric("repeated_uploads_total"),
                          collector.refused("different")), (3, 1))

    def test_what_is_no_whole_trace_within_the_limits_is_refused(self):
        collector = Collector(self, "--max-upload", "100 KB", "--max-unpacked", "1mb")
        whole, large = segment(), segment(padding=noise(2 << 20))
        flipped = bytearray(zstd(whole))
        flipped[-1] ^= 1
        for body, status, reason in [
            (b"", 415, "not_a_trace"), (b"hello", 415, "not_a_trace"),
            (zstd(b"hello"), 415, "not_a_trace"), (b"Nettrace" + bytes(99), 415, "not_a_trace"),
            (whole[:-4], 422, "unfinished"), (zstd(whole)[:-2], 422, "unfinished"),
            (whole * 2, 422, "damaged"), (bytes(flipped), 422, "damaged"),
            (zstd(whole) + b"more!", 422, "damaged"),
            (large, 413, "too_large"), (iter([large]), 413, "too_large"),
            (zstd(segment(padding=bytes(1 << 20))), 413, "unpacks_too_large"),
            (zstd(whole, "--long=24"), 413, "window_too_large"),
        ]:
            before = collector.refused(reason)
            self.assertEqual(collector.put(name(), body), status, reason)
            self.assertEqual(collector.refused(reason), before + 1, reason)
        self.assertEqual(collector.files(), [])
        self.assertEqual(collector.put(name(), zstd(whole, "--long=23")), 201)
        self.assertIn("--max-upload", collector.stop())

    def test_a_body_that_is_far_too_large_is_refused_before_it_is_sent(self):
        sender = Collector(self).connect(
            f"PUT /{name()} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2 << 30}\r\n\r\n".encode())
        self.assertIn(b" 413 ", sender.recv(100))

    def test_names_stay_inside_the_store(self):
        collector = Collector(self, store="a/b/c/store")
        names = {"..": "%2E.", "%2e%2E%2f..%2Fx": "%2E.%2F..%2Fx", ".incoming": "%2Eincoming",
                 "-rf": "%2Drf", "a%00b%0a%1b": "a%00b%0A%1B", "Zo%c3%ab%20%25": "Zo%C3%AB%20%25",
                 "web-1.example_g++": "web-1.example_g++"}
        for sent in names:
            self.assertEqual(collector.put(name(1, sent, sent, sent), segment()), 201)
        self.assertEqual(collector.files(), sorted(name(1, it, it, it) for it in names.values()))
        for last in "ab":
            self.assertEqual(collector.put(name(program="%C3%AB" * 200 + last), segment()), 201)
        for path in ("h/p/1.nettrace.zst", "h//s/1.nettrace.zst", "h/p/s/x.nettrace.zst",
                     "h/p/s/1.txt", "h/p/s/", f"h/p/s/{10**19}.nettrace"):
            self.assertEqual(collector.put(path, segment()), 400, path)
        self.assertEqual(len([path for path in self.dir.rglob("*") if path.is_file()]),
                         len(collector.files()))

    def test_the_other_routes(self):
        collector = Collector(self)
        self.assertEqual(collector.get("/healthz").text, "ok\n")
        self.assertEqual(collector.put(name(), segment()), 201)
        self.assertEqual(collector.get("/" + name()).status, 404)
        self.assertEqual(collector.request("DELETE", "/" + name()).status, 405)
        self.assertRegex(collector.get("/metrics").text,
                         r'\A(# HELP (\w+) .+\n# TYPE \2 (counter|gauge)\n(\2(\{\w+="\w+"\})? \d+\n)+)+\Z')


class Streams(Case):
    def test_segments_back_to_back_however_they_are_split(self):
        collector = Collector(self)
        sent = [segment(1), segment(2, padding=noise(200000)), segment(3)]
        data, sender = b"".join(sent), collector.connect()
        sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for at in range(len(sent[0]) + 30):
            sender.sendall(data[at:at + 1])
        sender.sendall(data[at + 1:])
        collector.await_metric("live_segments_total", 3)
        self.assertEqual(collector.files(), [name(1), name(2), name(3)])
        self.assertEqual(collector.stored(*collector.files()), data)
        self.assertEqual(collector.put(name(2), sent[1]), 200)

    def test_a_recorded_trace_over_a_unix_socket_that_a_killed_collector_left(self):
        self.call(program("flood"), 2, 20000, env={"RINGTRACE_OUTPUT": self.trace})
        Collector(self, "--listen", "unix:socket").kill()
        collector = Collector(self, "--listen", "unix:socket")
        self.ringtrace("collect", "--dir", "other", "--listen", "unix:socket", status=1)
        with socket.socket(socket.AF_UNIX) as sender:
            sender.connect(str(self.dir / "socket"))
            sender.sendall(self.trace.read_bytes())
        collector.stop()
        (path,) = collector.files()
        self.assertEqual(path.split("/")[1], "flood")
        self.assertEqual(collector.stored(path), self.trace.read_bytes())
        self.assertFalse((self.dir / "socket").exists())

    def test_a_stream_that_is_cut_at_any_byte_keeps_its_whole_blocks(self):
        collector, expected = Collector(self, store=in_memory(self)), []
        ends = [len(segment(events=events, stream="000")) - 4 for events in range(4)]
        for size in range(1, ends[-1] + 4):
            collector.stream(segment(stream=f"{size:03}")[:size])
            expected += [1000 + n for n, end in enumerate(ends[1:]) if end <= size]
        self.assertEqual(collector.files(),
                         [name(stream=f"{size:03}") for size in range(ends[0], ends[-1] + 4)])
        self.assertEqual(collector.numbers(), sorted(expected))
        self.assertIn("the connection to the collector ended",
                      self.ringtrace("info", collector.store).stderr)
        for path in collector.files()[::10]:  # only whole traces can be uploaded
            self.assertEqual(collector.put(path, (collector.store / path).read_bytes()), 200)

    def test_a_growing_segment_can_be_read_and_outlasts_any_ending(self):
        for ending in Collector.stop, Collector.kill:
            collector = Collector(self, store=ending.__name__)
            collector.connect(segment()[:-9])
            collector.await_metric("store_bytes", len(segment()) - 9)
            self.assertEqual(collector.numbers(), [1000, 1001])
            self.assertEqual(collector.put(name(), segment()), 409)
            ending(collector)
            self.assertEqual(collector.files() == [name()], ending is Collector.stop)
            Collector(self, store=ending.__name__).await_metric("store_segments", 1)
            self.assertEqual((collector.files(), collector.numbers()), ([name()], [1000, 1001]))
            self.assertIn("the collector was stopped", self.ringtrace("info", collector.store).stderr)

    def test_a_repeated_segment_is_skipped(self):
        collector = Collector(self)
        nameless = nettrace.Trace().end()
        collector.stream(segment(1) + segment(1, events=9) + segment(2) + nameless * 2)
        self.assertEqual(collector.numbers(), [1000, 1001, 1002, 2000, 2001, 2002])
        self.assertEqual(collector.refused("stream_repeats"), 2)
        self.assertRegex(collector.files()[0], r"^127.0.0.1/unknown/20240229T235958Z-\w+/0+1\.")

    def test_bad_streams_and_names(self):
        collector = Collector(self, "--max-unpacked", "100kb")
        collector.stream(b"Nettrace, I promise you that")
        collector.stream(nettrace.Trace(version=7).end())
        self.assertEqual((collector.files(), collector.refused("not_a_trace")), ([], 2))
        collector.stream(segment(1, host="../..", program="/etc", stream=".", padding=bytes(200000)))
        collector.stream(segment(2)[:-4] + b"\4\0\0\1more")
        self.assertEqual(collector.files(), [name(1, "%2E", "%2E.%2F..", "%2Fetc"), name(2)])
        self.assertEqual(collector.numbers(), [1000, 1001, 1002, 2000, 2001, 2002])
        self.assertEqual([collector.refused(it) for it in ("unpacks_too_large", "damaged")], [1, 1])


class Access(Case):
    def test_everything_but_healthz_needs_the_token(self):
        (self.dir / "token").write_text(TOKEN + "\r\n")
        basic = "Basic " + base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
        for number, (flags, env) in enumerate([((), {"RINGTRACE_TOKEN": TOKEN}),
                                               (("--token-file", "token"), {}),
                                               ((), {"RINGTRACE_TOKEN_FILE": "token"})]):
            collector = Collector(self, *flags, env=env)
            self.assertEqual(collector.get("/healthz").status, 200)
            for wrong in "", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN * 2}", "Basic Og==":
                self.assertEqual(collector.put(name(9), segment(), Authorization=wrong), 401)
            for path in "/", "/metrics", "/view?program=p":
                response = collector.get(path)
                self.assertEqual(response.status, 401)
                self.assertRegex(response.headers["WWW-Authenticate"], "^Basic ")
            self.assertEqual(collector.put(name(number), segment(), **BEARER), 201)
            self.assertEqual(collector.get("/", Authorization=basic, Host="any.example").status, 200)
            self.assertNotIn(TOKEN[:-1], collector.stop())
        self.assertEqual(collector.files(), [name(0), name(1), name(2)])

    def test_other_sites_cannot_use_the_browser(self):
        collector = Collector(self)
        for host, status in [("localhost:1", 200), ("[::1]:80", 200), ("127.0.0.1", 200),
                             ("rebound.example:80", 403), ("127.0.0.1.example", 403)]:
            self.assertEqual(collector.get("/", Host=host).status, status, host)
        self.assertEqual(collector.put(name(), segment(), Host="rebound.example"), 403)
        self.assertEqual(collector.put(name(), segment(), Origin="http://other.example"), 403)
        for target, status in ("image", 403), ("iframe", 403), ("document", 200):
            self.assertEqual(collector.get("/", Sec_Fetch_Site="cross-site",
                                           Sec_Fetch_Dest=target).status, status)
        self.assertEqual(collector.files(), [])
        self.assertEqual(Collector(self, "--no-token", store="open").get("/", Host="a.example").status,
                         200)

    @needs_admin
    def test_beyond_loopback_it_needs_a_token_and_leave_for_streams(self):
        alone = "unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
        for address in "0.0.0.0:0", "[::]:0":
            self.assertIn("RINGTRACE_TOKEN", self.call(
                *alone, RINGTRACE, "collect", "--dir", "store", "-l", address, status=2).stderr)
        self.trace.write_bytes(segment())
        for flags, token, files in [((), TOKEN, []), (("--no-token",), "", []),
                                    (("--allow-streams",), TOKEN, [name()])]:
            collector = Collector(self, *flags, listen="0.0.0.0:0", wrapper=alone,
                                  env={"RINGTRACE_TOKEN": token})
            self.call("nsenter", "--net", "--target", collector.process.pid, "bash", "-c",
                      f"cat {self.trace} >/dev/tcp/127.0.0.1/{collector.port}")
            self.assertEqual("--allow-streams" in collector.stop(), not files)
            self.assertEqual(collector.files(), files)

    def test_tls(self):
        for key in "key", "other":
            self.call("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-nodes",
                      "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
                      "-keyout", key, "-out", f"{key}.crt")
        self.assertIn("belong together", self.ringtrace(
            "collect", "--dir", "store", "-l", "0", "--tls-cert", "key.crt", "--tls-key", "other",
            status=1).stderr)
        collector = Collector(self, "--tls-cert", "key.crt", "--tls-key", "key")
        self.assertRaises((OSError, http.client.HTTPException), collector.get, "/healthz")
        collector.open = functools.partial(
            http.client.HTTPSConnection, "127.0.0.1", collector.port,
            context=ssl.create_default_context(cafile=self.dir / "key.crt"))
        self.assertEqual(collector.put(name(1), segment(1, padding=noise(300000))), 201)
        collector.stream(segment(2))
        self.assertEqual(collector.get("/view?program=p").status, 200)
        self.assertEqual(collector.files(), [name(1), name(2)])
        self.assertIn("listening on https://", collector.stop())

    def test_wrong_calls(self):
        port = Collector(self, store="taken").port
        for words, status, remedy in [
            ("", 2, "--dir"), ("--dir d extra", 2, "only options"),
            (f"--dir d --token {TOKEN}", 2, "RINGTRACE_TOKEN"),
            (f"--dir d --token={TOKEN}", 2, "RINGTRACE_TOKEN"),
            (f"--dir d --token-file {TOKEN}", 1, "No such file"),
            ("--dir d --token-file /dev/null", 1, "one line"),
            ("--dir d --listen localhost", 2, "HOST:PORT"), ("--dir d -l :65536", 2, "HOST:PORT"),
            ("--dir d --keep-size 10", 2, "unit"), ("--dir d --keep-for 7", 2, "7d"),
            ("--dir d --max-connections 0", 2, "from 1"),
            (f"--dir d --tls-key {__file__}", 2, "together"),
            (f"--dir d -l {port}", 1, "in use"), ("--dir taken -l 0", 1, "another collector"),
            ("--dir /dev/null/d -l 0", 1, "Not a directory"),
        ]:
            message = self.ringtrace("collect", *words.split(), status=status).stderr
            self.assertIn(remedy, message)
            self.assertNotIn(TOKEN, message)
        self.assertFalse((self.dir / "d").exists())


class Limits(Case):
    def test_connections(self):
        collector = Collector(self, "--max-connections", 3)
        held = [collector.connect(data) for data in (b"", b"GET /", segment()[:-4])]
        self.wait_until(lambda: b" 503 " in collector.connect(b"GET / HTTP/1.0\r\n\r\n").recv(100))
        for sender in held:
            sender.close()
        self.wait_until(lambda: b" 200 " in collector.connect(b"GET / HTTP/1.0\r\n\r\n").recv(100))
        self.assertIn("--max-connections", collector.stop())

    def test_idle_time(self):
        collector = Collector(self, "--idle-timeout", "1s")
        put = f"PUT /{name(2)} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nNettrace"
        for sender in [collector.connect(data) for data in (
                b"", b"GET /", put.encode(), b"Nett", segment()[:-4])]:
            self.assertEqual(sender.recv(1), b"")
        self.wait_until(lambda: collector.files() == [name()])
        self.assertIn("fell silent", self.ringtrace("info", collector.store).stderr)


class Retention(Case):
    def test_by_age_it_deletes_only_its_own_files(self):
        collector = Collector(self)
        for path in name(1), name(2), name(1, host="gone"):
            collector.put(path, segment())
        collector.stop()
        foreign = ["notes.txt", "00000001.nettrace.zst", "h/p/s/1.nettrace.zst", "h/p/s/t.nettrace",
                   name(3) + ".bak", ".incoming/notes", name(host=".kept"), "h/p/s/x/" + name()[6:],
                   "../outside/" + name()[2:]]
        for path in foreign:
            (collector.store / path).parent.mkdir(parents=True, exist_ok=True)
            (collector.store / path).write_bytes(segment())
        (collector.store / "linked").symlink_to("../outside")
        for path in [*foreign, name(1), name(1, host="gone")]:
            os.utime(collector.store / path, (0, time.time() - 7300))
        os.utime(collector.store / name(2), (0, time.time() - 7000))
        collector = Collector(self, "--keep-for", "2h")
        collector.await_metric("deleted_segments_total", 2)
        self.assertEqual(collector.metric("store_segments"), 1)
        collector.stop()
        self.assertEqual([path for path in [*foreign, name(1), name(2), "gone"]
                          if (collector.store / path).exists()], [*foreign, name(2)])

    def test_by_size_the_oldest_go_first(self):
        body = zstd(segment(padding=noise(10000)))
        collector = Collector(self, "--keep-size", f"{3 * len(body)}B")
        paths = [name(9 - number, host="ab"[number % 2]) for number in range(8)]
        for path in paths:
            collector.put(path, body)
        collector.await_metric("deleted_segments_total", 5)
        self.assertEqual(collector.files(), sorted(paths[5:]))
        self.assertEqual([collector.metric(it) for it in ("store_bytes", "deleted_bytes_total")],
                         [3 * len(body), 5 * len(body)])
        (collector.store / paths[-1]).unlink()
        collector.await_metric("store_segments", 2)
