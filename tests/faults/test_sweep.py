"""Every allocation, mapping, open, write, send and new thread fails in turn."""

import os
import socket
import threading

import served
from harness import RINGTRACE, Case, needs_bpf
from sweep import KINDS, QUICK, SUBJECT, Fault, Sweep, require

# Keyword 1 leaves out the event with a stack, and so the profiler.
NO_STACKS = "Subject:1"
PLAIN_WRITES = {"RINGTRACE_DISABLE": "io_uring"}


def play(run, steps, **options):
    run.start(SUBJECT, *steps.split(), **{"providers": NO_STACKS, "diagnostics": "0", **options})
    run.finish()


def check_files(run, exact=True):
    info = run.read(*run.dir.glob("*.nettrace.zst"))
    if not run.failed:
        require(info, "there is no trace")
        require(info["complete"] or run.warned, "the trace is cut")
        run.account(info, exact)


def to_file(run):
    play(run, "init ticks spans flush ticks shutdown", output="t.nettrace")
    check_files(run)


def to_rotated_files(run):
    play(run, "init ticks flush ticks shutdown", output="t.nettrace", rotate="32KB", keep="9")
    check_files(run)


def to_compressed_files(run):
    play(run, "init ticks flush ticks shutdown", output="t.nettrace.zst", rotate="16KB")
    check_files(run)


def with_ring_file(run):
    play(run, "init ticks flush ticks shutdown", output="t.nettrace", ring_dir="rings")
    check_files(run)
    require(not list(run.dir.glob("rings/*")), "it leaves its ring file")


def to_the_exit(run):
    """Only the log can tell, until exit() begins, and after that only the trace."""
    play(run, "init ticks", output="t.nettrace", linger_ms=0)
    info = run.read()
    if not run.failed and not run.warned and info["complete"]:
        run.account(info)


def to_snapshot(run):
    play(run, "init ticks flush ticks snapshot shutdown", output="t.nettrace", flight="1MB")
    if run.warned:
        run.read()
    else:
        check_files(run)


def with_child(run):
    """The leak checker can hang a child, which keeps its parent's session on purpose."""
    play(run, "init ticks fork ticks shutdown", output="t.nettrace", leaks=False)
    check_files(run)


def with_providers(run):
    play(run, "create init dynamic flush delete shutdown", output="t.nettrace")
    check_files(run)
    require(len(run.said("heard ")) == 4 or run.failed or run.warned, "a callback is missed")


def with_counters(run):
    play(run, "init spans shutdown", output="t.nettrace",
         providers=f"{NO_STACKS}:5:EventCounterIntervalSec=3600")
    run.out += "wrote 1\n"  # the counter's last report
    if run.warned:
        run.read()
    else:
        check_files(run)


def with_runtime(run):
    play(run, "init ticks runtime shutdown", output="t.nettrace",
         providers=f"{NO_STACKS},Microsoft-Windows-DotNETRuntime")
    check_files(run, exact=False)


def with_stacks(run):
    play(run, "init stacks flush stacks shutdown", output="t.nettrace", providers="Subject")
    check_files(run, exact=False)


def to_listener(run):
    play(run, "listen ticks flush ticks read shutdown")
    if not run.failed:
        require(sum(map(int, *run.said(r"read (\d+) (\d+)"))) == run.written, "events are missing")


def save_segments(run, data):
    """As a collector does, it keeps whole blocks."""
    for body in data.split(b"Nettrace")[1:]:
        whole = 12
        while (end := whole + 4 + int.from_bytes(body[whole:whole + 3], "little")) <= len(body):
            whole = end
        if whole > 12:
            path = run.dir / f"{len(os.listdir(run.dir))}.nettrace"
            path.write_bytes(b"Nettrace" + body[:whole])


def collect(run, server):
    while True:
        with server.accept()[0] as connection, connection.makefile("rb") as stream:
            data = stream.read()
        if data == b"stop":
            return
        save_segments(run, data)


