"""How the scripts get their packages, with stand-ins for apt, dpkg, sudo and id."""

import shutil

from harness import ROOT, Case


class Setup(Case):
    def need(self, packages, user=1000, sudo=True, debian=True, status=0):
        """What was said, and the commands that were run. Only `make` is installed."""
        log = self.dir / "log"
        log.write_text("")
        stand_ins = {"dpkg-query": 'case "$*" in *" make") echo installed;; esac',
                     "apt-get": 'echo "apt-get $*" >>log', "id": f"echo {user}"}
        if sudo:
            stand_ins["sudo"] = 'echo sudo >>log; "$@"'
        for name, script in stand_ins.items():
            (self.dir / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.dir / name).chmod(0o755)
        (self.dir / "debian").symlink_to(ROOT / "debian")
        for name in "env", "grep", "sed":
            (self.dir / name).symlink_to(shutil.which(name))
        script = f'. "$0"; is_debian() {{ {str(debian).lower()}; }}; need "$1"'
        result = self.call("/bin/sh", "-euc", script, ROOT / "scripts" / "setup.sh", packages,
                           env={"PATH": self.dir}, status=status)
        return result.stderr, log.read_text()

    def test_nothing_is_run_when_nothing_is_missing(self):
        self.assertEqual(self.need("make"), ("", ""))

    def test_a_user_installs_what_is_missing_by_sudo(self):
        said, ran = self.need("make gcc\n\tcheck")
        self.assertIn("installing the missing packages: gcc check\n", said)
        self.assertRegex(ran, r"^sudo\napt-get .* update\nsudo\napt-get .*recommends gcc check\n$")

    def test_root_needs_no_sudo(self):
        self.assertRegex(self.need("gcc", user=0)[1], r"^apt-get .* update\napt-get .* gcc\n$")

    def test_without_sudo_the_command_is_given(self):
        said, ran = self.need("make gcc", sudo=False, status=1)
        self.assertIn("apt-get install --no-install-recommends gcc\n", said)
        self.assertEqual(ran, "")

    def test_other_systems_are_only_told(self):
        said, ran = self.need("make gcc", debian=False)
        self.assertIn("equivalents of: gcc\n", said)
        self.assertEqual(ran, "")
