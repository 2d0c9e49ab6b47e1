"""What the build's products hold and load."""

import os
import re

from harness import BUILD, SANITIZED, Case, needs_bpf


class Build(Case):
    def test_the_library_loads_only_libc_and_liburing(self):
        dynamic = self.call("readelf", "--dynamic", BUILD / "libringtrace.so").stdout
        needed = set(re.findall(r"NEEDED.*\[(lib\w+)", dynamic))
        self.assertEqual(needed - ({"libasan", "libubsan"} if SANITIZED else set()),
                         {"libc", "liburing"})

    @needs_bpf
    def test_the_walk_in_the_kernel_can_be_left_out(self):
        self.ringtrace("record", "true")
        self.assertEqual(self.info()["header"]["ringtrace.Sampler"], {
            "1": "bpf, tables in the kernel", "0": "bpf, stack copies",
        }[os.environ["KERNEL_UNWIND"]])
