"""The diagnostic server: its commands, its ports, and clients that behave badly."""

import contextlib
import errno
import os
import platform
import random
import re
import select
import shutil
import signal
import socket
import stat
import struct
import subprocess
import time
from pathlib import Path

from harness import BUILD, SANITIZED, UNSHARE, forks_beside_a_flusher, needs_admin, plain_only, program
from served import (ACCESS_DENIED, BAD_ENCODING, GUEST, INFO, INFO2, INFO3, INVALID_ARGUMENT, MAGIC,
                    NOT_SUPPORTED, RESUME, SAMPLER, STOP, TOO_MANY_SESSIONS, UNKNOWN_COMMAND,
                    UNKNOWN_MAGIC, Refused, ServedCase, Stream, ask, collect, message, read_reply,
                    receive)

EACH = {"tick": 1, "note": 1, "placed": 1}
NOBODY = 65534
PLUGIN = program("plugins/plugin.so")
WITHOUT_PROC = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]


def strings(data):
    while data:
        end = 4 + 2 * struct.unpack_from("<I", data)[0]
        yield data[4:end].decode("utf-16-le")
        data = data[end:]


def waits_for_good(task):
    """Whether a thread is blocked in a system call that has no timeout, or one of over a year."""
    number, *arguments = (task / "syscall").read_text().split()
    calls = {"x86_64": {"202": "futex", "7": "poll"}, "aarch64": {"98": "futex", "73": "ppoll"}}
    call = calls[platform.machine()].get(number)
    if not call:
        return False
    timeout = int(arguments[3 if call == "futex" else 2], 16)
    if call == "poll":
        return bool(timeout & 1 << 31)
    if not timeout:
        return True
    with open(task / "mem", "rb", buffering=0) as memory:
        return struct.unpack("q", os.pread(memory.fileno(), 8, timeout))[0] > 365 * 86400


