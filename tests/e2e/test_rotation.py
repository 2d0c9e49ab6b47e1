"""Rotated files, --keep, and several outputs."""

import errno
import fcntl
import os
import shutil
import socket
from pathlib import Path

from harness import RINGTRACE, SLOWER, Case, forks_beside_a_flusher, needs_admin, needs_bpf, program
from steady import PROVIDER, Steady, balance, key, numbers

RECORD = (RINGTRACE, "record", "-F", 0)


def is_finished(path):
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return path.stat().st_size > 0


class Segments(Case):
    def segments(self, pattern="t.*.nettrace"):
        return sorted(self.dir.glob(pattern))

    def names(self):
        return sorted(path.name for path in self.dir.iterdir() if path.is_file())

    def write(self, count, output="t.nettrace", **variables):
        steady = Steady(self, output, **{"rotate": "16KB", "on_full": "wait:60s", **variables})
        steady.ask(count)
        steady.end()
        return steady


class Rotation(Segments):
    def test_each_stands_alone_and_none_loses_or_repeats_an_event(self):
        for disable in ("", "rseq,tsc,io_uring"):
            with self.subTest(disable):
                self.write(20000, f"t{len(disable)}.nettrace", rotate="32KB", disable=disable)
                found, streams = [], set()
                for number, path in enumerate(self.segments(f"t{len(disable)}.*"), 1):
                    self.assertEqual(path.name, f"t{len(disable)}.{number:04}.nettrace")
                    self.assertEqual([key(path, name) for name in ("Segment", "Host", "Program")],
                                     [str(number), socket.gethostname(), "steady"])
                    info = self.info(path)
                    self.assertEqual((info["complete"], info["lost"]), (True, 0))
                    found.append((int(key(path, "Before")), info["events"], numbers(self, path)))
                    streams.add(key(path, "Stream"))
                self.assertGreater(len(found), 5)
                self.assertEqual([n for *_, some in found for n in some], list(range(20000)))
                self.assertEqual([before for before, *_ in found[1:]],
                                 [before + events for before, events, _ in found[:-1]])
                self.assertRegex(" ".join(streams), r"^\d{8}T\d{6}Z-\d+-[0-9a-f]{8}$")

    def test_the_size_holds_at_full_speed(self):
        for hz in (0, 999):
            with self.subTest(hz):
                self.ringtrace("record", "-F", hz, "-o", f"t{hz}", "--rotate", "1MB", "--on-full",
                               "wait:60s", program("flood"), 2, 500000)
                paths = self.segments(f"t{hz}.*")
                for path in paths[:-1]:
                    self.assertAlmostEqual(path.stat().st_size / 2**20, 1, delta=0.05)
                self.assertEqual(sum(self.info(path)["providers"].get("Test-Flood", {}).get("tick", 0)
                                     for path in paths), 1000000)

    def test_a_segment_closes_on_time_and_idleness_makes_none(self):
        steady = Steady(self, "t.nettrace", rotate="100ms")
        self.assertFalse(is_finished(self.segments()[0]))
        Steady(self, "busy.nettrace", rate=1000, rotate="100ms")  # its segments mark the periods
        for number in (1, 2):
            steady.ask(5)
            self.wait_until(lambda: is_finished(self.segments()[-1]))
            periods = len(self.segments("busy.*"))
            self.wait_until(lambda: len(self.segments("busy.*")) > periods + 3)
            self.assertEqual(len(self.segments()), number)
        steady.end()
        self.assertEqual([numbers(self, path) for path in self.segments()],
                         [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]])

    def test_stacks_are_named_in_every_segment(self):
        self.write("deep 8000", providers="*")
        self.assertGreater(len(self.segments()), 3)
        for path in self.segments():
            rows = self.dump(path, PROVIDER)
            self.assertEqual([row for row in rows if "main" not in row["stack"]], [], path)

    def test_the_next_command_reads_the_whole_series(self):
        said = self.call(*RECORD, "-o", "it's.nettrace", "--rotate", "16KB", "--on-full", "wait",
                         program("flood"), 1, 5000).stderr
        files = len(list(self.dir.glob("it's.*")))
        self.assertRegex(self.call("sh", "-c", said.split("next: ")[1]).stdout, f"Files +{files}\n")

    @needs_bpf
    def test_samples_are_named_in_every_segment(self):
        self.ringtrace("record", "-o", "t.nettrace", "--rotate", f"{100 * SLOWER}ms", program("hot"),
                       "-m", 700 * SLOWER)
        hot = [{stack for stack in self.folded(path) if stack[-1].startswith("hot_")}
               for path in self.segments()[1:-2]]
        self.assertGreater(len(hot), 1)
        self.assertEqual([{stack[0] for stack in stacks} for stacks in hot], [{"hot"}] * len(hot))

    @forks_beside_a_flusher
    def test_a_forked_child_has_a_series_of_its_own(self):
        steady = Steady(self, "t.nettrace", rotate="16KB")
        steady.ask("fork 5000")
        steady.ask(10)
        steady.end()
        childs = self.segments("t.*.*.nettrace")
        self.assertEqual([n for path in childs for n in numbers(self, path)], list(range(5000)))
        self.assertEqual(len(self.segments()), len(childs) + 1)
        self.assertNotEqual(key(childs[0], "Stream"), key(self.dir / "t.0001.nettrace", "Stream"))

    def test_a_restart_goes_on_and_a_rival_steps_aside(self):
        self.write(3000)
        earlier = {path: path.read_bytes() for path in self.segments()}
        first = Steady(self, "t.nettrace", rotate="1h")
        second = Steady(self, "t.nettrace", rotate="1h")
        first.end()
        second.end()
        self.assertEqual({path: path.read_bytes() for path in earlier}, earlier)
        self.assertEqual({path.name for path in self.segments() if path not in earlier},
                         {f"t.{len(earlier) + 1:04}.nettrace", f"t.{second.process.pid}.0001.nettrace"})

    def test_a_folder_that_goes_away_costs_nothing(self):
        (self.dir / "out").mkdir()
        steady = Steady(self, "out/t.nettrace", rotate="16KB")
        (self.dir / "out").rename(self.dir / "moved")
        steady.ask(10000)
        (self.dir / "moved").rename(self.dir / "out")
        self.assertEqual(balance(self, self.dir / "out", steady.end()), 0)
        self.assertEqual(steady.log.count("cannot write"), 1, steady.log)

    def test_wrong_calls(self):
        for flags, words in ((("--keep", 3), "needs --rotate"),
                             (("--rotate", "1s", "-o", "-"), "cannot be rotated"),
                             (("-o", "a", "-o", "a"), "twice"),
                             (("-o", "tcp://localhost"), "a host and a port"),
                             (("-o", "ftp://localhost/"), "tcp://HOST:PORT")):
            self.assertIn(words, self.call(*RECORD, *flags, "true", status=2).stderr)
        for env, words in (({"OUTPUT": "t", "KEEP": 3}, "RINGTRACE_ROTATE"),
                           ({"OUTPUT": "/dev/null", "ROTATE": "1s"}, "no file"),
                           ({"OUTPUT": "none/t", "ROTATE": "1s"}, "create its folder"),
                           ({"OUTPUT": "https://me:secret@localhost/"}, "ringtrace record")):
            log = self.call(program("steady"), status=1,
                            env={f"RINGTRACE_{k}": v for k, v in env.items()}).stderr
            self.assertIn(words, log)
            self.assertNotIn("secret", log)
        self.assertEqual(self.names(), [])


