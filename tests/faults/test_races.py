"""The atomic rings and the life of sessions, under ThreadSanitizer."""

import socket
import subprocess

import served
from harness import BUILD

RACES = BUILD / "tsan/races"
# ThreadSanitizer sees neither what restartable sequences and membarrier order, nor the kernel's
# side of an io_uring.
FALLBACKS = {"RINGTRACE_DISABLE": "rseq,io_uring"}
SNAPSHOT, CAPTURE, LIST_EVENTS = 0x5206, 0x5205, 0x5202


class Races(served.ServedCase):
    def test_none(self):
        # Most of our threads have no standard error, and a report's file is open in only one.
        options = f"log_path={self.dir}/sanitizer:halt_on_error=1"
        process = self.start(RACES, env={**FALLBACKS, "TSAN_OPTIONS": options},
                             stdin=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), "ready\n")
        address, = self.sockets(process.pid)
        for _ in range(3):
            kept, dropped = (self.stream("Races", address=address).read() for _ in range(2))
            self.ask(served.message(CAPTURE, served.string("Made")), address)
            self.ask(served.message(LIST_EVENTS, bytes(4)), address)
            dropped.connection.shutdown(socket.SHUT_RDWR)
            self.stop(kept, address)
        self.ask(served.message(SNAPSHOT, b"\0"), address)
        self.stream("Races", address=address).read()
        self.assertEqual(self.finish(process).stderr, "")
        self.assertIn("atomic", self.info(self.dir / "last.nettrace")["header"]["ringtrace.Rings"])

    def test_a_race_is_seen(self):
        self.assertIn("unguarded", self.call(RACES, "race", env=FALLBACKS, status=66).stderr)
