"""Who reads and fills a collector, its token as people save it, and what --keep-for deletes."""

import os
import signal
import stat
import time
import unittest

from collecting import Collector, name, segment
from harness import RINGTRACE, freeze, has_capability, program
from uploading import UploadCase

TOKEN = "s3cret-Töken="
CAP_SETUID = 7
needs_users = unittest.skipUnless(has_capability(CAP_SETUID) and not os.getuid(), "needs CAP_SETUID")


def as_user(uid):
    return "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"


class Readers(UploadCase):
    def status(self, uid, *request):
        return int(self.call(*as_user(uid), "curl", "-sg", "-o", "/dev/null", "-w", "%{http_code}",
                             *request).stdout)

    @needs_users
    def test_without_a_token_pages_are_for_its_own_user_and_root(self):
        self.dir.chmod(0o777)
        self.trace.write_bytes(segment())
        self.trace.chmod(0o644)
        for number, listen in enumerate(("127.0.0.1:0", "[::1]:0")):
            # The capability only lets it reach the build, wherever that is.
            collector = Collector(self, "--listen", "unix:socket", listen=listen, umask=0, wrapper=(
                *as_user(5001), "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"))
            self.assertEqual(self.status(5002, "-T", self.trace, f"{collector.url}/{name(number)}"), 201)
            for via in (), ("--unix-socket", "socket"):
                for path, others in ("/", 403), ("/view?program=p", 403), ("/metrics", 200):
                    self.assertEqual([self.status(uid, *via, collector.url + path)
                                      for uid in (0, 5001, 5002)], [200, 200, others], (via, path))
            self.assertIn("only to its own user and root", collector.stop())

    @needs_users
    def test_a_token_or_no_token_lets_other_users_in(self):
        self.assertEqual(self.status(5002, Collector(self, "--no-token").url), 200)
        collector = Collector(self, store="other", env={"RINGTRACE_TOKEN": TOKEN})
        self.assertEqual(self.status(5002, "-u", f"me:{TOKEN}", collector.url), 200)

    def test_a_socket_that_was_closed_does_not_pass_for_roots(self):
        collector = Collector(self)
        freeze(collector.process)
        collector.connect(b"GET / HTTP/1.0\r\n\r\n").close()
        collector.process.send_signal(signal.SIGCONT)
        collector.await_metric('refused_total{reason="unknown_user"}', 1)

    def test_the_store_and_the_spool_are_private_whatever_the_umask(self):
        collector = Collector(self, store="made/store", umask=0)
        collector.put(name(), segment())
        collector.connect(segment(stream="live")[:-4])
        self.upload(f"http://127.0.0.1:{self.closed_port()}", "--drain-timeout", 0, umask=0)
        recorder = self.recorder(f"http://127.0.0.1:{self.closed_port()}", "--rotate", "1h", umask=0)
        self.wait_until(lambda: len(collector.files()) == 2 and self.spooled("*.nettrace"))
        made = [self.dir / "made", *(self.dir / "made").rglob("*"), self.spool, *self.spool.iterdir()]
        self.assertEqual({stat.filemode(path.stat().st_mode) for path in made},
                         {"drwx------", "-rw-------"})
        recorder.kill()


class Streams(UploadCase):
    def test_with_a_token_they_need_leave_and_a_refused_sender_fails(self):
        for flags, status in ((), 1), (("--allow-streams=local",), 0), (("--allow-streams",), 0):
            store = f"store{len(''.join(flags))}"
            collector = Collector(self, "--listen", "unix:socket", *flags, store=store,
                                  env={"RINGTRACE_TOKEN": TOKEN})
            for output in f"tcp://127.0.0.1:{collector.port}", "unix:socket":
                self.ringtrace("record", "-F", 0, "-o", output, program("attached"), "emit", 5,
                               status=status)
            self.assertEqual("--allow-streams" in collector.stop(), not flags)
            self.assertEqual(self.steps(store) if flags else collector.files(), 10 if flags else [])


