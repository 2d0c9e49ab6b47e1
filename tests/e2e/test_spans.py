"""Activities and spans, on events and on samples."""

import struct
import uuid
from collections import Counter

from harness import RINGTRACE, Case, forks_beside_a_flusher, heavy, needs_bpf, needs_perf, program
from served import SAMPLER, ServedCase, Stream, message, string
from spans import REQUESTS, TRACEPARENT, attributions, share_right

SPANS = program("spans")
_, TRACE_ID, CALLER, _ = TRACEPARENT.split("-")


def title(row):
    """An event's name, or its text."""
    return row["fields"].get("text", row["event"])


def halves(row):
    data = uuid.UUID(row["activity_id"]).bytes_le
    return data[7::-1].hex(), data[:7:-1].hex()


class Events(Case):
    def rows(self, path=None, lost=0):
        info = self.info(path)
        self.assertEqual((info["complete"], info["lost"]), (True, lost))
        return [row for row in self.dump(path)
                if row["provider"] in ("Shop", "Detail", "Ringtrace-Spans")]

    def run_case(self, *arguments, path=SPANS, lost=0, **variables):
        self.out = self.call(path, *arguments,
                             env={"RINGTRACE_OUTPUT": self.trace, **variables}).stdout
        return self.rows(lost=lost)

    def test_activities_are_set_swapped_and_related(self):
        first = str(uuid.UUID(bytes_le=b"0123456789abcdef"))
        rows = self.run_case("activities")
        second = rows[4]["activity_id"]
        self.assertNotEqual(second, first)
        self.assertEqual([(row.get("activity_id"), row.get("related_activity_id")) for row in rows],
                         [(None, first), *[(first, None)] * 3, (second, first), (second, None),
                          (second, None), (second, first), *[(None, None)] * 3])
        self.assertEqual([row["fields"]["number"] for row in rows if row["event"] == "count"],
                         list(range(6)))

    def check_nested(self, rows):
        self.assertEqual([title(row) for row in rows],
                         ["requestStart", "in request", "queryStart", "queryStop", "SpanStart",
                          "SpanStop", "requestStop", "outside"])
        request, note, query, query_stop, named, named_stop, request_stop, outside = rows
        self.assertEqual([request["fields"], query["fields"], named["fields"]],
                         [{"path": "/cart"}, {"table": 7, "key": 8, "limit": 9},
                          {"Name": "GET /café"}])
        self.assertEqual(named_stop["fields"]["Name"], "GET /café")
        self.assertEqual(request["labels"].pop("ParentSpanId"), CALLER)
        self.assertEqual(request_stop["labels"].pop("ParentSpanId"), CALLER)
        for start, stop, parent in ((request, request_stop, None),
                                    (query, query_stop, request["activity_id"]),
                                    (named, named_stop, request["activity_id"])):
            self.assertEqual(halves(start), (request["labels"]["SpanId"], start["labels"]["SpanId"]))
            for row in start, stop:
                self.assertEqual(
                    (row["activity_id"], row.get("related_activity_id"), row["labels"]),
                    (start["activity_id"], parent,
                     {"TraceId": TRACE_ID, "SpanId": start["labels"]["SpanId"]}))
            self.assertAlmostEqual(stop["fields"]["DurationNs"], stop["time_ns"] - start["time_ns"],
                                   delta=1e6)
        self.assertGreater(query_stop["fields"]["DurationNs"], 19.9e6)
        self.assertEqual((note["activity_id"], note["labels"]),
                         (request["activity_id"], request["labels"]))
        self.assertFalse({"activity_id", "labels"} & set(outside))
        self.assertEqual(self.out, f"00-{TRACE_ID}-{query['labels']['SpanId']}-01\n")

    def test_nested_spans_continue_a_remote_trace(self):
        for disabled in "", "rseq", "tsc":
            with self.subTest(disabled=disabled):
                self.check_nested(self.run_case("nested", TRACEPARENT, RINGTRACE_DISABLE=disabled))

    def test_under_a_recorder_too(self):
        self.out = self.ringtrace("record", "-F", 0, "--", SPANS, "nested", TRACEPARENT).stdout
        self.check_nested(self.rows())

    def test_a_bad_header_begins_a_new_trace(self):
        rows = self.run_case("nested", "nonsense")[:-1]
        [trace_id] = {row["labels"]["TraceId"] for row in rows}
        self.assertNotIn("ParentSpanId", rows[0]["labels"])
        self.assertRegex(self.out, f"^00-{trace_id}-[0-9a-f]{{16}}-01\n$")

    def test_a_trace_is_passed_on_without_a_session(self):
        out = self.call(SPANS, "nested", TRACEPARENT[:-1] + "0").stdout
        self.assertRegex(out, f"^00-{TRACE_ID}-(?!{CALLER})[0-9a-f]{{16}}-00\n$")

    def test_headers_as_people_send_them(self):
        good = [TRACEPARENT, TRACEPARENT.upper(), f" \t{TRACEPARENT}\r\n",
                f"Traceparent: {TRACEPARENT}\r\n", f"cc{TRACEPARENT[2:]}-what-comes-later",
                TRACEPARENT[:-2] + "f1"]
        bad = [TRACEPARENT[:size] for size in range(len(TRACEPARENT))] + [
            "traceparent", f"ff{TRACEPARENT[2:]}", f"{TRACEPARENT}-more", f"cc{TRACEPARENT[2:]}x",
            TRACEPARENT.replace(TRACE_ID, "0" * 32), TRACEPARENT.replace(CALLER, "0" * 16),
            TRACEPARENT.replace("-", "_"), TRACEPARENT.replace("b", "g")]
        self.assertEqual(self.call(SPANS, "headers", *good, *bad).stdout.split("\n")[:-1],
                         [TRACEPARENT] * len(good) + [""] * len(bad))

    def test_a_span_moves_between_threads(self):
        rows = self.run_case("moved")
        span, main = rows[0]["activity_id"], rows[0]["tid"]
        self.assertEqual(
            [(title(row), row["tid"] == main, row.get("related_activity_id", row.get("activity_id")))
             for row in rows],
            [("requestStart", True, span), ("queryStart", False, span), ("queryStop", False, span),
             ("left", True, None), ("before", False, None), ("entered", False, span),
             ("requestStop", False, span), ("after", False, None)])

    def test_cplusplus_stops_spans_as_it_unwinds_and_moves_them(self):
        rows = self.run_case(path=program("spans_cplusplus"))
        self.assertEqual([title(row) for row in rows],
                         ["requestStart", "queryStart", "queryStop", "requestStop", "caught",
                          "SpanStart", "SpanStop", "requestStart", "moved", "requestStop"])
        self.assertNotIn("activity_id", rows[4])
        self.assertEqual(len({row["activity_id"] for row in rows[-3:]}), 1)

    def test_misuse_leaves_one_stop_for_each_start(self):
        rows = self.run_case("misuse")
        starts, stops = (Counter(row["activity_id"] for row in rows if row["event"].endswith(end))
                         for end in ("Start", "Stop"))
        self.assertEqual((starts, len(starts), len(rows)), (stops, 46, 92))

    def test_outermost_spans_keep_their_labels_however_they_end(self):
        def labels(row):
            return row["activity_id"], row.get("related_activity_id"), *row["labels"].values()

        *rows, outside = self.run_case("roots")
        starts = [labels(row) for row in rows if row["event"] == "queryStart"]
        self.assertEqual(len({trace_id for _, _, trace_id, _ in starts}), 3001)
        self.assertEqual(sorted(labels(row) for row in rows if row["event"] == "queryStop"),
                         sorted(starts))
        for row in rows:
            if row["event"] == "count":
                self.assertEqual(labels(row), starts[row["fields"]["number"]])
            if row["event"].startswith("query"):
                self.assertEqual(halves(row), (row["labels"]["SpanId"],) * 2)
                self.assertNotIn("related_activity_id", row)
        self.assertNotIn("activity_id", outside)

    def test_labels_cost_no_payload_and_long_names_are_cut_whole(self):
        start, blob, _, named, _ = self.run_case("limits", "é" * 100, lost=1)
        self.assertEqual(start["stack"][0], "limits")
        self.assertEqual((blob["activity_id"], blob["stack"][0]), (start["activity_id"], "limits"))
        self.assertEqual(named["fields"]["Name"], "é" * 63)

    def test_a_span_that_is_off_stands_aside(self):
        request, note, query, *stops = self.run_case("filtered", RINGTRACE_PROVIDERS="Shop")
        self.assertEqual([note["activity_id"], query["related_activity_id"]],
                         [request["activity_id"]] * 2)
        self.assertEqual((query["fields"]["table"], len(stops)), (0, 2))

    def test_spans_predate_and_outlive_sessions(self):
        self.call(SPANS, "sessions", "first", "second")
        note, early, late = self.rows("first")
        [late_stop] = self.rows("second")
        self.assertEqual([note["activity_id"], late["activity_id"]],
                         [early["activity_id"], late_stop["activity_id"]])
        for stop in early, late_stop:
            self.assertTrue(29e6 < stop["fields"]["DurationNs"] < 60e9, stop)

    @forks_beside_a_flusher
    def test_a_child_stays_in_the_span_and_makes_ids_of_its_own(self):
        self.ringtrace("record", "-F", 0, "--", SPANS, "forked")
        rows = self.rows()
        queries = [row for row in rows if row["event"] == "queryStart"]
        self.assertEqual({row["related_activity_id"] for row in queries}, {rows[0]["activity_id"]})
        for key in "pid", "tid", "activity_id":
            self.assertEqual(len({row[key] for row in queries}), 2)

    def test_ids_differ_after_a_fork_even_without_a_session(self):
        first, second = self.call(SPANS, "forked", env={"RINGTRACE_DIAGNOSTICS": 0}).stdout.split()
        self.assertNotEqual(first, second)


