"""The live views. tmux is the terminal: a real pty, and a screen that can be read."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import RINGTRACE, Case, needs_bpf, program

needs_tmux = unittest.skipUnless(shutil.which("tmux"), "needs tmux")
ROW = r"(?m)^ *[\d.]+% +[\d.]+% +[\d,]+  hot +"


class Live(Case):
    def start_hot(self, *flags):
        """A program that is busy for a fifth of the time, once its input is closed."""
        hot = self.start(program("hot"), "-w", "-m", 600_000, "-s", 80, *flags, stdin=subprocess.PIPE)
        self.assertEqual(hot.stdout.readline(), "ready\n")
        return hot

    def tmux(self, *command):
        return self.call("tmux", "-S", "tmux", "-f", "/dev/null", *command,
                         env={"SHELL": "/bin/sh", "TMUX": ""}).stdout

    def open_top(self, *flags):
        top = shlex.join(map(str, [RINGTRACE, "top", "-i", "200ms", *flags]))
        self.tmux("new-session", "-d", "-x", 100, "-y", 30,
                  f'trap : INT; before=$(stty -g); {top}; status=$?; '
                  '[ "$(stty -g)" = "$before" ] && echo "restored, exit $status"; read end')
        self.addCleanup(self.tmux, "kill-server")

    def see(self, pattern):
        screen = ""

        def matches():
            nonlocal screen
            screen = self.tmux("capture-pane", "-p")
            return re.search(pattern, screen)

        try:
            self.wait_until(matches)
        except AssertionError:
            self.fail(f"{pattern} is not in:\n{screen}")
        return screen

    @needs_tmux
    @needs_bpf
    def test_top_on_a_terminal(self):
        hot = self.start_hot("-e")
        self.open_top("-p", hot.pid)
        self.see(rf"hot \(pid {hot.pid}\)(?s:.*)No CPU samples")
        hot.stdin.close()
        self.see(r"Function\n *[\d.]+% +[\d.]+% +\d+  hot +hot_three\n")
        self.see(r"(?m)^ +[1-9]\d* +[\d,]+  Test-Hot/enter$")
        self.tmux("send-keys", "t", "a", " ")
        paused = self.see(r"from 0.0 s(?s:.*)sort by self   a last interval   space resume")
        self.assertRegex(paused, r"Function\n *0.0% ")
        self.tmux("resize-window", "-x", 30, "-y", 12)
        self.see(r"\A(.*\n){11} q quit")
        self.tmux("resize-window", "-x", 100, "-y", 40)
        self.tmux("send-keys", "q")
        self.assertRegex(self.see("restored, exit 0"), ROW + "call")
        self.assertIsNone(hot.poll())

    def check_ending(self, end):
        hot = self.start_hot()
        self.open_top("-p", hot.pid)
        self.see("q quit")
        end(hot)
        self.see("restored, exit 0")

    @needs_tmux
    @needs_bpf
    def test_top_gives_the_terminal_back_at_ctrl_c(self):
        self.check_ending(lambda hot: self.tmux("send-keys", "C-c"))

    @needs_tmux
    @needs_bpf
    def test_top_ends_with_its_process(self):
        self.check_ending(lambda hot: hot.kill())

    @needs_bpf
    def test_top_in_a_pipe_is_plain_text_and_leaves_nothing_running(self):
        hot = self.start_hot()
        hot.stdin.close()
        for number, status in (signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL):
            top = self.start(RINGTRACE, "top", "-p", hot.pid, "-i", "0.2")
            line = next(line for line in top.stdout if "hot_three" in line)
            self.assertRegex(line, ROW + "hot_three$")
            recorder = Path(f"/proc/{top.pid}/task/{top.pid}/children").read_text().split()[0]
            top.send_signal(number)
            self.assertNotIn("\x1b", self.finish(top, status).stdout)
            self.wait_until(lambda: not is_running(recorder))
        self.assertIsNone(hot.poll())

    def test_top_explains_wrong_calls(self):
        gone = self.start("true")
        self.finish(gone)
        for flags, status, message in [
                ([], 2, "needs one process"), (["-p", "shop"], 2, "process id"),
                (["-p", gone.pid, "-i", "1ms"], 2, "from 100ms"), (["-p", gone.pid], 1, "no process")]:
            result = self.ringtrace("top", *flags, status=status)
            self.assertRegex(result.stderr, rf"\Aringtrace: .*{message}.*\n\Z")

    def test_dump_shows_a_recording_as_it_happens(self):
        record = self.start(RINGTRACE, "record", "-F", 0, "-o", "-", program("recorded"), 3, "serve")
        dump = self.start(RINGTRACE, "dump", "--json", "--providers", "Recorded", "-",
                          stdin=record.stdout)
        self.assertEqual([json.loads(dump.stdout.readline())["fields"] for _ in range(3)],
                         [{"number": number} for number in range(3)])
        self.pass_fallback_notice(record)
        self.assertRegex(record.stderr.readline(), "^ready")
        record.terminate()
        self.assertIn("signalled", self.finish(dump).stdout)


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
