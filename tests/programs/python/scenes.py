"""scenes.py SCENE...: plays each, and prints Python's own account of its stack as a line of JSON."""

import asyncio
import ctypes
import json
import os
import sys
import threading
import time

SECONDS = float(os.environ.get("SECONDS_EACH", "0.1"))
libc = ctypes.CDLL(None)


def tell():
    """Of the caller's callers, innermost first."""
    frame, stack = sys._getframe(2), []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    os.write(1, json.dumps(stack).encode() + b"\n")


def spin(_=None):
    tell()
    end = time.thread_time() + SECONDS
    while time.thread_time() < end: sum(range(100000))  # noqa: E701 (the tests know this line)
    return 0


def nap():
    tell()
    time.sleep(0.05)


def hoard():
    tell()
    return len(bytearray(64 << 20))


def plain(depth=3):
    return plain(depth - 1) if depth else spin()


def compare(left, right):
    return spin()


def through_c():
    kind = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    libc.qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), kind(compare))


def threads():
    started = [threading.Thread(target=target) for target in (plain, through_c)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def forks():
    for _ in range(2):
        if not os.fork():
            plain(1)
            os._exit(0)
        os.wait()


class Größe:
    def __init__(self, work):
        self.value = work()

    def 値(self):
        yield sorted([0], key=spin)


def objects():
    # Often enough for the interpreter to specialize the call.
    for work in [int] * 200 + [spin]:
        thing = Größe(work)
    return list(thing.値())


async def task():
    await asyncio.sleep(0)
    spin()


def tasks():
    asyncio.run(task())


def fleeting():
    """Code that is freed at once, and leaves its addresses to the next."""
    for number in range(4):
        space = {"spin": spin}
        source = "def made():\n" + "\n" * 300 + "    x = 1\n" * 200 + "    spin()\n"
        exec(compile(source, f"/made/file{number}.py", "exec"), space)
        space.pop("made")()


def deep():
    plain(600)


def blocked():
    # A thread that is preempted for long enough does not block at all.
    for _ in range(4):
        nap()


def allocating():
    hoard()


def until_told():
    last = False
    while not last:
        last = os.path.exists("stop")
        plain()


for scene in sys.argv[1:]:
    globals()[scene]()
