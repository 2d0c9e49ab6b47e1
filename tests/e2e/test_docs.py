"""The manual's links."""

import re

from harness import ROOT, Case

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """Those that GitHub gives its headings."""
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


def links(page):
    """(file, anchor) of each that is relative."""
    return [((page.parent / (path or page.name)).resolve(), anchor)
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))]


class Links(Case):
    def test_every_link_and_anchor_resolves(self):
        self.assertEqual([f"{page.name}: {target}#{anchor}"
                          for page in PAGES for target, anchor in links(page)
                          if not target.exists() or anchor and anchor not in anchors(target)], [])

    def test_every_page_is_linked_from_the_folder_above(self):
        linked = {target for page in PAGES for target, _ in links(page)
                  if target.parent.parent == page.parent}
        self.assertEqual(set(PAGES[1:]) - linked, set())

    def test_the_pages_that_the_source_names_exist(self):
        sources = [ROOT / "Makefile", *(path for folder in ("bpf", "docs", "packaging", "tests", "user")
                                        for path in (ROOT / folder).rglob("*")
                                        if path.suffix in (".c", ".h", ".mk", ".py", ".sh"))]
        named = {name for path in sources
                 for name in re.findall(rb"\bdocs/[\w/-]+\.md", path.read_bytes())}
        self.assertIn(b"docs/performance.md", named)
        self.assertEqual([name for name in named if not (ROOT / name.decode()).exists()], [])
