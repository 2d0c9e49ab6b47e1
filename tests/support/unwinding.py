"""Tests of the unwinder inside a program, which run natively and under qemu-user."""

import random
import re
from pathlib import Path


class OwnStacks:
    """Against libgcc's unwinder; tests/unwind/compare.c fails at the first difference."""

    folder: Path
    runner: tuple = ()

    def compare(self, *arguments: object) -> int:
        return int(self.call(*self.runner, self.folder / "compare", *arguments).stdout)

    def test_frames_of_every_shape_signal_handlers_threads_and_deep_stacks(self) -> None:
        self.assertGreaterEqual(self.compare("shapes"), 22)

    def test_from_wherever_a_timer_interrupts(self) -> None:
        self.assertGreaterEqual(self.compare("timer"), 300)

    def test_a_stack_is_whole_while_the_dynamic_linker_starts_the_program(self) -> None:
        self.assertGreaterEqual(self.compare("start-up"), 3)

    def test_code_without_cfi_is_crossed_by_its_frame_pointer(self) -> None:
        self.assertEqual(self.compare("chain"), 1)

    def test_a_false_frame_pointer_gives_a_marker_and_no_caller(self) -> None:
        self.assertEqual(self.compare("garbage"), 30)

    def test_random_registers_and_stacks_cause_no_fault(self) -> None:
        self.assertEqual(self.compare("noise"), 20000)

    def test_a_library_in_the_place_of_another_gets_its_own_rules(self) -> None:
        names = ["24", "88", "24-nameless", "88-nameless"] * 2
        in_place = self.compare("reload", *(self.folder / f"frame-{name}.so" for name in names))
        # qemu-user never gives an address twice.
        self.assertGreaterEqual(in_place, 1 if self.runner else len(names))

    def test_malformed_cfi_causes_no_fault(self) -> None:
        original = self.folder / "frame-24-nameless.so"
        sections = self.call("readelf", "--sections", "--wide", original).stdout
        spans = [(int(start, 16), int(size, 16)) for start, size in
                 re.findall(r"\.eh_frame\w* +\w+ +\w+ (\w+) (\w+)", sections)]
        self.assertEqual(len(spans), 2)
        chance, paths = random.Random(1), [self.dir / f"{n}.so" for n in range(400)]
        for path in paths:
            content = bytearray(original.read_bytes())
            for start, size in chance.choices(spans, k=chance.randint(1, 6)):
                content[start + chance.randrange(size)] = chance.randrange(256)
            path.write_bytes(content)
        self.assertEqual(self.compare("malformed", *paths), len(paths))
