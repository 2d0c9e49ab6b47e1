"""Providers that come and go, and what their callbacks hear."""

import errno
import signal
import struct

from harness import RINGTRACE, forks_beside_a_flusher, plain_only
from served import ServedCase, message, string
from stateful import CAPTURE, DISABLE, ENABLE, PLUGIN, StatefulCase

WHOLE = [ENABLE, CAPTURE, CAPTURE, DISABLE]
OPTIONS_SIZE = 32
CAPTURE_COMMAND = 0x5205


class Callbacks(StatefulCase):
    def states(self):
        return [(fields["command"], fields["state"]) for fields in self.heard()]

    def test_the_state_is_in_the_trace_at_both_ends_and_on_demand(self):
        self.launch()
        self.do("start", 0, self.trace)
        for state, name in (1, "test-*"), (2, "Other"):
            self.do("state", state)
            self.do("capture", 0, name)
        self.do("stop", 0)
        self.assertEqual(self.states(),
                         [(ENABLE, 0), (CAPTURE, 0), (CAPTURE, 1), (CAPTURE, 2), (DISABLE, 2)])
        self.wait_until(lambda: "ringtrace-call" not in self.threads())

    def test_exit_makes_the_closing_calls(self):
        for wrapper, env in (((), {"RINGTRACE_OUTPUT": self.trace}),
                             ((RINGTRACE, "record", "-F", 0, "-o", self.trace, "--"), {})):
            with self.subTest(wrapper):
                self.launch(*wrapper, **env)
                self.do("state", 7)
                self.finish(self.guest)
                self.assertEqual(self.states(),
                                 [(ENABLE, 0), (CAPTURE, 0), (CAPTURE, 7), (DISABLE, 7)])

    def test_the_program_ends_when_its_own_threads_do(self):
        providers = "*:::EventCounterIntervalSec=1"
        recorder = RINGTRACE, "record", "-F", 0, "--providers", providers, "-o", self.trace, "--"
        for wrapper, diagnostics in ((), 1), (recorder, 1), (recorder, 0):
            with self.subTest(wrapper=wrapper, diagnostics=diagnostics):
                self.launch(*wrapper, RINGTRACE_OUTPUT=self.trace, RINGTRACE_PROVIDERS=providers,
                            RINGTRACE_DIAGNOSTICS=diagnostics)
                self.guest.communicate("leave\n", timeout=60)
                self.assertEqual((self.guest.returncode, self.commands()), (0, WHOLE))

    @plain_only("it needs glibc's malloc")
    def test_exit_from_a_handler_that_interrupted_malloc(self):
        self.launch(RINGTRACE_OUTPUT=self.trace, RINGTRACE_PROVIDERS="*:::EventCounterIntervalSec=9",
                    GLIBC_TUNABLES="glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0")
        self.guest.communicate("interrupted\n", timeout=60)
        self.assertEqual((self.guest.returncode, self.commands()), (0, WHOLE))
        self.assertIn("orders", self.reports())

    def test_a_duration_makes_the_closing_calls(self):
        self.launch(RINGTRACE_OUTPUT=self.trace, RINGTRACE_DURATION="300ms")
        self.wait_until(lambda: "ringtrace-flush" not in self.threads())
        self.assertEqual(self.commands(), WHOLE)

    def test_each_session_is_heard_with_its_own_filter(self):
        cases = {
            "Test-Shop": (5, 2**64 - 1, "", ""),
            "test-shop:0x30:warning:Mode=fast; empty= ;stacks=0": (
                3, 0x30, "[Mode|fast][empty|]", "fast"),
            'Test-Shop:1:2:mode="a;b=c,d";"k=1"=C:\\x,Other:::mode=no': (
                2, 1, "[mode|a;b=c,d][k=1|C:\\x]", "a;b=c,d"),
            r'Test-Shop:::mode=\"a\n;b\"': (5, 2**64 - 1, "[mode|a\n;b]", "a\n;b"),
            "Test-*:1:2:mode=1,Test-Shop:4:4:mode=2": (4, 5, "[mode|1][mode|2]", "2"),
        }
        self.launch()
        for providers in cases:
            self.do("start", 0, f"{len(providers)}.nettrace", providers)
            self.do("stop", 0)
        sessions = set()
        for providers, expected in cases.items():
            heard = self.heard(f"{len(providers)}.nettrace")
            self.assertEqual([(h["level"], h["keywords"], h["arguments"], h["mode"]) for h in heard],
                             4 * [expected])
            sessions |= {fields["session"] for fields in heard}
        self.assertEqual(len(sessions), len(cases))

    def test_a_session_of_other_providers_is_not_heard(self):
        self.launch()
        self.do("diary", 0, "diary")
        self.do("start", 0, self.trace, "Other")
        self.assertNotIn("ringtrace-call", self.threads())
        self.do("stop", 0)
        self.assertEqual((self.dir / "diary").read_text(), "")

    def test_a_callback_has_the_programs_descriptors_and_rundown_can_be_left_out(self):
        self.launch(RINGTRACE_OUTPUT=self.trace, RINGTRACE_PROVIDERS="Test-Shop:::rundown=0")
        self.do("diary", 0, "diary")
        self.do("shutdown")
        self.assertEqual((self.dir / "diary").read_text(), f"Test-Shop {DISABLE}\n")

    def test_event_ids_are_filtered(self):
        self.launch()
        cases = {"only-ids=2": {"blob"}, "only-ids=3+2": {"blob", "stacked"}, "only-ids=": set(),
                 "skip-ids=1+3": {"blob"}, "skip-ids=": {"heard", "blob", "stacked"}}
        for index, arguments in enumerate(cases):
            self.do("start", index, f"{index}.nettrace", f"Test-Shop:::stacks=0;{arguments}")
        self.do("emit", 1, 1)
        self.do("stacked")
        self.assertEqual(self.tell("start", 9, self.trace, "A:::only-ids=one"), -errno.EINVAL)
        self.assertIn("only-ids=1+2", self.finish(self.guest).stderr)
        for index, events in enumerate(cases.values()):
            self.assertEqual({row["event"] for row in self.dump(f"{index}.nettrace", "Test-Shop")},
                             events)

    def test_a_plugin_joins_and_leaves_with_its_objects_alive(self):
        self.launch(RINGTRACE_OUTPUT=self.trace, RINGTRACE_PROVIDERS="Test-Plugin")
        for _ in range(2):
            self.do("load", 0, PLUGIN)
            self.do("unload", 0, PLUGIN)
            self.do("capture")
        self.do("load", 0, PLUGIN)
        self.finish(self.guest)
        self.assertEqual(self.heard(provider="Test-Plugin"),
                         3 * [{"command": command, "state": "alive"} for command in WHOLE])

    def test_a_stuck_callback_holds_up_no_writer_stop_or_exit(self):
        self.launch()
        self.do("start", 0, self.trace)
        self.do("start", 1, "other.nettrace")
        self.do("stall", 1)
        self.assertEqual(self.tell("capture"), -errno.ETIMEDOUT)
        self.do("emit", 10, 1)
        self.do("stop", 0)
        self.assertIn("without the state of Test-Shop", self.finish(self.guest).stderr)
        for path in self.trace, "other.nettrace":
            info = self.info(path)
            self.assertEqual((info["complete"], info["providers"]["Test-Shop"]["blob"]), (True, 10))

    def test_a_late_callback_still_hears_the_disable(self):
        self.launch()
        self.do("start", 0, self.trace)
        self.do("diary", 0, "diary")
        self.do("stall", 1)
        self.do("stop", 0)
        self.do("stall", 0)
        self.wait_until(lambda: "ringtrace-call" not in self.threads())
        self.assertEqual((self.dir / "diary").read_text().split()[1::2], [f"{CAPTURE}", f"{DISABLE}"])

    def test_providers_and_sessions_come_and_go_together(self):
        self.launch()
        self.do("churn", 100)
        self.assertGreater(self.tell("calls"), 0)
        self.finish(self.guest)

    def test_a_callback_deletes_its_own_provider(self):
        self.launch()
        self.do("create", OPTIONS_SIZE, "Test-Passing")
        self.do("start", 0, self.trace)
        self.do("create", OPTIONS_SIZE, "Test-Passing")
        self.do("stop", 0)
        self.assertEqual((self.tell("calls"), self.tell("delete")), (4, -errno.ESRCH))

    def test_wrong_calls_are_refused(self):
        self.launch()
        self.assertEqual([self.tell("create", 0, "A"), self.tell("create", OPTIONS_SIZE),
                          self.tell("create", OPTIONS_SIZE + 8, "A"), self.tell("delete")],
                         [-errno.EINVAL, -errno.EINVAL, -errno.E2BIG, -errno.ESRCH])

    @forks_beside_a_flusher
    def test_a_forked_child_hears_only_the_end(self):
        self.launch(RINGTRACE_OUTPUT=self.trace)
        child = self.tell("fork")
        self.finish(self.guest)
        self.assertEqual(self.commands(), WHOLE)
        self.assertEqual(self.commands(f"trace.{child}.nettrace"), [CAPTURE, DISABLE])


