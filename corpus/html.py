"""Reads a web page's main text, without its navigation, sidebars and footers."""

import re
from collections.abc import Iterable
from html import unescape
from typing import TYPE_CHECKING

from backedge.corpus.files import decode, tidy
from backedge.corpus.outline import Heading, Part, under_headings

if TYPE_CHECKING:
    from resiliparse.parse.html import HTMLTree, Node

# What DocBook and Sphinx generate to get around a manual, under names that the extractor does not know.
_NAVIGATION = [".navheader", ".navfooter", ".toc", ".toctree-wrapper", ".headerlink"]
# The extractor drops figures, which hold code listings, and takes a bulleted list near the top for a menu.
_DISGUISES = {"figcaption": "div", "figure": "div", "summary": "div", "ul": "ol"}
_DISGUISED = re.compile(rf"(?i)(</?)({'|'.join(_DISGUISES)})(?=[\s>])")
_HEADING = re.compile(r"<h([1-6])>(.*?)</h\1>", re.DOTALL)


def read_html(data: bytes) -> Iterable[Part]:
    from resiliparse.extract.html2text import extract_plain_text

    page = _parse(decode(data, is_html=True))
    # This is HTML with no attributes and only a few tags.
    main = extract_plain_text(
        page,
        main_content=True,
        preserve_formatting="minimal_html",
        list_bullets=False,
        alt_texts=False,
        skip_elements=_NAVIGATION,
    )
    pieces: list[Heading | str] = [Heading(0, page.title)] if page.title and "<h1>" not in main else []
    start = 0
    for match in _HEADING.finditer(main):
        pieces += [_without_tags(main[start : match.start()]), Heading(int(match[1]), _without_tags(match[2]))]
        start = match.end()
    return under_headings([*pieces, _without_tags(main[start:])])


def _parse(markup: str) -> "HTMLTree":
    """The extractor is made for the open web, and would take parts of a manual for clutter. This disguises them."""
    from resiliparse.parse.html import HTMLTree

    # To an HTML parser, XHTML's <a id="x"/> opens a link that holds the rest of the page.
    markup = re.sub(r"(?i)<(a|div|iframe|script|span|textarea|title)(\s[^<>]*[\"' ])?/>", r"<\1\2></\1>", markup)
    page = HTMLTree.parse(_DISGUISED.sub(lambda tag: tag[1] + _DISGUISES[tag[2].lower()], markup))
    if page.body:
        # A section about "Search" or "Navigation" has its subject for an id.
        for named in page.body.query_selector_all("section[id], .section[id], :is(h1, h2, h3, h4, h5, h6)[id]"):
            named.delattr("id")
        # An address in <code class="email"> passes for a button that shares the page.
        for code in page.body.query_selector_all("code[class]"):
            code.delattr("class")
        # Prose and tables that are rich in links pass for lists of links.
        for link in reversed(
            list(page.body.query_selector_all(":is(p, pre, table:has(> thead, > * > tr > th)) a:not(.headerlink)"))
        ):
            _unwrap(link)
        # An aside within the main text is a note or a footnote.
        for aside in reversed(list(page.body.query_selector_all(":is(main, article, [role=main]) aside:has(p)"))):
            _unwrap(aside)
    return page


def _unwrap(element: "Node") -> None:
    while element.parent and element.first_child:
        element.parent.insert_before(element.first_child, element)


def _without_tags(markup: str) -> str:
    markup = re.sub(r"(<(?:p|li)>) +", r"\1", markup).replace("\t\t", "\t")
    return re.sub(r"\n{3,}", "\n\n", tidy(unescape(re.sub(r"<[^>]*>", "", markup))))
