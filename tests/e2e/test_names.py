"""Where the names of functions come from, and that they are never another's."""

import lzma
import os
import shutil
import time
from pathlib import Path

from harness import RINGTRACE, SLOWER, heavy, needs_admin, needs_bpf
from names import NAMED, NEST, NamesCase


@needs_bpf
class Files(NamesCase):
    def hottest(self, *command):
        self.record(*command, "spin", 40)
        return self.leaves(Path(command[-1]).name).most_common(1)[0][0]

    def split(self, name, *flags):
        """Leaves a stripped program, and its symbols in NAME.debug."""
        self.build(name, *flags)
        self.call("objcopy", "--only-keep-debug", name, f"{name}.debug")
        self.call("strip", name)

    def test_a_debuglink_is_followed_and_checked(self):
        for number, flag in enumerate(["-Wl,--build-id", "-Wl,--build-id=none"]):
            with self.subTest(flag):
                name = f"app{number}"
                self.split(name, flag)
                self.split("other", flag, "-DSPIN=impostor")
                self.call("objcopy", f"--add-gnu-debuglink={name}.debug", name)
                (self.dir / ".debug").mkdir(exist_ok=True)
                right = shutil.move(self.dir / f"{name}.debug", self.dir / ".debug")
                shutil.move(self.dir / "other.debug", self.dir / f"{name}.debug")
                self.assertEqual(self.hottest(f"./{name}"), "spin")
                os.unlink(right)
                os.mkfifo(right)
                self.assertRegex(self.hottest(f"./{name}"), rf"^{name}\+0x")

    @needs_admin
    def test_a_debug_file_by_build_id_under_the_targets_root(self):
        self.split("app", "-static")
        id = self.build_id("app")
        folder = self.dir / "usr/lib/debug/.build-id" / id[:2]
        folder.mkdir(parents=True)
        (folder / f"{id[2:]}.debug").symlink_to("/app.debug")
        self.assertEqual(self.hottest("chroot", ".", "/app"), "spin")

    def test_minidebuginfo_whole_and_cut(self):
        self.split("bare")
        packed = lzma.compress((self.dir / "bare.debug").read_bytes())
        for data, expected in (packed, "^spin$"), (packed[:-200], r"^app\+0x"):
            (self.dir / "xz").write_bytes(data)
            self.call("objcopy", "--add-section", ".gnu_debugdata=xz", "bare", "app")
            self.assertRegex(self.hottest("./app"), expected)

    def test_mangled_names_are_bare_in_folded_lines(self):
        self.build("app", "-DSPIN=_ZN4shop4CartIiE3addERKSt6vectorIiSaIiEE")
        self.assertEqual(self.hottest("./app"), "shop::Cart<int>::add")

    def test_a_large_string_table(self):
        (self.dir / "many.s").write_text("".join(f"{'x' * 1000}{i}: nop\n" for i in range(1100)))
        self.build("app", "many.s", "-znoexecstack")
        self.assertEqual(self.hottest("./app"), "spin")

    @heavy
    def test_processes_of_20_ms_are_named_against_their_own_image(self):
        # At one address, and half of them after an exec.
        for name in "left", "right":
            self.build(name, "-no-pie", f"-DSPIN=in_{name}")
        self.record("sh", "-c", "for i in $(seq 40); do"
                    " ./left spin 20 & env ./right spin 20; wait; done")
        left, right, every = self.leaves("left"), self.leaves("right"), self.leaves()
        self.assertEqual((left["in_right"], right["in_left"]), (0, 0))
        self.assertGreater(min(left["in_left"], right["in_right"]), 600 / SLOWER)
        self.assertLess(sum(count for name, count in every.items() if "0x" in name),
                        every.total() * 0.05)

    @needs_admin
    def test_nested_namespaces_with_another_program_at_the_path(self):
        self.build("app", "-DSPIN=outside")
        self.build("theirs", "-DSPIN=inside")
        inner = "mount --bind theirs app && exec ./app spin 100"
        self.call(*NEST, RINGTRACE, "record", "--", *NEST, "sh", "-c", inner)
        self.assertEqual(self.leaves("app").most_common(1)[0][0], "inside")
        self.assertNotIn("outside", self.leaves())
        rows = self.dump()
        pid, = {row["pid"] for row in rows if "inside" in row["stack"]}
        self.assertTrue(2 < pid < 100)
        self.assertIn((pid, str(self.dir / "app"), self.build_id("theirs")),
                      [(row["pid"], row["fields"]["Path"], row["fields"]["BuildId"])
                       for row in rows if row["event"] == "ModuleLoad"])