class Keep(Segments):
    def test_by_count_and_only_our_own(self):
        self.write(10, "other.nettrace")
        shutil.copy(self.dir / "other.0001.nettrace", self.dir / "t.0002.nettrace")
        (self.dir / "t.0003.nettrace").write_text("notes")
        (self.dir / "t.0004.nettrace").symlink_to("other.0001.nettrace")
        foreign = self.names()
        for _ in range(2):
            self.write(15000, keep=3)
            ours = [self.dir / name for name in self.names() if name not in foreign]
            self.assertEqual((len(ours), len(self.names())), (3, 3 + len(foreign)))
            kept = [n for path in ours for n in numbers(self, path)]
            self.assertEqual(kept, list(range(kept[0], 15000)))
        self.assertEqual((self.dir / "t.0003.nettrace").read_text(), "notes")

    def test_by_size(self):
        for rotate in ("16KB", "1h"):
            with self.subTest(rotate):
                self.write(40000, rotate=rotate, keep="100KB")
                self.assertIn(sum(path.stat().st_size for path in self.segments()) >> 10,
                              range(50, 101))
                self.assertEqual(numbers(self, self.segments()[-1])[-1], 39999)

    def test_runs_under_other_names_count_but_an_open_segment_stays(self):
        running = Steady(self, "t-{pid}.nettrace", rotate="16KB", keep=3)
        running.ask(5000)
        for _ in range(2):
            last = self.write(5000, "t-{pid}.nettrace", keep=3)
        self.assertEqual(sorted(path.name.split(".")[0] for path in self.segments("t-*")),
                         sorted(f"t-{it.process.pid}" for it in (running, last, last)))
        running.end()
        self.assertEqual(len(self.names()), 3)


