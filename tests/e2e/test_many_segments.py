"""A large folder costs a session few reads, and nothing is deleted on a guess."""

import ctypes
import os
import struct

import nettrace
from harness import Case, program

COUNT = 1500
IN_OPEN = 0x20


class Series(Case):
    def plant(self, stem, number, series="t.nettrace", header_name=None):
        name = f"{stem}.{number:04}.nettrace"
        path = self.out / name
        path.write_bytes(nettrace.Trace([("ringtrace.Series", series),
                                         ("ringtrace.File", header_name or name)]).end())
        os.utime(path, (number, number))
        return name

    def setUp(self):
        super().setUp()
        self.out = self.dir / "out"
        self.out.mkdir()

    def session(self, **variables):
        """Returns how many files it opened in the folder."""
        libc = ctypes.CDLL(None)
        with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as watch:
            libc.inotify_add_watch(watch.fileno(), bytes(self.out), IN_OPEN)
            self.call(program("flood"), 1, 10, env={
                "RINGTRACE_OUTPUT": "out/t.nettrace", "RINGTRACE_ROTATE": "1h",
                **{f"RINGTRACE_{name.upper()}": value for name, value in variables.items()}})
            events, opens = watch.read(1 << 20), 0
        while events:
            events, opens = events[16 + struct.unpack_from("I", events, 12)[0]:], opens + 1
        return opens

    def names(self):
        return sorted(path.name for path in self.out.iterdir())

    def test_numbers_go_on_from_the_newest_alone(self):
        for number in range(1, COUNT + 1):
            self.plant("t", number)
        self.plant("t", COUNT + 5, header_name="a copy")
        self.assertLess(self.session(), 20)
        self.assertIn(f"t.{COUNT + 1}.nettrace", self.names())

    def test_retention_reads_few_headers_of_its_own_series_or_of_another(self):
        ours = [self.plant("t.77", number) for number in range(1, COUNT + 1)]
        others = [self.plant("u", number, "u.nettrace") for number in range(1, COUNT + 1)]
        self.assertLess(self.session(keep=COUNT - 2), 300)
        self.assertEqual(self.names(), ["t.0001.nettrace", *ours[3:], *others])

    def test_strangers_among_them_are_never_deleted(self):
        for number in range(1, COUNT + 1):
            self.plant("t.77", number)
        strangers = [self.plant("t.77", 500, header_name="a copy"),
                     self.plant("t.77", 1000, "another.nettrace")]
        self.session(keep=1)
        self.assertEqual(self.names(), ["t.0001.nettrace", *strangers])
