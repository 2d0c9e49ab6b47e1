"""`report --source`, on traces whose lines are given by hand."""

import hashlib
import os

from harness import Case
from planted_lines import At, planted

TEXT = "".join(f"line {number}\n" for number in range(1, 61)).encode()
BUILT = 1_700_000_000 * 10**9
DIFFERS, NEWER = "differs from the one that was built", "newer than the binary"


class Source(Case):
    def setUp(self):
        super().setUp()
        self.file = self.dir / "src" / "pay.cc"
        self.file.parent.mkdir()
        self.file.write_bytes(TEXT)

    def save(self, path=None, stamp=(b"", 0, 0), line=20):
        path = str(path or self.file)
        pay = At("shop::pay<int>", path, line, declared=18)
        self.trace.write_bytes(planted([
            (5, (At("main", path, 50), pay)),
            (3, (At("main", path, 50), pay._replace(line=40), At("hash", "/src/util.h", 3))),
            (2, (At("main", path, 50), pay._replace(line=40),
                 At("shop::pay<int>::{lambda}::operator()", path, 41)))], {path: stamp}))

    def source(self, *flags, function="pay", status=0):
        return self.ringtrace("report", self.trace, "--source", function, *flags, status=status)

    def test_a_function_with_its_lambda(self):
        self.save()
        def plain(*numbers):
            return [f"{number:35}  line {number}" for number in numbers]
        self.assertEqual(self.source().stdout.splitlines()[2:], [
            "   Self   Total     Samples  Function",
            "  50.0%  100.0%           5  shop::pay<int>",
            "  20.0%   20.0%           2  shop::pay<int>::{lambda}::operator()",
            "", str(self.file),
            "   Self   Total     Samples    Line",
            *plain(18, 19),
            "  50.0%   50.0%           5      20  line 20",
            *plain(*range(21, 26)), "...".rjust(35), *plain(*range(35, 40)),
            "   0.0%   50.0%           0      40  line 40",
            "  20.0%   20.0%           2      41  line 41",
            *plain(*range(42, 47))])

    def test_sources_that_have_moved(self):
        self.save("/build/shop/src/pay.cc")
        text = self.source().stdout
        self.assertIn("/build/shop/src/pay.cc\nThis file cannot be read: No such file", text)
        self.assertIn("--source-dir", text)
        self.assertIn("  50.0%   50.0%           5      20\n", text)
        (self.dir / "decoy").mkdir()
        (self.dir / "decoy" / "pay.cc").write_text("another\n" * 60)
        for folders in ["."], ["src/"], ["decoy", self.dir]:
            text = self.source(*(f"--source-dir={folder}" for folder in folders)).stdout
            self.assertIn("20  line 20\n", text, folders)

    def test_sources_that_have_changed(self):
        md5 = hashlib.md5(TEXT).digest()
        for stamp, changed, word in [
                ((md5, 0, BUILT), BUILT + 1, None), ((md5[::-1], len(TEXT), BUILT), BUILT, DIFFERS),
                ((b"", len(TEXT), BUILT), BUILT, None), ((b"", len(TEXT) + 1, BUILT), BUILT, DIFFERS),
                ((b"", len(TEXT), BUILT), BUILT + 10**9, NEWER)]:
            self.save(stamp=stamp)
            os.utime(self.file, ns=(changed, changed))
            text = self.source().stdout
            self.assertEqual([found for found in (DIFFERS, NEWER) if found in text],
                             [word] * bool(word), stamp)
            self.assertIn("line 20", text)

    def test_a_line_past_the_end(self):
        self.save(line=2**32 - 1)
        text = self.source().stdout
        self.assertIn(DIFFERS, text)
        self.assertTrue(text.endswith(f" {2**32 - 1}\n"), text)

    def test_text_as_editors_save_it_stays_text(self):
        self.save(line=1)
        self.file.write_bytes(b"\xef\xbb\xbf\tif (a)\tb;\r\n\x1b[2J\0\xff caf\xc3\xa9\r\n"
                              + TEXT[:-1])
        text = self.source().stdout
        self.assertIn(f"1  {'':8}if (a)  b;\n{2:35}  \\x1b[2J\\x00\\xff café\n", text)

    def test_only_regular_files_are_read(self):
        os.mkfifo(self.dir / "pipe")
        for path in self.dir / "pipe", "/dev/zero", self.dir:
            self.save(path)
            self.assertIn("Not a regular file", self.source().stdout)

    def test_overloads_and_instances_are_listed_together(self):
        path = str(self.file)
        self.trace.write_bytes(planted([(1, At("put<int>", path, 3)), (1, At("put<long>", path, 3)),
                                        (2, At("put_all", path, 4)), (4, At("bare"))]))
        self.assertIn("  25.0%   25.0%           2       3  line 3\n" + "4".rjust(35),
                      self.source(function="put").stdout)
        self.assertIn("  12.5%   12.5%           1       3", self.source(function="put<int>").stdout)
        self.assertIn("3 functions are like", self.source(function="pu", status=1).stderr)
        self.assertIn("no lines of that function", self.source(function="bare", status=1).stderr)
