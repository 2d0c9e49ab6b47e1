"""Living in someone's process: forks, signals, descriptors, unloading, exit."""

import errno
import platform
import re
import resource
import socket
import subprocess
import unittest
from pathlib import Path

from harness import (BUILD, RINGTRACE, SANITIZED, Case, allows, forks_beside_a_flusher, heavy,
                     needs_admin, program)

UFFD_USER_MODE_ONLY, NO_SUCH_FLAG = 1, 2


class Guest(Case):
    def guest(self, scenario, **variables):
        return self.call(program("guest"), scenario,
                         env={"RINGTRACE_OUTPUT": "trace.nettrace", **variables}).stdout

    def notes(self, path=None):
        return [row["fields"]["text"] for row in self.dump(path) if row["event"] == "note"]

    def test_errno_signals_and_descriptors_are_left_alone(self):
        self.assertEqual(self.guest("manners"), "")
        self.assertEqual(self.info()["providers"], {"Test-Guest": {"tick": 1, "note": 1}})
        self.assertEqual((self.dir / "own").read_bytes(), b"")

    @unittest.skipUnless(allows(323, 282, UFFD_USER_MODE_ONLY | NO_SUCH_FLAG), "needs userfaultfd")
    def test_a_writer_in_a_page_fault_outlives_its_session(self):
        _, *places = self.call(program("faulting")).stdout.split()
        self.assertEqual(places, places[:1] * 3)

    @forks_beside_a_flusher
    def test_a_thousand_forks_under_writers(self):
        written = int(self.guest("forks"))
        info = self.info()
        self.assertEqual((info["events"], info["lost"], info["complete"]), (written, 0, True))
        children = list(self.dir.glob("trace.*.nettrace"))
        self.assertEqual(len(children), 20)
        for path in children:
            pid = int(path.name.split(".")[1])
            self.assertEqual([(row["pid"], row["tid"], row["fields"]["who"])
                              for row in self.dump(path)], [(pid, pid, pid)])

    @forks_beside_a_flusher
    def test_a_daemon_goes_on_tracing(self):
        pid = int(self.guest("daemonize"))
        self.assertEqual(self.notes(), ["parent"])
        self.assertEqual(self.notes(f"trace.{pid}.nettrace"), ["daemon"])
        self.assertEqual(len(list(self.dir.iterdir())), 2)

    @forks_beside_a_flusher
    def test_children_can_be_left_silent_and_threadless(self):
        self.assertEqual(self.guest("silent_child", RINGTRACE_FOLLOW_FORK="0"), "")

    @forks_beside_a_flusher
    def test_a_child_with_nowhere_to_write_is_reported(self):
        self.assertIn("write to a file to follow forks",
                      self.guest("silent_child", RINGTRACE_OUTPUT="/dev/null", RINGTRACE_DIAGNOSTICS=0))

    def test_the_process_ends_when_its_own_threads_have(self):
        self.assertEqual(self.guest("main_leaves"), "buffered\n")
        self.assertEqual(self.notes(), ["outlived main"])
        self.assertTrue(self.info()["complete"])

    def test_exit_handlers_and_destructors_can_emit(self):
        self.guest("late")
        self.assertEqual(self.notes(), ["exit handler", "destructor"])

    @forks_beside_a_flusher
    def test_the_log_callback_is_not_called_in_a_fork_or_after_its_end(self):
        self.assertEqual(self.guest("careful_logger", RINGTRACE_OUTPUT="/dev/null").count("\n"), 1)
        result = self.call(program("guest"), "careful_logger", env={"RINGTRACE_OUTPUT": self.trace},
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)))
        self.assertIn("File too large", result.stdout)

    def test_exit_from_a_handler_that_interrupted_malloc(self):
        by_constructor = {"LD_PRELOAD": program("plugins/plugin.so"), "PLUGIN_EARLY": 1}
        for variables in [{}, by_constructor] * 5:
            # The leak check needs the allocator's locks itself.
            self.guest("exit_inside_malloc", **variables,
                       ASAN_OPTIONS="detect_leaks=0:verify_asan_link_order=0")
            self.assertEqual((self.notes(), self.info()["complete"]), (["before"], True))

    def test_a_flush_saves_the_last_events_before_a_sudden_end(self):
        self.guest("flush_and_vanish", RINGTRACE_RING_DIR="rings")  # so that no finisher helps
        self.assertEqual((self.notes(), self.info()["complete"]), (["last words"], False))

    def test_the_child_of_a_bare_clone_leaves_the_session_alone(self):
        self.guest("bare_child", ASAN_OPTIONS="detect_leaks=0")
        self.assertEqual((self.notes(), self.info()["complete"]), (["child", "parent"], True))

    @forks_beside_a_flusher
    def test_what_a_child_cannot_write_is_lost_in_its_parents_trace(self):
        (self.dir / "folder").mkdir()
        self.guest("child_without_a_file", RINGTRACE_OUTPUT="folder/trace")
        self.assertEqual(self.info("moved/trace")["lost"], 1000)

    def test_a_shared_descriptor_table_never_harms_the_programs_files(self):
        self.call(program("deny"), "close_range", errno.EPERM, program("guest"),
                  "take_our_descriptor", env={"RINGTRACE_OUTPUT": self.trace})
        self.assertEqual((self.dir / "own").read_text(), "mine")

    def test_the_recorder_lets_go_of_rings_that_were_shut_down(self):
        recorder = self.start(RINGTRACE, "record", "-F0", program("guest"), "many_lives",
                              stdin=subprocess.PIPE)
        self.assertEqual(recorder.stdout.readline(), "done\n")
        maps = Path(f"/proc/{recorder.pid}/maps")

        def sizes():
            return {int(end, 16) - int(start, 16) for start, end in
                    re.findall(r"(?m)^(\w+)-(\w+) .*memfd:ringtrace", maps.read_text())}

        # Single pages are the recorder's own.
        self.wait_until(lambda: sizes() == {resource.getpagesize()})
        self.finish(recorder)
        self.assertEqual(self.info()["providers"]["Test-Guest"], {"tick": 50})

    @needs_admin
    def test_a_counter_that_loses_the_kernels_trust_is_dropped(self):
        source = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
        (self.dir / "mock").write_text({"x86_64": "tsc"}.get(platform.machine(), "arch_sys_counter"))
        guest = self.start("unshare", "--mount", "sh", "-c", f'mount --bind mock {source} && exec "$@"',
                           "sh", program("guest"), "echo", stdin=subprocess.PIPE,
                           env={"RINGTRACE_OUTPUT": self.trace})
        print("before", file=guest.stdin, flush=True)
        self.assertEqual(guest.stdout.readline(), "on\n")
        (self.dir / "mock").write_text("hpet")
        self.assertIn("no longer trusts the counter", guest.stdout.readline())
        guest.communicate("after\n")
        self.assertEqual(self.notes(), ["before\n", "after\n"])

    def test_sessions_each_take_their_own_events(self):
        self.assertIn("16 sessions are running", self.guest("many_sessions"))
        counts = [self.info(f"{n}.nettrace")["providers"].get("Test-Guest") for n in range(17)]
        kinds = [{"tick": 2, "note": 1}, {"tick": 2}, {"note": 1}, None]
        self.assertEqual(counts, [{"tick": 1, "note": 1}, *(kinds * 4)[1:], {"tick": 1}])

    def test_sessions_stop_under_running_writers(self):
        for disabled in ("", "rseq"):
            self.guest("restarts", RINGTRACE_DISABLE=disabled)
            infos = [self.info(f"{n}.nettrace") for n in range(10)]
            self.assertTrue(all(info["complete"] for info in infos))
            for first, event in enumerate(["note", "tick"]):
                self.assertEqual({name for info in infos[first::2]
                                  for name in info["providers"].get("Test-Guest", {})}, {event})

    @heavy
    def test_short_threads_leave_memory_flat(self):
        early, late = map(int, self.guest("churn").split())
        info = self.info()
        self.assertEqual((info["events"], info["lost"]), (100000, 0))
        if not SANITIZED:  # which keeps what was freed
            self.assertLess(late - early, 2048)

    def test_a_duration_ends_the_session_and_not_the_program(self):
        guest = self.start(program("guest"), "echo", stdin=subprocess.PIPE, env={
            "RINGTRACE_OUTPUT": self.trace, "RINGTRACE_DURATION": "100ms"})
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size
                        and self.info()["complete"])
        self.assertEqual(guest.communicate("late\n")[0], "off\n")

    def host(self, plugin, rounds, **variables):
        self.call(program("plugin_host"), BUILD / "tests/programs/plugins" / plugin, rounds,
                  env={"RINGTRACE_OUTPUT": self.trace, **variables})
        info = self.info()
        self.assertEqual((info["lost"], info["complete"]), (0, True))
        return info

    def test_a_plugin_comes_and_goes_and_emits_from_inside_malloc(self):
        self.assertEqual(self.host("plugin.so", 5)["providers"],
                         {"Test-Guest": {"tick": 10, "note": 10, "clash": 10}})
        self.assertEqual(self.notes(), ["plugin"] * 10)

    def test_a_plugin_takes_the_static_library_with_it(self):
        self.assertEqual(self.host("plugin-static.so", 5)["events"], 6)

    def test_a_plugin_that_may_be_looking_up_a_host_stays(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            output = f"tcp://localhost:{server.getsockname()[1]}"
            said = self.call(program("plugin_host"), program("plugins/plugin-static.so"), 1, status=1,
                             env={"RINGTRACE_OUTPUT": output}).stderr
        self.assertIn("still loaded", said)

    @forks_beside_a_flusher
    def test_forks_before_the_first_session(self):
        self.call(program("early"), env={"RINGTRACE_OUTPUT": self.trace})
        (row,) = self.dump(provider="Early")
        self.assertEqual(row["tid"], row["pid"])

    def test_another_library_can_have_rseq(self):
        for when in ("before", "after"):
            info = self.host("plugin.so", 2, OWN_RSEQ=when, GLIBC_TUNABLES="glibc.pthread.rseq=0")
            self.assertEqual(info["events"], 12)
            self.assertIn("atomic: glibc has not registered", info["header"]["ringtrace.Rings"])
