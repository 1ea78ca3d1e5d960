"""Finds the documents in a folder tree, reads one into sections, and cuts those into chunks."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import msgspec
import regex
from msgspec.structs import replace

from backedge.base.text import one_line, plural
from backedge.corpus.files import UnreadableError, source_name
from backedge.corpus.formats import READERS, UNSUPPORTED
from backedge.corpus.outline import Part

LARGEST_FILE = 50 * 2**20
_CHUNK_SIZE = 700
_CHUNK_OVERLAP = 120
_CUTS = ["\n\n", "\n", "。", " ", ""]
_DEPENDENCY_NAMES = frozenset({"__pycache__", "__MACOSX", "bower_components", "node_modules", "site-packages", "venv"})
_DEPENDENCY_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# A handbook may well have a folder called "vendor" that is about vendors.
_VENDOR_MARKS = ("modules.txt", "autoload.php", "bundle")
# What a failed extraction leaves: words run together, letters set apart, and glyphs that stand for no character.
_GARBLED = regex.compile(
    r"[\p{Latin}\p{Greek}\p{Cyrillic}]{25,}|(?:\b\p{Latin} ){12,}|[\p{Co}\ufffd\x01-\x07\x0e-\x1f]"
)


class Section(msgspec.Struct, frozen=True, array_like=True, gc=False):
    source: str
    """The file's path under the documents folder."""
    headings: tuple[str, ...]
    """The headings above the text, outermost first."""
    text: str
    page: int | None = None


def find_documents(folder: Path) -> dict[str, Path]:
    """By source name, in path order. A folder that cannot be listed is among them, so that it too gets named."""
    seen: set[Path] = set()

    def walk(parent: Path) -> Iterator[Path]:
        if (real := parent.resolve()) in seen:
            return
        seen.add(real)
        try:
            paths = sorted(path for path in parent.iterdir() if not path.name.startswith((".", "~$")))
            is_folder = [os.path.isdir(path) for path in paths]  # noqa: PTH112  # Path.is_dir raises when refused.
        except OSError:
            yield parent
            return
        for path, descend in zip(paths, is_folder, strict=True):
            if descend and not _holds_dependencies(path):
                yield from walk(path)
            elif not descend and path.suffix.lower() in (*READERS, *UNSUPPORTED):
                yield path

    return {source_name(str(path.relative_to(folder))): path for path in walk(folder)}


def read_document(path: Path, source: str) -> tuple[list[Section], str]:
    """Its sections, and why it or a part of it was left out, if anything was."""
    try:
        parts = _parts(path)
    except OSError as error:
        return [], (error.strerror or str(error)).lower()
    except UnreadableError as error:
        return [], str(error)
    except Exception as error:  # Parsers meet a damaged file with errors of every type.
        return [], f"it is damaged or is not a {path.suffix.lower()} file ({one_line(str(error), 80)})"
    garbled = [page for page, on_it in groupby(parts, lambda part: part.page) if _is_garbled(list(on_it))]
    scanned = [part.page for part in parts if not part.text]
    # A PDF's broken font map can give lone surrogates, which nothing downstream could store.
    sections = [
        Section(source, part.headings, part.text.encode(errors="replace").decode(), part.page)
        for part in parts
        if part.text and part.page not in garbled
    ]
    if not sections and garbled:
        return [], "its text does not read as words; export it again, or run OCR on it"
    if not sections:
        return [], "it is scanned, with no text; run OCR on it" if scanned else "it holds no text"
    flaws = [
        f"{plural(len(pages), noun)} {flaw} ({one_line(', '.join(map(str, pages)), 40)})"
        for pages, noun, flaw in [(scanned, "scanned page", "with no text"), (garbled, "page", "of garbled text")]
        if pages
    ]
    return sections, f"{' and '.join(flaws)}; the rest is searched" if flaws else ""


def split_into_chunks(sections: Iterable[Section]) -> list[Section]:
    """No chunk spans two sections, so each has one heading or page to cite."""
    from langchain_text_splitters import RecursiveCharacterTextSplitter  # Slow, and a warm start cuts nothing.

    splitter = RecursiveCharacterTextSplitter(_CUTS, "end", chunk_size=_CHUNK_SIZE, chunk_overlap=_CHUNK_OVERLAP)
    return [replace(section, text=text) for section in sections for text in splitter.split_text(section.text)]


def _is_garbled(parts: Sequence[Part]) -> bool:
    text = " ".join(part.text for part in parts)
    return sum(map(len, _GARBLED.findall(text))) > len(text) / 2


def _parts(path: Path) -> list[Part]:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableError("the folder cannot be listed" if path.is_dir() else "it is not a regular file")
    if path.suffix.lower() not in READERS:
        raise UnreadableError(f"{path.suffix.lower()} files are not read; save it as PDF or DOCX")
    if status.st_size > LARGEST_FILE:
        raise UnreadableError(f"it is larger than {LARGEST_FILE // 2**20} MB; split it")
    return list(READERS[path.suffix.lower()](path.read_bytes()))


def _holds_dependencies(folder: Path) -> bool:
    if folder.name in _DEPENDENCY_NAMES or folder.suffix in (".egg-info", ".dist-info"):
        return True
    marks = _DEPENDENCY_MARKS + (_VENDOR_MARKS if folder.name == "vendor" else ())
    return any(os.path.lexists(folder / mark) for mark in marks)
