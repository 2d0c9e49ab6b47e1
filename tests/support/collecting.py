"""A running collector, and senders for it."""

import functools
import http.client
import re
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
import nettrace


def zstd(data, *flags):
    return subprocess.run(["zstd", "-c", *flags], input=data, capture_output=True,
                          check=True).stdout


def segment(number=1, events=3, stream="s", host="h", program="p", padding=b""):
    """Its events are numbered from a thousand times its own number."""
    trace = nettrace.Trace([("ringtrace.Host", host), ("ringtrace.Program", program),
                            ("ringtrace.Stream", stream), ("ringtrace.Segment", str(number))])
    for n in range(events):
        trace.event("Test", "tick", struct.pack("<Q", number * 1000 + n), [("n", 12)])
    if padding:
        trace.block(99, padding)
    return trace.end()


def name(number=1, stream="s", host="h", program="p"):
    return f"{host}/{program}/{stream}/{number:08}.nettrace.zst"


def in_memory(case):
    """A store for a test that would spend its time on syncs."""
    return Path(case.enterContext(tempfile.TemporaryDirectory(prefix="ringtrace-", dir="/dev/shm")))


def needs_links(test):
    return harness.needs_admin(unittest.skipUnless(shutil.which("tc"), "needs iproute2")(test))


def new_network(case):
    """What to put before a command to run it in a network namespace of the test's own."""
    holder = case.start("unshare", "--net", "sh", "-c",
                        "ip link set lo mtu 1500 up && echo && exec cat", stdin=subprocess.PIPE)
    case.assertTrue(holder.stdout.readline())
    return "nsenter", f"--net=/proc/{holder.pid}/ns/net"


class Collector:
    def __init__(self, case, *flags, store="store", listen="127.0.0.1:0", wrapper=(), **options):
        self.case, self.store, self.headers = case, case.dir / store, {}
        self.process = case.start(*wrapper, harness.RINGTRACE, "collect", "--dir", store,
                                  "--listen", listen, *flags, **options)
        self.log = ""
        while not (found := re.search(r"listening on (\S+:(\d+))\n", self.log)):
            line = self.process.stderr.readline()
            case.assertTrue(line, self.log)
            self.log += line
        self.url, self.port = found[1], int(found[2])
        self.open = functools.partial(http.client.HTTPConnection, "127.0.0.1", self.port, timeout=60)

    def request(self, method, path, body=None, headers=None):
        """The response, with its body as `text`."""
        connection = self.open()
        try:
            connection.request(method, path, body, {**self.headers, **(headers or {})})
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def get(self, path, **headers):
        return self.request("GET", path, headers={k.replace("_", "-"): v for k, v in headers.items()})

    def put(self, path, body, **headers):
        return self.request("PUT", "/" + path, body, headers).status

    def metric(self, name):
        text = self.get("/metrics").text
        return int(re.search(f"^ringtrace_collector_{re.escape(name)} (\\d+)$", text, re.M)[1])

    def refused(self, reason):
        return self.metric(f'refused_total{{reason="{reason}"}}')

    def await_metric(self, name, value):
        self.case.wait_until(lambda: self.metric(name) == value)

    def connect(self, data=b""):
        sender = self.case.enterContext(socket.create_connection(("127.0.0.1", self.port), 60))
        sender.sendall(data)
        return sender

    def stream(self, data):
        """Returns once the collector has dealt with all of it."""
        with self.connect() as sender:
            try:
                sender.sendall(data)
                sender.shutdown(socket.SHUT_WR)
                sender.recv(1)
            except OSError:
                pass  # it has refused the rest

    def files(self):
        return sorted(str(path.relative_to(self.store))
                      for path in self.store.rglob("*") if path.is_file())

    def stored(self, *paths):
        return zstd(b"".join((self.store / path).read_bytes() for path in paths), "-d")

    def numbers(self, path=""):
        return sorted(row["fields"]["n"] for row in self.case.dump(self.store / path, "Test"))

    def descriptors(self):
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def stop(self):
        """Returns all that it printed."""
        self.process.send_signal(signal.SIGTERM)
        self.log += self.process.stderr.read()
        self.case.assertEqual(self.process.wait(), 0, self.log)
        return self.log

    def kill(self):
        self.process.kill()
        self.process.wait()
