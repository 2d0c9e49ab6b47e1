"""`record` on running programs and their children, and `ps` and `list`."""

import json
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from harness import BUILD, RINGTRACE, ROOT, Case, forks_beside_a_flusher, freeze, needs_admin, needs_bpf, program
from served import ServedCase
from stateful import CAPTURE, DISABLE, ENABLE, StatefulCase

ATTACHED = program("attached")
OWN_PIDS = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def child_of(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


class AttachCase(Case):
    def launch(self, *wrapper, path=ATTACHED, **options):
        """A program that waits for orders."""
        target = self.start(*wrapper, path, stdin=subprocess.PIPE, **options)
        target.own_pid = int(target.stdout.readline())
        return target

    def order(self, target, line):
        print(line, file=target.stdin, flush=True)
        return int(target.stdout.readline())

    def attach(self, target, *flags, pid=None, sets=1, **options):
        recorder = self.start(RINGTRACE, "record", "-F", 0, "-p", pid or target.pid, *flags,
                              **options)
        self.wait_until(lambda: recorder.poll() is not None or self.order(target, "sets") == sets
                        and self.order(target, "on"))
        return recorder

    def detach(self, recorder):
        recorder.send_signal(signal.SIGINT)
        return self.finish(recorder).stderr

    def steps(self, path=None, key="pid"):
        """{pid: how many}, of a trace that is finished and has lost nothing."""
        info = self.info(path)
        self.assertEqual((info["complete"], info["lost"]), (True, 0))
        return Counter(row[key] for row in self.dump(path, "Attached"))

    def beacons(self):
        return [path for path in self.dir.glob("ringtrace-recorder-*") if path.is_socket()]


class Attaching(AttachCase):
    def test_events_flow_only_meanwhile_and_nothing_is_left(self):
        target = self.launch()
        descriptors = os.listdir(f"/proc/{target.pid}/fd")
        for count in 100, 200:
            self.order(target, "emit 7")
            recorder = self.attach(target)
            self.order(target, f"emit {count}")
            self.assertNotIn("warning", self.detach(recorder))
            self.assertEqual(self.steps(), {target.pid: count})
            self.assertEqual((self.order(target, "on"), self.order(target, "sets")), (0, 0))
        self.assertEqual(os.listdir(f"/proc/{target.pid}/fd"), descriptors)
        self.assertEqual(self.beacons(), [])

    def test_a_program_that_waits_for_a_tool_is_resumed(self):
        target = self.start(ATTACHED, "emit", 9, env={"DOTNET_DefaultDiagnosticPortSuspend": 1})
        listening = rf"00010000 .* {self.dir}/dotnet-diagnostic-{target.pid}-"
        self.wait_until(lambda: re.search(listening, Path("/proc/net/unix").read_text(errors="replace")))
        self.ringtrace("record", "-F", 0, "-p", target.pid)
        self.finish(target)
        self.assertEqual(self.steps(), {target.pid: 9})

    def test_a_provider_that_gave_nothing_is_named(self):
        said = self.ringtrace("record", "-F", 0, "--exceptions", "--providers", "attach*,Atached:0x1",
                              ATTACHED, "emit", 1).stderr
        self.assertEqual(re.findall("no event of '(.*)' was", said), ["Atached"])

    def test_events_outlive_a_crash(self):
        for number in signal.SIGABRT, signal.SIGKILL:
            target = self.launch()
            recorder = self.attach(target)
            self.order(target, "emit 5000")
            target.send_signal(number)
            self.finish(recorder)
            self.assertEqual(self.steps(), {target.pid: 5000})

    @needs_bpf
    def test_samples_and_events_are_one_trace(self):
        target = self.launch()
        recorder = self.attach(target, "-F", 999, "--on-full", "wait:60s")
        self.order(target, "emit 2000000")
        self.detach(recorder)
        info = self.info()
        self.assertEqual(info["providers"]["Attached"], {"step": 2000000})
        self.assertGreater(info["samples"], 0)

    def test_two_recorders_each_get_what_they_asked_for(self):
        target = self.launch()
        first = self.attach(target, "--providers", "Attached:0x1")
        second = self.attach(target, "-o", "second.nettrace", sets=2)
        # The program answers only once it is done with the second one's rings.
        self.ringtrace("list", "-p", target.pid)
        self.order(target, "emit 10")
        self.detach(first)
        self.order(target, "emit 5")
        self.detach(second)
        self.assertEqual(self.steps(), {target.pid: 10})
        self.assertEqual(self.steps(self.dir / "second.nettrace"), {target.pid: 15})

    @needs_admin
    def test_it_needs_no_privilege_and_says_what_it_could_not_get(self):
        for file in RINGTRACE, ATTACHED, *BUILD.glob("libringtrace*.so*"):
            shutil.copy(file, self.dir)
        self.dir.chmod(0o777)
        options = {"env": {"LD_LIBRARY_PATH": self.dir, "RINGTRACE_DISABLE": "perf"}, **NOBODY}
        target = self.launch(path="./attached", **options)
        recorder = self.start("./ringtrace", "record", "-p", target.pid, **options)
        self.wait_until(lambda: self.order(target, "on"))
        self.order(target, "emit 9")
        self.assertRegex(self.detach(recorder), "(?s)no CPU samples: .*events alone")
        self.assertEqual(self.steps(), {target.pid: 9})
        refused = self.call("./ringtrace", "list", "-p", self.launch().pid, status=1, **options)
        self.assertIn("run as its user", refused.stderr)

    def test_a_dead_recorder_is_not_waited_for_and_its_session_is_freed(self):
        target = self.launch()
        recorder = self.attach(target, "--on-full", "wait:1h", "--buffer-mb", 1)
        freeze(recorder)
        print("emit 1000000", file=target.stdin, flush=True)
        self.assertFalse(select.select([target.stdout], [], [], 0.2)[0])
        recorder.kill()
        self.assertEqual(target.stdout.readline(), "1000000\n")
        self.wait_until(lambda: not self.order(target, "sets"))
        self.assertEqual(self.order(target, "on"), 0)
        self.assertEqual(len(self.beacons()), 1)
        self.detach(self.attach(target))
        self.assertEqual(list(self.dir.glob("ringtrace-recorder-*")), [])

    def test_a_command_without_a_server_notices_too(self):
        recorder = self.launch(RINGTRACE, "record", "-F", 0, env={"RINGTRACE_DIAGNOSTICS": 0})
        self.assertEqual(self.order(recorder, "on"), 1)
        recorder.kill()
        self.wait_until(lambda: not self.order(recorder, "sets"))

    def test_a_program_with_no_socket_is_an_error(self):
        target = self.launch(env={"RINGTRACE_DIAGNOSTICS": 0})
        for command, status in (("record", "-F", 0), 2), (("list",), 1):
            self.assertIn("no diagnostic socket",
                          self.ringtrace(*command, "-p", target.pid, status=status).stderr)
        self.assertFalse(self.trace.exists())

    def test_scribbles_neither_crash_nor_hang_it_nor_touch_another_process(self):
        script = """echo $$; for seed in $(seq 12); do "$0" scribble $seed || kill $$ & done
            wait; exec "$0" emit 50"""
        recorder = self.start(RINGTRACE, "record", "-F", 0, "--buffer-mb", 2, "sh", "-c",
                              script, ATTACHED)
        pid = int(self.finish(recorder).stdout)
        info = self.info()
        self.assertTrue(info["complete"])
        self.assertGreater(info["lost"], 0)
        self.assertEqual([row["fields"]["number"] for row in self.dump(provider="Attached")
                          if row["pid"] == pid], list(range(50)))


class Full(ServedCase):
    def test_a_program_that_takes_no_more_sessions_says_so(self):
        pid = self.serve().pid
        streams = [self.stream() for _ in range(12)]
        self.trace.write_text("Nettrace")
        record = "record", "-p", pid, "-d", "0.1s"
        why = "it has as many sessions as it can; stop another tool"
        self.assertIn(why, self.ringtrace(*record, "-F", 0, status=2).stderr)
        self.assertEqual(self.trace.read_text(), "Nettrace")
        self.assertIn("tick", self.ringtrace("list", "-p", pid).stdout)
        self.stop(streams[0])
        self.assertNotIn("warning", self.ringtrace(*record, "-F", 0).stderr)

    @needs_bpf
    def test_it_is_still_sampled(self):
        pid = self.serve().pid
        for _ in range(12):
            self.stream()
        self.assertIn(f"events of process {pid} are not recorded: it has as many sessions",
                      self.ringtrace("record", "-p", pid, "-d", "0.1s").stderr)


class Released(AttachCase):
    def record(self, lost):
        self.ringtrace("record", "-F", 0, "--providers", "Old", sys.executable,
                       ROOT / "tests/programs/released.py", lost)
        return self.info()["lost"]

    def test_a_program_with_the_first_version_linked_in_is_recorded(self):
        self.assertEqual(self.record(lost=3), 3)
        self.assertEqual([(row["event"], row["fields"]) for row in self.dump(provider="Old")],
                         [("step", {"number": 42})])

    def test_it_cannot_claim_more_losses_than_it_had_time_for(self):
        began = time.monotonic_ns()
        self.assertIn(self.record(lost=10**9), range(1, time.monotonic_ns() - began))


class State(StatefulCase):
    def test_it_is_written_at_both_ends_and_on_demand(self):
        self.launch()
        recorder = self.start(RINGTRACE, "record", "-F", 0, "-p", self.guest.pid)
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size and
                        len(self.commands()) == 2)
        self.ringtrace("capture", "-p", self.guest.pid, "test-*")
        self.wait_until(lambda: len(self.commands()) == 3)
        recorder.terminate()
        self.finish(recorder)
        self.assertEqual(self.commands(), [ENABLE, CAPTURE, CAPTURE, CAPTURE, DISABLE])


