"""What the resolver and llvm-symbolizer say of a binary's addresses: [(function, file, line), ...]."""

import json
import re
import shutil
import subprocess

from harness import BUILD, ROOT, Case, program

SOURCES = ROOT / "tests" / "lines"


def output(*command, text=None):
    return subprocess.run(list(map(str, command)), input=text, stdout=subprocess.PIPE, text=True,
                          errors="replace", check=True).stdout


def bias(binary):
    offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E ", output("readelf", "-lW", binary)).groups()
    return int(address, 16) - int(offset, 16)


def instructions(binary):
    listing = output("objdump", "-d", "-j", ".text", "--no-show-raw-insn", binary)
    return [int(address, 16) for address, operation in re.findall(r"(?m)^ +(\w+):\t(.*)", listing)
            if not re.search(r"nop|int3|xchg +%ax", operation)]


def ours(binary, addresses, *budget):
    shift = bias(binary)
    rows = output(program("resolve"), BUILD / "libringtrace-profile.so", binary, *budget,
                  text="".join(f"{address - shift:x}\n" for address in addresses))
    return [list(zip(row[1::3], row[2::3], map(int, row[3::3])))
            for row in (line.split("\t") for line in rows.splitlines())]


def llvm(binary, addresses):
    rows = output("llvm-symbolizer", "--inlines", "--no-demangle", "--output-style=JSON", "-e", binary,
                  text="".join(f"{address:#x}\n" for address in addresses))
    frames = [json.loads(row)["Symbol"] for row in rows.splitlines()]
    names = sorted({place["FunctionName"] for frame in frames for place in frame})
    plain = dict(zip(names, output("c++filt", "-pi", text="\n".join(names) + "\n").splitlines()))
    return [[(plain[place["FunctionName"]], place["FileName"], place["Line"]) for place in frame]
            if frame[0]["Line"] or frame[1:] else [] for frame in frames]


def agree(mine, theirs):
    """It takes the last name from the symbol table, as our reader does. We add scopes to bare names."""
    if not theirs:
        return not any(line for _, _, line in mine)
    return [place[1:] for place in mine] == [place[1:] for place in theirs] and all(
        a == b or a.endswith(f"::{b}") for (a, *_), (b, *_) in zip(mine[:-1], theirs[:-1]))


def line_of(mark, source="shop.cpp"):
    rows = (SOURCES / source).read_text().splitlines()
    return next(number for number, row in enumerate(rows, 1) if row.endswith(f"// {mark}"))


def debug_sections(binary):
    """{name: (offset, size)}"""
    rows = re.findall(r"(\.debug_\w+) +PROGBITS +\w+ (\w+) (\w+)", output("readelf", "-SW", binary))
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}


class LinesCase(Case):
    def build(self, compiler, *flags, name="shop", sources=("shop.cpp", "audit.cpp", "plain.c"), more=()):
        shutil.copytree(SOURCES, self.dir, dirs_exist_ok=True)
        compiling = [flag for flag in flags if not flag.startswith(("-Wl", "-fuse-ld", "-no-pie"))]
        self.call(compiler, "-O2", "-g", *compiling, "-c", *sources)
        self.call(compiler, "-O2", "-g", *flags, *(re.sub(r"\.\w+$", ".o", source) for source in sources),
                  *more, "-o", name)
        return self.dir / name

    def refusal(self, binary):
        return self.call(program("resolve"), BUILD / "libringtrace-profile.so", binary, status=1).stderr