class FromOutside(StatefulCase, ServedCase):
    def setUp(self):
        super().setUp()
        self.launch()
        [self.address] = self.sockets()

    def test_a_client_is_heard_with_its_arguments_and_the_programs_descriptors(self):
        cases = {'a="x;y=z";"k;"=1,2': "[a|x;y=z][k;|1,2]", r'p=C:\new;q=5"': r'[p|C:\new][q|5"]',
                 'json={"a":"b,c"}': '[json|{"a":"b,c"}]', "": ""}
        self.do("diary", 0, "diary")
        for number, (arguments, expected) in enumerate(cases.items()):
            stream = self.stream("Test-Shop", 6, 3, arguments, version=5, stacks=False, ids=[2])
            self.wait_until(lambda: (self.dir / "diary").read_text().count("\n") == 4 * number + 2)
            self.stop(stream)
            self.assertEqual([(h["command"], h["keywords"], h["level"], h["arguments"])
                              for h in self.heard()], [(each, 6, 3, expected) for each in WHOLE])

    def test_state_is_captured_on_demand_and_rundown_is_honoured(self):
        request = message(CAPTURE_COMMAND, string("test-sh*"))
        self.assertEqual(self.ask(request), struct.pack("<I", 0))
        stream = self.stream("Test-Shop", rundown=False)
        self.do("capture")
        self.do("state", 5)
        self.assertEqual(self.ask(request), struct.pack("<I", 1))
        self.stop(stream)
        self.assertEqual([fields["command"] for fields in self.heard() if fields["state"] == 5],
                         [CAPTURE, DISABLE])

    def test_a_client_that_vanishes_is_disabled(self):
        self.do("diary", 0, "diary")
        self.stream("Test-Shop").connection.close()
        self.wait_until(lambda: (self.dir / "diary").read_text().endswith(f"{DISABLE}\n"))

    def test_a_recorder_that_attaches_gets_the_state_and_counters(self):
        self.do("diary", 0, "diary")
        recorder = self.start(RINGTRACE, "record", "-F", 0, "-p", self.guest.pid, "-o", self.trace,
                              "--providers", "Test-Shop:::mode=x;EventCounterIntervalSec=60")
        self.wait_until(lambda: (self.dir / "diary").read_text().count("\n") == 2)
        self.ringtrace("capture", "-p", self.guest.pid, "test-shop")
        self.wait_until(lambda: (self.dir / "diary").read_text().count("\n") == 3)
        counted = self.tell("count", 10)
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        self.assertEqual([(fields["command"], fields["mode"]) for fields in self.heard()],
                         [(each, "x") for each in (ENABLE, CAPTURE, CAPTURE, CAPTURE, DISABLE)])
        self.assertEqual([report["Increment"] for report in self.reports()["orders"]], [counted])
