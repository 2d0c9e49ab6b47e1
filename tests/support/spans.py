"""What the tests and the benchmark of spans share."""

from collections import Counter

from harness import program

REQUESTS = program("plugins/requests")
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def attributions(rows: list[dict], event: str = "cpu") -> Counter[tuple[str, str]]:
    """Counts the samples of plugins/requests.c by (the span that they ran in, the one they name).

    A sample names a span only if it has the very id, and falls between that one's start and stop
    or, as a timer's samples are spread out, not long after. Blocked time has only to overlap it.
    """
    starts = {row["activity_id"]: row for row in rows if row["event"].endswith("Start")}
    stops = {row["activity_id"]: row for row in rows if row["event"].endswith("Stop")}
    counts: Counter[tuple[str, str]] = Counter()
    for row in rows:
        truth = [name[3:] for name in row["stack"] if name.startswith("in_")]
        if row["event"] != event or not truth:
            continue
        activity = row.get("activity_id")
        named = "none" if activity is None else "unknown"
        began = row["time_ns"] - (row["fields"]["Value"] if event == "cswitch" else 0)
        if (activity in starts and activity in stops and starts[activity]["time_ns"] <= row["time_ns"]
                and began <= stops[activity]["time_ns"] + 20e6):
            named = starts[activity]["event"].removesuffix("Start")
        counts[truth[0], named] += 1
    return counts


def share_right(counts: Counter[tuple[str, str]]) -> float:
    return sum(n for (truth, named), n in counts.items() if truth == named) / counts.total()