class Children(AttachCase):
    @forks_beside_a_flusher
    def test_forks_and_execs_are_followed_from_their_first_event(self):
        target = self.launch()
        recorder = self.attach(target)
        forked = self.order(target, "fork 10")
        self.order(target, f"run {ATTACHED} emit 20; true")
        self.order(target, f"exec exec {ATTACHED}")
        self.order(target, "emit 30")
        starved = self.order(target, "starve 40")
        self.detach(recorder)
        steps = self.steps()
        self.assertEqual([steps.pop(pid) for pid in (forked, target.pid, starved)], [10, 30, 40])
        self.assertEqual(list(steps.values()), [20])

    def test_those_that_exist_are_followed_and_strangers_are_not(self):
        shell = self.launch("sh", "-c", '"$0"; true')
        recorder = self.attach(shell)
        self.call(ATTACHED, "emit", 5)
        [beacon] = self.beacons()
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
            stranger.connect(str(beacon))
            stranger.send(struct.pack("QQ", 0, 0))
            self.assertEqual(stranger.recv(100), b"")
        self.order(shell, "emit 3")
        self.detach(recorder)
        self.assertEqual(self.steps(), {shell.own_pid: 3})

    @needs_admin
    def test_another_user_s_recorder_is_not_trusted(self):
        def listen():
            impostor.bind(str(self.dir / "ringtrace-recorder-0-1"))
            impostor.listen()

        self.dir.chmod(0o1777)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as impostor:
            self.call("true", preexec_fn=listen, **NOBODY)
            self.call(ATTACHED, "emit", 1)
            with impostor.accept()[0] as connection:
                self.assertEqual(connection.recv(100), b"")

    def test_an_exec_gives_the_rings_back(self):
        target = self.launch()
        recorder = self.attach(target)
        self.order(target, "emit 3")
        self.order(target, "exec echo 0; exec cat")
        # The bell and the notice stay.
        self.wait_until(
            lambda: Path(f"/proc/{recorder.pid}/maps").read_text().count("memfd:ringtrace") == 2)
        self.detach(recorder)
        self.assertEqual(self.steps(), {target.pid: 3})


