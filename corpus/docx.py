"""Reads a Word document as it looks with its changes accepted.

The XML is walked here, because python-docx's own text leaves out tracked insertions, content controls, fields, text
boxes and footnotes.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from backedge.corpus.files import UnreadableError, tidy
from backedge.corpus.outline import Heading, Part, under_headings

_LARGEST_BODY = 200 * 2**20
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_ENDINGS = {"p": "\n", "tc": "\t", "tr": "\n"}
_UNREAD = frozenset({"pPr", "del", "moveFrom", "Fallback"})
_Notes = Mapping[tuple[str, str], str]
"""The text of each footnote and endnote, by its kind and id."""


def read_docx(data: bytes) -> Iterable[Part]:
    import docx
    from docx.oxml import parse_xml

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_BODY:
            raise UnreadableError(f"it unpacks to more than {_LARGEST_BODY // 2**20} MB")
        notes = {
            (_name(note), note.get(f"{_W}id")): _text(note, {}).strip()
            for name in {"word/footnotes.xml", "word/endnotes.xml"}.intersection(archive.namelist())
            for note in parse_xml(archive.read(name))
        }
    document = docx.Document(io.BytesIO(data))
    styles = {style.style_id: list(_style_names(style)) for style in document.styles}
    return under_headings(_pieces(document.element.body, styles, notes))


def _style_names(style: Any) -> Iterator[str]:
    """Yields the name of a style, then those of the styles that it is based on."""
    seen = set()
    while style is not None and style.style_id not in seen:
        seen.add(style.style_id)
        yield (style.name or "").lower()
        style = getattr(style, "base_style", None)


def _pieces(parent: Any, styles: Mapping[str, list[str]], notes: _Notes) -> Iterator[Heading | str]:
    for block in parent:
        if _name(block) not in ("p", "tbl"):
            yield from () if _name(block) in _UNREAD else _pieces(block, styles, notes)
            continue
        names = styles.get(block.style, []) if _name(block) == "p" else []
        if any(name.startswith("toc ") for name in names):
            continue
        text = tidy(_text(block, notes)).strip()
        heading = next(filter(None, (re.fullmatch(r"title|heading (\d)", name) for name in names)), None)
        if text:
            yield Heading(int(heading[1] or 0), text) if heading else f"{text}\n\n"


def _text(element: Any, notes: _Notes) -> str:
    name = _name(element)
    if name == "t":
        return element.text or ""
    if name in ("footnoteReference", "endnoteReference"):
        note = notes.get((name.removesuffix("Reference"), element.get(f"{_W}id")))
        return f" ({note})" if note else ""
    if name in _UNREAD:
        return ""
    inner = "".join(_text(child, notes) for child in element)
    if name in ("tc", "tr"):
        inner = inner.rstrip("\t\n").replace("\n", " ")
    return _CHARACTERS.get(name, "") + inner + _ENDINGS.get(name, "")


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
