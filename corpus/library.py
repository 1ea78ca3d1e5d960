"""Opens a folder for searching, and reads only the files that have changed since the last time."""

import sys
from dataclasses import dataclass
from pathlib import Path

import msgspec

from backedge.base.remarks import remark
from backedge.corpus import SAMPLE_DOCS
from backedge.corpus.cache import Cache
from backedge.corpus.formats import READERS
from backedge.corpus.index import Index, Postings, build_postings, terms_of
from backedge.corpus.loading import Section, find_documents, read_document, split_into_chunks
from backedge.corpus.progress import counted, status
from backedge.errors import BackedgeError

_Stamp = tuple[int, int, int]
_NOTICEABLE_CHUNKS = 5_000


@dataclass(frozen=True)
class Library:
    index: Index
    skipped: tuple[str, ...]
    """Each names a file, and why it or a part of it is not searched."""


class _Document(msgspec.Struct, frozen=True, array_like=True):
    stamp: _Stamp | None
    chunks: list[Section]
    terms: list[str]
    """Those of each chunk, joined by spaces."""
    problem: str


class _Snapshot(msgspec.Struct, frozen=True):
    documents: dict[str, _Document]
    postings: Postings


def open_library(folder: Path) -> Library:
    if not folder.is_dir():
        raise BackedgeError(f"{folder} is not a folder. Give --docs a folder of documents.")
    cache = None if folder == SAMPLE_DOCS else Cache(folder, "terms")
    snapshot = cache.load(_Snapshot) if cache else None
    documents = _refresh(folder, snapshot.documents if snapshot else {})

    skipped = tuple(f"{source}: {each.problem}" for source, each in documents.items() if each.problem)
    for line in skipped:
        remark(f"skipped {line}.")
    chunks = [chunk for document in documents.values() for chunk in document.chunks]
    if not chunks:
        reasons = "".join(f"\nSkipped {line}." for line in skipped[:3])
        raise BackedgeError(f"{folder} holds no text to search. Backedge reads {', '.join(READERS)} files.{reasons}")

    if snapshot is None or list(snapshot.documents.items()) != list(documents.items()):
        if len(chunks) >= _NOTICEABLE_CHUNKS:
            status(f"Indexing {len(chunks):,} passages")
        chunk_terms = [list(map(sys.intern, terms.split())) for each in documents.values() for terms in each.terms]
        snapshot = _Snapshot(documents, build_postings(chunk_terms))
        if cache:
            cache.save(snapshot)
    return Library(Index(chunks, snapshot.postings), skipped)


def _refresh(folder: Path, known: dict[str, _Document]) -> dict[str, _Document]:
    documents = {}
    for source, path in counted(find_documents(folder).items(), "Reading file"):
        document, stamp = known.get(source), _stamp(path)
        if document is None or stamp is None or document.stamp != stamp:
            sections, problem = read_document(path, source)
            chunks = split_into_chunks(sections)
            document = _Document(stamp, chunks, [" ".join(terms_of(chunk)) for chunk in chunks], problem)
        documents[source] = document
    return documents


def _stamp(path: Path) -> _Stamp | None:
    """The inode's change time catches what the other two miss: a restored date, or a new permission."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns
