"""TraceEvent on the stacks of events."""

from harness import BUILD
from stock import StockCase, named


class EventStacks(StockCase):
    def test_traceevent_names_them_as_we_do(self) -> None:
        self.call(BUILD / "tests" / "unwind" / "emitter", "outer",
                  env={"RINGTRACE_OUTPUT": self.trace})
        ours = [named(row["stack"]) for row in self.dump(provider="Stacks")]
        self.assertEqual(ours[0][:3], ["inner", "outer", "main"])

        def check(events: list[dict], lost: int) -> None:
            theirs = [event["stack"] for event in events if event["provider"] == "Stacks"]
            self.assertEqual((theirs, lost), (ours, 0))

        self.for_each_reading(check, modes=("tracelog",))