def to_collector(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        collector = threading.Thread(target=collect, args=(run, server))
        collector.start()
        try:
            play(run, "init ticks flush ticks shutdown",
                 output="tcp://127.0.0.1:%d" % server.getsockname()[1])
        finally:
            with socket.create_connection(server.getsockname()) as last:
                last.sendall(b"stop")
            collector.join()
    info = run.read()
    if not run.failed:
        run.account(info)


def open_stream(run, connection):
    """None if the client is refused or hung up on, which tells it enough."""
    path = next(run.dir.glob("dotnet-diagnostic-*"), None)
    require(path or run.warned, "there is no socket")
    try:
        connection.connect(str(path))
        request = served.collect("Subject", 1, version=3, stacks=False, sampler="sample-hz=0")
        return served.Stream(connection, request).read()
    except (served.Refused, EOFError, FileNotFoundError, ConnectionError):
        return None
    except TimeoutError:
        require(run.fault.kind == "open", "the client gets no answer")
        return None


def to_client(run):
    run.start(SUBJECT, *"init pause ticks flush ticks shutdown".split())
    run.await_pause()
    with socket.socket(socket.AF_UNIX) as connection:
        # While it cannot accept, a client waits.
        connection.settimeout(1 if run.fault.kind == "open" and run.fault.lasting else run.patience)
        stream = open_stream(run, connection)
        run.finish()
        if stream:
            stream.reader.join()
            save_segments(run, stream.data)
    info = run.read()
    if info and info["complete"]:
        run.account(info)


def record(run, *flags, steps="init ticks spans ticks", **options):
    run.start(RINGTRACE, "record", "-o", "t.nettrace", *flags, "--", SUBJECT, *steps.split(),
              **options)
    run.finish(statuses=(0, 1, 126, 127))
    require(not run.process.returncode or run.err, "it fails without a word")
    check_files(run, exact=False)
    require(run.written or run.failed or run.warned, "the program's events are off")


def recorder(run):
    record(run, "-F", "0", "--rotate", "32KB", victim="ringtrace")


def recorded(run):
    record(run, "-F", "0", steps="init ticks shutdown")


def sampler(run):
    record(run, steps="init stacks spin", victim="ringtrace")


class OwnChecks(Case):
    def test_each_kind_of_flaw_is_seen(self):
        def flawed(run):
            flaw = run.env.get("FLAW")
            run.patience = 1 if flaw == "hang" else run.patience
            play(run, "flawed init ticks shutdown", output="t.nettrace",
                 linger_ms=1 if flaw == "thread" else 20000)
            check_files(run)

        nth = Sweep(self.dir, lambda run: play(run, "flawed"), {}).calls("allocate")
        sweep = Sweep(self.dir, flawed, {})
        self.assertEqual(sweep.flaws, [])
        for flaw, verdict in dict(
                crash="ABRT", hang="it hangs", memory="memory leaks", mapping="it leaks mapped",
                descriptor="it leaks descriptors", thread="it leaks threads",
                errno="flawed is 12", loss="401 events were written, 400 stored").items():
            sweep.env, sweep.flaws = {"FLAW": flaw}, []
            sweep.run(Fault("allocate", nth, False))
            self.assertIn(verdict, "".join(sweep.flaws))


class Faults(Case):
    def sweep(self, scenario, stride=1, kinds=KINDS, env=None):
        """In CI, only every @stride-th call fails."""
        sweep = Sweep(self.dir, scenario, env or {})
        if not sweep.flaws:
            sweep.through(kinds, stride if QUICK else 1)
        counts = ", ".join(f"{kind} {sweep.calls(kind)}" for kind in kinds)
        print(f"{scenario.__name__} {env or ''}: {counts}; {sweep.runs.total()} runs", flush=True)
        if sweep.flaws:
            self.fail("\n".join(sweep.flaws))
        self.assertTrue(sweep.runs)

    def both_ways(self, scenario, stride=1):
        self.sweep(scenario, stride)
        self.sweep(scenario, stride, ("write", "send"), PLAIN_WRITES)

    def test_file(self):
        self.both_ways(to_file)

    def test_rotation(self):
        self.both_ways(to_rotated_files, 5)

    def test_compression(self):
        self.both_ways(to_compressed_files, 5)

    def test_ring_file(self):
        self.both_ways(with_ring_file, 7)

    def test_exit(self):
        self.sweep(to_the_exit, 7)

    def test_snapshot(self):
        self.sweep(to_snapshot, 5)

    def test_fork(self):
        self.sweep(with_child, 11)

    def test_providers(self):
        self.sweep(with_providers, 7)

    def test_counters(self):
        self.sweep(with_counters, 7)

    def test_runtime(self):
        self.sweep(with_runtime, 7)

    def test_stacks(self):
        self.sweep(with_stacks, 29)

    def test_listener(self):
        self.sweep(to_listener, 7)

    def test_stream(self):
        self.both_ways(to_collector, 5)

    def test_client(self):
        self.both_ways(to_client, 5)

    def test_recorder(self):
        self.both_ways(recorder, 37)

    def test_recorded(self):
        self.sweep(recorded, 7)

    # Each run waits for the kernel's verifier, and most of its faults are libbpf's to handle.
    @needs_bpf
    def test_sampler(self):
        self.sweep(sampler, 499)
