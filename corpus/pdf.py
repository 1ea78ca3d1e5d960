"""Reads a PDF by page, under the headings that its bookmarks give, without its running heads and contents pages."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from backedge.corpus.files import UnreadableError, tidy
from backedge.corpus.outline import Heading, Part, nested, titles

_HYPHENATION = "\x02"
"""What PDFium leaves in a word that was broken across two lines."""


class _Page(NamedTuple):
    lines: list[str]
    bookmarks: list[Heading]
    is_scanned: bool


def read_pdf(data: bytes) -> Iterator[Part]:
    """A page that is only a picture comes back with no text, so that it can be named."""
    pages = _pages(data)
    bookmarked = {_letters(bookmark.title) for page in pages for bookmark in page.bookmarks} - {""}
    above: list[Heading] = []
    for number, (page, lines) in enumerate(zip(pages, _without_running_heads(pages), strict=True), 1):
        if page.is_scanned:
            yield Part((), "", number)
        text = "" if _lists_contents(lines, bookmarked) else "\n".join(lines)
        for piece in _cut_at_titles(text, page.bookmarks):
            if isinstance(piece, Heading):
                above = nested(above, piece)
            elif piece.strip():
                yield Part(titles(above), piece.strip(), number)


def _pages(data: bytes) -> list[_Page]:
    import pypdfium2
    from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_PAGEOBJ_IMAGE

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == FPDF_ERR_PASSWORD:
            raise UnreadableError("it needs a password") from None
        raise
    with closing(document):
        bookmarks: defaultdict[int | None, list[Heading]] = defaultdict(list)
        for bookmark in document.get_toc():
            if target := bookmark.get_dest():
                bookmarks[target.get_index()].append(Heading(bookmark.level, tidy(bookmark.get_title())))
        pages = []
        for index in range(len(document)):
            with closing(document[index]) as page:
                text = tidy(page.get_textpage().get_text_bounded()).replace(_HYPHENATION, "").strip()
                is_scanned = not text and any(page.get_objects([FPDF_PAGEOBJ_IMAGE]))
                pages.append(_Page(text.splitlines(), bookmarks[index], is_scanned))
        return pages


def _without_running_heads(pages: Sequence[_Page]) -> Iterator[list[str]]:
    """A running head is a first or last line that many pages share, but for a number that rises with the page."""

    def forms(line: str, index: int) -> set[str]:
        numbers = re.finditer(r"\d{1,6}", line)
        return {line, *(f"{line[: each.start()]}\0{int(each[0]) - index}{line[each.end() :]}" for each in numbers)}

    edges = [
        {at: forms(page.lines[at], index) for at in (0, len(page.lines) - 1) if len(page.lines) > 1}
        for index, page in enumerate(pages)
    ]
    seen = Counter(form for edge in edges for form in set().union(*edge.values()))
    running = {form for form, times in seen.items() if times >= max(4, len(pages) / 4)}
    for index, (page, edge) in enumerate(zip(pages, edges, strict=True)):
        # The first page keeps its lines: what the others repeat may be the document's only title.
        yield [line for at, line in enumerate(page.lines) if not index or running.isdisjoint(edge.get(at, ()))]


def _lists_contents(lines: Sequence[str], bookmarked: Collection[str]) -> bool:
    entries = sum(line[-1:].isdigit() and _letters(line) in bookmarked for line in lines)
    return entries >= max(5, len(lines) / 3)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.casefold()))


def _cut_at_titles(text: str, headings: Iterable[Heading]) -> Iterator[Heading | str]:
    """A heading takes the place of the lines that print it, numbered or not. One that is not found starts at once."""
    at_top = True
    for heading in headings:
        title = r"\W*".join(re.findall(r"\w+", heading.title))
        if title and (printed := re.search(rf"(?im)^(?:[A-Z]?[\d.]+ +)?\W?{title}[^\w\n]*$", text)):
            before, after = text[: printed.start()], text[printed.end() :]
            # A lone line at the top, such as "Chapter 5", would be a passage that is all heading and says nothing.
            at_top = at_top and "\n" not in before.strip() and not before.rstrip().endswith(".")
            yield "" if at_top else before
            text = before + after.lstrip("\n") if at_top else after
        yield heading
    yield text