@needs_bpf
class Jit(NamesCase):
    def start_jit(self, *wrapper):
        self.jit = self.start_recording("--", *wrapper, "./named", "jit")
        pid, address = self.jit.stdout.readline().split()
        self.address = int(address, 16)
        self.map = Path(f"/tmp/perf-{pid}.map")

    def setUp(self):
        super().setUp()
        shutil.copy(NAMED, self.dir)

    def start_own_jit(self):
        self.start_jit()
        self.map.unlink(missing_ok=True)
        self.addCleanup(self.map.unlink, missing_ok=True)

    def entry(self, slot, name, slots=1):
        return f"{self.address + 64 * slot:x} {64 * slots:x} {name}"

    def append(self, text):
        with self.map.open("a") as file:
            file.write(text)

    def name_of(self, slot):
        """Runs a slot, and returns its name once the trace has all of the run."""
        before = time.monotonic_ns()
        self.tell(self.jit, str(slot))
        after = time.monotonic_ns()
        self.await_row(lambda row: row["event"] == "ThreadSample")
        start = self.info()["start_ns"]
        names = set()

        def is_in_the_trace():
            names.update(row["stack"][0] for row in self.dump() if row["event"] == "cpu"
                         and before < start + row["time_ns"] < after)
            return any(name.startswith(("jit", "memfd:")) for name in names)

        self.wait_until(is_in_the_trace)
        name, = {name.split("+0x")[0] for name in names if name.startswith(("jit", "memfd:"))}
        return name

    def test_a_map_that_grows_and_starts_over(self):
        self.start_own_jit()
        self.append(self.entry(0, "jit:old fünction", slots=2) + "\n" + self.entry(2, "jit:ha"))
        self.assertEqual([self.name_of(0), self.name_of(2)], ["jit:old fünction", "memfd:jit"])
        self.append("lf\r\nnonsense\n0x" + self.entry(0, "jit:replacement") + "\n")
        self.assertEqual([self.name_of(slot) for slot in (2, 0, 1, 3)],
                         ["jit:half", "jit:replacement", "jit:old fünction", "memfd:jit"])
        self.map.write_text(self.entry(3, "jit:anew" + "w" * 200) + "\n")
        self.assertEqual(self.name_of(3)[:8], "jit:anew")
        self.finish(self.jit)

    def test_what_is_no_map_of_its_own_is_passed_over(self):
        self.start_own_jit()
        os.mkfifo(self.map)
        self.assertEqual(self.name_of(0), "memfd:jit")
        self.map.unlink()
        stale = self.dir / "stale"
        stale.write_text(self.entry(0, "jit:wrong") + "\n")
        self.map.symlink_to(stale)
        self.assertEqual(self.name_of(0), "memfd:jit")
        os.utime(stale, (1, 1))
        self.map.unlink()
        shutil.copy2(stale, self.map)
        self.assertEqual(self.name_of(0), "memfd:jit")
        os.truncate(self.map, 1 << 36)
        self.append("\n" + self.entry(0, "jit:after a hole") + "\n")
        self.assertEqual(self.name_of(0), "jit:after a hole")
        self.finish(self.jit)

    @needs_admin
    def test_the_targets_own_tmp_and_pid(self):
        # These push NSpid far down /proc/PID/status.
        groups = "setpriv", "--groups", ",".join(map(str, range(10000, 11000)))
        self.start_jit(*NEST, *groups, "sh", "-c", 'mount -t tmpfs none /tmp && exec "$@"', "sh")
        self.assertEqual(self.map.name, "perf-1.map")
        self.await_event("Exec", Name="named")
        pid, = (row["pid"] for row in self.dump()
                if row["event"] == "Exec" and row["fields"]["Name"] == "named")
        self.map = Path(f"/proc/{pid}/root{self.map}")
        self.append(self.entry(0, "jit:contained") + "\n")
        self.assertEqual(self.name_of(0), "jit:contained")
        self.finish(self.jit)
