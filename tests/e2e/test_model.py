"""What every view gets from the model: names as of their time, and inputs that move."""

import json
import os
import random

import exports
from harness import RINGTRACE, Case
from nettrace import OldTrace, Trace
from pages import PageData


class Model(Case):
    def test_one_stack_is_named_anew_when_its_process_changes(self):
        trace = Trace()
        for pid, name in (10, "first"), (1034, "other"), (10, "second"):
            trace.process(name, pid=pid)
            trace.mapping(pid, 0x1000, 0x2000, "/bin/a", [(0x1000, 0x1100, f"in_{name}")], pid=pid)
            trace.sample(0x1010, pid=pid)
            trace.sample(0x1010, pid=10)
        self.trace.write_bytes(trace.end())
        self.assertEqual(self.folded(), {("first", "in_first"): 3, ("other", "in_other"): 1,
                                         ("second", "in_second"): 2})

    def test_dump_names_stacks_rightly_after_it_has_forgotten_them(self):
        trace, chance = Trace(), random.Random(1)
        stacks = [tuple(chance.randrange(0x1000, 0x9000) for _ in range(40)) for _ in range(1500)]
        stacks = chance.choices(stacks, k=3000)
        for stack in stacks:
            trace.event("P", "e", stack=stack)
        self.trace.write_bytes(trace.end())
        self.assertEqual([row["stack"] for row in self.dump()],
                         [list(map(hex, stack)) for stack in stacks])

    def test_a_file_that_is_compressed_or_deleted_while_its_folder_is_read(self):
        (self.dir / "store").mkdir()
        for name in "kept", "packed", "deleted":
            trace = Trace()
            trace.event("P", name)
            (self.dir / "store" / f"{name}.nettrace").write_bytes(trace.end())
        os.mkfifo(self.dir / "pipe")
        dump = self.start(RINGTRACE, "dump", "--json", "store", "pipe")
        with open(self.dir / "pipe", "wb") as pipe:  # it has listed the folder by now
            self.call("zstd", "-q", "--rm", "store/packed.nettrace")
            (self.dir / "store/deleted.nettrace").unlink()
            pipe.write(Trace().end())
        done = self.finish(dump)
        self.assertEqual({(row["event"], row["file"])
                          for row in map(json.loads, done.stdout.splitlines())},
                         {("kept", "store/kept.nettrace"), ("packed", "store/packed.nettrace.zst")})
        self.assertRegex(done.stderr, r"\A.*deleted.nettrace: No such file.*left out\n\Z")
        self.assertIn("No such file",
                      self.ringtrace("dump", "store/packed.nettrace", status=1).stderr)

    def test_a_function_is_one_whichever_way_its_files_name_it(self):
        self.trace.write_bytes(exports.busy(names=("shop",)).end())
        self.ringtrace("convert", self.trace, "-f", "nettrace4", "-o", "old")
        rows = self.ringtrace("report", "-n0", self.trace, "old").stdout.splitlines()
        self.assertEqual(sum(row.endswith(" shop_hash") for row in rows), 1, rows)

    def test_a_start_with_a_spans_labels_pairs_with_a_plain_stop(self):
        trace = exports.Trace()
        labels = b"\1" + bytes(range(16)) + b"\x83" + bytes(range(16))
        trace.typed("Shop", "PayStart", opcode=1, labels=labels)
        trace.typed("Shop", "PayStop", id=2, opcode=2, labels=labels)
        self.trace.write_bytes(trace.end())
        rows = json.loads(self.ringtrace("convert", self.trace, "-f", "chrome").stdout)
        self.assertEqual([(row["ph"], row["name"]) for row in rows["traceEvents"]
                          if row["ph"] != "M"], [("X", "Pay")])

    def test_rows_that_name_methods_have_no_lane_in_the_page(self):
        trace = OldTrace(4)
        trace.method(0x1000, "Pay", rundown=False)
        trace.event("Shop", "order", stack=[0x1004])
        trace.method(0x1000, "Pay")
        trace.module("/app/Shop.dll")
        self.trace.write_bytes(trace.end())
        page = PageData(self.ringtrace("convert", self.trace, "-f", "html").stdout)
        self.assertEqual(page.events, {"order": 1})
