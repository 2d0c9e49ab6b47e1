"""Allocations, frees and throws that do not come to a preloaded library by themselves."""

from collections import Counter

from harness import program
from test_alloc import EXCEPTIONS, Hooked

BYPASS = program("hooks/bypass")


class Bypasses(Hooked):
    def assert_kept(self, *names):
        live = Counter()
        for stack, weight in self.stacks("live").items():
            for name in [name for name in stack if name.startswith("kept_") or name == "given"][-1:]:
                live[name] += weight
        self.assertEqual(live, {"kept_" + name: 1000 for name in names})
        made = self.stacks("alloc")
        self.assertGreaterEqual(sum(made[stack] for stack in made if stack[-1] == "given"), 2 * 990)
        self.assertEqual(sum(made[stack] for stack in made if stack[-1] != "given" and
                             any(name.startswith("kept_") for name in stack)), 1000 * len(names))

    def test_a_library_loaded_with_deepbind(self):
        self.record("--alloc=1B", BYPASS, program("hooks/bypass-plugin.so"))
        self.assert_kept("by_plugin", "at_load")

    def test_the_throws_of_a_library_loaded_with_deepbind(self):
        self.record("--exceptions", *self.over("libstdc++.so.6"), program("hooks/allocate"),
                    program("hooks/throw.so"), "throws", "deepbind")
        self.assertEqual([row["event"] for row in self.events(EXCEPTIONS)].count("Throw"), 3)

    def test_each_allocators_own_entry_points(self):
        for allocator, names in (
                (program("hooks/bypass-c23.so"), ()),
                ("libjemalloc.so.2", ("mallocx", "rallocx", "xallocx")),
                ("libtcmalloc_minimal.so.4",
                 ("tc_valloc", "tc_realloc", "tc_newarray", "tc_posix_memalign")),
                ("libmimalloc.so.2", ("mi_calloc", "mi_realloc"))):
            for binding in "", "1":
                with self.subTest(allocator, now=binding):
                    self.record("--alloc=1B", *self.over(allocator), BYPASS,
                                env={"LD_BIND_NOW": binding})
                    self.assert_kept(*names)

    def test_a_program_finds_no_entry_point_that_its_allocator_lacks(self):
        self.record("--alloc=1B", BYPASS)
        self.assertFalse([stack for stack in self.stacks("alloc") if "kept_" in str(stack)])
