"""TraceEvent on events that are defined at run time, and on dynamic ones."""

from dynamic import ALL, kinds, pairs
from harness import program
from stock import StockCase


class Dynamic(StockCase):
    def check(self, expected, *scene, **options):
        self.call(program("dynamic"), *scene, env={"RINGTRACE_OUTPUT": self.trace})
        self.for_each_reading(
            lambda events, lost: self.assertEqual((pairs(events), lost), (expected, 0)), **options)

    def test_names_and_fields(self):
        self.check(ALL, "all")

    def test_so_many_that_ids_collide(self):
        """TraceEvent knows one layout for an id."""
        self.check(kinds(2000), "kinds", 2000, modes=["direct"])
