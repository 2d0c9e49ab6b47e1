"""TraceEvent and dotnet-trace on segments, and on a file that goes on across seams."""

import socket
import struct

from harness import RINGTRACE, needs_bpf, program
from steady import PROVIDER, Steady, numbers
from stock import StockCase, named

EMPTY_THREAD_BLOCK = struct.pack("<I", 6 << 24)


class Segments(StockCase):
    def check_names(self):
        ours = [named(row["stack"]) for row in self.dump() if row["event"] == "cpu"]
        self.assertTrue(any("hot_three" in stack for stack in ours))
        self.for_each_reading(lambda events, lost: self.assertEqual(
            ([event["stack"] for event in events if event["event"] == "cpu"], lost), (ours, 0)),
            modes=["tracelog"])
        self.assertIn("hot!hot_three", self.dotnet_trace("report", self.trace, "topN", "-n", "10"))

    @needs_bpf
    def test_a_later_segment_has_its_names(self):
        self.ringtrace("record", "-o", "t", "--rotate", "200ms", program("hot"), "-m1000")
        self.trace = sorted(self.dir.glob("t.*.nettrace"))[2]
        self.check_names()

    @needs_bpf
    def test_a_file_beside_a_stream_that_keeps_breaking(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(60)
        recorder = self.start(RINGTRACE, "record", "-o", self.trace, "-o",
                              f"tcp://127.0.0.1:{listener.getsockname()[1]}", program("hot"), "-m1500")
        for words in (b"hot_three", b"hot_three", b"no trace has this"):
            with listener.accept()[0] as connection:
                data = b""
                while words not in data and (more := connection.recv(1 << 20)):
                    data += more
        self.finish(recorder)
        self.assertGreater(self.trace.read_bytes().count(b"hot_three"), 2)
        self.check_names()

    def test_what_a_stream_could_not_hold_is_loss(self):
        steady = Steady(self, "unix:socket", buffer_mb=1, on_full="wait:60s")
        steady.ask(200000)
        steady.ask("late")
        listener = self.enterContext(socket.create_server(str(self.dir / "socket"), family=socket.AF_UNIX))
        with listener.accept()[0] as connection:
            data = b""
            while b"late" not in data:
                data += connection.recv(1 << 20)
            written = steady.ask("late")
            steady.process.stdin.close()
            while more := connection.recv(1 << 20):
                data += more
        # As a stream that is idle for 20 s has.
        self.trace.write_bytes(data[:-4] + EMPTY_THREAD_BLOCK + data[-4:])
        stored = len(numbers(self, self.trace))
        self.assertLess(stored, written)
        self.for_each_reading(lambda events, lost: self.assertEqual(
            (sum(event["provider"] == PROVIDER for event in events), lost),
            (stored, written - stored)), modes=["direct"])
