"""The aarch64 unwinder under qemu-user, which signs return addresses."""

from harness import BUILD, Case
from unwinding import OwnStacks

TESTS = BUILD / "arm64" / "tests"


class Aarch64Unwinder(OwnStacks, Case):
    folder = TESTS / "unwind"
    runner = "qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", BUILD / "arm64-sysroot"

    def test_rows_lead_where_libdw_does(self) -> None:
        self.call(*self.runner, TESTS / "check", env={"CK_RUN_SUITE": "unwind"})

    def test_an_event_has_its_stack(self) -> None:
        self.call(*self.runner, self.folder / "emitter", "deep", 300,
                  env={"RINGTRACE_OUTPUT": self.trace})
        [row] = self.dump(provider="Stacks")
        self.assertEqual(row["stack"][:303], ["bottom", *["descend"] * 300, "deep", "main"])
        self.assertEqual(row["stack"][-1], "_start")
