"""Drives tests/programs/stateful.c."""

import subprocess
from pathlib import Path

from harness import Case, program

PLUGIN = program("plugins/stateful.so")
ENABLE, CAPTURE, DISABLE = 1, 2, 3
BUILT_IN = {"cpu-usage", "working-set", "thread-count", "events-written", "events-lost"}


class StatefulCase(Case):
    def launch(self, *wrapper, **env):
        self.guest = self.start(*wrapper, program("stateful"), stdin=subprocess.PIPE, env=env)
        self.assertEqual(self.guest.stdout.readline(), "0\n")

    def tell(self, *words):
        print(*words, file=self.guest.stdin, flush=True)
        return int(self.guest.stdout.readline() or self.fail(self.guest.stderr.read()))

    def do(self, *words):
        self.assertEqual(self.tell(*words), 0, words)

    def threads(self):
        names = set()
        for path in Path(f"/proc/{self.guest.pid}/task").iterdir():
            try:
                names.add((path / "comm").read_text().strip())
            except (FileNotFoundError, ProcessLookupError):
                pass
        return names

    def heard(self, path=None, provider="Test-Shop"):
        return [row["fields"] for row in self.dump(path, provider) if row["event"] == "heard"]

    def commands(self, path=None):
        return [fields["command"] for fields in self.heard(path)]

    def reports(self, path=None):
        """{counter: [payload]}"""
        found = {}
        for row in self.dump(path):
            if row["event"] == "EventCounters":
                payload = row["fields"].get("", row["fields"])["Payload"]
                found.setdefault(payload["Name"], []).append(payload)
        return found
