"""TraceEvent on activities and spans."""

import uuid

from harness import needs_bpf, program
from spans import REQUESTS, TRACEPARENT
from stock import StockCase

NONE = str(uuid.UUID(int=0))


def activities(rows: list[dict]) -> list[tuple[str, str]]:
    return [(row.get("activity_id", NONE), row.get("related_activity_id", NONE)) for row in rows]


def in_hexadecimal(labels: dict) -> dict[str, str]:
    """TraceEvent shows a trace id as a GUID, and a span id as a signed number."""
    convert = {"TraceId": lambda guid: uuid.UUID(guid).bytes_le.hex(),
               "SpanId": lambda number: f"{number % 2**64:016x}", "ParentSpanId": str}
    return {key: convert[key](value) for key, value in labels.items() if key in convert}


class Spans(StockCase):
    def test_traceevent_reads_starts_stops_and_labels(self) -> None:
        def own(rows: list[dict]) -> list[dict]:
            return [row for row in rows if row["provider"] in ("Shop", "Ringtrace-Spans")]

        self.call(program("spans"), "nested", TRACEPARENT, env={"RINGTRACE_OUTPUT": self.trace})
        ours = own(self.dump())
        self.assertEqual(len(set(activities(ours))), 4)

        def check(events: list[dict], lost: int) -> None:
            theirs = own(events)
            self.assertEqual([(event["event"], event["opcode"]) for event in theirs],
                             [("request/Start", 1), ("note", 0), ("query/Start", 1),
                              ("query/Stop", 2), ("Span/Start", 1), ("Span/Stop", 2),
                              ("request/Stop", 2), ("note", 0)])
            self.assertEqual((activities(theirs), lost), (activities(ours), 0))
            self.assertEqual([event["fields"] for event in theirs], [row["fields"] for row in ours])
            if theirs[0]["labels"] is not None:
                self.assertEqual([in_hexadecimal(event["labels"]) for event in theirs],
                                 [row.get("labels", {}) for row in ours])

        self.for_each_reading(check, modes=("labels", "tracelog"))

    @needs_bpf
    def test_traceevent_reads_the_activities_of_samples(self) -> None:
        def samples(rows: list[dict]) -> list[tuple[str, str]]:
            return activities([row for row in rows if row["event"] in ("cpu", "cswitch")])

        self.ringtrace("record", "-F", 999, "--off-cpu", "--", REQUESTS, 100, 1000)
        ours = samples(self.dump())
        self.assertGreater(len(set(ours)), 10)
        self.for_each_reading(lambda events, _: self.assertCountEqual(samples(events), ours),
                              modes=("tracelog",))
