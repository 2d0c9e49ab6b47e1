"""What the collector acknowledged is stored, whole and once, whatever happens to it."""

import http.client
import random
import re
import resource
import shutil
import socket
import struct
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from collecting import Collector, in_memory, name, segment, zstd
from harness import Case, heavy, needs_admin
from steady import Steady, balance


def padded(number, size, **names):
    return segment(number, padding=random.Random(number).randbytes(size), **names)


class Faults(Case):
    def test_a_streams_first_segment_is_lost_whole(self):
        with socket.create_server(("127.0.0.1", 0)) as doomed:
            address = "127.0.0.1:%d" % doomed.getsockname()[1]
            steady = Steady(self, f"tcp://{address}")
            connection = doomed.accept()[0]
        collector = Collector(self, listen=address)
        steady.ask(1000)
        with connection:
            self.assertEqual(len(connection.recv(4000, socket.MSG_WAITALL)), 4000)
        self.wait_until(lambda: list(collector.store.glob("*/*/*/*")) or not steady.ask(1))
        written = steady.end()
        collector.stop()
        self.assertTrue(balance(self, collector.store, written))
        self.assertIn("got nothing before it", self.ringtrace("info", collector.store).stderr)

    @unittest.skipUnless(shutil.which("strace"), "needs strace")
    def test_the_answer_follows_the_syncs(self):
        collector = Collector(self, env={"ASAN_OPTIONS": "detect_leaks=0"}, wrapper=(
            "strace", "-D", "-f", "-y", "-o", "calls", "-e", "fsync,/^rename,/^send"))
        self.assertEqual([collector.put(name(), zstd(segment())) for _ in range(2)], [201, 200])
        collector.stop()
        calls = re.findall(r'fsync\(\d+<.*?/store(.*?)>|(rename)|"HTTP/1.1 (\d+)',
                           (self.dir / "calls").read_text())
        folders = ["/h/p/s", "/h/p", "/h", ""]
        self.assertEqual(["".join(call) for call in calls],
                         ["/.incoming/1.part", "rename", *folders, "201",
                          "/.incoming/2.part", *folders, "200"])

    def test_killed_at_random_moments(self):
        dice, over = random.Random(6), threading.Event()
        collectors = [Collector(self)]

        def upload(stream):
            """Returns what was acknowledged. Like a real sender, it retries until it is."""
            done = []
            while not over.is_set():
                body = padded(len(done) + 1, 50000, stream=stream)
                try:
                    status = collectors[-1].put(name(len(done) + 1, stream), body)
                except (OSError, http.client.HTTPException):
                    time.sleep(0.005)
                    continue
                self.assertIn(status, (200, 201))
                done.append(body)
            return done

        def stream():
            number = 0
            while not over.is_set():
                number += 1
                try:
                    collectors[-1].stream(padded(number, 200000, stream="live"))
                except OSError:
                    time.sleep(0.005)

        with ThreadPoolExecutor(4) as pool:
            uploads = {it: pool.submit(upload, it) for it in "abc"}
            streaming = pool.submit(stream)
            try:
                for _ in range(12):
                    self.wait_until(lambda: collectors[-1].metric("uploads_total"))
                    time.sleep(dice.uniform(0, 0.03))
                    collectors[-1].kill()
                    collectors.append(Collector(self, listen=f"127.0.0.1:{collectors[0].port}"))
            finally:
                over.set()
        streaming.result()
        collector = collectors[-1]
        # It finishes the files of the one before in the background.
        self.wait_until(lambda: not any(path.endswith(".nettrace") for path in collector.files()))
        collector.stop()
        files = collector.files()
        self.assertEqual([path for path in files if not path.endswith(".nettrace.zst")], [])
        for it, done in uploads.items():
            paths = [path for path in files if path.startswith(f"h/p/{it}/")]
            sent = [*done.result(), padded(len(done.result()) + 1, 50000, stream=it)]
            self.assertIn(len(paths), (len(sent) - 1, len(sent)))  # the last may lack its answer
            self.assertTrue(collector.stored(*paths) == b"".join(sent[:len(paths)]))
        live = collector.numbers("h/p/live")
        self.assertTrue(live)
        self.assertEqual(live, sorted(set(live)))

    def test_a_crash_between_a_live_segments_two_renames(self):
        path = self.dir / "store" / name().removesuffix(".zst")
        path.parent.mkdir(parents=True)
        whole = padded(1, 500000)
        path.write_bytes(zstd(whole))
        collector = Collector(self)
        collector.await_metric("store_segments", 1)
        self.assertEqual(collector.files(), [name()])
        self.assertTrue(collector.stored(name()) == whole)

    @needs_admin
    def test_a_full_disk(self):
        (self.dir / "store").mkdir()
        script = ('mount -t tmpfs -o size=2m none store && head -c 1200000 /dev/zero >store/ballast'
                  ' && exec "$@"')
        collector = Collector(self, wrapper=("unshare", "--mount", "sh", "-c", script, "sh"))
        collector.store = Path(f"/proc/{collector.process.pid}/cwd/store")
        sent = [padded(number, 100000) for number in range(1, 11)]
        statuses = [collector.put(name(number), zstd(body)) for number, body in enumerate(sent, 1)]
        taken = statuses.count(201)
        self.assertEqual(statuses, [201] * taken + [507] * (10 - taken))
        self.assertEqual(collector.files(), ["ballast", *map(name, range(1, taken + 1))])
        self.assertEqual(collector.refused("disk_full"), 10 - taken)
        self.assertIn(taken, range(1, 10))

        collector.stream(segment(99, events=999, stream="live", padding=bytes(500000)))
        live = collector.numbers("h/p/live")
        self.assertTrue(live)
        self.assertEqual(live, list(range(99000, 99000 + len(live))))

        (collector.store / "ballast").unlink()
        self.assertEqual([collector.put(name(number), body) for number, body in enumerate(sent, 1)],
                         [200] * taken + [201] * (10 - taken))
        paths = [name(99, "live"), *map(name, range(1, 11))]
        self.wait_until(lambda: collector.files() == paths)
        self.assertTrue(collector.stored(*paths[1:]) == b"".join(sent))
        self.assertEqual(collector.numbers("h/p/live"), live)
        self.assertIn("disk is full", collector.stop())

    @heavy
    def test_200_senders_go_silent_and_reconnect_20_times(self):
        """They never close a connection, as if each were lost with its link."""
        resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
        collector = Collector(self, "--max-connections", 4100, "--idle-timeout", "1h",
                              store=in_memory(self))
        baseline = collector.descriptors()
        for number in range(1, 21):
            last = [collector.connect(segment(number, 2, stream=str(sender))[:-9])
                    for sender in range(200)]
        collector.await_metric("live_streams", 200)
        for sender in last:
            sender.close()
        collector.await_metric("cut_segments_total", 4000)
        self.wait_until(lambda: collector.descriptors() == baseline)
        stored = collector.stored(*collector.files())
        self.assertEqual([stored.count(struct.pack("<IQ", 8, number * 1000)) for number in range(1, 21)],
                         [200] * 20)
        self.assertEqual(collector.numbers("h/p/7"), [number * 1000 for number in range(1, 21)])
