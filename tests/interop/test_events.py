"""TraceEvent on the events that programs emit."""

import math
import resource
from collections import Counter

from harness import program
from stock import StockCase

GUID = "00112233-4455-6677-8899-aabbccddeeff"
FIELDS = [
    ("Test-Fields", "empty", {}),
    ("Test-Fields", "numbers", {
        "a": -2**7, "b": -2**15, "c": -2**31, "d": -2**63,
        "e": 2**8 - 1, "f": 2**16 - 1, "g": 2**32 - 1, "h": 2**64 - 1,
        "x": 1.5, "y": -math.pi, "yes": True, "no": False, "where": 0x7FFF12345678}),
    ("Test-Fields", "text", {"first": "Zoë 東京 🦀", "between": 7,
                             "second": "plain ASCII, longer than sixteen bytes", "id": GUID}),
    ("Test-Fields", "text", {"first": "", "between": 8, "second": "bad \ufffd\ufffd bytes",
                             "id": "00000000-0000-0000-0000-000000000000"}),
    ("Test-Fields", "arrays", {
        "raw": [0, 1, 255], "a": [-1, 1], "b": [-2, 2], "c": [-3, 3], "d": [-4, 4],
        "e": [5, 2**8 - 1], "f": [6, 2**16 - 1], "g": [7, 2**32 - 1], "h": [8, 2**64 - 1],
        "x": [0.5, -1.5], "y": [0.25, -1e300]}),
    ("Test-Limits", "words", {"n": 1, "values": []}),
    ("Test-Limits", "words", {"n": 3, "values": list(range(16358))}),
    ("Test-Limits", "string", {"value": ""}),
    ("Test-Limits", "string", {"value": "x" * 32717}),
    ("Test-Limits", "blob", {"value": []}),
    ("Test-Limits", "blob", {"value": [ord("x")] * 32767}),
]


class Events(StockCase):
    def test_every_field_type(self):
        # The program's last event is too large, so there is loss at the very end.
        output = self.call(program("fields"), env={"RINGTRACE_OUTPUT": self.trace}).stdout
        ids = [int(word) for word in output.split()]

        def check(events, lost):
            self.assertEqual((len(events), lost), (len(FIELDS), 7))
            for event, expected in zip(events, FIELDS):
                self.assertEqual([event["pid"], event["tid"]], ids)
                self.assertEqual((event["provider"], event["event"], event["fields"]), expected)

        self.for_each_reading(check)

    def check_flood(self, threads, count, **options):
        """Returns what `info` says, after TraceEvent has agreed with it."""
        self.call(program("flood"), threads, count, env={"RINGTRACE_OUTPUT": self.trace},
                  **options)
        info = self.info()

        def check(events, lost):
            self.assertEqual((len(events), lost), (info["events"], info["lost"]))
            self.assertEqual(len(events) + lost, threads * count)
            following = Counter()
            for event in events:
                self.assertEqual(event["tid"], event["fields"]["tid"])
                self.assertGreaterEqual(event["fields"]["n"], following[event["tid"]])
                following[event["tid"]] = event["fields"]["n"] + 1

        self.for_each_reading(check)
        return info

    def test_threads(self):
        self.assertEqual(self.check_flood(8, 2000)["lost"], 0)

    def test_a_file_that_cannot_grow(self):
        info = self.check_flood(4, 200000, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (200000, 200000)))
        self.assertFalse(info["complete"])
        self.assertGreater(min(info["events"], info["lost"]), 0)
