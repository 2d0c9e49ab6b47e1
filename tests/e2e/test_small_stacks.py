"""What sampled allocations, throws and events with stacks take of a coroutine's stack."""

from harness import all_heavy, program
from test_alloc import Hooked

# A sanitizer's frames are larger, and it replaces malloc.
load_tests = all_heavy

COROUTINE = program("hooks/coroutine")


class SmallStacks(Hooked):
    def assert_deep(self, stack, leaf):
        self.assertEqual(stack[:202], [leaf, *["descend"] * 200, "coroutine"])

    def test_an_allocation_and_an_event_fit_a_stack_of_2_kb(self):
        for work, event in ("allocate", "Alloc"), ("emit", "step"):
            for place, most in ((), 1280), (("inner",), 1792):
                with self.subTest(work, place=place):
                    self.assertLess(int(self.record("--alloc=1B", COROUTINE, work, *place).stdout), most)
                    (row,) = (row for row in self.dump() if work in row.get("stack", ()))
                    self.assertEqual(row["event"], event)
                    self.assert_deep(row["stack"], work)

    def test_a_throw_takes_no_more_than_it_does_untraced(self):
        plain = int(self.call(COROUTINE, "throw").stdout)
        self.assertLess(int(self.record("--exceptions", COROUTINE, "throw").stdout), plain + 128)
        self.assert_deep(self.events("Ringtrace-Exceptions")[0]["stack"], "throw_and_catch")

    def test_a_forked_child_joins_the_recorder_from_elsewhere(self):
        plain = int(self.call(COROUTINE, "fork").stdout)
        self.assertLess(int(self.record("--alloc", COROUTINE, "fork").stdout), plain + 512)
        self.assertEqual([row["event"] for row in self.events("Ringtrace-Allocations")].count("Begin"), 2)

    def test_emits_from_signal_handlers_leave_the_interrupted_stacks_whole(self):
        self.record("--on-full", "wait", COROUTINE, "nest")
        rows = self.events("Small")
        self.assertGreaterEqual(sum(row["fields"]["nested"] for row in rows), 10)
        for row in rows:
            if row["fields"]["nested"]:
                self.assertEqual(row["stack"][0], "handler")
                self.assertEqual(row["stack"].count("descend"), 200)
            else:
                self.assertEqual(row["stack"][0], "emit")
                self.assert_deep(row["stack"][1:], "nest")
