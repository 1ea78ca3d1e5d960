"""Turns a file's bytes into text under headings or on pages.

Each reader imports its own library, so that a folder pays only for the formats that it holds.
"""

import re
from collections.abc import Callable, Iterable

from backedge.corpus.docx import read_docx
from backedge.corpus.files import decode
from backedge.corpus.html import read_html
from backedge.corpus.outline import Heading, Part, under_headings
from backedge.corpus.pdf import read_pdf

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=\w[\w-]*:).*?\n---[ \t]*\n", re.DOTALL)
_RST_TITLE = re.compile(
    r"(?:\A\n?|\n\n)(?P<over>(?P<o>[!-/:-@\[-`{-~])(?P=o)+[ \t]*\n *)?(?P<title>\S.*)\n"
    r"(?P<under>(?P<u>[!-/:-@\[-`{-~])(?P=u)+)[ \t]*$",
    re.MULTILINE,
)


def _plain(data: bytes) -> Iterable[Part]:
    return under_headings([decode(data)])


def _markdown(data: bytes) -> Iterable[Part]:
    from markdown_it import MarkdownIt

    text = _FRONT_MATTER.sub("", decode(data))
    lines, start = text.split("\n"), 0
    tokens = MarkdownIt().disable("inline").parse(text)
    pieces: list[Heading | str] = []
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            pieces += ["\n".join(lines[start : token.map[0]]), Heading(int(token.tag[1]), tokens[at + 1].content)]
            start = token.map[1]
    return under_headings([*pieces, "\n".join(lines[start:])])


def _restructured_text(data: bytes) -> Iterable[Part]:
    """Only titles are parsed. Docutils would drop the text inside every directive that it does not know."""
    text, start = decode(data), 0
    levels: dict[tuple[bool, str], int] = {}
    pieces: list[Heading | str] = []
    for match in _RST_TITLE.finditer(text):
        if len(match["under"]) >= min(len(match["title"].strip()), 4):
            level = levels.setdefault((bool(match["over"]), match["u"]), len(levels))
            pieces += [text[start : match.start()], Heading(level, match["title"])]
            start = match.end()
    return under_headings([*pieces, text[start:]])


READERS: dict[str, Callable[[bytes], Iterable[Part]]] = {
    ".md": _markdown,
    ".markdown": _markdown,
    ".mdx": _markdown,
    ".txt": _plain,
    ".rst": _restructured_text,
    ".html": read_html,
    ".htm": read_html,
    ".pdf": read_pdf,
    ".docx": read_docx,
}

UNSUPPORTED = frozenset({".doc", ".epub", ".odt", ".pages", ".ppt", ".pptx", ".rtf", ".xls", ".xlsx"})
"""Documents that someone may expect to be searched, and so must be told are not."""
