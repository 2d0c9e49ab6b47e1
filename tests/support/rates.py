"""Traces of equal work that was sampled at different rates, by each kind of writer."""

import struct

from nettrace import SAMPLES, OldTrace, Trace

SECOND = 10**9
# The samples that each takes in a second, and their period.
RATES = {"slow": (99, SECOND // 99), "fast": (999, SECOND // 999), "linux": (250, 4_000_000),
         "Acme.Shop.managed": (400, 2_500_000)}
TIMES = {name: count * period for name, (count, period) in RATES.items()}


def native(name, keys, pid, twice=True):
    """A second in the function `name`. We write each sample twice, and collect-linux once."""
    trace = Trace(keys)
    trace.data = bytearray(trace.data)
    trace.process("app", pid)
    trace.mapping(1, 0x1000, 0x2000, "/bin/app", [(0x1000, 0x1100, name)], pid=pid)
    count, period = RATES[name]
    for n in range(1, count + 1):
        where = {"pid": pid, "tid": pid, "stack": [0x1010], "time": n * period}
        trace.event("Universal.Events", "cpu", bytes([round(period / 10**6)]), [("Value", 21)],
                    **where)
        if twice:
            trace.thread_sample(2, **where)
    return trace.end()


def managed():
    """Its header says 1 ms, as the runtime's does however late its rounds are. It pauses once."""
    trace, (count, period) = OldTrace(4), RATES["Acme.Shop.managed"]
    for n in range(1, count + 1):
        trace.event(SAMPLES, "", struct.pack("<i", 2), id=0, stack=[0x5008],
                    time=n * period + SECOND * (n > 100))
    trace.method(0x5000, "managed")
    return trace.end()


def write_all(folder):
    """Returns the files' names, which are those of their functions."""
    for name, data in {
            "slow": native("slow", [("ringtrace.SampleHz", "99")], 20),
            "fast": native("fast", [("ringtrace.SampleHz", "999")], 30),
            "linux": native("linux", [("ExpectedCPUSamplingRate", "4000000")], 40, twice=False),
            "Acme.Shop.managed": managed()}.items():
        (folder / name).write_bytes(data)
    return list(RATES)
