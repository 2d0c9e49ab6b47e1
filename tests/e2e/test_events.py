"""Declaring and emitting events."""

import math
import os
import subprocess

from harness import ROOT, Case, program

ORDER = """#include <ringtrace.h>
RINGTRACE_PROVIDER(shop, "Acme-Shop");
RINGTRACE_EVENT(shop, order, 1, RINGTRACE_INFO, 0x1, (u64, id), (u32, cents), (str, customer));
RINGTRACE_EVENT(shop, ping, 2, RINGTRACE_INFO | RINGTRACE_STACK, 0);
RINGTRACE_EVENT(shop, unused, 3, RINGTRACE_INFO, 0, (bool, size), (bytes, event), (guid, id), (ptr, p));
RINGTRACE_SUM(shop, order, "Orders", "");
RINGTRACE_GAUGE(shop, queue, "Queue", NULL);
RINGTRACE_PROVIDER(create, "Named-Like-A-Function");
void on_request(void *context, const struct ringtrace_request *request);
RINGTRACE_CALLBACK(shop, on_request, NULL);
"""
COMPILERS = [("gcc", "-xc", "-std=c11"), ("clang", "-xc", "-std=c11"),
             ("g++", "-xc++", "-std=c++17"), ("clang++", "-xc++", "-std=c++17")]


