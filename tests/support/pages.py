"""What a page holds, read without a browser, in the order of user/tools/viewer/script/data.js."""

import base64
import io
import re
import zlib
from collections import Counter


class PageData:
    def __init__(self, html):
        self.bytes = zlib.decompress(base64.b64decode(
            re.search(r'<script id="data" type="text/plain">(.*?)</script>', html)[1]))
        self.input = io.BytesIO(self.bytes)
        _, _, _, self.unit, self.per_second, self.samples, *_ = self.take("ttttnnnnnn")
        self.commands = [line for line, in self.rows("t")]
        self.take("ntnnnnnn" "tnnn")
        self.rows("tnnnn")
        self.rows("ttnnn")
        functions, leaves = self.rows("tttnntn"), []
        self.labels = {name: label for name, label, *_ in functions if label}
        self.inlined = {name for name, _, _, _, inlined, _, _ in functions if inlined}
        self.lines = {name: f"{file}:{line}" for name, _, _, _, _, file, line in functions if line}
        for _ in range(self.take("nn")[0]):
            self.number()
            self.rows("n")
            leaves.append(functions[self.take("nnn")[0]][0])
        self.own, self.events, self.lost = Counter(), Counter(), 0
        while self.input.tell() < len(self.bytes):
            part, _, name, _ = self.take("nttt")
            for _, stack, weight in self.rows("nnn"):
                if part == 2:
                    self.lost += weight
                elif part == 1:
                    self.events[name] += weight
                else:
                    self.own[leaves[stack]] += weight

    def number(self):
        byte, = self.input.read(1)
        return byte if byte < 0x80 else byte - 0x80 + 0x80 * self.number()

    def take(self, layout):
        """A number for each n, and a text for each t."""
        return [self.number() if kind == "n" else self.input.read(self.number()).decode()
                for kind in layout]

    def rows(self, layout):
        return [self.take(layout) for _ in range(self.number())]
