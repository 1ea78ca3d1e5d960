"""Cuts sections into passages short enough to rank and to quote."""

from collections.abc import Iterable

from msgspec.structs import replace

from backedge.corpus.loading import Section

CHUNK_SIZE = 700
CHUNK_OVERLAP = 120
_CUTS = ["\n\n", "\n", "。", " ", ""]


def split_into_chunks(sections: Iterable[Section]) -> list[Section]:
    """No chunk spans two sections, so each has one heading or page to cite."""
    from langchain_text_splitters import RecursiveCharacterTextSplitter  # Slow, and a warm start cuts nothing.

    splitter = RecursiveCharacterTextSplitter(_CUTS, "end", chunk_size=CHUNK_SIZE, chunk_overlap=CHUNK_OVERLAP)
    return [replace(section, text=text) for section in sections for text in splitter.split_text(section.text)]
