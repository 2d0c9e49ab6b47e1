"""The systemd units of docs/examples: their commands, with no more privilege than they ask for."""

import re
import shutil
import signal

from collecting import in_memory
from harness import BUILD, ROOT, Case, needs_admin, needs_bpf, program

UNITS = ROOT / "docs" / "examples"
NOBODY = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs"


def setting(unit, name):
    return re.search(f"(?m)^{name}=(.*)", (UNITS / unit).read_text())[1]


class Units(Case):
    def setUp(self):
        super().setUp()
        self.state = in_memory(self)
        for folder in self.dir, self.state:
            folder.chmod(0o777)
        for path in "ringtrace", "libringtrace.so.0", "libringtrace-profile.so", program("hot"):
            shutil.copy(BUILD / path, self.dir)

    def run_unit(self, unit, capabilities, *changes, **options):
        command = setting(unit, "ExecStart")
        for old, new in ("/usr/local/bin", self.dir), *changes, ("%S", self.state), ("%d", self.dir):
            command = command.replace(old, str(new))
        given = ",".join(["-all", *(f"+{name[4:].lower()}" for name in capabilities)])
        return self.start(*NOBODY, *(f"--{kind}={given}" for kind in (
            "inh-caps", "ambient-caps", "bounding-set")), *command.split(), **options)

    def collector(self):
        unit = "ringtrace-collect.service"
        self.call("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-nodes",
                  "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key",
                  "-out", "cert")
        (self.dir / "key").chmod(0o644)
        (self.dir / "token").write_text("secret\n")
        collector = self.run_unit(unit, setting(unit, "CapabilityBoundingSet").split(),
                                  ("0.0.0.0:4780", "127.0.0.1:0"))
        return re.search(r"listening on (\S+)", collector.stderr.readline())[1]

    @needs_admin
    @needs_bpf
    def test_the_capabilities_are_enough_and_each_is_needed(self):
        unit, group = "ringtrace-record@.service", self.new_cgroup()
        capabilities = setting(unit, "AmbientCapabilities").split()
        variables = {"RINGTRACE_OUTPUT": self.collector(), "RINGTRACE_TOKEN": "secret",
                     "RINGTRACE_CA_FILE": "cert", "RINGTRACE_ROTATE": "200ms"}
        scope = ("/system.slice/%i.service", group), ("%i", "hot")
        for missing in capabilities:
            self.finish(self.run_unit(unit, set(capabilities) - {missing}, *scope, env=variables), 1)

        self.start(*NOBODY, "./hot", "-e", "-m", 60000, "-s", 30, env={"LD_LIBRARY_PATH": self.dir},
                   preexec_fn=lambda: (group / "cgroup.procs").write_text("0"))
        recorder = self.run_unit(unit, capabilities, *scope, env=variables)
        store = self.state / "ringtrace-traces"
        self.wait_until(lambda: len(list(store.rglob("*.zst"))) > 2 and
                        any("hot_three" in stack for stack in self.folded(store)) and
                        "Test-Hot" in self.info(store)["providers"])
        recorder.send_signal(signal.SIGTERM)
        self.assertIn("sampled by bpf", self.finish(recorder).stderr)
