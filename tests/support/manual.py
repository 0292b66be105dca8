"""The fenced blocks of the README and the docs."""

import re
import textwrap
from dataclasses import dataclass

from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(?P<language>\w*).*\n(?P<code>(?s:.*?))^ *```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    code: str

    def __str__(self):
        return self.place


def blocks_in(page):
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        line = text.count("\n", 0, fence.start()) + 1
        yield Block(f"{page.name}:{line}", fence["language"], textwrap.dedent(fence["code"]))


BLOCKS = [block for page in PAGES for block in blocks_in(page)]
PROGRAMS = [block for block in BLOCKS if block.language == "python"]
