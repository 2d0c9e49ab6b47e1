"""Where convert writes, and what long readings show and use."""

import os
import pty
import resource
import select
import signal
import struct
import subprocess

from harness import RINGTRACE, Case, plain_only
from nettrace import EVENT, SEQUENCE_POINT, START, Trace, varuint


def one_sample():
    trace = Trace()
    trace.sample(0x1000)
    return trace


def many_events(blocks):
    """Yields a trace's parts. Each block has 20,000 events and a sequence point."""
    trace = Trace()
    trace.event("P", "e", b"\7", [("n", 6)], time=0)
    thread = trace.thread(10, 11)
    yield trace.data
    for block in range(blocks):
        ticks, trace.data = START + 20_000 * block + 1, b""
        trace.block(EVENT, struct.pack("<HHQQ", 20, 1, ticks, ticks + 19_999) + b"\x87"
                    + varuint(1, 20_000 * block + 1, thread, 0, thread, ticks, 1) + b"\7"
                    + b"\0\1\7" * 19_999)
        trace.block(SEQUENCE_POINT, struct.pack("<QII", ticks + 19_999, 0, 0))
        yield trace.data
    yield bytes(4)


class Output(Case):
    def setUp(self):
        super().setUp()
        self.trace.write_bytes(one_sample().end())
        self.out = self.dir / "out.folded"

    def terminal(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        return ours, theirs

    def assert_left_alone(self):
        self.assertEqual(self.out.read_text(), "earlier")
        self.assertEqual(sorted(self.dir.iterdir()), [self.out, self.trace])

    def test_the_format_follows_from_the_ending(self):
        for name, format in {"a.HTML": "html", "a.folded": "folded", "a.pb.gz": "pprof",
                             "a.speedscope.json": "speedscope", "a.chrome.json": "chrome",
                             "a.nettrace": "nettrace"}.items():
            self.ringtrace("convert", self.trace, "-o", name)
            self.assertEqual((self.dir / name).read_bytes(), self.ringtrace(
                "convert", self.trace, "-f", format, text=False).stdout)
        self.assertIn("speedscope or --format chrome",
                      self.ringtrace("convert", self.trace, "-o", "a.json", status=2).stderr)

    def test_only_text_goes_to_a_terminal(self):
        ours, theirs = self.terminal()
        for format in "html", "pprof", "nettrace", "nettrace4":
            self.assertIn("not for a terminal", self.ringtrace(
                "convert", self.trace, "-f", format, stdout=theirs, status=2).stderr)
        self.ringtrace("convert", self.trace, "-f", "folded", stdout=theirs)
        self.assertRegex(os.read(ours, 99), rb"\Apid 10;0x1000 1")

    def test_a_failed_write_leaves_the_earlier_file(self):
        self.out.write_text("earlier")
        self.assertIn("File too large", self.ringtrace(
            "convert", self.trace, "-o", self.out, status=1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))).stderr)
        self.assert_left_alone()

    def test_an_interruption_leaves_the_earlier_file(self):
        self.out.write_text("earlier")
        convert = self.start(RINGTRACE, "convert", "-", "-o", self.out, stdin=subprocess.PIPE)
        os.write(convert.stdin.fileno(), one_sample().data)
        self.wait_until(lambda: any(self.dir.glob(".ringtrace-*")))
        convert.terminate()
        self.assertEqual(convert.wait(), -signal.SIGTERM)
        self.assert_left_alone()

    def test_a_replaced_file_keeps_its_link_and_mode(self):
        self.ringtrace("convert", self.trace, "-o", self.out, umask=0o027)
        self.assertEqual(self.out.stat().st_mode & 0o777, 0o600)
        self.out.write_text("earlier")
        self.out.chmod(0o640)
        (self.dir / "link.folded").symlink_to(self.out)
        self.ringtrace("convert", self.trace, "-o", "link.folded")
        self.assertEqual((self.out.read_text(), self.out.stat().st_mode & 0o777),
                         ("pid 10;0x1000 1\n", 0o640))

    def test_progress_shows_on_a_terminal_and_is_erased(self):
        self.trace.write_bytes(b"".join(many_events(10)))
        ours, theirs = self.terminal()
        converts = []
        for stderr in subprocess.PIPE, theirs:
            converts.append(self.start(RINGTRACE, "convert", self.trace, "-f", "chrome",
                                       env={"TERM": "xterm"}, stderr=stderr))
            os.read(converts[-1].stdout.fileno(), 1)
        piped, drawing = converts
        # Their outputs hold both back until progress is due; the first has then waited longer.
        while not select.select([ours], [], [], 0.005)[0]:
            self.assertTrue(os.read(drawing.stdout.fileno(), 1 << 16), "it ended without progress")
        self.finish(drawing)
        os.write(theirs, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += os.read(ours, 4096)
        self.assertRegex(shown, rb"\A(\rreading: \d+% of [\d.]+ KB\x1b\[K)+\r\x1b\[Kend\Z")
        self.assertEqual(self.finish(piped).stderr, "")

    @plain_only("ASan keeps what is freed")
    def test_info_and_dump_use_no_more_memory_on_a_longer_trace(self):
        for command in "info", "dump":
            reader = self.start(RINGTRACE, command, "-", stdin=subprocess.PIPE,
                                stdout=subprocess.DEVNULL, text=False)
            peaks = []
            for number, part in enumerate(many_events(200)):
                reader.stdin.write(part)
                if number in (40, 200):
                    with open(f"/proc/{reader.pid}/status") as status:
                        peaks.append(int(status.read().split("VmHWM:")[1].split()[0]))
            self.assertEqual(self.finish(reader).stderr, b"")
            self.assertLess(peaks[1] - peaks[0], 1024, command)