@needs_admin
class Namespaces(AttachCase):
    HIDE = "sh", "-c", 'mount -t tmpfs none "$TMPDIR" && exec "$@"', "-"

    def test_a_descendant_in_another_network_or_with_other_files(self):
        for wrapper in (("unshare", "--net"), ("unshare", "--mount", *self.HIDE),
                        ("env", "-u", "RINGTRACE_RECORDER")):
            with self.subTest(wrapper):
                self.ringtrace("record", "-F", 0, *wrapper, ATTACHED, "emit", 6)
                self.assertEqual(list(self.steps().values()), [6])

    def test_a_descendant_that_can_reach_nothing_is_sought_out(self):
        recorder = self.launch(RINGTRACE, "record", "-F", 0, "unshare", "--net", "--mount",
                               *self.HIDE)
        self.wait_until(lambda: self.order(recorder, "on"))
        self.order(recorder, "emit 6")
        self.finish(recorder)
        self.assertEqual(self.steps(), {recorder.own_pid: 6})

    def test_two_that_are_pid_1_and_share_a_folder(self):
        targets = [self.launch(*OWN_PIDS) for _ in range(2)]
        self.assertEqual(len(list(self.dir.glob("dotnet-diagnostic-1-*"))), 2)
        for chosen, count in zip(targets, (10, 20)):
            recorder = self.attach(chosen, pid=child_of(chosen.pid))
            self.order(targets[0], "emit 10")
            self.order(targets[1], "emit 20")
            self.assertNotIn("warning", self.detach(recorder))
            self.assertEqual(self.steps(), {child_of(chosen.pid): count})
        for path in self.dir.glob("dotnet-diagnostic-1-*"):
            path.unlink()
        self.ringtrace("record", "-F", 0, "-p", child_of(targets[0].pid), status=2)

    @forks_beside_a_flusher
    def test_a_container_has_our_pids_and_tids(self):
        target = self.launch(*OWN_PIDS, "--net", *self.HIDE)
        pid = child_of(target.pid)
        self.assertIn("Attached", self.ringtrace("list", "-p", pid).stdout)
        recorder = self.attach(target, pid=pid)
        before = set(os.listdir(f"/proc/{pid}/task"))
        self.order(target, "emit 1")
        self.order(target, "thread 2")
        [thread] = set(os.listdir(f"/proc/{pid}/task")) - before
        self.order(target, "fork 3")
        self.order(target, f"run {ATTACHED} emit 4")
        self.detach(recorder)
        threads = self.steps(key="tid")
        self.assertEqual((threads.pop(pid), threads.pop(int(thread))), (1, 2))
        self.assertEqual(sorted(threads.values()), [3, 4])
        self.assertEqual(self.steps(), {pid: 3, **threads})

    def inside(self, init, *command, **options):
        return self.start("nsenter", "--target", child_of(init.pid), "--pid", "--mount", "--wd",
                          *command, **options)

    def test_all_takes_those_that_run_and_those_that_start(self):
        init = self.launch(*OWN_PIDS)
        recorder = self.inside(init, RINGTRACE, "record", "-a", "-F", 0)
        self.wait_until(lambda: self.order(init, "on"))
        self.order(init, "emit 2")
        self.finish(self.inside(init, ATTACHED, "emit", 3))
        self.call(ATTACHED, "emit", 4)
        os.kill(child_of(recorder.pid), signal.SIGINT)
        self.finish(recorder)
        self.assertEqual(sorted(self.steps().values()), [2, 3])

    def test_a_cgroup_takes_those_that_run_and_those_that_start(self):
        def enter():
            (group / "cgroup.procs").write_text("0")

        group = self.new_cgroup()
        member = self.launch(preexec_fn=enter)
        recorder = self.start(RINGTRACE, "record", "--cgroup", group, "-F", 0)
        self.wait_until(lambda: self.order(member, "on"))
        self.order(member, "emit 2")
        self.call(ATTACHED, "emit", 3, preexec_fn=enter)
        self.call(ATTACHED, "emit", 4)
        self.detach(recorder)
        self.assertEqual(sorted(self.steps().values()), [2, 3])

    def test_ps_lists_the_living_wherever_they_listen(self):
        def ps(*flags):
            return self.finish(self.inside(init, RINGTRACE, "ps", *flags)).stdout

        init = self.launch(*OWN_PIDS)
        (self.dir / "other").mkdir()
        self.order(init, f"run {ATTACHED} abort 0")
        self.assertEqual(len(list(self.dir.glob("dotnet-diagnostic-*"))), 2)
        nested = self.inside(init, *OWN_PIDS, "--net", *self.HIDE, "bash", "-c",
                             'exec -a "a\033b" "$0"', ATTACHED,
                             stdin=subprocess.PIPE, env={"TMPDIR": self.dir / "other"})
        self.assertEqual(nested.stdout.readline(), "1\n")
        first, second = json.loads(ps("--json"))
        version = self.ringtrace("--version").stdout.split()[1]
        self.assertEqual((first["pid"], first["runtime"], first["version"], first["command"]),
                         (1, "ringtrace", version, str(ATTACHED)))
        self.assertGreater(second["pid"], 1)
        self.assertEqual(second["command"], "a\033b")
        self.assertIn("/other/dotnet-diagnostic-1-", second["socket"])
        self.assertRegex(ps(),
                         rf"PID .*\n +1  ringtrace .*attached\n +{second['pid']}  [^\033]*\n$")


