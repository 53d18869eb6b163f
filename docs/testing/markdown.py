"""The code blocks, links and anchors of a page of the manual."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin


@dataclass(frozen=True)
class Block:
    """A fence such as "```csv buffers.csv" gives the language, and then the name of a file."""

    language: str
    file: str
    line: int  # That of the text's start.
    text: str


def pages(root: Path = Path()) -> list[Path]:
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


@functools.cache
def _tokens(page: Path) -> list[Any]:
    parser = MarkdownIt().enable("table").use(anchors_plugin, max_level=6)
    top = parser.parse(page.read_text(encoding="utf-8"))
    return [token for parent in top for token in (parent, *(parent.children or []))]


def blocks(page: Path, *languages: str) -> list[Block]:
    """Those in these languages, or else all."""
    found = []
    for token in _tokens(page):
        language, _, file = token.info.partition(" ")
        if token.type in ("fence", "code_block") and (not languages or language in languages):
            found.append(Block(language, file, token.map[0] + 2, token.content))
    return found


def code_spans(page: Path) -> list[str]:
    return [token.content for token in _tokens(page) if token.type == "code_inline"]


def _attributes(page: Path, name: str) -> list[str]:
    return [token.attrs[name] for token in _tokens(page) if name in token.attrs]


def links(page: Path) -> list[str]:
    return _attributes(page, "href") + _attributes(page, "src")


def anchors(page: Path) -> list[str]:
    return _attributes(page, "id")
