"""The call tree, callers and differences."""

from harness import Case
from nettrace import Trace

MARKERS = {"[truncated]": 0x100, "[broken]": 0x200}


class Report(Case):
    def save(self, stacks, name="trace.nettrace", module="shop"):
        """Takes {"outermost;...;innermost": samples}."""
        functions = sorted({function for stack in stacks for function in stack.split(";")})
        at = {function: 0x1000 + index for index, function in enumerate(functions)} | MARKERS
        trace = Trace()
        trace.process("p")
        trace.mapping(1, 0x1000, 0x9000, module, [(at[f], at[f] + 1, f) for f in functions])
        for stack, samples in stacks.items():
            for _ in range(samples):
                trace.event("Universal.Events", "cpu", b"\1",
                            stack=[at[function] for function in reversed(stack.split(";"))])
        (self.dir / name).write_bytes(trace.end())

    def lines(self, *flags):
        return self.ringtrace("report", self.trace, *flags).stdout.splitlines()[2:]

    def test_tree(self):
        self.save({"main;a;hash": 2, "main;b;hash": 5, "main;b": 1, "main;c": 1, "main;d": 1})
        self.assertEqual(self.lines("--tree", "--min", "15%"), [
            "  Total    Self     Samples  Function, and under it what it called",
            " 100.0%    0.0%          10  p",
            " 100.0%    0.0%          10    main (shop)",
            "  60.0%   10.0%           6      b (shop)",
            "  50.0%   50.0%           5        hash (shop)",
            "  20.0%    0.0%           2      a (shop)",
            "  20.0%   20.0%           2        hash (shop)",
            "  20.0%                   2      ... 2 more"])
        self.assertEqual([line.split()[3] for line in self.lines("--tree")[-2:]], ["c", "d"])
        for flags in ("--min", "15", "-n", "0"), ("-n", "0", "--min", "15"):
            self.assertIn("... 2 more", self.lines("--tree", *flags)[-1])

    def test_a_tree_of_any_depth_keeps_its_width(self):
        self.save({";".join(["f"] * 100_000): 1})
        lines = self.lines("--tree")
        self.assertRegex(lines[-1], r"^ 100.0%  100.0% +1 {96}\[100000\] f \(shop\)$")

    def test_callers(self):
        self.save({"main;a;hash;hash;memcpy": 2, "main;b;hash": 5, "main;b": 2, "main;rehash": 1})
        self.assertEqual(self.lines("--callers", "hash"), [
            "  Total     Samples  Function, and under it what called it",
            "  70.0%           7  hash (shop)",
            "  50.0%           5    b (shop)",
            "  50.0%           5      main (shop)",
            "  50.0%           5        p",
            "  20.0%           2    a (shop)",
            "  20.0%           2      main (shop)",
            "  20.0%           2        p"])

    def test_part_of_a_name_will_do(self):
        self.save({"main;db::find(int)": 2, "main;db::find_all()": 1, "main;Shop.Cart.Add": 1})
        for typed, name in {"find": "db::find(int)", "FIND_A": "db::find_all()",
                            "cart.add": "Shop.Cart.Add", "db*all*": "db::find_all()"}.items():
            self.assertIn(f"  {name} (shop)", self.lines("--callers", typed)[1])
        self.assertRegex(self.ringtrace("report", self.trace, "--callers", "db::", status=1).stderr,
                         r"2 functions are like.*\n.*50.0%  db::find\(int\)\n.*25.0%  db::find_all")
        self.assertIn("no function", self.ringtrace(
            "report", self.trace, "--callers", "absent", status=1).stderr)

    def test_sort_by_total(self):
        self.save({"main;a;hash": 2, "main;b": 1})
        self.assertEqual([line.split()[-1] for line in self.lines("--sort", "Total")[1:]],
                         ["main", "a", "hash", "b"])

    def test_diff(self):
        self.save({"main;parse;hash": 2, "main;sort": 5, "main;gone": 1, "main;same": 2},
                  "old", module="shop-v1")
        self.save({"main;parse;hash": 12, "main;sort": 2, "main;added": 2, "main;same": 4})
        text = self.ringtrace("report", "--diff", "old", self.trace).stdout
        self.assertRegex(text, r"^20 CPU samples; the old trace has 10 \(\+100.0%\)\n")
        self.assertEqual([line.split() for line in text.splitlines()[4:] if "Self" not in line], [
            ["What", "grew"],
            ["+40.0", "+40.0", "20.0%", "60.0%", "2", "12", "hash"],
            ["+10.0", "+10.0", "0.0%", "10.0%", "0", "2", "added"],
            ["+0.0", "+40.0", "0.0%", "0.0%", "0", "0", "parse"], [],
            ["What", "shrank"],
            ["-40.0", "-40.0", "50.0%", "10.0%", "5", "2", "sort"],
            ["-10.0", "-10.0", "10.0%", "0.0%", "1", "0", "gone"]])
        self.assertRegex(self.ringtrace("report", "--diff", "old", "old").stdout,
                         r"Nothing grew.\n\nNothing shrank.\n$")

    def test_diff_needs_something_to_compare_with(self):
        self.save({"main": 1})
        self.save({"main": 0}, "idle")
        for old, message in ("idle", "nothing to compare with"), ("missing", "No such file"):
            result = self.ringtrace("report", self.trace, "--diff", old, status=1)
            self.assertEqual((result.stdout, message in result.stderr), ("", True))

    def test_cut_stacks_are_told_of_in_every_view(self):
        self.save({"main;a": 5, "[truncated];a": 4, "[broken];a": 1})
        for view in [], ["--tree"], ["--callers", "a"], ["--diff", self.trace]:
            self.assertRegex(self.ringtrace("report", self.trace, *view).stdout,
                             r"cut short in 4 CPU samples \(40.0%\).*truncated.*\n.*in 1 .*\(10.0%\).*broken")
        self.save({"main;a": 5})
        self.assertNotIn("cut", self.ringtrace("report", self.trace).stdout)

    def test_dotnet_cuts_stacks_without_a_marker(self):
        trace = Trace()
        for depth in 99, 100:
            trace.thread_sample(2, stack=[1] * depth)
        self.trace.write_bytes(trace.end())
        self.assertIn("cut short in 1 CPU sample (50.0%)", self.ringtrace("report", self.trace).stdout)
