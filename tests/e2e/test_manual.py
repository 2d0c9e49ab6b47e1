"""The installed man pages and completions, in the real man, bash and zsh."""

import os
import pty
import re
import select

from harness import PATIENCE, RINGTRACE, ROOT, all_heavy
from installed import Moved
from symbols import declared

load_tests = all_heavy

# Passed from the recorder to its children.
INTERNAL = {"RINGTRACE_FINISHER", "RINGTRACE_HOOKS", "RINGTRACE_RECORDER"}
# In both shells, ^A puts every match on the line, and ^T shows the line and clears it.
BASHRC = r"""
source /usr/share/bash-completion/bash_completion
show() { echo "<<$READLINE_LINE>>"; READLINE_LINE=; }
bind -x '"\C-t": show'
bind '"\C-a": insert-completions'
PS1='ready> '
"""
ZSHRC = r"""
fpath=("$SHARE/zsh/site-functions" $fpath)
autoload compinit && compinit -u -D
show() { print -r "<<$BUFFER>>"; BUFFER=; zle accept-line }
all() { _main_complete; compstate[insert]=all }
zle -N show; zle -C all complete-word all
bindkey -e; bindkey '^T' show '^A' all
PS1='ready> '
"""


def in_source(pattern, folder="user"):
    return {name for path in (ROOT / folder).rglob("*.[ch]")
            for name in re.findall(pattern, path.read_text())}


class Manual(Moved):
    def man(self, *arguments):
        shown = self.call("man", "--warnings=w", "--no-hyphenation", *arguments, env={
            "MANPATH": self.prefix / "share/man", "MANWIDTH": 80, "LC_ALL": "C.UTF-8"})
        self.assertEqual(shown.stderr, "", arguments)
        return shown.stdout

    def commands(self):
        """{command: its long flags}"""
        names = re.findall(r'{ "(\w+)", cli_', (ROOT / "user/tools/cli/main.c").read_text())
        self.assertIn("doctor", names)
        return {name: set(re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)",
                                     self.call(RINGTRACE, name, "--help").stdout)) for name in names}

    def test_ringtrace_1_has_every_command_and_flag(self):
        page = self.man(1, "ringtrace")
        sections = dict(re.findall(r"(?ms)^   (\w+)\n(.*?)(?=^ {0,3}\w)", page))
        item = r"(?m)^ {7}(?:-\w, )?(--[\w-]+)"
        self.assertEqual({name: set(re.findall(item, text)) for name, text in sections.items()},
                         self.commands())
        handled = (in_source(r'"([a-z-]+)", (?:0|\'\w\'), (?:"RINGTRACE|NULL)') |
                   in_source(r'cli_is\(\w+, "--([a-z-]+)"'))
        self.assertEqual({flag[2:] for flag in re.findall(item, page)},
                         handled | {"help", "version", "interval"})  # top takes the last by default

    def test_ringtrace_7_has_every_variable(self):
        described = set(re.findall(r"RINGTRACE_\w+", self.man(7, "ringtrace")))
        self.assertEqual(described, in_source(r'"(RINGTRACE_\w+)"') - INTERNAL)

    def test_section_3_has_every_function_and_macro(self):
        folder = self.prefix / "share/man/man3"
        pages = {path: self.man(3, path.stem) for path in folder.iterdir() if not path.is_symlink()}
        names = declared(self, "ringtrace.h") | declared(self, "ringtrace_reader.h") | in_source(
            r"#define (ringtrace_\w+|RINGTRACE_[A-Z_]+)\(", "user/include")
        for name in (name for name in names if not name.endswith("_")):
            self.assertRegex(pages.get((folder / f"{name}.3").resolve(), ""),
                             rf"(?m)^ {{7}}\S.*\b{name}\(", name)
        self.assertIn("-ETIMEDOUT after 2 s", " ".join(self.man("ringtrace_flush").split()))
        self.assertNotRegex("".join(pages.values()), r"RINGTRACE_API_|#if|#endif|@\w|\\\n")

    def expect(self, pattern):
        seen = b""
        while not (found := re.search(pattern, seen, re.S)):
            self.assertTrue(select.select([self.terminal], [], [], PATIENCE)[0], seen)
            seen += os.read(self.terminal, 65536)
        self.assertNotRegex(seen, rb"bash: |_\w+:\w*:?\d+: ")
        return found

    def press(self, keys):
        os.write(self.terminal, f"ringtrace {keys}\x14".encode())
        return self.expect(rb"<<ringtrace (.*)>>.*ready> ")[1].decode().strip()

    def offered(self, typed):
        """All that can take the place of the last word."""
        words = self.press(typed + "\x01").split()[typed.count(" "):]
        return {word.rstrip("\\=") for word in words}

    def assert_completes(self, *shell):
        self.terminal, theirs = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        self.start("setsid", "--ctty", *shell, stdin=theirs, stdout=theirs, stderr=theirs, env={
            "HOME": self.dir, "ZDOTDIR": self.dir, "TERM": "vt100", "COLUMNS": 1000,
            "SHARE": self.prefix / "share", "XDG_DATA_DIRS": f"{self.prefix}/share:/usr/share"})
        os.close(theirs)
        (self.dir / "my trace").touch()
        (self.dir / "my folder").mkdir()
        self.expect(rb"ready> ")

        for typed, completed in {
                "recor\t": "record", "doc\t": "doctor", "--ver\t": "--version",
                "info my\\ t\t": "info my\\ trace", "collect --dir my\t": "collect --dir my\\ folder",
                "convert -f spe\t": "convert -f speedscope",
                "convert x --format=ht\t": "convert x --format=html",
                "record -o tcp://h:1 --off-cpu --unw\t": "record -o tcp://h:1 --off-cpu --unwind",
                "record -F 99 -- sha256s\t": "record -F 99 -- sha256sum",
                "record --alloc cat my\\ t\t": "record --alloc cat my\\ trace"}.items():
            self.assertEqual(self.press(typed).rstrip("/="), completed)
        commands = self.commands()
        self.assertEqual(self.offered(""), set(commands))
        for command, flags in commands.items():
            self.assertEqual(self.offered(f"{command} --"), flags | {"--help"})
        self.assertIn(str(os.getpid()), self.offered("top -p " + str(os.getpid())[:-1]))
        self.assertEqual(self.offered("report --profile "),
                         {"cpu", "off-cpu", "alloc", "live", "exceptions"})
        for command, flag in ("record", "--unwind"), ("record", "--on-full"), ("report", "--sort"):
            self.assertGreater(len(values := self.offered(f"{command} {flag} ")), 1)
            for value in values:
                self.call(RINGTRACE, command, flag, value, "--help")

    def test_bash_completes(self):
        (self.dir / ".bashrc").write_text(BASHRC)
        self.assert_completes("bash")

    def test_zsh_completes(self):
        (self.dir / ".zshrc").write_text(ZSHRC)
        self.assert_completes("zsh", "--no-globalrcs")
