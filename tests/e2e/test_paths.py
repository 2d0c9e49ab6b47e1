"""Every way of writing gives the same rows in every session, and spans go on without one."""

import os
import signal
import uuid

from harness import Case, forks_beside_a_flusher, program
from served import ServedCase

PATHS = program("paths")
LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"
OTHER = str(uuid.UUID(bytes_le=b"0123456789abcdef"))
TURNS = 2500


class Paths(Case):
    def rows(self, name):
        info = self.info(self.dir / name)
        self.assertEqual((info["complete"], info["lost"]), (True, 0))
        return self.dump(self.dir / name, "Shop")

    def check_turn(self, turn, rows):
        text = LETTERS[turn % (len(LETTERS) + 1):]
        count, note = {"turn": turn}, {"turn": turn, "text": text, "last": 7}
        request, query = rows[1]["activity_id"], rows[3]["activity_id"]
        for row in rows:
            row["fields"].pop("DurationNs", None)
        self.assertEqual(
            [(row["event"], row["fields"], row.get("activity_id"), row.get("related_activity_id"))
             for row in rows],
            [("count", count, None, None), ("requestStart", count, request, None),
             ("note", note, request, None), ("queryStart", {"text": text}, query, request),
             ("count", count, query, None), ("note", note, query, OTHER),
             ("queryStop", {}, query, request), ("requestStop", {}, request, None)])
        outer, inner = rows[1]["labels"], rows[3]["labels"]
        self.assertEqual([row["labels"] for row in rows[1:]], [outer] * 2 + [inner] * 4 + [outer])
        self.assertEqual(outer["TraceId"], inner["TraceId"])
        self.assertNotEqual(outer["SpanId"], inner["SpanId"])

    def test_two_later_sessions_get_every_row_with_its_labels(self):
        """On one CPU, whose ring keeps their order."""
        for disabled in "", "rseq", "tsc":
            self.call("taskset", "-c", min(os.sched_getaffinity(0)), PATHS, "later", TURNS,
                      env={"RINGTRACE_DISABLE": disabled})
            self.assertEqual(self.rows("first"), [])
            for name in "second", "third":
                rows = self.rows(name)
                self.assertEqual(len(rows), 8 * TURNS)
                for turn in range(TURNS):
                    self.check_turn(turn, rows[8 * turn:8 * turn + 8])

    def test_a_span_from_before_a_session_has_its_whole_duration_or_in_a_crowd_no_stop(self):
        bounds = self.call(PATHS, "crowd").stdout.splitlines()
        self.assertEqual(len(self.rows("calm")), 1)
        for name, line in zip(("crowded", "calm"), bounds, strict=True):
            least, most = map(int, line.split())
            for stop in self.rows(name):
                self.assertTrue(0.9 * least < stop["fields"]["DurationNs"] < 1.1 * most, (stop, line))

    def test_the_entry_that_older_programs_call_for_a_span_that_is_off(self):
        self.call(PATHS, "released")

    def test_names_that_change_in_place_are_other_events(self):
        self.call(PATHS, "renamed")
        self.assertCountEqual(
            [(row["event"], row["fields"]) for row in self.rows("renamed")],
            [("ab"[turn // 4 % 2], {"p": turn, "xy"[turn // 2 % 2]: turn}) for turn in range(16)])


class Children(ServedCase):
    @forks_beside_a_flusher
    def test_the_sockets_that_killed_children_leave_are_swept_by_later_ones(self):
        def add_child():
            child = self.order("child")
            self.addCleanup(os.kill, child, signal.SIGKILL)
            self.wait_until(lambda: self.sockets(child))

        self.serve()
        stale = self.dir / "dotnet-diagnostic-1-1-socket"
        with self.new_socket() as dead:
            os.fchmod(dead.fileno(), 0o1600)
            dead.bind(str(stale))
        children = 0
        while stale.exists():
            self.assertLess(children, 300)
            add_child()
            children += 1
        self.assertEqual(len(self.sockets()), 1 + children)
