"""Reads a folder of documents into sections. File formats are known here and nowhere else."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from langchain_text_splitters import MarkdownHeaderTextSplitter

from backedge.corpus.files import read_text
from backedge.errors import BackedgeError


@dataclass(frozen=True)
class Section:
    source: str
    """The file's path under the documents folder."""
    headings: tuple[str, ...]
    """The headings above the text, outermost first."""
    text: str


def _read_markdown(path: Path, source: str) -> Iterator[Section]:
    splitter = MarkdownHeaderTextSplitter([("#" * level, f"h{level}") for level in range(1, 7)])
    for part in splitter.split_text(read_text(path)):
        # The splitter joins paragraphs with a Markdown line break; chunking prefers to cut at a blank line.
        yield Section(source, tuple(part.metadata.values()), part.page_content.replace("  \n", "\n\n"))


def _read_plain(path: Path, source: str) -> Iterator[Section]:
    yield Section(source, (), read_text(path))


READERS: dict[str, Callable[[Path, str], Iterator[Section]]] = {
    ".md": _read_markdown,
    ".markdown": _read_markdown,
    ".txt": _read_plain,
}


def load_sections(folder: Path) -> list[Section]:
    """The text of every document under `folder`, in path order."""
    if not folder.is_dir():
        raise BackedgeError(f"{folder} is not a folder. Give --docs a folder of documents.")
    sections = [
        section
        for path in _documents(folder)
        for section in READERS[path.suffix.lower()](path, path.relative_to(folder).as_posix())
        if section.text.strip()
    ]
    if not sections:
        raise BackedgeError(f"{folder} holds no text to search. Backedge reads {', '.join(READERS)} files.")
    return sections


def _documents(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in READERS and path.is_file() and not hidden:
            yield path