class ServerCase(ServedCase):
    def assert_refused(self, request, code):
        with self.assertRaises(Refused) as refusal:
            self.ask(request)
        self.assertEqual(refusal.exception.args, (code,), request)

    def traced(self, *provider, order="one_of_each", **options):
        """The counts of the events that a session takes."""
        stream = self.stream(*provider, **options)
        self.order(order)
        return self.stop(stream)["providers"].get(GUEST)

    def threads(self):
        names = {}
        for task in Path(f"/proc/{self.program.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                names[task] = (task / "comm").read_text().strip()
        return names

    def await_no_session(self):
        tasks = f"/proc/{self.program.pid}/task"
        self.wait_until(lambda: len(os.listdir(tasks)) == 4)

    def resident_mb(self):
        status = Path(f"/proc/{self.program.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


class Commands(ServerCase):
    def test_every_version_of_collect_tracing(self):
        self.serve()
        for version in range(1, 7):
            self.assertEqual(self.traced(version=version), EACH, version)
            self.assertEqual(self.order("enabled"), 0)
        # Under a seccomp filter that process 1 lacks, as `make hosts` has, no resolver is started.
        self.assertEqual([line for line in self.finish(self.program).stderr.splitlines()
                          if "seccomp" not in line], [])
        self.assertEqual(self.sockets(), [])

    def test_keywords_levels_and_event_filters(self):
        self.serve()
        self.assertEqual(self.traced(GUEST, 0x3), {"tick": 1, "note": 1})
        self.assertEqual(self.traced(GUEST, 0, 3), {"note": 1})
        self.assertEqual(self.traced("test-*", 2**64 - 1, 255, 'a=b,c;"d;"=e'), EACH)
        self.assertIsNone(self.traced("Other,Test-Guest"))
        self.assertEqual(self.traced(version=5, only=True, ids=[1, 3]), {"tick": 1, "placed": 1})
        self.assertEqual(self.traced(version=6, ids=[1, 3]), {"note": 1})
        self.assertIsNone(self.traced(version=5, only=True))

    def test_stacks_are_as_declared_unless_turned_off(self):
        self.serve()
        for options, expected in ({}, ["placed"]), ({"version": 3, "stacks": False}, []), (
                {"version": 4, "arguments": "stacks=1"}, list(EACH)):
            self.traced(**options)
            self.assertEqual([row["event"] for row in self.dump(provider=GUEST)
                              if "main" in row["stack"]], expected)

    def test_the_sampler_by_each_method(self):
        for disabled, method in ("bpf", "perf|timers"), ("bpf,perf", "timers"), ("", ""):
            self.serve(RINGTRACE_DISABLE=disabled)
            for arguments, hz in ("", "999"), ("Sample-Hz=500", "500"):
                stream = self.stream(SAMPLER, 0xF00000000000, 4, arguments).read()
                self.order("spin=60")
                header = self.stop(stream)["header"]
                self.assertRegex(header["ringtrace.Sampler"], f"^({method or 'bpf|perf|timers'})")
                self.assertEqual(header["ringtrace.SampleHz"], hz)
                self.assertTrue(any("main" in stack and "spin" in stack for stack in self.folded()))
            self.finish(self.program)

    @needs_admin
    def test_the_sampler_in_a_program_without_privileges(self):
        self.serve("setpriv", "--bounding-set=-all", "--inh-caps=-all")
        stream = self.stream(SAMPLER).read()
        self.order("spin=100")
        self.assertRegex(self.stop(stream)["header"]["ringtrace.Sampler"], "^(perf|timers)")
        self.assertTrue(any("spin" in stack for stack in self.folded()))

    def test_a_library_that_comes_later_joins_the_sessions_that_asked_for_it(self):
        self.serve(PLUGIN=PLUGIN)
        everything, keyword = self.stream(), self.stream(GUEST, 0x1)
        self.order("plugin")
        self.order("plugin")
        self.assertEqual(self.stop(everything)["providers"][GUEST], {"tick": 2, "note": 2, "clash": 2})
        self.assertEqual(self.stop(keyword)["providers"][GUEST], {"tick": 2, "clash": 2})

    def test_process_info(self):
        self.serve()
        machine = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
        version = self.ringtrace("--version").stdout.split()[-1]
        texts = [f"{program('served')} enabled", "Linux", machine, "served", version, f"linux-{machine}"]
        first, second, third = (self.ask(message(command)) for command in (INFO, INFO2, INFO3))
        self.assertEqual(third[:12], struct.pack("<IQ", 1, self.program.pid))
        self.assertNotEqual(third[12:28], bytes(16))
        for reply, count in (first, 3), (second, 5), (third[4:], 6):
            self.assertEqual(reply[:24], third[4:28])
            self.assertEqual(list(strings(reply[24:])), [text + "\0" for text in texts[:count]])

    def test_what_cannot_be_served_gets_the_protocols_error(self):
        self.serve()
        for request, code in [
            (message(0x0101), UNKNOWN_COMMAND), (message(0x0402), UNKNOWN_COMMAND),
            (message(0x0208), UNKNOWN_COMMAND), (b"GET / HTTP/1.1\r\n", UNKNOWN_MAGIC),
            (MAGIC + struct.pack("<HBBH", 19, 4, 0, 0), BAD_ENCODING), (message(STOP), BAD_ENCODING),
            (collect(format=0), NOT_SUPPORTED), (collect(version=5, kind=1), NOT_SUPPORTED),
            (collect(version=6, block=2), BAD_ENCODING), (collect(mb=0), INVALID_ARGUMENT),
            (collect(""), INVALID_ARGUMENT), (collect(SAMPLER, 0, 4, "sample-hz=x"), INVALID_ARGUMENT),
            (message(0x0202, struct.pack("<III", 1, 1, 0)), INVALID_ARGUMENT),
            (message(0x0202, struct.pack("<III", 1, 1, 2**32 - 1)), BAD_ENCODING),
        ]:
            self.assert_refused(request, code)
        self.assertIn("give NetTrace as the format", self.finish(self.program).stderr)

    def test_twelve_clients_each_with_its_own_events(self):
        self.serve()
        streams = [self.stream(GUEST, 1 << n % 2) for n in range(12)]
        self.assert_refused(collect(), TOO_MANY_SESSIONS)
        self.assertIn("12 sessions of clients are running", self.program.stderr.readline())
        own = struct.pack("<Q", self.order("own_session"))
        self.assertEqual(self.ask(message(STOP, own)), own)
        self.order("one_of_each")
        self.assertEqual([self.stop(stream)["providers"][GUEST] for stream in streams],
                         [{"tick": 1}, {"note": 1}] * 6)
        self.assertEqual(self.traced(), EACH)
        self.finish(self.program)
        self.assertEqual(self.info("own.nettrace")["providers"][GUEST], {name: 2 for name in EACH})

    def test_a_blocking_session_loses_nothing_in_a_small_buffer(self):
        for disabled in "", "io_uring":
            self.serve(RINGTRACE_DISABLE=disabled)
            stream = self.stream(version=6, block=1, mb=2).read()
            self.order("notes=10000")
            info = self.stop(stream)
            self.assertEqual((info["providers"][GUEST], info["lost"]), ({"note": 10000}, 0))
            self.finish(self.program)

    def test_thousands_of_sessions_under_running_writers(self):
        for disabled, rounds in ("", 500), ("rseq", 100):
            self.serve(RINGTRACE_DISABLE=disabled)
            self.order("writers=3")
            for _ in range(rounds):
                *stopped, dropped = (self.stream(GUEST, 0x3, mb=4) for _ in range(4))
                dropped.connection.close()
                for stream in stopped:
                    self.ask(message(STOP, stream.id))
                    stream.take_all()
                    stream.connection.close()
                    self.assertEqual((stream.data[:8], stream.data[-4:]), (b"Nettrace", bytes(4)))
            self.assertGreater(self.traced(GUEST, 0x1, order="ticks=5")["tick"], 4)
            self.finish(self.program)


class BadClients(ServerCase):
    def test_one_that_never_reads_costs_only_itself(self):
        self.serve()
        before = self.resident_mb()
        stalled, forgotten = self.stream(mb=4), self.stream(mb=4)
        reading = self.stream(version=6, block=1, mb=4).read()
        self.order("notes=20000")
        self.assertEqual(self.order("flush"), 0)
        if not SANITIZED:
            # Three ceilings, the threads, and a huge page where the kernel gives those unasked.
            self.assertLess(self.resident_mb() - before, 3 * 4 + 3 + 2)
        info = self.stop(reading)
        self.assertEqual((info["providers"][GUEST], info["lost"]), ({"note": 20000}, 0))
        self.assertEqual(self.ask(message(STOP, stalled.id)), stalled.id)
        self.assertIn("cut short: its reader has stalled", self.program.stderr.readline())
        self.finish(self.program)
        forgotten.save(self.trace)
        self.assertFalse(self.info()["complete"])

    def test_one_that_dawdles_is_cut_off_at_exit(self):
        self.serve()
        stream = self.stream()
        self.order("notes=15000")
        print("quit", file=self.program.stdin, flush=True)

        def has_ended():
            stream.data += stream.connection.recv(1 << 13)
            return self.program.poll() is not None

        self.wait_until(has_ended)
        stream.save(self.trace)
        self.assertEqual((self.program.returncode, self.info()["complete"]), (0, False))

    def test_one_that_pauses_is_told_what_it_lost(self):
        self.serve()
        stream = self.stream(mb=2)
        self.order("notes=20000")
        info = self.stop(stream.read())
        self.assertGreater(info["lost"], 0)
        self.assertEqual(info["providers"][GUEST]["note"] + info["lost"], 20000)

    def test_one_that_blocks_and_never_reads_holds_a_writer_only_to_the_deadline(self):
        self.serve()
        self.stream(version=6, block=1, mb=2)
        self.order("notes=20000")
        self.finish(self.program)

    def test_the_default_buffer_does_not_become_resident(self):
        self.serve()
        before = self.resident_mb()
        self.stream()
        for _ in range(150):
            self.order("notes=1000")
        self.assertLess(self.resident_mb() - before, 32 + max(32, 4 * os.cpu_count()) + 16)

    def test_one_that_vanishes_ends_its_session(self):
        self.serve()
        stream = self.stream()
        stream.connection.shutdown(socket.SHUT_WR)
        self.ask(message(INFO))
        self.assertEqual(self.order("enabled"), 1)
        stream.connection.close()
        self.await_no_session()
        self.assertEqual(self.order("enabled"), 0)

    def test_idle_ones_make_room_and_time_out(self):
        self.serve()
        stream = self.stream()
        idle = [self.connect() for _ in range(200)]
        idle[-1].sendall(collect()[:-1])
        self.assertEqual(self.traced(), EACH)
        self.assertEqual([connection.recv(1) for connection in idle], [b""] * 200)
        self.assertEqual(self.stop(stream)["providers"][GUEST], EACH)

    def test_a_command_may_come_a_byte_at_a_time(self):
        self.serve()
        slow = self.connect()
        for byte in message(INFO):
            slow.send(bytes([byte]))
            reply = self.ask(message(INFO))
        self.assertEqual(read_reply(slow), reply)

    def test_cut_and_spoiled_commands(self):
        self.serve()
        whole, dice = collect(version=6, arguments="a=b", ids=[1, 2]), random.Random(4)
        for size in range(20, len(whole)):
            self.assert_refused(message(0x0207, whole[20:size]), BAD_ENCODING)
        for _ in range(500):
            spoiled = bytearray(whole)
            for _ in range(dice.randint(1, 4)):
                spoiled[dice.randrange(14, len(whole))] = dice.choice([0, 1, 0x22, 0x2C, 0xD8, 0xFF])
            with self.connect() as connection:
                connection.sendall(spoiled)
                connection.shutdown(socket.SHUT_WR)
                connection.recv(1)
        self.await_no_session()
        self.assertEqual(self.traced(), EACH)
        self.finish(self.program)

    def test_descriptors_that_come_along_are_closed(self):
        self.serve()
        ours, theirs = socket.socketpair()
        with ours, theirs, self.connect() as connection:
            socket.send_fds(connection, [message(INFO)], [theirs.fileno()] * 9)
            theirs.close()
            ours.settimeout(60)
            self.assertEqual(ours.recv(1), b"")

    @needs_admin
    def test_another_user_is_refused_whatever_the_mode(self):
        self.serve()
        self.assertEqual(stat.S_IMODE(self.address.stat().st_mode) & 0o777, 0o600)
        self.dir.chmod(0o755)
        self.address.chmod(0o666)

        def connect_as_nobody():
            os.seteuid(NOBODY)
            try:
                return self.connect()
            finally:
                os.seteuid(0)

        with self.assertRaisesRegex(Refused, str(ACCESS_DENIED)):
            read_reply(connect_as_nobody())
        self.assertIn(f"user {NOBODY} may not trace", self.program.stderr.readline())
        self.assertEqual(self.order(f"become={NOBODY}"), 0)
        self.assertEqual(ask(connect_as_nobody(), message(INFO)), self.ask(message(INFO)))


class Manners(ServerCase):
    def test_no_thread_wakes_without_a_session(self):
        def switches():
            return [re.findall(r"ctxt_switches.*", (task / "status").read_text())
                    for task in self.threads()]

        def settled():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread ended
                before = switches()
                ours = [task for task, name in self.threads().items() if name != "served"]
                return all(map(waits_for_good, ours)) and before == switches()

        self.serve()
        stream = self.stream()
        self.assertFalse(settled())
        self.stop(stream)
        self.await_no_session()
        self.wait_until(settled)
        before = switches()
        self.call(program("served"))  # whose sweep looks at our socket
        self.wait_until(settled)
        self.assertEqual(switches(), before)

    def test_it_can_be_turned_off(self):
        self.serve(RINGTRACE_DIAGNOSTICS=" Off", DOTNET_DiagnosticPorts=self.dir / "port")
        self.assertEqual((self.sockets(), list(self.threads().values())), ([], ["served"]))

    def test_shutdown_ends_the_server_and_its_sessions_and_init_brings_it_back(self):
        self.serve()
        stream = self.stream()
        self.order("one_of_each")
        self.assertEqual((self.order("shut_down"), self.sockets()), (0, []))
        self.wait_until(lambda: len(os.listdir(f"/proc/{self.program.pid}/task")) == 1)
        stream.save(self.trace)
        self.assertEqual((self.info()["providers"][GUEST], self.info()["complete"]), (EACH, True))
        self.assertEqual((self.order("init"), self.traced()), (0, EACH))

    def test_shutdown_and_exit_race_with_a_sessions_start(self):
        for turn in range(40):
            self.serve(RINGTRACE_DISABLE="bpf")
            with self.connect() as connection:
                connection.sendall(collect(SAMPLER if turn % 4 < 2 else GUEST))
                for _ in range(turn // 4):  # each round trip lets the start get further
                    self.ask(message(INFO))
                self.program.communicate("shut_down\n" if turn % 2 else "", timeout=60)
            self.assertEqual((self.program.returncode, self.sockets()), (0, []))

    def test_a_static_copy_is_unloaded_while_a_client_asks_for_samples(self):
        static = program("plugins/plugin-static.so")
        nearby = {"LD_LIBRARY_PATH": BUILD}
        for plugin, variables, method in (
                (static, nearby, "bpf|perf|timers"),
                (static, {**nearby, "RINGTRACE_DISABLE": "bpf,perf"}, "timers"),
                (shutil.copy(static, self.dir), {}, "")):
            host = self.start(program("plugin_host"), plugin, 1, stdin=subprocess.PIPE,
                              env={"PLUGIN_LINGERS": 1, **variables})
            self.assertEqual(host.stdout.readline(), "unloading\n")
            stream = self.stream(SAMPLER, address=self.sockets()[0]).read()
            self.finish(host)
            stream.save(self.trace)
            info = self.info()
            self.assertTrue(info["complete"])
            self.assertRegex(info["header"]["ringtrace.Sampler"], f"^({method})")

    def test_a_slow_start_keeps_no_other_client_waiting(self):
        self.serve(PLUGIN=PLUGIN, PLUGIN_LINGERS=1)
        print("plugin", file=self.program.stdin, flush=True)
        self.assertEqual(self.program.stdout.readline(), "unloading\n")
        slow = self.connect()
        slow.sendall(collect(SAMPLER))
        self.ask(message(INFO))
        self.stop(self.stream(version=3, stacks=False))
        self.assertEqual(select.select([slow], [], [], 0)[0], [])
        self.assertEqual(self.order(""), 0)
        self.assertEqual(len(read_reply(slow)), 8)

    @forks_beside_a_flusher
    def test_fork_waits_while_the_profiler_loads(self):
        os.mkfifo(obstacle := self.dir / "libbpf.so.1")
        self.serve(RINGTRACE_DISABLE="bpf", LD_LIBRARY_PATH=self.dir)
        self.connect().sendall(collect(SAMPLER))
        with obstacle.open("w"):
            obstacle.unlink()
            patience_ends = time.monotonic() + 1
            print("child", file=self.program.stdin, flush=True)
            if select.select([self.program.stdout], [], [], 0.2)[0]:
                self.assertGreater(time.monotonic(), patience_ends)
        child = int(self.program.stdout.readline())
        self.addCleanup(os.kill, child, signal.SIGKILL)
        self.wait_until(lambda: self.sockets(child))
        [address] = self.sockets(child)
        info = self.stop(self.stream(SAMPLER, address=address).read(), address)
        self.assertRegex(info["header"]["ringtrace.Sampler"], "^(perf|timers)")

    def test_exit_finishes_the_streams(self):
        for ending in "quit", "leave":
            self.serve()
            stream, _ = self.stream(), self.stream(arguments="EventCounterIntervalSec=1")
            output = self.program.communicate(f"one_of_each\n{ending}\n", timeout=60)[0]
            self.assertEqual("buffered" in output, ending == "leave")
            stream.save(self.trace)
            self.assertEqual((self.info()["providers"][GUEST], self.info()["complete"]), (EACH, True))
            self.assertEqual((self.program.returncode, self.sockets()), (0, []))

    def test_the_process_ends_with_its_last_thread(self):
        self.assertEqual(self.call(program("served"), "leave").stdout, "buffered\n")
        self.assertEqual(self.sockets(), [])

    @plain_only("ASan needs /proc itself")
    @needs_admin
    def test_the_process_ends_with_its_last_thread_without_proc(self):
        self.serve(*WITHOUT_PROC)
        self.stream()
        output = self.program.communicate("leave\n", timeout=60)[0]
        self.assertEqual((output, self.sockets()), ("buffered\n", []))

    def test_there_is_no_socket_that_the_program_could_close(self):
        self.serve(program("deny"), "close_range", errno.EPERM, program("deny"), "unshare", errno.EPERM)
        self.assertEqual(self.sockets(), [])
        self.assertIn("close_range and unshare are refused", self.finish(self.program).stderr)

    def test_the_program_has_none_of_its_descriptors(self):
        denied = [program("deny"), "close_range", errno.EPERM]
        for wrapper in ([], denied) if UNSHARE else ([],):
            self.serve(*wrapper)
            stream = self.stream()
            self.assertEqual(sorted(os.listdir(f"/proc/{self.program.pid}/fd")), ["0", "1", "2"])
            self.order("close_all")
            self.assertEqual(self.traced(), EACH)
            self.assertEqual(self.stop(stream)["providers"][GUEST], EACH)
            self.finish(self.program)

    @forks_beside_a_flusher
    def test_a_child_keeps_no_stream_and_gets_a_socket_of_its_own(self):
        self.serve()
        stream = self.stream()
        child = self.order("child")
        self.addCleanup(os.kill, child, signal.SIGKILL)
        self.wait_until(lambda: self.sockets(child))
        self.program.kill()
        stream.save(self.trace)
        address, = self.sockets(child)
        self.assertEqual(self.ask(message(INFO), address)[:8], struct.pack("<Q", child))
        self.stop(self.stream(address=address), address)


class Files(ServerCase):
    def test_a_crash_loop_leaves_one_socket_and_spares_those_of_others(self):
        alive = self.serve()
        spared = [self.address, *(self.dir / f"dotnet-diagnostic-1-{n}-socket" for n in range(2))]
        with self.new_socket() as dead_runtime:
            dead_runtime.bind(str(spared[1]))
        spared[2].touch(0o1600)
        for _ in range(100):
            crashed = self.serve()
            crashed.kill()
            crashed.communicate()
        self.assertCountEqual(self.sockets(), spared + self.sockets(crashed.pid))
        self.assertEqual(self.ask(message(INFO), spared[0])[:8], struct.pack("<Q", alive.pid))

    def assert_reported(self, folder, cause, *wrapper):
        result = self.call(*wrapper, program("served"), "ticks=1", env={"TMPDIR": folder})
        self.assertRegex(result.stderr, rf"^log 3: no diagnostic socket in {folder}: {cause}; .*\n\Z")
        self.assertEqual([path for path in self.dir.rglob("*") if path.is_socket()], [])

    def test_a_missing_or_long_folder_is_reported(self):
        self.assert_reported(self.dir / "missing", "No such file or directory")
        for length in 90, 120:
            folder = Path(f"{self.dir}/".ljust(length, "x"))
            folder.mkdir()
            self.assert_reported(folder, "File name too long")

    @needs_admin
    def test_a_read_only_folder_is_reported(self):
        (self.dir / "ro").mkdir()
        self.assert_reported(self.dir / "ro", "Read-only file system", "unshare", "--mount", "sh", "-c",
                             'mount -t tmpfs -o ro none ro && exec "$@"', "sh")

    @needs_admin
    def test_two_programs_with_pid_1_share_a_folder(self):
        targets = []
        for _ in range(2):
            # With no /proc to give a start time, both want the same name.
            targets.append(self.serve("unshare", "--pid", "--fork", "--kill-child", *WITHOUT_PROC))
        self.assertEqual(len(self.sockets(1)), 2)
        for count, address in enumerate(self.sockets(1), 1):
            stream = self.stream(address=address)
            for n, each in enumerate(targets, 1):
                self.order(f"ticks={n}", each)
            self.assertEqual(self.stop(stream, address)["providers"][GUEST], {"tick": count})


class Ports(ServerCase):
    def listen(self, name):
        port = self.new_socket()
        port.bind(str(self.dir / name))
        port.listen()
        port.settimeout(60)
        return port

    def accept(self, port):
        connection = port.accept()[0]
        self.addCleanup(connection.close)
        connection.settimeout(60)
        magic, self.cookie, pid, _ = struct.unpack("<8s16sQH", receive(connection, 34))
        self.assertEqual((magic, pid), (b"ADVR_V1\0", self.program.pid))
        return connection

    def assert_starts_with_main(self, stream):
        self.finish(self.program)
        stream.save(self.trace)
        self.assertEqual([row["fields"] for row in self.dump(provider=GUEST)], [{"text": "first"}])

    def test_main_waits_for_every_port_that_suspends(self):
        first = self.listen("first")
        self.serve(ready=False, DOTNET_DiagnosticPorts=f"{self.dir}/first; second, Connect ,SUSPEND;"
                   f"{self.dir}/nobody,nosuspend,suspend;")
        self.accept(first).close()
        cookie = self.cookie
        self.assertEqual(ask(self.accept(first), message(INFO))[8:24], cookie)
        ask(self.accept(first), message(RESUME))
        second = self.listen("second")
        stream = Stream(self.accept(second), collect())
        ask(self.accept(second), message(RESUME))
        self.assertEqual(self.cookie, cookie)
        self.assert_starts_with_main(stream)

    def test_a_program_that_waits_inside_dlopen_can_be_sampled(self):
        port = self.listen("port")
        self.program = self.start(program("plugin_host"), PLUGIN, 1,
                                  env={"DOTNET_DiagnosticPorts": "port", "PLUGIN_EARLY": 1})
        stream = Stream(self.accept(port), collect(SAMPLER)).read()
        ask(self.accept(port), message(RESUME))
        self.finish(self.program)
        stream.save(self.trace)
        self.assertEqual(self.info()["header"]["ringtrace.SampleHz"], "999")

    def test_a_port_that_listens(self):
        self.address = self.dir / "port"
        with self.new_socket() as stale:
            os.fchmod(stale.fileno(), 0o1600)
            stale.bind(str(self.address))
        self.serve(ready=False, DOTNET_DiagnosticPorts=f"{self.address},listen")
        self.wait_until(lambda: self.new_socket().connect_ex(str(self.address)) == 0)
        stream = self.stream()
        self.ask(message(RESUME))
        self.assert_starts_with_main(stream)
        self.assertFalse(self.address.exists())

    def test_the_default_port_can_suspend(self):
        self.serve(ready=False, DOTNET_DefaultDiagnosticPortSuspend=1)
        self.wait_until(lambda: self.sockets() and not self.new_socket().connect_ex(str(self.sockets()[0])))
        self.address, = self.sockets()
        stream = self.stream()
        self.ask(message(RESUME))
        self.assert_starts_with_main(stream)

    def test_ports_that_cannot_work_hold_nothing_up(self):
        (self.dir / "taken").write_text("mine")
        ports = f"taken,listen;{'x' * 120};late,nosuspend,lisen;dotnet-trace-1-20260101_101010.socket"
        log = self.call(program("served"), env={"DOTNET_DiagnosticPorts": ports}).stderr
        for line in "ignoring x+; ", 'ignoring "lisen"; ', "taken: Address already in use":
            self.assertRegex(log, line)
        self.assertEqual((self.dir / "taken").read_text(), "mine")
