"""A recorder that uploads, and a server that answers as a test tells it to."""

import http.server
import re
import signal
import socket
import subprocess
import threading
import time
import zlib
from collections import namedtuple

from harness import RINGTRACE, Case, program

Request = namedtuple("Request", "method path headers body time")


class Server(http.server.ThreadingHTTPServer):
    """Keeps `requests`. `answer(request)` gives a status, or that with headers and a body."""

    def __init__(self, case, answer=lambda request: 200, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests = answer, []
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        case.addCleanup(self.server_close)
        case.addCleanup(self.shutdown)

    def handle_error(self, request, address):
        pass  # senders get killed


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        request = Request(self.command, self.path, self.headers,
                          self.rfile.read(int(self.headers["Content-Length"])), time.monotonic())
        self.server.requests.append(request)
        answer = self.server.answer(request)
        status, headers, body = answer if isinstance(answer, tuple) else (answer, {}, b"")
        self.send_response(status)
        for header in {"Content-Length": len(body), **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT

    def log_message(self, *arguments):
        pass


class UploadCase(Case):
    def setUp(self):
        super().setUp()
        self.spool = self.dir / "spool"

    def closed_port(self):
        """It stays ours, but a collector can listen there."""
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def recorder(self, url, *flags, wrapper=(), **options):
        """Its program emits when it is told to."""
        recorder = self.start(*wrapper, RINGTRACE, "record", "-F", 0, "-o", url, "--spool-dir",
                              self.spool, "--rotate", "100ms", *flags, "--", program("attached"),
                              stdin=subprocess.PIPE, **options)
        recorder.emitted = 0
        recorder.stdout.readline()
        return recorder

    def emit(self, recorder, count):
        print("emit", count, file=recorder.stdin, flush=True)
        recorder.emitted += int(recorder.stdout.readline())

    def upload(self, url, *flags, count=5, status=0, wrapper=(), **options):
        """Records so many events. Returns what the recorder said."""
        return self.call(*wrapper, RINGTRACE, "record", "-F", 0, "-o", url, "--spool-dir", self.spool,
                         *flags, "--", program("attached"), "emit", count, status=status,
                         **options).stderr

    def upload_in_vain(self, url, status=1, **options):
        """As upload(), until the server has failed it."""
        return self.give_up(self.start(
            RINGTRACE, "record", "-F", 0, "-o", url, "--spool-dir", self.spool, "--",
            program("attached"), "emit", 5, **options), status)

    def give_up(self, recorder, status=1):
        """Interrupts a recorder once it has said that an upload failed. Returns all that it said."""
        said = ""
        while not ("cannot upload" in said and "Ctrl-C" in said) and (line := recorder.stderr.readline()):
            said += line
        recorder.send_signal(signal.SIGINT)
        said += recorder.stderr.read()
        self.assertEqual(recorder.wait(), status, said)
        return said

    def snapshots(self, url, *command, between, flags=()):
        """Uploads three that overlap. `between(recorder)` returns once the program has done more."""
        recorder = self.start(RINGTRACE, "record", "--flight", "64MB", "-o", url, "--spool-dir",
                              self.spool, *flags, "--", *command, stdin=subprocess.PIPE)
        recorder.emitted = 0
        recorder.stdout.readline()
        for _ in range(3):
            between(recorder)
            self.ringtrace("snapshot", "-p", recorder.pid)
        self.finish(recorder)

    def plant(self, url, data, ending=""):
        """Puts a segment into the spool, under the name that release 0.2.0 gave it."""
        kind = re.match(r"\w+\+|\w+://", url)[0]
        base = url.removeprefix(kind) if "+" in kind else url
        path = self.spool / f"to-{zlib.crc32((kind + base).encode()):08x}-1.0001.nettrace{ending}"
        self.spool.mkdir(exist_ok=True)
        path.write_bytes(data)
        return path

    def spooled(self, pattern="*"):
        return sorted(self.spool.glob("to-" + pattern))

    def steps(self, path):
        return self.info(path)["providers"].get("Attached", {}).get("step", 0)

    def dropped(self, said):
        return sum(map(int, re.findall(r"the spool is full: .* lost (\d+) events", said)))
