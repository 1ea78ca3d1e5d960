"""Cuts sections into passages short enough to rank and to quote."""

from collections.abc import Iterable
from dataclasses import replace

from langchain_text_splitters import RecursiveCharacterTextSplitter

from backedge.corpus.loading import Section

CHUNK_SIZE = 700
CHUNK_OVERLAP = 120


def split_into_chunks(sections: Iterable[Section]) -> list[Section]:
    """No chunk spans two sections, so each has one heading to cite."""
    splitter = RecursiveCharacterTextSplitter(chunk_size=CHUNK_SIZE, chunk_overlap=CHUNK_OVERLAP)
    return [replace(section, text=text) for section in sections for text in splitter.split_text(section.text)]
