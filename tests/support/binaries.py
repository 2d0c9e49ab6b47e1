"""Builds the forms of tests/programs/binaries/chain.c, and checks the stacks that they give."""

import os
import struct
import subprocess

from harness import RINGTRACE, ROOT, Case, program, without

SOURCES = ROOT / "tests/programs/binaries"
HOST = program("binaries/host")
CHAIN = ("outer", "middle", "leaf")
CHAIN_FLAGS = "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", "-Wl,-e,outer", SOURCES / "chain.c"
NUMBERED = "-DLEAF=fn_XXXX", f"-Wl,--build-id=0x{b'id_XXXX!'.hex()},-z,separate-code"
UNPRIVILEGED = without("bpf", "perfmon", "sys_admin", "checkpoint_restore", "sys_ptrace")
WITHOUT_MAP_FILES = without("sys_admin", "checkpoint_restore")
TIMERS = *UNPRIVILEGED, program("deny"), "bpf", 1, program("deny"), "perf_event_open", 1


def drop_sections(path):
    """As sstrip does."""
    data = bytearray(path.read_bytes())
    start, = struct.unpack_from("Q", data, 32)
    count, = struct.unpack_from("H", data, 56)
    end = max(sum(struct.unpack_from("8xQ16xQ", data, start + 56 * i)) for i in range(count))
    data[40:48], data[60:64] = bytes(8), bytes(4)
    path.write_bytes(data[:end])


def write_libraries(original, count):
    """Beside one built with NUMBERED. Each has its own name fn_N, build id, and size of code, and so table."""
    data = original.read_bytes()
    start, = struct.unpack_from("Q", data, 32)
    code = next(at for at in range(start, 4096, 56) if struct.unpack_from("2I", data, at) == (1, 5))
    size, = struct.unpack_from("Q", data, code + 32)
    for number in range(count):
        own = bytearray(data.replace(b"_XXXX", b"_%04d" % number))
        struct.pack_into("2Q", own, code + 32, size + number, size + number)
        original.with_name(f"{number}.so").write_bytes(own)
        os.utime(original.with_name(f"{number}.so"), (1, 1))  # or its names would be read at once
    return [f"./{number}.so" for number in range(count)]


class BinariesCase(Case):
    def cc(self, output, *arguments):
        self.call("cc", "-O1", "-fomit-frame-pointer", "-D_GNU_SOURCE", f"-I{ROOT}", *arguments, "-o", output)
        return self.dir / output

    def library(self, name="chain.so", *flags):
        return self.cc(name, *CHAIN_FLAGS, *flags)

    def program(self, name, *flags):
        return self.cc(name, f"{HOST}.o", SOURCES / "chain.c", *flags)

    def stacks(self):
        """{user frames, outermost first: samples}"""
        stacks = {}
        for stack, count in self.folded().items():
            user = tuple(name for name in stack[1:] if not name.endswith(("_[k]", "_[i]")))
            stacks[user] = stacks.get(user, 0) + count
        return stacks

    def await_done(self, name="done"):
        """Until the trace has all samples from before the program took that name."""
        self.wait_until(lambda: self.trace.exists() and self.trace.stat().st_size and any(
            row["event"] == "ThreadRename" and row["fields"]["Name"] == name for row in self.dump()))

    def start_host(self, *command, wrapper=()):
        self.trace.unlink(missing_ok=True)
        recorder = self.start(*wrapper, RINGTRACE, "record", "--", *command, stdin=subprocess.PIPE)
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        self.await_done()
        return recorder

    def record_host(self, *command, **options):
        """The program stays until its samples are written, as some names are read from its memory."""
        self.finish(self.start_host(*command, **options))

    def assert_chain(self, chain=CHAIN, root=("main", "run")):
        """Nearly all of the program's 100 ms are there. The rest is its start, and its clock."""
        stacks = self.stacks()
        wanted = (*root, *chain)
        right = sum(count for stack, count in stacks.items() if stack[-len(wanted):] == wanted
                    and not stack[0].startswith("["))
        other = sum(count for stack, count in stacks.items()
                    if stack and (stack[-1] == chain[-1] or "+0x" in stack[-1] and "[vdso]" not in stack[-1])
                    and not stack[-1].startswith(("ld-", "libc."))) - right
        self.assertGreater(right, 10, stacks)
        self.assertLess(other, right / 4, stacks)

    def libraries(self, count):
        return write_libraries(self.library("original.so", *NUMBERED), count)
