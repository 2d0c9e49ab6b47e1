"""Live streams to the real collector. Whatever happens, stored plus reported lost is written."""

import errno
import random
import re
import shutil
import signal
import socket
import threading
import time
from pathlib import Path

from collecting import Collector, in_memory, needs_links, new_network
from confined import finishers
from harness import (IO_URING, RINGTRACE, SANITIZED, Case, forks_beside_a_flusher, freeze,
                     needs_admin, program)
from steady import Steady, balance, key, numbers


class Streams(Case):
    def setUp(self):
        super().setUp()
        self.store = in_memory(self)

    def collect(self, listen="127.0.0.1:0", **options):
        return Collector(self, store=self.store, listen=listen, **options)

    def again(self, collector):
        return self.collect(f"127.0.0.1:{collector.port}")

    def stream(self, collector, rate=0, **options):
        return Steady(self, f"tcp://127.0.0.1:{collector.port}", rate, **options)

    def files(self):
        return sorted(self.store.glob("*/*/*/*"))

    def await_data(self, collector):
        self.wait_until(lambda: collector.metric("received_bytes_total") > 2000)


class Delivery(Streams):
    def test_tcp_by_name_with_and_without_io_uring(self):
        collector = self.collect()
        for disable, writes in (("", "io_uring" if IO_URING else "plain"), ("io_uring", "plain")):
            with self.subTest(writes):
                steady = Steady(self, f"TCP://localhost:{collector.port}/", disable=disable,
                                rotate="64KB", on_full="wait:60s")
                steady.ask(20000)
                self.wait_until(lambda: any(path.stat().st_size for path in
                                            self.store.glob("*/steady/*/00000004.nettrace")))
                [live] = self.store.glob("*/steady/*/00000004.nettrace")
                self.assertEqual(key(live, "Writes").split(":")[0], writes)
                steady.end()
                self.assertEqual(numbers(self, live.parent), list(range(20000)))
                shutil.rmtree(live.parent)

    def test_unix_from_record_beside_a_file_that_stays_whole(self):
        def start():
            process = self.start(RINGTRACE, "collect", "--dir", self.store, "--listen", "unix:socket")
            self.assertIn("listening", process.stderr.readline())
            return process

        collector = start()
        steady = Steady(self, wrapper=(RINGTRACE, "record", "-F", 0, "-o", self.trace, "-o", "unix:socket"))
        steady.ask(100)
        self.wait_until(lambda: self.files() and len(numbers(self, self.store)) == 100)
        collector.terminate()
        self.finish(collector)
        start()
        steady.ask(100)
        steady.end()
        self.assertEqual(len(self.files()), 2)
        for path in (self.trace, self.store):
            self.assertEqual((numbers(self, path), self.info(path)["lost"]), (list(range(200)), 0))

    def test_events_are_held_until_the_first_connection_and_through_a_restart(self):
        collector = self.collect()
        collector.stop()
        steady = self.stream(collector)
        for _ in range(2):
            written = steady.ask(1000)
            collector = self.again(collector)
            self.wait_until(lambda: self.files() and len(numbers(self, self.store)) == written)
            collector.stop()
        self.again(collector)
        steady.ask(1000)
        self.assertEqual(balance(self, self.store, steady.end()), 0)
        self.assertIn("cannot connect to tcp://127.0.0.1", steady.log)

    @forks_beside_a_flusher
    def test_a_forked_child_has_a_stream_of_its_own(self):
        steady = self.stream(self.collect())
        steady.ask("fork 30")
        steady.ask(20)
        steady.end()
        self.assertEqual(sorted(len(numbers(self, path.parent)) for path in self.files()), [20, 30])

    def test_no_collector_ever(self):
        steady = Steady(self, "unix:none")
        steady.ask(7)
        steady.end(errno.ENOENT)
        self.assertRegex(steady.log, r"cannot finish the stream to unix:/.*/none: .* events were not sent")

    def test_a_peer_that_only_hangs_up_does_not_keep_a_recorder_from_ending(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        recorder = self.start(RINGTRACE, "record", "-F", 0, "-o", f"tcp://127.0.0.1:{listener.getsockname()[1]}",
                              program("flood"), 1, 1000)
        listener.settimeout(0.05)

        def refuse():
            try:
                with listener.accept()[0] as connection:
                    connection.recv(1)
            except TimeoutError:
                pass
            return recorder.poll() is not None

        self.wait_until(refuse)
        self.assertIn("cannot finish the stream", self.finish(recorder, 1).stderr)


class Faults(Streams):
    def test_the_collector_is_killed_at_random_moments(self):
        for disable in ("", "io_uring"):
            with self.subTest(disable):
                dice, collector = random.Random(6), self.collect()
                steady = self.stream(collector, 50000, rotate="100ms", disable=disable)
                self.wait_until(self.files)
                for _ in range(4):
                    self.await_data(collector)
                    freeze(collector.process)
                    time.sleep(dice.uniform(0, 0.15))
                    collector.kill()
                    collector = self.again(collector)
                self.await_data(collector)
                written = steady.end()
                collector.stop()
                balance(self, self.store, written)
                shutil.rmtree(self.files()[0].parent)

    def test_the_collector_is_killed_as_the_program_ends(self):
        collector = self.collect()
        steady = self.stream(collector)
        steady.ask(1000)
        self.wait_until(lambda: self.files() and len(numbers(self, self.store)) == 1000)
        freeze(collector.process)
        steady.ask(1000)
        # At least 0x1000 bytes, which only the events can be.
        unread = rf"(?m)^ *\d+: \w+:{collector.port:04X} \S+ 01 \w+:(?!00000)"
        self.wait_until(lambda: re.search(unread, Path("/proc/net/tcp").read_text()))
        threading.Timer(0.1, lambda: collector.kill() or self.again(collector)).start()
        self.assertIn(balance(self, self.store, steady.end()), range(1, 1001))

    def test_the_sender_is_killed_at_random_moments(self):
        dice, collector = random.Random(6), self.collect()
        url = f"tcp://127.0.0.1:{collector.port}"
        for wrapper in [(), (RINGTRACE, "record", "-F", 0, "-o", url)] * 2:
            steady = self.stream(collector, 50000, rotate="100ms", wrapper=wrapper, on_full="wait:60s")
            self.wait_until(lambda: self.files() and numbers(self, self.store))
            time.sleep(dice.uniform(0, 0.2))
            steady.process.kill()
            steady.process.stdin.close()
            self.wait_until(lambda: not finishers(self))  # one may still connect again
            collector.await_metric("live_streams", 0)
            stored = numbers(self, self.store)
            self.assertEqual(stored, list(range(len(stored))))
            self.assertEqual({path.suffix for path in self.files()}, {".zst"})
            shutil.rmtree(self.files()[0].parent)

    def test_a_stalled_collector_costs_bounded_memory_and_counted_events(self):
        collector = self.collect()
        steady = self.stream(collector, buffer_mb=2)
        steady.ask(100000)
        self.await_data(collector)
        freeze(collector.process)
        before = steady.measure("VmRSS")
        written = steady.ask(5000000)
        if not SANITIZED:
            self.assertLess(steady.measure("VmHWM") - before, 5 << 20)
        collector.process.send_signal(signal.SIGCONT)
        steady.end()
        info = self.info(self.store)
        self.assertEqual(info["events"] + info["lost"], written)
        self.assertTrue(info["lost"])

    @needs_admin
    def test_the_collectors_disk_fills(self):
        self.store = self.dir / "store"
        self.store.mkdir()
        script = ('mount -t tmpfs -o size=1m none store && head -c 900000 /dev/zero >store/ballast'
                  ' && exec "$@"')
        collector = self.collect(wrapper=("unshare", "--mount", "sh", "-c", script, "sh"))
        self.store = Path(f"/proc/{collector.process.pid}/cwd/store")
        steady = self.stream(collector, 50000)
        self.wait_until(lambda: collector.refused("disk_full"))
        (self.store / "ballast").unlink()
        self.assertTrue(balance(self, self.store, steady.end()))


@needs_links
class Links(Streams):
    """Both ends are in a network namespace of the test's own."""

    def setUp(self):
        super().setUp()
        self.inside = new_network(self)
        self.collector = self.collect(wrapper=self.inside)

    def send(self, rate, **variables):
        steady = self.stream(self.collector, rate, wrapper=self.inside, **variables)
        steady.ask(1)
        self.wait_until(lambda: self.files() and numbers(self, self.store))
        return steady

    def restart_collector(self):
        self.collector.kill()
        self.collector = self.collect(f"127.0.0.1:{self.collector.port}", wrapper=self.inside)

    def test_a_short_partition_loses_nothing(self):
        steady = self.send(20000, rotate="100ms")
        self.call(*self.inside, "ip", "link", "set", "lo", "down")
        time.sleep(0.3)
        self.call(*self.inside, "ip", "link", "set", "lo", "up")
        self.assertEqual(balance(self, self.store, steady.end()), 0)

    def test_the_collector_dies_behind_a_partition(self):
        steady = self.send(20000)
        self.call(*self.inside, "ip", "link", "set", "lo", "down")
        time.sleep(0.2)
        self.collector.kill()
        self.call(*self.inside, "ip", "link", "set", "lo", "up")
        self.restart_collector()
        self.wait_until(lambda: len(self.files()) > 1)
        self.assertTrue(balance(self, self.store, steady.end()))

    def test_a_link_of_10_kb_a_second_that_is_then_dropped(self):
        steady = self.send(0, buffer_mb=2)
        self.call(*self.inside, "tc", "qdisc", "add", "dev", "lo", "root", "tbf", "rate", "80kbit",
                  "burst", 4000, "latency", "50ms")
        before = steady.measure("VmRSS")
        steady.ask(3000000)
        if not SANITIZED:
            self.assertLess(steady.measure("VmHWM") - before, 5 << 20)
        self.restart_collector()
        self.call(*self.inside, "tc", "qdisc", "del", "dev", "lo", "root")
        self.wait_until(lambda: steady.ask(1) and len(self.files()) > 1)
        steady.ask(1)
        written = steady.end()
        info = self.info(self.store)
        self.assertEqual(info["events"] + info["lost"], written)
        self.assertEqual(numbers(self, self.files()[-1])[-1], written - 1)
