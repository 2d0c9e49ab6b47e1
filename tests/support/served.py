"""A client of the diagnostic protocol, written from Microsoft's text, and a program to use it on."""

import socket
import struct
import subprocess
import threading

from harness import Case, program

MAGIC = b"DOTNET_IPC_V1\0"
STOP, INFO, RESUME, INFO2, INFO3 = 0x0201, 0x0400, 0x0401, 0x0404, 0x0408
BAD_ENCODING, UNKNOWN_COMMAND, UNKNOWN_MAGIC = 0x80131384, 0x80131385, 0x80131386
NOT_SUPPORTED, INVALID_ARGUMENT = 0x80131515, 0x80070057
ACCESS_DENIED, TOO_MANY_SESSIONS = 0x80070005, 0x80070045
GUEST, SAMPLER = "Test-Guest", "Microsoft-DotNETCore-SampleProfiler"


class Refused(Exception):
    pass


def string(text):
    units = (text + "\0").encode("utf-16-le") if text else b""
    return struct.pack("<I", len(units) // 2) + units


def message(command, payload=b""):
    return MAGIC + struct.pack("<HBBH", 20 + len(payload), command >> 8, command & 255, 0) + payload


def collect(name=GUEST, keywords=0, level=5, arguments="", *, version=2, mb=256, format=1,
            rundown=True, stacks=True, only=False, ids=(), block=0, kind=0, sampler=None):
    """A CollectTracing message for one provider; before version 5, with the sampler's arguments too."""
    second = (struct.pack("<QI", 0, 5) + string("Microsoft-DotNETCore-SampleProfiler") + string(sampler)
              if sampler else b"")
    fields = [
        (5, struct.pack("<I", kind)),
        (1, struct.pack("<II", mb, format)),
        (2, struct.pack("<Q", 0x80020139 * rundown) if version >= 4 else bytes([rundown])),
        (3, bytes([stacks])),
        (1, struct.pack("<IQI", 1 + bool(second), keywords, level) + string(name) + string(arguments) + second),
        (5, struct.pack(f"<?I{len(ids)}I", only, len(ids), *ids)),
        (6, struct.pack("<I", block)),
    ]
    return message(0x0201 + version, b"".join(data for since, data in fields if version >= since))


def receive(connection, size):
    data = b""
    while len(data) < size:
        data += (more := connection.recv(size - len(data)))
        if not more:
            raise EOFError
    return data


def read_reply(connection):
    magic, size, kind, result, _ = struct.unpack("<14sHBBH", receive(connection, 20))
    payload = receive(connection, size - 20)
    assert (magic, kind) == (MAGIC, 0xFF)
    if result:
        raise Refused(*struct.unpack("<I", payload))
    return payload


def ask(connection, request):
    connection.sendall(request)
    return read_reply(connection)


class Stream:
    """A session's connection. Nothing is read from it before read() or save()."""

    def __init__(self, connection, request):
        self.connection, self.data, self.reader = connection, bytearray(), None
        self.id = ask(connection, request)

    def take_all(self):
        while more := self.connection.recv(1 << 20):
            self.data += more

    def read(self):
        self.reader = threading.Thread(target=self.take_all, daemon=True)
        self.reader.start()
        return self

    def save(self, path):
        """Reads to the end."""
        self.reader.join() if self.reader else self.take_all()
        self.connection.close()
        path.write_bytes(self.data)


class ServedCase(Case):
    def serve(self, *wrapper, ready=True, **variables):
        self.program = self.start(*wrapper, program("served"), "enabled", env=variables,
                                  stdin=subprocess.PIPE)
        if ready:
            self.program.stdout.readline()
            self.address = max(self.sockets(), key=lambda path: path.stat().st_ctime_ns, default=None)
        return self.program

    def order(self, line, target=None):
        target = target or self.program
        print(line, file=target.stdin, flush=True)
        return int(target.stdout.readline())

    def sockets(self, pid="*"):
        return sorted(self.dir.glob(f"dotnet-diagnostic-{pid}-*"))

    def new_socket(self):
        new = socket.socket(socket.AF_UNIX)
        self.addCleanup(new.close)
        return new

    def connect(self, address=None):
        connection = self.new_socket()
        connection.connect(str(address or self.address))
        connection.settimeout(60)
        return connection

    def ask(self, request, address=None):
        with self.connect(address) as connection:
            return ask(connection, request)

    def stream(self, *provider, address=None, **options):
        return Stream(self.connect(address), collect(*provider, **options))

    def stop(self, stream, address=None):
        """Returns the trace's summary."""
        self.assertEqual(self.ask(message(STOP, stream.id), address), stream.id)
        stream.save(self.trace)
        info = self.info()
        self.assertTrue(info["complete"])
        return info
