"""Template arguments do not hide a method, and the lambdas of a function count with it."""

from harness import Case
from pages import PageData
from planted_lines import At, planted, table

STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
VECTOR = f"std::vector<{STRING}, std::allocator<{STRING} > >"
MAP = f"std::map<{STRING}, {VECTOR}, std::less<{STRING} >, std::allocator<std::pair<int, {VECTOR} > > >"
LONG = "a_type_with_a_long_name" * 4
SHORTENED = {
    f"shop::Cache<{STRING}, shop::Item>::put": "shop::Cache<std::string, shop::Item>::put",
    f"{STRING}::_M_mutate": "std::string::_M_mutate",
    f"{MAP}::operator[]": "std::map<...>::operator[]",
    f"shop::Cache<int, {MAP} >::get": "shop::Cache<int, std::map<...> >::get",
    f"Box<{LONG}>::operator<": "Box<...>::operator<",
    f"Box<{LONG}>::operator->": "Box<...>::operator->",
    f"Box<{LONG}>::operator>><{LONG}>": "Box<...>::operator>><...>",
    f"std::operator<< <{LONG}>": "std::operator<< <...>",
    f"call<{LONG}, main()::<lambda()> >": "call<...>",
    f"<shop::Till<{LONG}, fn() -> u8> as shop::Sum>::sum": "<shop::Till<...> as shop::Sum>::sum",
}
KEPT = ["std::vector<int, std::allocator<int> >::push_back", f"{LONG}.<Main>b__0_0",
        f"cut<{LONG}, std::ve...", "x" * 2000 + "<int>"]


class LongNames(Case):
    def save(self, names, path=None):
        (path or self.trace).write_bytes(planted([(1, At("main"), At(name, "/a.cc", line))
                                                  for line, name in enumerate(names, 1)]))

    def report(self, *flags, status=0):
        return self.ringtrace("report", self.trace, *flags, status=status)

    def test_every_view_shows_the_method(self):
        self.save([*SHORTENED, *KEPT])
        self.save(["other"], self.dir / "old.nettrace")
        self.assertEqual(set(table(self.report().stdout)), {"main", *SHORTENED.values(), *KEPT})
        for view in ["--tree"], ["--by", "line"], ["--diff", "old.nettrace"]:
            text = self.report(*view).stdout
            self.assertEqual([name for name in SHORTENED.values() if f" {name}" not in text], [], view)
        page = PageData(self.ringtrace("convert", self.trace, "-f", "html").stdout)
        self.assertEqual({name: page.labels[name] for name in SHORTENED}, SHORTENED)
        self.assertIn(MAP, self.ringtrace("convert", self.trace, "-f", "folded").stdout)

    def test_a_name_can_be_given_as_it_is_shown(self):
        self.save(SHORTENED)
        for name in SHORTENED.values():
            self.assertIn(f" 1  {name} (app)\n", self.report("--callers", name).stdout)

    def test_names_that_look_alike_stay_apart_and_are_listed_whole(self):
        self.save([f"Box<{LONG}, {number}>::put" for number in (1, 2)])
        self.assertEqual(self.report().stdout.count("Box<...>::put\n"), 2)
        self.assertIn(f"Box<{LONG}, 2>::put\n", self.report("--callers", "Box<...>::put", status=1).stderr)

    def test_a_function_that_is_inlined_into_itself_has_its_symbols_name(self):
        read = At("__GI___libc_read", "/read.c", 24)
        trace = planted([(1, (read, read._replace(line=26)))])
        self.trace.write_bytes(trace.replace(b"__GI___libc_read", b"a_symbol_of_read", 1))
        self.assertEqual(table(self.report().stdout), {"a_symbol_of_read": (100, 100)})

    def test_source_takes_the_lambdas_of_both_compilers(self):
        lambdas = ["pay(int)::$_1::operator()", "pay(int)::{lambda()#1}::operator()"]
        self.save(["pay", "payroll(int)::$_0::operator()", *lambdas])
        listed = self.report("--source", "pay").stdout.split("\n\n")[1].splitlines()[1:]
        self.assertEqual({row.split()[-1] for row in listed}, {"pay", *lambdas})
