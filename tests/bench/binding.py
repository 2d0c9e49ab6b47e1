"""Times the example binding for Python, beside a bare call through ctypes and the logging module."""

import ctypes
import logging
import statistics
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path

TURNS = 5000
ROUNDS = 9


def ways() -> dict[str, Callable[[int], object]]:
    sys.path.insert(0, str(Path(__file__).parents[2] / "docs" / "examples"))
    tracing = __import__("tracing")
    shop = tracing.Provider("Bench")
    order = tracing.Event(shop, "order", 1, tracing.INFO, 0x1, id=tracing.I64, value=tracing.U32)
    pack = struct.Struct("<qI").pack
    bare = ctypes.CDLL(None).abs
    wide = {f"field_{number}": number for number in range(15)}
    logging.basicConfig(filename="bench.log", level=logging.INFO)
    log = logging.getLogger("bench")
    tracing.init(None)
    return {
        "floor": lambda i: bare(i),
        "logging": lambda i: log.info("order %d %s", i, "late"),
        "event that is off": lambda i: shop.emit("miss", tracing.VERBOSE, 0x1, id=i),
        "event defined at run time": lambda i: order.write(pack(i, i)),
        "event named at each call":
            lambda i: shop.emit("refund", tracing.INFO, 0x1, id=i, reason="late"),
        "event named at each call, 16 fields":
            lambda i: shop.emit("wide", tracing.INFO, 0x1, id=i, **wide),
    }


def ns_for_one(way: Callable[[int], object]) -> float:
    began = time.thread_time_ns()
    for turn in range(TURNS):
        way(turn)
    return (time.thread_time_ns() - began) / TURNS


def main() -> None:
    named = ways()
    rounds = [[ns_for_one(way) for way in named.values()] for _ in range(ROUNDS)]
    for name, times in zip(named, zip(*rounds)):
        print(name, statistics.median(times), sep="\t")


if __name__ == "__main__":
    main()
