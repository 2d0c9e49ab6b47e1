"""What `report` and the page make of inlined calls, lines, clones and overloads."""

import json

from collecting import Collector, name
from harness import Case
from pages import PageData
from planted_lines import KERNEL, At, planted, table

APP, UTIL, VECTOR = "/src/app.cc", "/src/util.h", "/usr/include/c++/12/bits/stl_vector.h"
MALLOC, IN_LIBC, IN_BARE, IN_JIT = 0x1000, 0x1800, 0x2000, 0x3000
SHOP = [
    (5, (At("main", APP, 30), At("pay", APP, 10), At("hash", UTIL, 3))),
    (1, (At("main", APP, 30), At("pay", APP, 10), At("hash", UTIL, 4))),
    (2, (At("main", APP, 30), At("pay", APP, 11), At("std::vector<int>::size", VECTOR, 900))),
    (2, At("main", APP, 31), At("hash", UTIL, 3)),
]


class Views(Case):
    def save(self, stacks, name="trace.nettrace", **options):
        (self.dir / name).write_bytes(planted(stacks, **options))

    def report(self, *flags):
        return self.ringtrace("report", self.trace, *flags).stdout

    def page(self, *flags):
        return PageData(self.ringtrace("convert", self.trace, "-f", "html", *flags).stdout)

    def names(self, *functions):
        self.save([(1, At("caller"), At(function)) for function in functions])
        return {row: own for row, (own, _) in table(self.report("-n0")).items() if own}

    def test_a_function_is_one_row_whether_it_is_inlined_or_called(self):
        self.save(SHOP)
        self.assertEqual(table(self.report()), {
            "hash": (80, 80), "pay": (20, 80), "main": (0, 100), "std::vector<int>::size": (0, 20)})
        self.assertEqual(self.report("--by", " Function"), self.report())

    def test_a_pipe_gives_what_its_file_does(self):
        self.save(SHOP)
        cat = self.start("cat", self.trace)
        self.assertEqual(self.ringtrace("report", "-", stdin=cat.stdout).stdout, self.report())

    def test_by_line(self):
        self.save(SHOP)
        self.assertEqual(self.report("--by", "line").splitlines()[2:], [
            "   Self   Total     Samples  Module  Line              Function",
            "  70.0%   70.0%           7  app     util.h:3          hash [inlined]",
            "  20.0%   20.0%           2  app     app.cc:11         pay [inlined]",
            "  10.0%   10.0%           1  app     util.h:4          hash [inlined]",
            "   0.0%   80.0%           0  app     app.cc:30         main",
            "   0.0%   60.0%           0  app     app.cc:10         pay [inlined]",
            "   0.0%   20.0%           0  app     stl_vector.h:900  std::vector<int>::size [inlined]",
            "   0.0%   20.0%           0  app     app.cc:31         main"])

    def test_files_of_one_name_and_code_without_lines(self):
        self.save([(3, At("a", "/x/mod.rs", 1)), (1, At("b", "/y/mod.rs", 1), MALLOC)])
        text = self.report("--by", "line")
        self.assertEqual(table(text), {"/x/mod.rs:1 a": (75, 75), "? malloc": (25, 25),
                                       "/y/mod.rs:1 b": (0, 25)})
        self.assertIn("Lines are missing in libc.so.6 (self 25.0%, total 25.0%). Build with -g", text)
        self.assertNotIn("missing", self.report())

    def test_by_file(self):
        self.save(SHOP + [(10, At("main", APP, 32), MALLOC)])
        self.assertEqual(table(self.report("--by", "file")),
                         {"?": (50, 50), UTIL: (40, 40), APP: (10, 100), VECTOR: (0, 10)})

    def test_trees(self):
        self.save(SHOP)
        self.assertEqual(self.report("--tree").splitlines()[4:], [
            " 100.0%    0.0%          10    main (app)",
            "  80.0%    0.0%           8      pay (app) [inlined]",
            "  60.0%   60.0%           6        hash (app) [inlined]",
            "  20.0%   20.0%           2        std::vector<int>::size (app) [inlined]",
            "  20.0%   20.0%           2      hash (app)"])
        self.assertEqual(self.report("--callers", "hash").splitlines()[3:5], [
            "  80.0%           8  hash (app)",
            "  60.0%           6    pay (app) [inlined]"])
        self.assertEqual(self.report("--callers", "hash", "--by", "line").splitlines()[3:5], [
            "  70.0%           7  hash util.h:3 (app)",
            "  50.0%           5    pay app.cc:10 (app) [inlined]"])

    def test_no_inline_in_every_command(self):
        self.save(SHOP)
        self.assertEqual(table(self.report("--no-inline")), {"main": (80, 100), "hash": (20, 20)})
        self.assertEqual(table(self.report("--no-inline", "--by", "line"))["app.cc:30 main"],
                         (80, 80))
        self.assertEqual(self.page("--no-inline").own, {"main": 8, "hash": 2})
        self.assertEqual(self.ringtrace("convert", self.trace, "-f", "folded", "--no-inline").stdout,
                         "p;main 8\np;main;hash 2\n")
        rows = self.ringtrace("dump", "--json", "--no-inline", self.trace).stdout.splitlines()
        self.assertEqual({tuple(json.loads(row)["stack"]) for row in rows},
                         {(), ("main",), ("hash", "main")})
        self.assertIn("Samples   10", self.ringtrace("info", "--no-inline", self.trace).stdout)

    def test_the_page_and_the_collector_have_the_figures_of_report_and_the_hottest_lines(self):
        self.save(SHOP)
        collector = Collector(self)
        self.assertEqual(collector.put(name(), self.trace.read_bytes()), 201)
        for page in self.page(), PageData(collector.get("/view?program=p").text):
            self.assertEqual(page.own, {"hash": 8, "pay": 2})
            self.assertEqual(page.inlined, {"pay", "std::vector<int>::size"})
            self.assertEqual(page.lines, {"hash": f"{UTIL}:3", "pay": f"{APP}:11"})

    def test_off_the_cpu_self_is_the_line_that_waited(self):
        frame = At("main", APP, 30), At("take", APP, 7), At("std::mutex::lock", VECTOR, 9)
        self.save([(1, frame, KERNEL)], event=("Universal.Events", "cswitch", b"\x64"))
        rows = table(self.report("--profile", "off-cpu", "--by", "line"))
        self.assertEqual(rows["app.cc:7 take [inlined]"], (100, 100))
        self.assertEqual(self.page("--profile", "off-cpu").lines, {"take": f"{APP}:7"})

    def test_a_copy_of_a_part_keeps_its_lines(self):
        self.save(SHOP)
        last = max(row["time_ns"] for row in self.dump(provider="Universal.Events"))
        whole = self.report("--by", "line")
        self.ringtrace("convert", self.trace, "--pid", "10", "--to", f"{last + 1}ns", "-o",
                       "part.nettrace")
        self.assertEqual(self.ringtrace("report", "part.nettrace", "--by", "line").stdout, whole)

    def test_parts_and_copies_count_with_their_function(self):
        self.assertEqual(self.names("f", "f.cold", "f.part.0", "f.isra.12", "f.constprop.0.isra.0",
                                    "f.lto_priv.3", "f.llvm.1234567890123456789", "f.part.1.cold",
                                    "f.cold.2", "f [clone .cold]"), {"f": 100})

    def test_other_names_with_dots_stay_whole(self):
        names = ["f.colder", "f.part", "f.part.x", "f.col", ".cold", "main.T.cold", "main.init.0"]
        self.assertEqual(set(self.names(*names)), set(names))
        for stack in (At("runtime.main"), At("main.cold")), (At("main.cold", "/src/main.go", 3),):
            self.save([(1, *stack)])
            self.assertIn("main.cold", table(self.report()))

    def test_overloads_stay_apart_and_other_names_short(self):
        of_int, of_text = (At("put", APP, 1, parameters) for parameters in ("(int)", "(char*) const"))
        self.save([(5, of_int), (1, (At("main", APP, 9), of_int)), (2, of_text),
                   (1, At("get", APP, 5, "(int)")), (1, (At("main", APP, 9), At("get", APP, 5)))])
        self.assertEqual(table(self.report()), {"put(int)": (60, 60), "put(char*) const": (20, 20),
                                                "get": (20, 20), "main": (0, 20)})
        self.assertEqual(self.page().own, {"put(int)": 6, "put(char*) const": 2, "get": 2})
        both = self.report("--callers", "put")
        self.assertRegex(both, r"(?s)60.0% +6  put\(int\) .*20.0% +2  put\(char")
        self.assertNotIn("char", self.report("--callers", "put(int)"))

    def test_overloads_without_parameters_are_told_by_their_lines_within_one_build(self):
        main, first, second = At("main", APP, 9), At("put", APP, 4, "", 3), At("put", APP, 6, "", 5)
        self.save([(1, (main, first)), (2, (main, second)), (1, second._replace(parameters="(int)"))])
        self.assertEqual(table(self.report()),
                         {"put(int)": (75, 75), "put (line 3)": (25, 25), "main": (0, 75)})
        self.save([(1, (main, first))])
        self.save([(1, (main, second))], "next.nettrace", path="/next/app")
        self.assertEqual(table(self.report("next.nettrace"))["put"], (100, 100))

    def changes(self, *flags):
        rows = self.report("--diff", "old.nettrace", *flags).splitlines()
        return {row.split(None, 6)[6]: float(row.split()[0]) for row in rows
                if row.lstrip().startswith(("+", "-"))}

    def test_a_diff_matches_what_another_build_inlined_or_cloned(self):
        self.save([(8, At("main"), At("pay"), At("hash.isra.0")), (2, At("main"), At("pay.cold"))],
                  "old.nettrace")
        self.save(SHOP)
        self.assertEqual(self.changes(), {"pay": 0, "std::vector<int>::size": 0})
        self.save(SHOP[:1], "old.nettrace")
        self.assertEqual(self.changes("--by", "line")[f"{UTIL}:3"], -30)
        self.assertEqual(self.changes("--by", "file"), {APP: 20, UTIL: -20, VECTOR: 0})

    def test_a_diff_names_overloads_alike_on_both_sides(self):
        self.save([(3, At("put", parameters="(int)")), (1, At("put", parameters="(long)"))])
        self.save([(1, At("put", parameters="(int)"))], "old.nettrace")
        self.assertEqual(self.changes(), {"put(int)": -25, "put(long)": 25})
        self.save([(1, At("put"))], "old.nettrace")
        self.assertEqual(self.changes(), {})

    def test_what_counts_as_standard(self):
        def is_standard(function, file, parameters=""):
            self.save([(1, (At("main", APP, 1), At(function, file, 1, parameters)))])
            return table(self.report())["main"][0] == 100

        for place in [("_mm_add_ps", "/usr/lib/gcc/x86_64-linux-gnu/12/include/xmmintrin.h"),
                      ("operator new", "/usr/bin/../lib/gcc/12/../../include/c++/12/new"),
                      ("fold", "/rustc/5980/library/core/src/iter.rs"), ("std::min<int>", APP),
                      ("<&alloc::vec::Vec<T> as shop::Sum>::sum", APP),
                      ("<f64 as core::ops::Add>::add", APP)]:
            self.assertTrue(is_standard(*place), place)
        for place in [("core::Engine::run", APP, "()"), ("stdio::put", APP),
                      ("<shop::Order as core::fmt::Debug>::fmt", APP),
                      ("f", "/home/usr/include/f.h")]:
            self.assertFalse(is_standard(*place), place)

    def test_the_standard_library_leads_to_its_callers(self):
        main, grow = At("main", APP, 30), At("std::vector<int>::push_back", VECTOR, 5)
        self.save([(5, (main, At("rank", APP, 8)), At("std::__introsort_loop<int*>")),
                   (1, (main, At("rank", APP, 8)), (At("std::__introsort_loop<int*>"), At("less"))),
                   (2, (main, At("fill", APP, 4), grow), MALLOC), (2, main, MALLOC)])
        self.assertEqual(self.report().splitlines()[-3:], [
            "70.0% is in the standard library or what it called, on behalf of:",
            "  50.0%  rank",
            "  20.0%  fill"])
        self.save(SHOP)
        self.assertNotIn("standard library", self.report())

    def test_code_that_the_compiler_gave_no_line_is_no_lack_of_debug_information(self):
        self.save([(1, At("main", APP, 30)), (1, At("main", APP, 0))])
        self.assertNotIn("missing", self.report("--by", "line"))

    def test_modules_that_lack_symbols(self):
        self.save([(6, IN_LIBC, At("main"), IN_BARE), (2, IN_LIBC, At("main"), IN_BARE + 8, MALLOC),
                   (2, IN_LIBC, At("main"), IN_JIT)])
        self.assertEqual(self.report().splitlines()[1:4], [
            "Symbols are missing in libbare.so (self 60.0%, total 80.0%). With their debug files, "
            f"'ringtrace symbolize {self.trace} -o OUT --debug-dir DIR' adds them.",
            "Names of generated code are missing in [anon] (self 20.0%, total 20.0%). Have its "
            "runtime write a perf map, as 'node --perf-basic-prof' does.", ""])
        self.save([(1, IN_BARE, IN_LIBC, IN_LIBC + 8, At("main"))])
        self.assertNotIn("missing", self.report())
        self.save([(1, IN_BARE, IN_BARE + 8, MALLOC)])
        self.assertIn("libbare.so (self 0.0%, total 100.0%)", self.report())

    def test_lines_that_the_recorder_left(self):
        self.save(SHOP, resolved=False)
        text = self.report()
        self.assertIn("Inlined calls and lines are missing in app (self 100.0%, total 100.0%)", text)
        self.assertEqual(table(text), {"main": (80, 100), "hash": (20, 20)})

    def test_wrong_calls(self):
        self.save(SHOP)
        for flags, why in [("--by color", "function, line or file"), ("--by file --tree", "a tree"),
                           ("--by line --spans", "for profiles"), ("--source-dir .", "for --source"),
                           ("--source f --tree", "no other view"), ("--source f -n 3", "-n"),
                           ("--source f --source-dir gone", "gone: No such file")]:
            self.assertIn(why, self.ringtrace("report", self.trace, *flags.split(), status=2).stderr)
