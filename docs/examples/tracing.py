#!/usr/bin/env python3
"""A small binding of libringtrace for Python, and a program that uses it.

    RINGTRACE_OUTPUT=python.nettrace python3 tracing.py
    ringtrace dump python.nettrace
"""

import ctypes as c
import os
import struct
from typing import Any

WARNING, INFO, VERBOSE = 3, 4, 5
BOOL, U8, U32, I64, F64, STR, ARRAY = 3, 6, 10, 11, 14, 18, 0x100

Argument = bool | int | float | str | bytes


class ProviderOptions(c.Structure):
    _fields_ = [("size", c.c_size_t), ("name", c.c_char_p), ("callback", c.c_void_p),
                ("context", c.c_void_p)]


class Field(c.Structure):
    _fields_ = [("name", c.c_char_p), ("type", c.c_uint32)]


class EventOptions(c.Structure):
    _fields_ = [("size", c.c_size_t), ("name", c.c_char_p), ("id", c.c_uint32),
                ("level", c.c_uint32), ("keywords", c.c_uint64), ("fields", c.POINTER(Field)),
                ("field_count", c.c_size_t)]


class Piece(c.Structure):  # struct iovec
    _fields_ = [("data", c.c_char_p), ("size", c.c_size_t)]


class Value(c.Structure):
    _fields_ = [("name", c.c_char_p), ("type", c.c_uint32), ("data", c.c_char_p),
                ("size", c.c_size_t)]


library = c.CDLL("libringtrace.so.0")


def check(result: int, function: Any, _: Any) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result), function.__name__)
    return result


def bind(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(library, "ringtrace_" + name)
    function.restype, function.argtypes, function.errcheck = result, arguments, check
    return function


P = c.c_void_p
init = bind("init", c.c_int, P)
provider_create = bind("provider_create", c.c_int, P, P)
provider_delete = bind("provider_delete", c.c_int, P)
provider_enabled = bind("provider_enabled", c.c_bool, P, c.c_uint32, c.c_uint64)
event_create = bind("event_create", c.c_int, P, P, P)
event_enabled = bind("event_enabled", c.c_bool, P)
event_write = bind("event_write", c.c_int, P, c.c_char_p, c.c_size_t)
event_writev = bind("event_writev", c.c_int, P, P, c.c_size_t)
write_dynamic = bind("write_dynamic", c.c_int, P, c.c_char_p, c.c_uint32, c.c_uint64, P, c.c_size_t)


def to_value(name: str, argument: Argument) -> Value:
    if isinstance(argument, bool):
        kind, data = BOOL, struct.pack("<I", argument)
    elif isinstance(argument, int):
        kind, data = I64, struct.pack("<q", argument)
    elif isinstance(argument, float):
        kind, data = F64, struct.pack("<d", argument)
    elif isinstance(argument, str):
        kind, data = STR, argument.encode()
    else:
        kind, data = U8 | ARRAY, argument
    return Value(name.encode(), kind, data, len(data))


class Provider:
    def __init__(self, name: str) -> None:
        self.handle = P()
        options = ProviderOptions(c.sizeof(ProviderOptions), name.encode())
        provider_create(c.byref(options), c.byref(self.handle))

    def delete(self) -> None:
        provider_delete(self.handle)

    def emit(self, name: str, level: int, keywords: int, /, **arguments: Argument) -> None:
        """Writes a dynamic event, whose fields are the keyword arguments."""
        if provider_enabled(self.handle, level, keywords):
            values = (Value * len(arguments))(*(to_value(*pair) for pair in arguments.items()))
            write_dynamic(self.handle, name.encode(), level, keywords, values, len(values))


class Event:
    def __init__(self, provider: Provider, name: str, event_id: int, level: int, keywords: int, /,
                 **types: int) -> None:
        self.handle = P()
        fields = (Field * len(types))(*((field.encode(), kind) for field, kind in types.items()))
        options = EventOptions(c.sizeof(EventOptions), name.encode(), event_id, level, keywords,
                               fields, len(fields))
        event_create(provider.handle, c.byref(options), c.byref(self.handle))

    def enabled(self) -> bool:
        return bool(event_enabled(self.handle))

    def write(self, payload: bytes) -> None:
        event_write(self.handle, payload, len(payload))

    def write_pieces(self, *pieces: bytes) -> None:
        vector = (Piece * len(pieces))(*((piece, len(piece)) for piece in pieces))
        event_writev(self.handle, vector, len(vector))


def main() -> None:
    shop = Provider("Acme-Python")
    order = Event(shop, "order", 1, INFO, 0x1, cents=U32, customer=STR)
    init(None)

    if order.enabled():
        order.write(struct.pack("<I", 1999) + "Zoë\0".encode())
        order.write_pieces(struct.pack("<I", 250), "東京".encode(), b"\0")
    shop.emit("refund", WARNING, 0x1, order=42, share=0.5, reason="late", full=False, tag=b"\1\2")
    shop.emit("cache_miss", VERBOSE, 0x2, key="prices")
    shop.delete()


if __name__ == "__main__":
    main()