class Samples(ServedCase):
    WORK = 200, 500

    def check(self, sampler, events=("cpu",)):
        """A loaded recorder may be slow to hear where the activities are."""
        self.assertTrue(self.info()["header"]["ringtrace.Sampler"].startswith(sampler))
        rows = self.dump()
        for event in events:
            counts = attributions(rows, event)
            self.assertLessEqual({(truth, named) for truth, named in counts if truth != named},
                                 {(truth, "none") for truth, _ in counts}, counts)
            self.assertGreater(share_right(counts), 0.8, counts)
            self.assertGreater(counts["query", "query"], 0)
        self.assertEqual(len({truth for truth, _ in attributions(rows)}), 4)

    def run_alone(self, *command, **variables):
        self.call(*command, *self.WORK,
                  env={"RINGTRACE_OUTPUT": self.trace, "RINGTRACE_SAMPLE_HZ": 999, **variables})

    @needs_bpf
    def test_in_the_programs_own_session(self):
        self.run_alone(REQUESTS, RINGTRACE_OFF_CPU=1)
        self.check("bpf", ("cpu", "cswitch"))

    @needs_bpf
    def test_under_a_recorder_however_the_library_came(self):
        host = program("run_plugin")
        for flags, command in (
                (["--unwind", "copy"], [f"{REQUESTS}-static"]),
                (["--off-cpu"], [host, f"{REQUESTS}.so:{REQUESTS}-static.so"])):
            with self.subTest(command):
                self.ringtrace("record", "-F", 999, *flags, "--", *command, *self.WORK)
                self.check("bpf", ("cpu", "cswitch") if "--off-cpu" in flags else ("cpu",))

    def start_waiting(self):
        target = self.start(REQUESTS, *self.WORK, "wait")
        target.stdout.readline()
        return target

    @needs_bpf
    def test_under_a_recorder_that_attaches(self):
        self.call(RINGTRACE, "record", "-F", 999, "-p", self.start_waiting().pid)
        self.check("bpf")

    @needs_bpf
    def test_over_the_diagnostic_socket(self):
        [address] = self.sockets(self.start_waiting().pid)
        providers = b"".join(struct.pack("<QI", 0, 5) + string(name) + string("")
                             for name in (SAMPLER, "Shop"))
        request = message(0x0202, struct.pack("<III", 256, 1, 2) + providers)
        Stream(self.connect(address), request).save(self.trace)
        self.check("bpf")

    def check_fallback(self, sampler, disabled):
        self.run_alone(REQUESTS, RINGTRACE_DISABLE=disabled)
        self.check(sampler)
        self.ringtrace("record", "-F", 999, "--", REQUESTS, *self.WORK,
                       env={"RINGTRACE_DISABLE": disabled})
        self.check(sampler)

    @heavy
    @needs_perf
    def test_by_perf_events(self):
        self.check_fallback("perf", "bpf")

    @heavy
    def test_by_timers(self):
        self.check_fallback("timers", "perf")
