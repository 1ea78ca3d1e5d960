"""Turns a file's bytes into text under headings or on pages.

Each reader imports its own library, so that a folder pays only for the formats that it holds.
"""

import html
import io
import re
import zipfile
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from backedge.corpus.files import UnreadableError, decode, tidy
from backedge.corpus.outline import Heading, Part, under_headings
from backedge.corpus.pdf import read_pdf

if TYPE_CHECKING:
    from docx.table import Table
    from docx.text.paragraph import Paragraph


_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=\w[\w-]*:).*?\n---[ \t]*\n", re.DOTALL)
_RST_TITLE = re.compile(
    r"(?:\A\n?|\n\n)(?P<over>(?P<o>[!-/:-@\[-`{-~])(?P=o)+[ \t]*\n *)?(?P<title>\S.*)\n"
    r"(?P<under>(?P<u>[!-/:-@\[-`{-~])(?P=u)+)[ \t]*$",
    re.MULTILINE,
)
# What DocBook and Sphinx generate to get around a manual, under names that the extractor does not know.
_HTML_NAVIGATION = [".navheader", ".navfooter", ".toc", ".toctree-wrapper", ".headerlink"]
_HTML_NAMED_BY_SUBJECT = "section[id], .section[id], :is(h1, h2, h3, h4, h5, h6)[id]"
_HTML_HEADING = re.compile(r"<h([1-6])>(.*?)</h\1>", re.DOTALL)
_LARGEST_DOCX_BODY = 200 * 2**20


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


def _html(data: bytes) -> Iterable[Part]:
    """Only the page's main text is read. It comes back as HTML with no attributes and only a few tags."""
    from resiliparse.extract.html2text import extract_plain_text
    from resiliparse.parse.html import HTMLTree

    # The extractor takes any bulleted list near the top of the tree for a menu, but trusts a numbered one.
    page = HTMLTree.parse(re.sub(r"(?i)(</?)ul\b", r"\1ol", decode(data)))
    # It also judges by ids, and a manual's section about "Search" or "Navigation" is named after its subject.
    for named in page.body.query_selector_all(_HTML_NAMED_BY_SUBJECT) if page.body else ():
        named.delattr("id")
    main = extract_plain_text(
        page,
        main_content=True,
        preserve_formatting="minimal_html",
        list_bullets=False,
        alt_texts=False,
        skip_elements=_HTML_NAVIGATION,
    )
    pieces: list[Heading | str] = [Heading(0, page.title)] if page.title and "<h1>" not in main else []
    start = 0
    for match in _HTML_HEADING.finditer(main):
        pieces += [_without_tags(main[start : match.start()]), Heading(int(match[1]), _without_tags(match[2]))]
        start = match.end()
    return under_headings([*pieces, _without_tags(main[start:])])


def _without_tags(markup: str) -> str:
    markup = re.sub(r"(<(?:p|li)>) +| +(?=</(?:p|li)>)", r"\1", markup).replace("\t\t", "\t")
    return re.sub(r"(?:[ \t]*\n){3,}", "\n\n", tidy(html.unescape(re.sub(r"<[^>]*>", "", markup))))


def _docx(data: bytes) -> Iterable[Part]:
    import docx

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_DOCX_BODY:
            raise UnreadableError(f"it unpacks to more than {_LARGEST_DOCX_BODY // 2**20} MB")
    return under_headings(map(_docx_piece, docx.Document(io.BytesIO(data)).iter_inner_content()))


def _docx_piece(block: "Paragraph | Table") -> Heading | str:
    from docx.table import Table

    style = None if isinstance(block, Table) else block.style
    while style is not None:
        if match := re.fullmatch(r"title|heading (\d)", style.name or "", re.IGNORECASE):
            return Heading(int(match[1] or 0), _docx_text(block))
        style = style.base_style
    return _docx_text(block) + "\n\n"


def _docx_text(block: "Paragraph | Table") -> str:
    from docx.table import Table

    if not isinstance(block, Table):
        return tidy(block.text)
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
    ".pdf": read_pdf,
    ".docx": _docx,
}

UNSUPPORTED = frozenset({".doc", ".epub", ".odt", ".pages", ".ppt", ".pptx", ".rtf", ".xls", ".xlsx"})
"""Documents that someone may expect to be searched, and so must be told are not."""
