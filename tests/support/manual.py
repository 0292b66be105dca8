"""The fenced blocks of the README and the docs."""

import re
import textwrap
from dataclasses import dataclass

from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(?P<language>\w*).*\n(?P<code>(?s:.*?))^ *```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    code: str

    @property
    def place(self):
        return f"{self.page}:{self.line}"

    @property
    def file(self):
        """The name in a first line such as `# agent.py`. The reader saves such a block, and a server runs it."""
        named = re.match(r"# (\w+\.py)\n", self.code)
        return named and named[1]

    def __str__(self):
        return self.place


def blocks_in(page):
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        line = text.count("\n", 0, fence.start()) + 1
        yield Block(page.name, line, fence["language"], textwrap.dedent(fence["code"]))


BLOCKS = [block for page in PAGES for block in blocks_in(page)]
PROGRAMS = [block for block in BLOCKS if block.language == "python"]
GUIDES = {block.page for block in BLOCKS if block.file}
"""The pages that show their own graphs. `tests/manual` follows them on a real server."""
