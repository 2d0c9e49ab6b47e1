"""The in-process listener. The program checks each call's result itself."""

from harness import Case, forks_beside_a_flusher, program

DECODED = """Test-Heard/tick thread=1 n=2
Test-Heard/greet who=Zoë
Test-Heard/tick thread=3 n=4
"""
EMITTED = ["other", "detail", "tick", "greet", "tick"]


class Listener(Case):
    def play(self, scene, **variables):
        return self.call(program("listen"), scene, env=variables).stdout

    def traced(self):
        self.assertTrue(self.info()["complete"])
        return [row["event"] for row in self.dump() if row["provider"].startswith("Test-")]

    def test_gives_decoded_events_and_times_out(self):
        self.assertEqual(self.play("decode"), DECODED)

    def test_has_its_own_providers_beside_a_file(self):
        self.assertEqual(self.play("decode", RINGTRACE_OUTPUT=self.trace), DECODED)
        self.assertEqual(self.traced(), EMITTED)

    def test_beside_a_recorder(self):
        self.assertEqual(self.ringtrace("record", "--", program("listen"), "decode").stdout, DECODED)
        self.assertEqual(self.traced(), EMITTED)

    def test_threads_come_in_time_order(self):
        self.play("order")

    def test_one_that_never_pulls_keeps_little_and_counts_the_rest(self):
        self.play("neglect")

    def test_one_that_fell_behind_goes_on(self):
        self.assertEqual(self.play("catch-up"), "Test-Heard/tick thread=5 n=6\n")

    def test_a_full_one_holds_up_neither_a_file_nor_exit(self):
        self.play("exit-full", RINGTRACE_OUTPUT="/dev/null")

    def test_a_stop_ends_another_threads_wait(self):
        self.play("stop")

    def test_exit_while_a_thread_waits(self):
        self.play("exit", RINGTRACE_OUTPUT=self.trace)
        self.assertEqual(self.traced(), ["tick"])

    @forks_beside_a_flusher
    def test_fork_while_a_thread_waits(self):
        self.assertEqual(self.play("fork"), DECODED)

    def test_frames_have_names(self):
        self.assertEqual(self.play("stack"), "stack\n")

    def test_misuse(self):
        self.play("misuse")
