"""Turns a file's bytes into text under headings or on pages. File formats are known here and nowhere else.

Each reader imports its own library, so that a folder pays only for the formats that it holds.
"""

import io
import logging
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from backedge.corpus.files import UnreadableError, decode

if TYPE_CHECKING:
    from bs4 import Tag
    from docx.table import Table
    from docx.text.paragraph import Paragraph


class Part(NamedTuple):
    headings: tuple[str, ...]
    text: str
    page: int | None = None


class _Heading(NamedTuple):
    level: int
    title: str


_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=\w[\w-]*:).*?\n---[ \t]*\n", re.DOTALL)
_RST_TITLE = re.compile(
    r"(?:\A\n?|\n\n)(?P<over>(?P<o>[!-/:-@\[-`{-~])(?P=o)+[ \t]*\n *)?(?P<title>\S.*)\n"
    r"(?P<under>(?P<u>[!-/:-@\[-`{-~])(?P=u)+)[ \t]*$",
    re.MULTILINE,
)
_HTML_UNREAD = frozenset({"head", "nav", "noscript", "script", "style", "svg", "template"})
_HTML_BREAKS = dict.fromkeys(["br", "dd", "dt", "li", "tr"], "\n") | dict.fromkeys(["td", "th"], "\t")
_HTML_BREAKS |= dict.fromkeys(["article", "blockquote", "div", "dl", "figure", "ol", "p", "section", "table"], "\n\n")
_HTML_BREAKS |= dict.fromkeys(
    ["aside", "caption", "details", "footer", "header", "hr", "main", "summary", "ul"], "\n\n"
)
_LARGEST_DOCX_BODY = 200 * 2**20


def _under_headings(pieces: Iterable[_Heading | str]) -> Iterator[Part]:
    above: list[_Heading] = []
    body: list[str] = []
    for piece in (*pieces, _Heading(-1, "")):
        if isinstance(piece, str):
            body.append(piece)
            continue
        text = "".join(body).strip()
        if not text and above and piece.level <= above[-1].level:
            text = above[-1].title  # A heading with nothing under it is still something that the file says.
        if text:
            yield Part(tuple(heading.title for heading in above if heading.title), text)
        above = [heading for heading in above if heading.level < piece.level]
        above.append(_Heading(piece.level, " ".join(piece.title.split())))
        body = []


def _plain(data: bytes) -> Iterable[Part]:
    return _under_headings([decode(data)])


def _markdown(data: bytes) -> Iterable[Part]:
    from markdown_it import MarkdownIt

    text = _FRONT_MATTER.sub("", decode(data))
    lines, start = text.split("\n"), 0
    tokens = MarkdownIt().disable("inline").parse(text)
    pieces: list[_Heading | str] = []
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            pieces += ["\n".join(lines[start : token.map[0]]), _Heading(int(token.tag[1]), tokens[at + 1].content)]
            start = token.map[1]
    return _under_headings([*pieces, "\n".join(lines[start:])])


def _restructured_text(data: bytes) -> Iterable[Part]:
    """Only titles are parsed. Docutils would drop the text inside every directive that it does not know."""
    text, start = decode(data), 0
    levels: dict[tuple[bool, str], int] = {}
    pieces: list[_Heading | str] = []
    for match in _RST_TITLE.finditer(text):
        if len(match["under"]) >= min(len(match["title"].strip()), 4):
            level = levels.setdefault((bool(match["over"]), match["u"]), len(levels))
            pieces += [text[start : match.start()], _Heading(level, match["title"])]
            start = match.end()
    return _under_headings([*pieces, text[start:]])


def _html(data: bytes) -> Iterable[Part]:
    from bs4 import BeautifulSoup

    # The leading tag stops the parser from warning about text that looks like XML or like a file name.
    page = BeautifulSoup("<html>" + decode(data), "lxml")
    title = [_Heading(0, page.title.get_text())] if page.title and not page.h1 else []
    for part in _under_headings([*title, *_html_pieces(page)]):
        yield part._replace(text=re.sub(r"(?:[ \t]*\n){3,}", "\n\n", re.sub(r"\t[ \t]+", "\t", part.text)))


def _html_pieces(parent: "Tag") -> Iterator[_Heading | str]:
    from bs4.element import NavigableString, PreformattedString, Tag

    for node in parent.children:
        if isinstance(node, NavigableString) and not isinstance(node, PreformattedString):
            yield re.sub(r"\s+", " ", node)
        elif not isinstance(node, Tag) or node.name in _HTML_UNREAD or node.has_attr("hidden"):
            continue
        elif re.fullmatch("h[1-6]", node.name):
            yield _Heading(int(node.name[1]), node.get_text().strip().removesuffix("¶"))
        elif node.name == "pre":
            yield f"\n\n{node.get_text()}\n\n"
        else:
            gap = _HTML_BREAKS.get(node.name, "")
            yield gap
            yield from _html_pieces(node)
            yield gap if gap == "\n\n" else ""


def _pdf(data: bytes) -> Iterable[Part]:
    """A page that is only a picture comes back with no text, so that it can be named."""
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It reports every flaw that it works round.
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise UnreadableError("it needs a password")
    for number, page in enumerate(reader.pages, 1):
        text = unicodedata.normalize("NFC", page.extract_text().strip())
        if text or len(page.images):
            yield Part((), text, number)


def _docx(data: bytes) -> Iterable[Part]:
    import docx

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_DOCX_BODY:
            raise UnreadableError(f"it unpacks to more than {_LARGEST_DOCX_BODY // 2**20} MB")
    return _under_headings(map(_docx_piece, docx.Document(io.BytesIO(data)).iter_inner_content()))


def _docx_piece(block: "Paragraph | Table") -> _Heading | str:
    from docx.table import Table

    style = None if isinstance(block, Table) else block.style
    while style is not None:
        if match := re.fullmatch(r"title|heading (\d)", style.name or "", re.IGNORECASE):
            return _Heading(int(match[1] or 0), _docx_text(block))
        style = style.base_style
    return _docx_text(block) + "\n\n"


def _docx_text(block: "Paragraph | Table") -> str:
    from docx.table import Table

    if not isinstance(block, Table):
        return unicodedata.normalize("NFC", block.text)
    rows = ((" ".join(map(_docx_text, cell.iter_inner_content())) for cell in row.cells) for row in block.rows)
    return "\n".join(map("\t".join, rows))


READERS: dict[str, Callable[[bytes], Iterable[Part]]] = {
    ".md": _markdown,
    ".markdown": _markdown,
    ".mdx": _markdown,
    ".txt": _plain,
    ".rst": _restructured_text,
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _docx,
}

UNSUPPORTED = frozenset({".doc", ".epub", ".odt", ".pages", ".ppt", ".pptx", ".rtf", ".xls", ".xlsx"})
"""Documents that someone may expect to be searched, and so must be told are not."""
