"""The README and the pages of docs/, and the fenced blocks in them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
FENCE = re.compile(r"^ *(```|~~~)(.*?)\n(.*?)^ *\1", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


BLOCKS = [
    Block(page, text.count("\n", 0, found.start()) + 1, found[2], textwrap.dedent(found[3]))
    for page, text in PAGES.items()
    for found in FENCE.finditer(text)
]


def block_with(page, words):
    (block,) = (block for block in BLOCKS if block.page == page and words in block.text)
    return block
