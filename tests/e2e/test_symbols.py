"""What each shared object and archive exports."""

import re

from harness import BUILD, ROOT, Case, all_heavy
from symbols import declared

load_tests = all_heavy

LIBRARIES = {"libringtrace": ("ringtrace.h", "user/library/ringtrace.map"),
             "libringtrace-reader": ("ringtrace_reader.h", "user/trace/reader/ringtrace-reader.map")}
NEW = [f"_Z{operator}m{aligned}{nothrow}" for operator in ("nw", "na")
       for aligned in ("", "St11align_val_t") for nothrow in ("", "RKSt9nothrow_t")]
DELETE = [f"_Z{operator}Pv{rest.format(aligned)}" for operator in ("dl", "da")
          for aligned in ("", "St11align_val_t") for rest in ("{}", "m{}", "{}RKSt9nothrow_t")]
# Nobody links with these.
MODULES = {
    "libringtrace-profile": {"ringtrace_profiler"},
    "libringtrace-preload": {"pthread_create", "thrd_create", "sigaltstack", "signalfd",
                             "sigtimedwait", "sigwait", "sigwaitinfo"},
    "libringtrace-hooks": {
        *"malloc calloc realloc reallocarray free aligned_alloc memalign posix_memalign valloc pvalloc "
         "__cxa_throw __cxa_rethrow __cxa_begin_catch _ZSt17rethrow_exceptionSt13exception_ptr "
         "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE".split(), *NEW, *DELETE},
}


def listed(script):
    """As nm prints them: name@@NODE."""
    return {f"{name}@@{node}"
            for node, body in re.findall(r"([\w.]+) {([^}]*)}", (ROOT / script).read_text())
            for name in re.findall(r"(\w+);", body.partition("local:")[0])}


def nodes(symbols):
    return {symbol.partition("@@")[2] for symbol in symbols}


class Symbols(Case):
    def exported(self, name):
        names = self.call("nm", "-gj", "--defined-only", *["-D"] * name.endswith(".so"), BUILD / name)
        return set(names.stdout.split())

    def test_headers_version_scripts_shared_objects_and_archives_agree(self):
        for library, (header, script) in LIBRARIES.items():
            symbols, functions = listed(script), declared(self, header)
            self.assertEqual({symbol.partition("@")[0] for symbol in symbols}, functions)
            wrapped = {"unshare", "setns"} if library == "libringtrace" else set()
            self.assertEqual(self.exported(f"{library}.so"), symbols | nodes(symbols) | wrapped)
            self.assertEqual(self.exported(f"{library}.a"), functions | wrapped)

    def test_modules_export_only_their_entries(self):
        built = {path.stem for path in BUILD.glob("libringtrace*") if path.suffix in (".so", ".a")}
        self.assertEqual(built, {*LIBRARIES, *MODULES})
        for module, symbols in MODULES.items():
            self.assertEqual(self.exported(f"{module}.so"), symbols)

    def test_the_debian_package_knows_every_node(self):
        today = {symbol for _, script in LIBRARIES.values() for symbol in listed(script)}
        self.assertEqual(nodes(today), set(re.findall(
            r"\(symver\)(\S+)", (ROOT / "debian" / "libringtrace0.symbols").read_text())))
