"""Each export in the tool that it is for."""

import json
import os
import re
from collections import Counter
from pathlib import Path

from exports import ACTIVITY, Trace, busy, stacks_of, views
from harness import BUILD, needs_bpf, program
from nettrace import sized, varuint
from stock import VERSIONS, StockCase, named

OLD = os.environ["TRACEEVENT_V4"]


class Exports(StockCase):
    def save(self, trace, name="in.nettrace"):
        (self.dir / name).write_bytes(trace.end())
        return self.dir / name

    def convert(self, format, *arguments, out=None):
        self.ringtrace("convert", "--format", format, "-o", out or self.trace, *arguments)
        return out or self.trace

    def view(self, format, cases):
        files = [self.convert(format, *case, out=self.dir / f"{i}") for i, case in enumerate(cases)]
        done = self.call("node", Path(__file__).with_name("viewers.mjs"),
                         BUILD / "interop" / "viewers", format, *files)
        self.assertEqual(done.stderr, "")
        return [json.loads(line) for line in done.stdout.splitlines()]

    def pprof(self, *options):
        done = self.call("go", "tool", "pprof", *options, self.trace, env={"HOME": self.dir})
        self.assertEqual(done.stderr, "")
        return done.stdout

    def test_pprof(self):
        for arguments in views(self.save(busy())):
            self.convert("pprof", *arguments)
            cpu, stacks = "cpu" in arguments, Counter()
            text = self.pprof("-traces", "-sample_index=0", *([] if cpu else ["-unit=ns"]))
            for sample in re.split(r"-+\+-+\n", text)[1:-1]:
                label, first, *callers = sample.splitlines()
                weight, leaf = first.split(None, 1)
                self.assertRegex(label, "process: +(shop|till)$")
                stacks[(*map(str.strip, reversed(callers)), leaf)] += int(weight.rstrip("ns"))
            self.assertEqual(stacks, stacks_of(self, *arguments), arguments)

    def test_pprof_gives_cpu_time_and_tells_of_loss(self):
        self.convert("pprof", self.save(busy()))
        self.assertRegex(self.pprof("-top"), "(?s)File: shop\nevents lost: 45\nType: cpu\n"
                         "Time: .* 2024 .*Total samples = 100ms")

    def test_speedscope(self):
        cases = views(self.save(busy()))
        self.assertEqual(self.view("speedscope", cases), [[]] * len(cases))

    def test_chrome_flame_charts(self):
        def add(stacks, callers, node):
            if node["ph"] == "X":
                (weight,) = node["args"].values()
                stacks[callers] -= weight
                stacks[(*callers, node["name"])] += weight
            for child in node["children"]:
                add(stacks, (*callers, node["name"]), child)

        cases = views(self.save(busy()))
        for arguments, threads in zip(cases, self.view("chrome", cases), strict=True):
            stacks = Counter()
            for thread in threads:
                for root in thread["roots"]:
                    add(stacks, (), root)
            self.assertEqual(+stacks, stacks_of(self, *arguments), arguments)

    def test_chrome_slices(self):
        trace = Trace()
        trace.process("shop")
        for name, opcode in ("order_start", 1), ("PayStart", 1), ("PayStop", 2), ("paid", 0), (
                "order_stop", 2):
            trace.typed("Shop", name, opcode=opcode)
        trace.counter("queue", "Mean", 2.5)
        (thread,), = self.view("chrome", [[self.save(trace)]])
        order = thread["roots"][0]
        self.assertEqual((thread["process"], order["name"], order["dur"]), ("shop", "order", 4))
        self.assertEqual([(child["name"], child["ph"]) for child in order["children"]],
                         [("Pay", "X"), ("paid", "I")])

    def check_stock_stacks(self, version, files):
        *events, summary = self.read(version, "tracelog")
        theirs = Counter(tuple(name.removeprefix(".") for name in reversed(event["stack"]))
                         for event in events if "SampleProfiler" in event["provider"])
        del theirs[()]
        ours = Counter()
        for stack, weight in stacks_of(self, *files).items():
            ours[tuple(named(stack))] += weight
        self.assertEqual((theirs, summary["version"]), (ours, version))
        self.assertEqual(summary["lost"], 45 * len(files))

    def test_a_merge_in_traceevent(self):
        files = self.save(busy()), self.save(busy(("bank", "vault")), "other.nettrace")
        self.convert("nettrace", *files)
        self.check_stock_stacks(VERSIONS[0], files)
        self.call("dotnet", BUILD / "interop" / OLD / "Reader.dll", "direct", self.trace, status=-6)
        self.convert("nettrace4", *files)
        self.check_stock_stacks(OLD, files)

    def test_fields_and_labels(self):
        trace = Trace()
        trace.typed("Shop", "order", varuint(300) + b"\1" + sized("Zoe") + b"\2\0\1\2",
                    [("id", 21), ("paid", 26), ("name", b"\x13\x17"), ("cents", b"\x13\x15")],
                    labels=b"\1" + ACTIVITY + b"\3" + ACTIVITY + b"\x89\2")
        for format, version in ("nettrace", VERSIONS[0]), ("nettrace4", OLD):
            self.convert(format, self.save(trace))
            self.assertEqual(self.read(version, "direct")[0]["fields"],
                             {"id": 300, "paid": 1, "name": "Zoe", "cents": [1, 2]})

    def top(self):
        text = self.dotnet_trace("report", self.trace, "topN", "-n", "20")
        return {name: float(percent) for name, percent in
                re.findall(r"(?m)^ *\d+\. +(\S+) .* ([\d.]+)% *$", text)}

    @needs_bpf
    def test_a_recording_in_dotnet_trace(self):
        recording = self.dir / "hot.nettrace"
        self.ringtrace("record", "-o", recording, "--", program("hot"), "-m600")
        for format, module in ("nettrace", "hot!"), ("nettrace4", "hot!."):
            self.convert(format, recording, "--from", "100ms")
            top = self.top()
            self.assertGreater(top[f"{module}hot_three"], top[f"{module}hot_one"])

    def test_a_trace_from_dotnet(self):
        reader, original = BUILD / "interop" / VERSIONS[0] / "Reader.dll", self.dir / "dotnet"
        self.call("dotnet", reader, "work", "0.1", env={
            "DOTNET_EnableEventPipe": 1, "DOTNET_EventPipeOutputPath": original,
            "DOTNET_EventPipeConfig": "Shop:*:5,Lists:*:5,Microsoft-DotNETCore-SampleProfiler:*:5"})
        copies = [self.convert(format, original, out=self.dir / format)
                  for format in ("nettrace", "nettrace4")]
        counts = self.call("dotnet", reader, "counts", original, *copies).stdout.splitlines()
        self.assertEqual([json.loads(line) for line in counts], [json.loads(counts[0])] * 3)
        events = self.dump(original, "Shop")
        self.assertTrue(any("activity_id" in event for event in events))
        for copy in copies:
            self.assertEqual(self.dump(copy, "Shop"), events)
        self.convert("nettrace", original, "--providers", "Microsoft-DotNETCore-SampleProfiler")
        self.assertEqual(self.folded(), self.folded(original))
        self.assertRegex(" ".join(self.top()), r"Workload\.Price")
