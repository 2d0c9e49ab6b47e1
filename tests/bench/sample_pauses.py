"""The time that one sample takes from its thread, under each profiler in turn."""

import statistics
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness import BUILD
from sample_runs import CPUS, HZ, PROFILERS, Profile, finish, read, start

# The host changes an interrupt's cost by half within seconds, so turns are short and many.
TURNS = 7
SPIN_MS = 200
JITTER_NS = 8000
# In real time, as each preemption would shift the rhythm of perf's samples.
SPINNER = ["taskset", "-c", CPUS[-1], "chrt", "--fifo", 1, BUILD / "tests/bench/pauses", SPIN_MS]


def sample_pauses(text: str) -> list[int]:
    """Tells samples from ticks and noise by their rhythm: others follow 1 and 16 periods later."""
    pauses = dict(map(int, line.split()) for line in text.splitlines())
    starts = list(pauses)

    def has_pause(time: float) -> bool:
        return bisect(starts, time - JITTER_NS) != bisect(starts, time + JITTER_NS)

    def in_rhythm(period: float) -> list[int]:
        return [length for began, length in pauses.items()
                if has_pause(began + period) and has_pause(began + 16 * period)]

    # Each of our clocks is up to 0.2 % slow.
    return max((in_rhythm(1e9 / HZ * (1 + slower / 10_000)) for slower in range(0, 21, 2)), key=len)


@dataclass
class Costs:
    lost: int = 0
    written: int = 0
    ns: dict[str, list[float]] = field(default_factory=dict)  # by profiler, a median for each turn

    def against(self, peer: str) -> float:
        return statistics.median(a / b for a, b in zip(self.ns["ringtrace"], self.ns[peer]))

    def take_turn(self, profiler: str, folder: Path, spinner: Sequence[object] = SPINNER) -> None:
        for _ in range(5):
            finish(start(profiler, HZ, ["--", *spinner], folder, "taskset", "-c", CPUS[0]))
            pauses = sample_pauses((folder / "printed").read_text())
            if len(pauses) >= 30:
                break
        else:
            raise SystemExit(f"too few pauses look like samples of {profiler}: is the machine busy?")
        self.ns.setdefault(profiler, []).append(statistics.median(pauses))
        if profiler == "ringtrace":
            profile = Profile()
            read(profile, profiler, folder)
            self.lost += profile.lost
            self.written += profile.written


@dataclass(frozen=True)
class Paused:
    def measure(self, folder: Path) -> Costs:
        costs = Costs()
        for turn in range(TURNS):
            for profiler in reversed(PROFILERS) if turn % 2 else PROFILERS:
                costs.take_turn(profiler, folder)
        return costs
