"""released.py LOST: writes an event and counts losses, in the bytes of version 0.1.0.

Programs that link that version statically still do so. These numbers therefore never change.
"""

import mmap
import os
import socket
import struct
import sys
import time

HEADER, CONTROL, PAGE, SCHEMA_SPACE = 128, 128, 4096, 8 << 20
SCHEMA_BYTES_AT, HEAD_AT, LOST_AT = 24, HEADER, HEADER + 24
U64, STAMP_NS = 12, 1 << 63

address = os.environ["RINGTRACE_RECORDER"]
name, question, answer = (int(part, 16) for part in address.split(".")[:3])
with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as door:
    door.bind("")
    door.connect(f"\0ringtrace-{name:x}")
    door.send(struct.pack("<QQ", question, 0))
    grant, (rings_fd, bell_fd), _, _ = socket.recv_fds(door, 1000, 2)
assert grant == struct.pack("<QiIQ", answer, 0, 0, 0) + b"Old", grant
assert os.fstat(bell_fd).st_size >= 4

rings = mmap.mmap(rings_fd, 0)
magic, cpus, ring_size, spare_size = struct.unpack_from("<8sIII", rings)
schemas = -(-(HEADER + (cpus + 1) * CONTROL) // PAGE) * PAGE
data = schemas + SCHEMA_SPACE
assert magic == b"ringset1" and len(rings) >= data + cpus * ring_size + spare_size

schema = struct.pack("<QHHI16H", 0x1, 7, 4, 1, U64, *[0] * 15) + b"Old\0step\0number\0"
struct.pack_into(f"<I{len(schema)}s", rings, schemas, len(schema), schema)
rings[SCHEMA_BYTES_AT] = 4 + len(schema)
struct.pack_into("<HHIQQ", rings, data, 1, 8, os.getpid(), STAMP_NS | time.monotonic_ns(), 42)
rings[HEAD_AT] = 24
memoryview(rings).cast("Q")[LOST_AT // 8] = int(sys.argv[1])