class Events(Case):
    def test_every_type_keeps_its_value(self):
        for disabled in ("", "rseq", "tsc", "io_uring", "rseq,tsc,io_uring,bpf"):
            with self.subTest(disabled):
                ids = self.call(program("fields"), env={
                    "RINGTRACE_OUTPUT": self.trace, "RINGTRACE_DISABLE": disabled}).stdout
                rows = self.dump(provider="Test-Fields")
                self.assertEqual({f"{row['pid']} {row['tid']}\n" for row in rows}, {ids})
                self.assertEqual([row["fields"] for row in rows], [
                    {},
                    {"a": -2**7, "b": -2**15, "c": -2**31, "d": -2**63, "e": 2**8 - 1,
                     "f": 2**16 - 1, "g": 2**32 - 1, "h": 2**64 - 1, "x": 1.5, "y": -math.pi,
                     "yes": True, "no": False, "where": 0x7fff12345678},
                    {"first": "Zoë 東京 🦀", "between": 7,
                     "second": "plain ASCII, longer than sixteen bytes",
                     "id": "00112233-4455-6677-8899-aabbccddeeff"},
                    {"first": "", "between": 8, "second": "bad \ufffd\ufffd bytes",
                     "id": "00000000-0000-0000-0000-000000000000"},
                    {"raw": [0, 1, 255], "a": [-1, 1], "b": [-2, 2], "c": [-3, 3], "d": [-4, 4],
                     "e": [5, 2**8 - 1], "f": [6, 2**16 - 1], "g": [7, 2**32 - 1],
                     "h": [8, 2**64 - 1], "x": [0.5, -1.5], "y": [0.25, -1e300]}])

    def test_payloads_past_the_limit_are_counted(self):
        for disabled in ("", "rseq"):
            self.call(program("fields"),
                      env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_DISABLE": disabled})
            self.assertEqual([row["fields"] for row in self.dump(provider="Test-Limits")], [
                {"n": 1, "values": []}, {"n": 3, "values": list(range(16358))},
                {"value": ""}, {"value": "x" * 32717},
                {"value": []}, {"value": [ord("x")] * 32767}])
            self.assertEqual(self.info()["lost"], 7)

    def test_providers_choose_events(self):
        self.call(program("fields"), env={
            "RINGTRACE_OUTPUT": self.trace, "RINGTRACE_PROVIDERS": "test-f*:0x6:Informational\r"})
        self.assertEqual(self.info()["providers"], {"Test-Fields": {"empty": 1, "text": 2}})

    def test_cplusplus(self):
        self.call(program("cplusplus"), env={"RINGTRACE_OUTPUT": self.trace})
        self.assertEqual([(row["provider"], row["fields"]) for row in self.dump()], [
            ("Test-Guest", {"text": "constructor"}),
            ("Test-Shöp", {"paid": True, "class": "Zoë", "items": [1, 2, 3]}),
            ("Test-Shöp", {}),
            ("Test-Guest", {"text": "destructor"})])

    def test_a_flood_into_a_tiny_buffer_is_counted_exactly(self):
        for disabled in ("", "rseq", "tsc"):
            self.call(program("flood"), 8, 125000, env={
                "RINGTRACE_OUTPUT": self.trace, "RINGTRACE_BUFFER_MB": 1,
                "RINGTRACE_DISABLE": disabled})
            info = self.info()
            self.assertEqual(info["events"] + info["lost"], 1000000)
            self.assertTrue(info["complete"])

    def test_waiting_loses_nothing_and_keeps_each_thread_in_order(self):
        for disabled in ("", "rseq,tsc"):
            self.call(program("flood"), 6, 10000, env={
                "RINGTRACE_OUTPUT": self.trace, "RINGTRACE_BUFFER_MB": 1,
                "RINGTRACE_ON_FULL": "wait:60s", "RINGTRACE_DISABLE": disabled})
            rows, numbers = self.dump(), {}
            for row in rows:
                self.assertEqual(row["tid"], row["fields"]["tid"])
                numbers.setdefault(row["tid"], []).append(row["fields"]["n"])
            self.assertEqual(list(numbers.values()), [list(range(10000))] * 6)
            times = [row["time_ns"] for row in rows]
            self.assertEqual(times, sorted(times))

    def test_an_event_takes_at_most_three_bytes_beyond_its_payload(self):
        self.call(program("flood"), 2, 500000,
                  env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_ON_FULL": "wait:60s"})
        self.assertEqual(self.info()["events"], 1000000)
        self.assertLess(os.path.getsize(self.trace), 1000000 * (12 + 3.1))

    def compiles(self, compiler, body, declarations=""):
        source = f"{ORDER}{declarations}\nvoid f(void);\nvoid f(void) {{ {body}; }}\n"
        result = subprocess.run(
            [*compiler, "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow",
             "-Wcast-qual", "-Wundef", "-Werror", f"-I{ROOT}/user/include", "-S", "-o", os.devnull, "-"],
            input=source, text=True, capture_output=True, check=False)
        return result.returncode == 0, result.stderr

    def test_the_header_is_quiet_under_strict_warnings(self):
        sixteen = ", ".join(f"(u8, f{n})" for n in range(16))
        for compiler in COMPILERS:
            self.assertTrue(*self.compiles(
                compiler, 'ringtrace_emit(shop, order, 1, 2, "x"); ringtrace_emit(shop, ping);'
                "ringtrace_count(shop, order, 1); ringtrace_gauge_add(shop, queue, -1)",
                f"RINGTRACE_EVENT(shop, wide, 65535, RINGTRACE_INFO, 0, {sixteen});"))

    def test_mistakes_do_not_compile(self):
        seventeen = ", ".join(f"(u8, f{n})" for n in range(17))
        for body, declarations in [
                ("ringtrace_emit(shop, order, 1, 2)", ""),
                ('ringtrace_emit(shop, order, 1, 2, "x", 3)', ""),
                ('ringtrace_emit(shop, order, "x", 2, 3)', ""),
                ("ringtrace_count(shop, queue, 1)", ""),
                ("ringtrace_gauge_set(shop, order, 1)", ""),
                ("", "RINGTRACE_EVENT(shop, big, 65536, RINGTRACE_INFO, 0);"),
                ("", f"RINGTRACE_EVENT(shop, wide, 9, RINGTRACE_INFO, 0, {seventeen});")]:
            for compiler in COMPILERS[::2]:
                self.assertFalse(self.compiles(compiler, body, declarations)[0], body + declarations)
