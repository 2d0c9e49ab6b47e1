"""A frame's kind and locations, as libringtrace-reader gives them."""

from harness import program
from nettrace import Trace
from runtimes import RuntimeCase

MADE_UP, KERNEL = 1 << 56, 0xffffffff81000000


class Locations(RuntimeCase):
    def stacks(self, event):
        rows = self.call(program("locations"), self.trace).stdout.splitlines()
        return [row.split("\t")[1:] for row in rows if row.startswith(f"{event}\t")]

    def test_each_kind_of_frame(self):
        trace = Trace()
        trace.process("shop")
        trace.mapping(1, 0x10000, 0x20000, "/bin/shop", [(0x10000, 0x10100, "main")], offset=0x1000)
        trace.mapping(2, 0x30000, 0x40000, "[anon]", [(0x30000, 0x30100, "JS:pay")])
        trace.mapping(3, MADE_UP, MADE_UP + 0x1000, "script", [(MADE_UP, MADE_UP + 1, "total")])
        trace.mapping(4, KERNEL, KERNEL + 0x1000, "vmlinux", [(KERNEL, KERNEL + 16, "schedule")])
        trace.event("Acme", "here", stack=[KERNEL, MADE_UP, 0x30010, 0x30200, 0x10010, 0x10200,
                                           0x50000, 0x200])
        self.trace.write_bytes(trace.end())
        self.assertEqual(self.stacks("here"), [[
            "kernel|schedule|vmlinux|:0", "interpreted|total|script|:0",
            "generated|JS:pay|[anon]|:0", "generated|[anon]+0x200|[anon]|:0|unnamed",
            "native|main|shop|:0", "native|shop+0x1200|shop|:0|unnamed",
            "native|0x50000||:0|unnamed", "marker|[broken]||:0"]])

    def test_reported_code_has_its_lines_for_as_long_as_it_is_there(self):
        self.launch(output=self.trace)
        self.reuse_memory(1)
        self.finish(self.vm)
        stacks = self.stacks("called")
        self.assertEqual({stack[0] for stack in stacks}, {"native|tell|runtime|:0"})
        frames = list(dict.fromkeys(stack[1] for stack in stacks))
        self.assertEqual(frames[:2], [f"generated|Vm.{name}|jit|größe.vm:42"
                                      for name in ("first", "second")])
        self.assertEqual(len(frames), 4)
        for frame in frames[2:]:
            self.assertRegex(frame, r"^generated\|\[anon]\+0x\w+\|\[anon]\|:0\|unnamed$")
