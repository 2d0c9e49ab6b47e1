"""The real dotnet-trace drives a C program."""

import os

from harness import needs_admin, program
from served import GUEST, SAMPLER, ServedCase
from stock import StockCase

DOTNET_TRACE = os.environ["DOTNET_TRACE"]


class DotnetTrace(StockCase, ServedCase):
    def collect(self, *arguments):
        return self.start(DOTNET_TRACE, "collect", "-o", self.trace, *arguments)

    def events(self):
        self.assertTrue(self.info()["complete"])
        return [(row["event"], row["fields"].get("text")) for row in self.dump(provider=GUEST)]

    def test_collect_from_a_running_program_and_stop(self):
        self.serve()
        tool = self.collect("-p", self.program.pid, "--providers", GUEST,
                            "--stopping-event-provider-name", GUEST, "--stopping-event-event-name", "note")
        self.wait_until(lambda: self.order("enabled") or tool.poll() is not None)
        self.order("ticks=1000")
        self.order("notes=1")
        self.assertIn("Trace completed", self.finish(tool).stdout)
        self.assertEqual(self.events(), [("tick", None)] * 1000 + [("note", "x" * 999)])
        self.assertEqual(self.order("enabled"), 0)

    def test_the_default_profile_samples_and_report_names_the_hot_function(self):
        self.serve()
        tool = self.collect("-p", self.program.pid)
        self.wait_until(self.trace.exists)  # which it makes once the session runs
        self.order("spin=200")
        self.finish(self.program)
        self.finish(tool)
        self.assertRegex(self.dotnet_trace("report", self.trace, "topN", "-n", 2), r"\d\. served!spin ")

    def test_a_launched_program_is_traced_from_its_first_event(self):
        self.finish(self.collect("--providers", f"{GUEST}:0x2,{SAMPLER}", "--",
                                 program("served"), "spin=50", "one_of_each", "quit=7"), status=7)
        self.assertEqual(self.events(), [("note", "first"), ("note", "Zoë")])
        self.assertGreater(self.info()["samples"], 0)

    def test_a_diagnostic_port_that_the_program_waits_at(self):
        port = self.dir / "port"
        self.serve(ready=False, DOTNET_DiagnosticPorts=port)
        self.wait_until(self.sockets)
        tool = self.collect("--diagnostic-port", port, "--providers", GUEST)
        self.finish(self.program)
        self.finish(tool)
        self.assertEqual(self.events(), [("note", "first")])

    @needs_admin
    def test_ps_lists_the_program(self):
        """In a namespace, as the tool reads the environment of every process that it can see."""
        script = f"""mkfifo input ready; {program("served")} enabled <> input > ready &
            read answer < ready; echo $!; {DOTNET_TRACE} ps"""
        pid, listing = self.call("unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                                 "sh", "-c", script).stdout.split("\n", 1)
        self.assertRegex(listing, rf"(?m)^\s*{pid}\s+served\s")
