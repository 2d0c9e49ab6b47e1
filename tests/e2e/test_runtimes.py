"""A runtime's generated code and its heap graphs."""

import errno
import os
import signal
import socket
import sys
import time
from collections import Counter

from harness import RINGTRACE, forks_beside_a_flusher, freeze, needs_bpf
from runtimes import CLR, MOVES, SNAPSHOT, RuntimeCase, sums
from served import STOP, Stream, ask, collect, message

MANY = 200_000
SLOW_COPY = """import sys, time
with open(sys.argv[1], "rb") as pipe, open(sys.argv[2], "wb") as copy:
    while copy.write(pipe.read(1 << 20)):
        time.sleep(0.02)"""


class SocketCase(RuntimeCase):
    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        self.addCleanup(connection.close)
        connection.connect(str(next(self.dir.glob("dotnet-diagnostic-*"))))
        return connection

    def save(self, stream):
        ask(self.connect(), message(STOP, stream.id))
        stream.save(self.trace)


class Code(SocketCase):
    def calls(self, path=None):
        """Checks the name and line of each event's generated frame, and counts them by name."""
        names = Counter()
        for row in self.dump(path, "Test-Runtime"):
            if row["event"] != "called":
                continue
            name, frame = row["fields"]["name"], row["stack"][1]
            names[name] += 1
            self.assertEqual(row["stack"][:3:2], ["tell", "call"])
            if name == "nameless":
                self.assertEqual((frame[:9], row.get("lines", [None] * 3)[:3]), ("[anon]+0x", [None] * 3))
            else:
                self.assertEqual(frame.removeprefix("Vm."), name)
                self.assertEqual(row["lines"][:3], [None, {"file": "größe.vm", "line": 42}, None])
        return names

    def samples(self, path=None):
        """Likewise for the samples in generated code."""
        names = Counter()
        for stack, weight in self.folded(path).items():
            if stack[-2] == "call" and ("Vm." in stack[-1] or "[anon]" in stack[-1]):
                name = stack[-3].removeprefix("run_")
                self.assertRegex(stack[-1], "anon" if name == "nameless" else f"^Vm.{name}$")
                names[name] += weight
        return names

    def has_name(self, name):
        return f"Vm\0{name}\0".encode("utf-16-le") in self.trace.read_bytes()

    def check_reuse(self):
        self.reuse_memory(60)
        self.finish(self.vm)
        self.assertEqual(set(self.calls()), {"first", "second", "nameless"})
        self.assertEqual(set(self.samples()), {"first", "second", "nameless"})
        self.assertIn("Vm.first (jit) größe.vm:41\n", self.ringtrace("dump", self.trace).stdout)

    @needs_bpf
    def test_names_are_right_by_time(self):
        self.launch(output=self.trace, sample_hz=999)
        self.check_reuse()

    @needs_bpf
    def test_names_are_right_under_a_recorder(self):
        self.launch(RINGTRACE, "record", "--")
        self.check_reuse()

    def test_one_address_has_thousands_of_names_in_a_pass(self):
        self.launch(output=self.trace)
        self.order("many", 3000, 1)
        self.finish(self.vm)
        self.assertEqual(len(self.calls()), 3000)

    def test_a_later_session_gets_only_the_names_that_it_needs(self):
        self.launch()
        self.order("many", MANY)
        self.order("start")
        for slot in 0, MANY - 1:
            self.order("call", slot, word=f"Many.f{slot}")
        self.order("stop")
        self.assertEqual(len(self.calls()), 2)
        info = self.info()
        self.assertEqual((info["lost"], info["providers"][CLR]["Method/LoadVerbose"]), (0, 2))

    def test_a_session_by_socket_gets_the_names(self):
        self.launch()
        self.order("load", 0, word="Vm.first")
        stream = Stream(self.connect(), collect("Test-Runtime")).read()
        self.order("call", 0, word="first")
        self.save(stream)
        self.assertEqual(self.calls(), {"first": 1})

    @needs_bpf
    def test_a_recorder_attaches_to_many_functions_and_the_program_is_killed(self):
        self.launch()
        self.order("many", MANY)
        self.order("load", MANY - 1, word="Vm.first")
        recorder = self.start(RINGTRACE, "record", "-p", self.vm.pid)
        self.wait_until(lambda: self.ask("on"))
        self.order("first", MANY - 1, 60)
        self.wait_until(lambda: self.has_name("first"))
        self.vm.kill()
        self.finish(recorder)
        self.assertEqual((set(self.calls()), set(self.samples())), ({"first"}, {"first"}))

    @needs_bpf
    def test_a_killed_run_names_what_it_flushed(self):
        self.launch(output=self.trace, sample_hz=999)
        self.order("many", MANY)
        self.order("load", MANY - 1, word="Vm.first")
        self.wait_until(lambda: self.order("first", MANY - 1, 30) or
                        "Vm.first" in self.ringtrace("report", self.trace).stdout)
        self.vm.kill()
        self.vm.wait()
        self.assertEqual(set(self.samples()), {"first"})
        self.assertFalse(self.info()["complete"])

    def test_a_full_ring_loses_no_name_and_holds_up_no_jit(self):
        self.launch(RINGTRACE, "record", "-F", 0, "--buffer-mb", 1, "--")
        freeze(self.vm)
        self.order("many", 20_000)
        self.order("load", 0, word="Vm.first")
        self.order("call", 0, word="first")
        self.order("flood", 100_000)
        self.order("load", 0, word="Vm.second")
        self.vm.send_signal(signal.SIGCONT)
        self.wait_until(lambda: self.order("call", 0, word="second") or self.has_name("second"))
        self.finish(self.vm)
        self.assertEqual(set(self.calls()), {"first", "second"})
        self.assertGreater(self.info()["lost"], 0)

    @needs_bpf
    def test_each_segment_has_its_names(self):
        self.launch(output=self.trace, sample_hz=999, rotate="100ms")
        self.order("load", 0, word="Vm.first")
        self.wait_until(lambda: self.order("first", 0, 50) or len(list(self.dir.glob("trace.*"))) > 3)
        self.finish(self.vm)
        found = [(self.calls(path), self.samples(path)) for path in self.dir.glob("trace.*")]
        self.assertGreater(sum(all(each) for each in found), 1)
        self.assertEqual({name for each in found for names in each for name in names}, {"first"})

    def test_a_snapshot_has_the_name_of_code_that_is_older(self):
        self.launch(output=self.trace, flight="200ms")
        self.order("load", 0, word="Vm.first")
        self.order("call", 0, word="first")
        end = time.monotonic() + 0.6
        self.wait_until(lambda: self.order("flood", 1) or self.order("flush") or
                        time.monotonic() > end)
        self.order("call", 0, word="first")
        self.order("snapshot")
        self.finish(self.vm)
        found = [self.calls(path) for path in self.dir.glob("trace*.nettrace")]
        self.assertEqual({name for names in found for name in names}, {"first"})

    @forks_beside_a_flusher
    def test_a_forked_child_has_its_parents_names(self):
        self.launch(output=self.trace)
        self.order("load", 0, word="Vm.first")
        child = self.ask("fork", 0, word="first")
        self.finish(self.vm)
        self.assertEqual(self.calls(self.dir / f"trace.{child}.nettrace"), {"first": 1})


