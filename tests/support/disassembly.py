"""What the compiler makes of an event that is off."""

import re
import subprocess
import tempfile

from harness import ROOT

SOURCE = """
#include <ringtrace.h>
RINGTRACE_PROVIDER(bench, "Bench");
RINGTRACE_EVENT(bench, pair, 1, RINGTRACE_INFO, 0x1, (u64, id), (u32, value));
void probe(uint64_t id, uint32_t value) { ringtrace_emit(bench, pair, id, value); }
"""
LOAD = re.compile(r"(?!lea).*[(\[]")
BRANCH = re.compile(r"(j(?!mp)\w+|b\.\w+|[ct]bn?z) ")
REGISTERS_ONLY = re.compile(r"(test\w?|cmp\w?|tst|adrp|add) [^(\[]*$")
# The function's own frame, which clang 14 makes on entry and gcc only once the event is on.
FRAME = re.compile(r"(add|sub) (\$\w+,%rsp|sp, sp,)|(stp|ldp) x29, x30|mov x29, sp")


def path_while_off(compiler: str = "cc", code_model: str = "-fPIE") -> list[str]:
    """The instructions of a function that only emits, up to its first return."""
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/probe.o"
        subprocess.run([compiler, "-O2", code_model, f"-I{ROOT}/user/include", "-c", "-xc", "-",
                        "-o", output], input=SOURCE, text=True, check=True)
        text = subprocess.check_output(
            ["objdump", "--disassemble=probe", "--no-show-raw-insn", output], text=True)
    lines = [" ".join(line.split()) for line in re.findall(r":\t(.*?)(?:# .*|<.*)?$", text, re.M)]
    return [line for line in lines[:lines.index("ret")] if not re.match("endbr|bti", line)]


def is_one_load_and_a_branch(path: list[str]) -> bool:
    rest = [line for line in path if not (REGISTERS_ONLY.match(line) or FRAME.match(line))]
    return len(rest) == 2 and bool(LOAD.match(rest[0]) and BRANCH.match(rest[1]))
