"""A trace of allocations whose estimates are of different worth."""

import struct

from nettrace import Trace, utf16

MB = 1 << 20


def allocations(**sites):
    """Takes (samples, size, weight) for each function."""
    trace = Trace()
    trace.process("app")
    trace.mapping(1, 0x1000, 0x2000, "/bin/app",
                  [(0x1000 + 16 * i, 0x1010 + 16 * i, name) for i, name in enumerate(sites)])
    for i, (samples, size, weight) in enumerate(sites.values()):
        for n in range(samples):
            trace.event("Ringtrace-Allocations", "Alloc",
                        struct.pack("<QIQQ", 0, 1000 * i + n + 1, size, weight) + utf16(""),
                        stack=[0x1000 + 16 * i])
    return trace.end()


FEW, MANY, EXACT = (8, 64, MB), (30, 64, MB), (1, 40 * MB, 40 * MB)