@needs_admin
class FullDisk(Segments):
    def start_on_small_disk(self, ballast):
        (self.dir / "disk").mkdir()
        script = (f"mount -t tmpfs -o size=400k none disk && head -c {ballast} /dev/zero >disk/ballast"
                  " && echo && exec cat")
        holder = self.start("unshare", "--mount", "sh", "-c", script, stdin=-1)
        holder.stdout.readline()
        self.disk = Path(f"/proc/{holder.pid}/cwd/disk")
        return Steady(self, self.disk / "t.nettrace", rotate="64KB", on_full="wait:60s")

    def check(self, written):
        paths = sorted(self.disk.glob("t.*"))
        stored = [n for path in paths for n in numbers(self, path)]
        self.assertEqual(stored, sorted(set(stored)))
        self.assertEqual(len(stored) + sum(self.info(path)["lost"] for path in paths), written)
        self.assertLess(len(stored), written)
        self.assertEqual({path.read_bytes()[-4:] for path in paths}, {bytes(4)})
        self.assertEqual(balance(self, self.disk, written), written - len(stored))
        return stored

    def test_writing_goes_on_once_there_is_room(self):
        steady = self.start_on_small_disk(300000)
        steady.ask(20000)
        (self.disk / "ballast").unlink()
        steady.ask(1000)
        self.assertEqual(self.check(steady.end())[-1], 20999)
        self.assertIn("No space left", steady.log)

    def test_a_disk_that_stays_full(self):
        steady = self.start_on_small_disk(0)
        steady.ask(100000)
        self.check(steady.end(errno.ENOSPC))


class SeveralOutputs(Segments):
    def test_each_has_everything(self):
        steady = Steady(self, wrapper=(*RECORD, "-o", "a.nettrace", "-o", "b.nettrace"))
        steady.ask(1000)
        steady.end()
        self.assertEqual(self.names(), ["a.nettrace", "b.nettrace"])
        for name in self.names():
            self.assertEqual(numbers(self, self.dir / name), list(range(1000)))
            self.assertIn(name, steady.log)

    def test_one_that_cannot_be_opened_spares_the_earlier_trace(self):
        self.trace.write_text("Nettrace")
        self.call(*RECORD, "-o", self.trace, "-o", "none/b", "true", status=1)
        self.assertEqual((self.names(), self.trace.read_text()), ([self.trace.name], "Nettrace"))

    def test_one_that_fails_costs_the_other_nothing(self):
        steady = Steady(self, wrapper=(*RECORD, "-o", "/dev/full", "-o", self.trace))
        steady.ask(1000)
        steady.end(status=1)
        self.assertEqual(numbers(self, self.trace), list(range(1000)))

    def test_a_stalled_pipe_holds_nothing_up_and_is_told_what_it_missed(self):
        os.mkfifo(self.dir / "pipe")
        pipe = os.open(self.dir / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        steady = Steady(self, wrapper=(*RECORD, "-o", self.trace, "-o", "pipe", "--on-full", "wait:60s"))
        steady.ask(4000000)
        steady.ask("late")
        self.wait_until(lambda: self.info()["providers"][PROVIDER].get("late"))
        os.set_blocking(pipe, True)
        reader = self.start("sh", "-c", "cat >piped.nettrace", stdin=pipe)
        os.close(pipe)
        piped = self.dir / "piped.nettrace"
        self.wait_until(lambda: steady.ask("late") and piped.exists()
                        and "late".encode("utf-16-le") in piped.read_bytes()[-4096:])
        written = steady.end()
        self.finish(reader)
        whole, part = self.info(), self.info(piped)
        self.assertEqual((sum(whole["providers"][PROVIDER].values()), whole["lost"]), (written, 0))
        self.assertTrue(part["complete"] and part["lost"])
        self.assertEqual(part["events"] + part["lost"], whole["events"])
        self.assertIn(f"pipe lacks {part['lost']} events", steady.log)