class Listing(AttachCase):
    def test_events_are_listed_while_they_are_off(self):
        pid = self.launch().pid
        providers = json.loads(self.ringtrace("list", "--json", "-p", pid).stdout)
        self.assertEqual(providers["Attached"], [
            {"name": "step", "id": 1, "level": 4, "keywords": "0x1",
             "fields": [{"name": "number", "type": "u64"}]},
            {"name": "note", "id": 2, "level": 5, "keywords": "0x6",
             "fields": [{"name": "text", "type": "str"}, {"name": "values", "type": "u32[]"}]}])
        self.assertRegex(self.ringtrace("list", "-p", pid).stdout,
                         r"Attached\n.*\n +2 +verbose +0x6 +note\(str text, u32\[\] values\)\n")

    def test_a_list_longer_than_one_reply(self):
        providers = json.loads(self.ringtrace("list", "--json", "-p", self.launch().pid).stdout)
        self.assertEqual([event["id"] for event in providers["Wordiness-" * 1000]],
                         list(range(1, 8)))

    def test_wrong_calls(self):
        for arguments, status, words in [
                (("list",), 2, "-p PID"), (("list", "-p", "x"), 2, "'x'"),
                (("list", "-p", 2**31 - 1), 1, "no process"), (("ps", "x"), 2, "unexpected"),
                (("capture", "-p", self.launch().pid), 1, "start one first")]:
            self.assertIn(words, self.ringtrace(*arguments, status=status).stderr)