class Heap(SocketCase):
    def test_a_reader_that_pauses_loses_nothing(self):
        self.launch()
        self.order("heap", 200_000)
        stream = Stream(self.connect(), collect(CLR, 0x1980001, mb=1))
        time.sleep(0.3)
        self.assertEqual(self.ask("walks"), 0)
        stream.read()
        self.wait_until(lambda: self.ask("walks"))
        self.save(stream)
        self.assertEqual((self.ask("walked"), self.info()["lost"]), (0, 0))
        self.assertEqual(self.heap()[1], sums(200_000))

    def test_a_slow_output_among_several_loses_nothing(self):
        os.mkfifo(pipe := self.dir / "pipe")
        slow = self.start(sys.executable, "-c", SLOW_COPY, pipe, self.trace)
        self.launch(RINGTRACE, "record", "-F", 0, "--providers", SNAPSHOT, "-o", pipe,
                    "-o", "/dev/null", "--")
        self.order("heap", 1_000_000)
        self.finish(self.vm)
        self.finish(slow)
        self.assertEqual((self.heap()[1], self.info()["lost"]), (sums(1_000_000), 0))

    def test_a_graph_far_larger_than_the_rings_is_whole(self):
        self.launch()
        self.order("heap", 500_000)
        self.order("start", word=SNAPSHOT)
        self.wait_until(lambda: self.ask("walks"))
        self.order("stop")
        self.assertEqual((self.ask("walks"), self.ask("walked"), self.info()["lost"]), (1, 0, 0))
        text, types = self.heap()
        self.assertEqual(types, sums(500_000))
        self.assertIn("500,000 objects, 15,999,984 bytes, 1,250,000 references\n\n", text)
        self.assertIn("no heap graph that passes",
                      self.ringtrace("report", "--heap", "--pid", 1, self.trace).stdout)

    def test_a_session_of_everything_gets_one_only_by_capturing_state(self):
        self.launch(output=self.trace)
        self.order("heap", 10)
        self.assertEqual((self.ask("walks"), self.ask("collect", 3)), (0, -errno.ENODATA))
        self.order("flush")
        self.assertIn("no heap graph", self.heap()[0])
        self.ringtrace("capture", "-p", self.vm.pid)
        self.wait_until(lambda: self.ask("walks"))
        self.finish(self.vm)
        self.assertEqual(self.heap()[1], sums(10))
        self.assertEqual(self.info()["providers"][CLR]["GC/Start"], 1)

    def test_moves_are_reported_without_a_graph(self):
        self.launch(output=self.trace, providers=MOVES)
        self.order("heap", 10)
        for _ in range(2):
            self.assertEqual(self.ask("wanted"), 2)
            self.order("collect", 3)
        self.finish(self.vm)
        self.assertEqual(self.info()["providers"][CLR],
                         {"GC/Start": 2, "GC/BulkMovedObjectRanges": 4, "GC/Stop": 2})

    def test_a_stalled_reader_is_an_error_and_its_graph_is_marked(self):
        self.launch(RINGTRACE, "record", "-F", 0, "--providers", SNAPSHOT, "--")
        self.order("heap", 100_000, 100, "later")
        freeze(self.vm)
        self.assertEqual(self.ask("collect", 1), -errno.ETIMEDOUT)
        self.vm.send_signal(signal.SIGCONT)
        self.finish(self.vm)
        self.assertIn("This graph is incomplete", self.heap()[0])
        self.assertEqual(self.info()["lost"], 1)

    def test_a_dead_reader_is_an_error(self):
        self.launch()
        self.order("heap", 100_000, 0, "later")
        recorder = self.start(RINGTRACE, "record", "-F", 0, "--providers", SNAPSHOT,
                              "-p", self.vm.pid)
        self.wait_until(lambda: self.ask("wanted"))
        recorder.kill()
        recorder.wait()
        self.assertIn(self.ask("collect", 1), (-errno.EPIPE, -errno.ENODATA))

    def test_misuse_is_refused_and_spoils_nothing(self):
        self.launch(output=self.trace, providers=SNAPSHOT)
        self.order("heap", 0, 0, "later")
        self.order("misuse")
        self.finish(self.vm)
        self.assertEqual(self.heap()[1], {"One": (24, 1), "type 0x70": (8, 1)})
        self.assertEqual((self.info()["complete"], self.info()["lost"]), (True, 0))
        self.ringtrace("report", "--heap", "--tree", self.trace, status=2)
