#!/usr/bin/env python3
"""A small binding of libringtrace for Python, and a program that uses it.

    RINGTRACE_OUTPUT=python.nettrace python3 tracing.py
    ringtrace dump python.nettrace
"""

import ctypes as c
import os
import struct
from typing import Any, NoReturn

WARNING, INFO, VERBOSE = 3, 4, 5
BOOL, U8, U32, I64, F64, STR, ARRAY = 3, 6, 10, 11, 14, 18, 0x100

Argument = bool | int | float | str | bytes
pack_i64, pack_f64 = struct.Struct("<q").pack, struct.Struct("<d").pack


class ProviderOptions(c.Structure):
    _fields_ = [("size", c.c_size_t), ("name", c.c_char_p), ("callback", c.c_void_p),
                ("context", c.c_void_p)]


class Field(c.Structure):
    _fields_ = [("name", c.c_char_p), ("type", c.c_uint32)]


class EventOptions(c.Structure):
    _fields_ = [("size", c.c_size_t), ("name", c.c_char_p), ("id", c.c_uint32),
                ("level", c.c_uint32), ("keywords", c.c_uint64), ("fields", c.POINTER(Field)),
                ("field_count", c.c_size_t)]


library = c.CDLL("libringtrace.so.0")


def fail(result: int) -> NoReturn:
    raise OSError(-result, os.strerror(-result))


def check(result: int) -> None:
    if result < 0:
        fail(result)


def bind(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(library, "ringtrace_" + name)
    function.restype, function.argtypes = result, arguments
    return function


P = c.c_void_p
library_init = bind("init", c.c_int, P)
provider_create = bind("provider_create", c.c_int, P, P)
provider_delete = bind("provider_delete", c.c_int, P)
provider_enabled = bind("provider_enabled", c.c_bool, P, c.c_uint32, c.c_uint64)
event_create = bind("event_create", c.c_int, P, P, P)
event_enabled = bind("event_enabled", c.c_bool, P)
event_write = bind("event_write", c.c_int, P, c.c_char_p, c.c_size_t)
event_writev = bind("event_writev", c.c_int, P, P, c.c_size_t)
write_dynamic = bind("write_dynamic", c.c_int, P, c.c_char_p, c.c_uint32, c.c_uint64, P, c.c_size_t)


def init(options: Any) -> None:
    check(library_init(options))


def words(items: list[bytes | int]) -> Any:
    """An array of pointers and numbers, which is filled far sooner than one of structures."""
    array = (c.c_char_p * len(items))()
    array[:] = items
    return array


def to_values(arguments: dict[str, Argument]) -> Any:
    """A struct ringtrace_value is four words."""
    items: list[bytes | int] = []
    for name, argument in arguments.items():
        if isinstance(argument, bool):
            kind, data = BOOL, bytes([argument])
        elif isinstance(argument, int):
            kind, data = I64, pack_i64(argument)
        elif isinstance(argument, str):
            kind, data = STR, argument.encode()
        elif isinstance(argument, float):
            kind, data = F64, pack_f64(argument)
        else:
            kind, data = U8 | ARRAY, argument
        items += name.encode(), kind, data, len(data)
    return words(items)


class Provider:
    def __init__(self, name: str) -> None:
        self.handle = P()
        options = ProviderOptions(c.sizeof(ProviderOptions), name.encode())
        check(provider_create(c.byref(options), c.byref(self.handle)))

    def delete(self) -> None:
        check(provider_delete(self.handle))

    def emit(self, name: str, level: int, keywords: int, /, **arguments: Argument) -> None:
        """Writes a dynamic event, whose fields are the keyword arguments."""
        if provider_enabled(self.handle, level, keywords):
            check(write_dynamic(self.handle, name.encode(), level, keywords, to_values(arguments),
                                len(arguments)))


class Event:
    def __init__(self, provider: Provider, name: str, event_id: int, level: int, keywords: int, /,
                 **types: int) -> None:
        self.handle = P()
        fields = (Field * len(types))(*((field.encode(), kind) for field, kind in types.items()))
        options = EventOptions(c.sizeof(EventOptions), name.encode(), event_id, level, keywords,
                               fields, len(fields))
        check(event_create(provider.handle, c.byref(options), c.byref(self.handle)))

    def enabled(self) -> bool:
        return bool(event_enabled(self.handle))

    def write(self, payload: bytes) -> None:
        if result := event_write(self.handle, payload, len(payload)):
            fail(result)

    def write_pieces(self, *pieces: bytes) -> None:
        vector = words([word for piece in pieces for word in (piece, len(piece))])  # struct iovec
        check(event_writev(self.handle, vector, len(pieces)))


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
