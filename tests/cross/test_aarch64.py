"""The aarch64 build under qemu-user, which has no rseq, io_uring or BPF: the fallbacks run."""

import json

from harness import BUILD, Case

ARM64 = BUILD / "arm64"
QEMU = "qemu-aarch64", "-L", BUILD / "arm64-sysroot"
SHOP = *QEMU, ARM64 / "examples" / "shop", 500
RINGTRACE = *QEMU, ARM64 / "ringtrace"


class Aarch64(Case):
    def check_trace(self) -> None:
        info = self.info()
        self.assertEqual(info["providers"]["Acme-Shop"],
                         {"order": 500, "corrected": 50, "paid": 500})
        self.assertEqual((info["complete"], info["lost"]), (True, 0))
        orders = [row["fields"] for row in self.dump() if row["event"] == "order"]
        self.assertEqual([order["id"] for order in orders], list(range(500)))
        self.assertEqual(orders[1]["customer"], "Café Zoë")

    def test_the_library_writes_a_trace_that_both_machines_read_alike(self) -> None:
        self.call(*SHOP, env={"RINGTRACE_OUTPUT": self.trace})
        self.check_trace()
        lines = self.call(*RINGTRACE, "dump", "--json", self.trace).stdout.splitlines()
        self.assertEqual([json.loads(line) for line in lines], self.dump())

    def test_the_recorder_takes_a_programs_events(self) -> None:
        self.call(*RINGTRACE, "record", "-F", 0, "--", *SHOP)
        self.check_trace()
