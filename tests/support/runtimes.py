"""Drives the small runtime in tests/programs/runtime.c."""

import subprocess

from harness import Case, program

CLR = "Microsoft-Windows-DotNETRuntime"
SNAPSHOT, MOVES = f"{CLR}:0x1980001", f"{CLR}:0x400000"
TYPES = "Cons", "Zoë[]", "Map"


def sums(objects):
    """{type: (bytes, objects)} of its heap."""
    counts = (len(range(i, objects, 3)) for i in range(3))
    return {TYPES[i]: (count * (16 + 16 * i), count) for i, count in enumerate(counts)}


class RuntimeCase(Case):
    def launch(self, *wrapper, **env):
        self.vm = self.start(*wrapper, program("runtime"), stdin=subprocess.PIPE,
                             env={f"RINGTRACE_{key.upper()}": env[key] for key in env})
        self.ask("on")

    def ask(self, order, a=0, b=0, word=""):
        print(order, a, b, word, file=self.vm.stdin, flush=True)
        return int(self.vm.stdout.readline())

    def order(self, *words, **named):
        self.assertEqual(self.ask(*words, **named), 0, words)

    def reuse_memory(self, ms):
        """Runs Vm.first, Vm.second in its place, that one elsewhere, and both places unnamed."""
        self.order("load", 0, word="Vm.first")
        self.order("first", 0, ms)
        self.order("load", 0, word="Vm.second")
        self.order("second", 0, ms)
        self.order("move", 0, 1)
        self.order("second", 1, ms)
        self.order("nameless", 0, ms)
        self.order("unload", 1)
        self.order("nameless", 1, ms)

    def heap(self, *paths):
        """What `report --heap` says, and its {type: (bytes, objects)}."""
        text = self.ringtrace("report", "--heap", "-n", 0, *(paths or [self.trace])).stdout
        rows = (line.split(None, 3) for line in text.partition("  Type\n")[2].splitlines())
        return text, {name: (int(size.replace(",", "")), int(count.replace(",", "")))
                      for size, _, count, name in rows}
