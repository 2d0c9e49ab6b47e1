"""The stock tools on a native runtime's code and heap, and ours on a .NET heap."""

import os
import re
import signal

from harness import BUILD, RINGTRACE, needs_bpf
from runtimes import SNAPSHOT, TYPES, RuntimeCase, sums
from stock import VERSIONS, StockCase

BASE, OBJECTS = 0x100000, 20_000


class Runtimes(RuntimeCase, StockCase):
    @needs_bpf
    def test_reused_code_is_named_by_time(self):
        self.launch(output=self.trace, sample_hz=999)
        self.reuse_memory(40)
        self.order("load", 0, word="Vm.first")
        self.order("first", 0, 40)
        self.order("load", 0, word="Vm.second")
        self.order("second", 0, 40)
        self.finish(self.vm)

        def check(events, lost):
            seen = {(event["provider"] == "Test-Runtime", runner, name)
                    for event in events for name, caller, runner
                    in zip(*(event["stack"][i:] for i in range(3)))
                    if caller == "call" and name.startswith("Vm.")}
            # What runs unnamed where there was a function takes the name of the next one there.
            self.assertEqual({each for each in seen if each[1] != "run_nameless"},
                             {(is_event, f"run_{name}", f"Vm.{name}")
                              for is_event in (False, True) for name in ("first", "second")})
            self.assertEqual(lost, 0)

        self.for_each_reading(check, modes=["tracelog"])
        self.assertRegex(self.dotnet_trace("report", self.trace, "topN"), r"jit!Vm\.second")

    @needs_bpf
    def test_pprof_shows_the_lines(self):
        self.launch(output=self.trace, sample_hz=999)
        self.reuse_memory(20)
        self.finish(self.vm)
        self.ringtrace("convert", self.trace, "--format", "pprof", "-o", "cpu.pb.gz")
        text = self.call("go", "tool", "pprof", "-top", "-lines", "cpu.pb.gz",
                         env={"HOME": self.dir}).stdout
        self.assertIn("Vm.second größe.vm:41\n", text)

    def test_the_clr_parser_reads_the_same_graph(self):
        self.launch(output=self.trace, providers=SNAPSHOT, buffer_mb=1)
        self.order("heap", OBJECTS)
        self.finish(self.vm)
        counts = [i % 4 if i else OBJECTS for i in range(OBJECTS)]
        kinds = ["Stack", "None"], ["Finalizer", "None"], *(
            ["Handle", flag] for flag in ("None", "Pinning", "WeakRef"))
        expected = {
            "marks": [[1, 2, "Induced"], [1, 2, OBJECTS]],
            "types": {str(8 + 8 * i): name for i, name in enumerate(TYPES)},
            "roots": [[BASE + 64 * i, *kind] for i, kind in enumerate(kinds)],
            "nodes": [[BASE + 64 * i, 16 + 16 * (i % 3), 8 + 8 * (i % 3), count]
                      for i, count in enumerate(counts)],
            "edges": [BASE + 64 * ((7 * i + k) % OBJECTS)
                      for i, count in enumerate(counts) for k in range(count)],
            "moves": [[2 * BASE + 128 * i, BASE + 64 * i, 64] for i in range(1000)],
            "lost": 0,
        }
        for version in VERSIONS:
            [graph] = self.read(version, "heap")
            for key, value in expected.items():
                self.assertTrue(graph[key] == value, f"{version} {key}: {graph[key]!s:.200}")

    def test_dotnet_gcdump_takes_a_graph(self):
        self.launch()
        self.order("heap", OBJECTS)
        gcdump, file = os.environ["DOTNET_GCDUMP"], self.dir / "heap.gcdump"
        self.call(gcdump, "collect", "-p", self.vm.pid, "-o", file)
        self.assertEqual((self.ask("walks"), self.ask("walked")), (1, 0))
        text = self.call(gcdump, "report", file).stdout
        counts = dict(row[::-1] for row in re.findall(r"([\d,]+) +(\S+) +\[heap\]", text))
        self.assertEqual(counts, {name: f"{count:,}" for name, (_, count) in sums(OBJECTS).items()},
                         text)

    def test_our_report_of_a_dotnet_heap(self):
        target = self.start("dotnet", BUILD / "interop/managed/Managed.dll")
        target.stdout.readline()
        recorder = self.start(RINGTRACE, "record", "--runtime-trace", "-p", target.pid,
                              "--providers", SNAPSHOT)
        self.wait_until(lambda: self.trace.exists() and
                        "Till".encode("utf-16-le") in self.trace.read_bytes())
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        [graph] = self.read(VERSIONS[0], "heap")
        text, ours = self.heap()
        self.assertNotIn("incomplete", text)
        self.assertIn(f'{len(graph["nodes"]):,} objects, {sum(n[1] for n in graph["nodes"]):,} '
                      f'bytes, {len(graph["edges"]):,} references', text)
        for name in "Till", "System.String":
            sizes = [size for _, size, id, _ in graph["nodes"] if graph["types"][str(id)] == name]
            self.assertEqual(ours[name], (sum(sizes), len(sizes)))