class Tokens(UploadCase):
    FORMS = [f"\ufeff{TOKEN}\r\n".encode(), f"\ufeff{TOKEN}\r\n".encode("utf-16-le"),
             f"\ufeff{TOKEN}".encode("utf-16-be"), f' "{TOKEN}" \n\n'.encode(),
             f"RINGTRACE_TOKEN='{TOKEN}'\n".encode()]

    def test_either_end_reads_a_token_as_people_save_it(self):
        clean = Collector(self, env={"RINGTRACE_TOKEN": TOKEN})
        for form in self.FORMS:
            (self.dir / "token").write_bytes(form)
            self.upload(clean.url, "--token-file", "token")
            other = Collector(self, "--token-file", "token", store="other")
            self.assertEqual(other.get("/", Authorization=f"Bearer {TOKEN}".encode()).status, 200)
            other.stop()
        self.upload(clean.url, env={"RINGTRACE_TOKEN": f'"{TOKEN}"\r'})
        self.assertEqual(self.steps(clean.store), 5 * len(self.FORMS) + 5)

    def test_what_is_no_token_is_refused_with_the_cause(self):
        for form, cause in [(TOKEN.encode("utf-16-le"), "save it as UTF-8"), (b"\xff\xfea\0b", "UTF-8"),
                            (b"# ours\nsecret\n", "one line"), (b'""', "one line")]:
            (self.dir / "token").write_bytes(form)
            self.assertRegex(self.ringtrace("collect", "--dir", "store", "-l", 0, "--token-file",
                                            "token", status=1).stderr, f"--token-file.*{cause}")

    def test_a_401_names_its_cause_and_remedy(self):
        collector = Collector(self, env={"RINGTRACE_TOKEN": TOKEN})
        self.assertRegex(self.upload(collector.url, status=1), "401, .*got none.*RINGTRACE_TOKEN")
        (self.dir / "token").write_text("wrong")
        self.assertRegex(self.upload(collector.url, "--token-file", "token", status=1,
                                     env={"RINGTRACE_TOKEN": TOKEN}),
                         "401, the token is not this collector's.*came from --token-file")

    def test_the_command_gets_no_token_but_keeps_what_other_programs_use(self):
        collector = Collector(self, env={"RINGTRACE_TOKEN": TOKEN})
        env = {"RINGTRACE_TOKEN": TOKEN, "RINGTRACE_TOKEN_FILE": "s3cret-path",
               "AWS_SECRET_ACCESS_KEY": "theirs", "OTEL_EXPORTER_OTLP_HEADERS": "a=b"}
        for output in collector.url, self.trace:
            seen = self.call(RINGTRACE, "record", "-F", 0, "-o", output, "--spool-dir", self.spool,
                             "sh", "-c", "env; cat /proc/$PPID/environ", env=env).stdout
            self.assertNotIn("s3cret", seen)
            self.assertLessEqual({"AWS_SECRET_ACCESS_KEY=theirs", "OTEL_EXPORTER_OTLP_HEADERS=a=b"},
                                 set(seen.splitlines()))
        self.assertEqual(len(collector.files()), 1)


class Retention(UploadCase):
    def test_weeks_and_months_are_taken_and_what_is_ambiguous_deletes_nothing(self):
        collector, days = Collector(self), {name(1): 200, name(2): 170, name(3): 8, name(4): 6}
        for path, age in days.items():
            collector.put(path, segment())
            os.utime(collector.store / path, (0, time.time() - age * 86400))
        collector.stop()
        for typed in "6M", "6m", "6 M", "6", "1,5d", "06:00":
            self.assertIn("6mo", self.ringtrace("collect", "--dir", "store", "-l", 0, "--keep-for",
                                                typed, status=2).stderr)
        for typed, left in ("6mo", 3), ("1w", 1), ("30min", 0):
            collector = Collector(self, "--keep-for", typed)
            self.wait_until(lambda: not (collector.store / list(days)[3 - left]).exists())
            collector.stop()
            self.assertEqual(collector.files(), list(days)[4 - left:])
