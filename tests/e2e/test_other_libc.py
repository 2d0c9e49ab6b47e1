"""What `record` preloads does not keep a program with another C library from starting."""

from harness import Case


class Musl(Case):
    def test_a_child_runs_as_without_us(self):
        (self.dir / "hello.c").write_text('int puts(const char *); int main(void) { puts("hello"); }')
        self.call("musl-gcc", "hello.c", "-o", "hello")
        done = self.ringtrace("record", "--alloc", "--", "sh", "-c", "./hello 2>&1",
                              env={"RINGTRACE_DISABLE": "bpf"})
        self.assertEqual(done.stdout, "hello\n")
