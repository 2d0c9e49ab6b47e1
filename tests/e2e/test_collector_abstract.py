"""A collector that listens at unix:@NAME, which is an abstract socket and no file."""

import uuid

from collecting import Collector, name, segment
from harness import program
from test_collector_privacy import as_user, needs_users
from uploading import UploadCase


class Abstract(UploadCase):
    def setUp(self):
        super().setUp()
        self.name = f"ringtrace-test-{uuid.uuid4().hex}"

    def test_a_sender_streams_to_it_and_no_file_is_touched(self):
        namesake = self.dir / f"@{self.name}"
        namesake.write_text("mine")
        for runs in 1, 2:  # the name is free again at once
            collector = Collector(self, "--listen", f"unix:@{self.name}")
            self.ringtrace("record", "-F", 0, "-o", f"unix:@{self.name}", program("attached"), "emit", 5)
            self.assertIn(f"listening on unix:@{self.name}\n", collector.stop())
            self.assertEqual(self.steps(collector.store), 5 * runs)
        self.assertEqual(namesake.read_text(), "mine")

    def test_a_second_collector_cannot_take_the_name(self):
        Collector(self, "--listen", f"unix:@{self.name}")
        self.assertRegex(self.ringtrace("collect", "--dir", "other", "-l", f"unix:@{self.name}",
                                        status=1).stderr, f"unix:@{self.name}: .*in use")

    @needs_users
    def test_its_pages_are_for_its_own_user_and_root(self):
        self.dir.chmod(0o777)
        # The capability only lets it reach the build, wherever that is.
        collector = Collector(self, "--listen", f"unix:@{self.name}", wrapper=(
            *as_user(5001), "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"))
        self.assertEqual(collector.put(name(), segment()), 201)
        for path, others in ("/", 403), ("/view?program=p", 403), ("/metrics", 200):
            statuses = [int(self.call(*as_user(uid), "curl", "-s", "-o", "/dev/null", "-w", "%{http_code}",
                                      "--abstract-unix-socket", self.name, f"http://localhost{path}").stdout)
                        for uid in (0, 5001, 5002)]
            self.assertEqual(statuses, [200, 200, others], path)
