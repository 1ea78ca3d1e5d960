"""Turns text into the terms that are indexed, searched for and graded."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from backedge.corpus.stop_words import STOP_WORDS

# Letters and digits, with any apostrophes and combining accents inside them.
_WORD = re.compile(r"[^\W_](?:[^\W_]|[\u0300-\u036f]|['’](?=[^\W_]))*")
_CLITIC = re.compile(r"'(?:s|d|m|ll|re|ve)$")


class Word(NamedTuple):
    text: str
    span: tuple[int, int]
    stem: str
    is_content: bool


def words(text: str) -> Iterator[Word]:
    """Every word of `text`, stop words included."""
    for match in _WORD.finditer(text):
        yield Word(match[0], match.span(), *_analyse(match[0]))


def content_words(text: str) -> list[Word]:
    return [word for word in words(text) if word.is_content]


def terms(text: str) -> list[str]:
    """The stems of the content words, in order and with repeats."""
    return [word.stem for word in content_words(text)]


@lru_cache(maxsize=100_000)
def _analyse(word: str) -> tuple[str, bool]:
    # The package loads every language that it knows, which the screen should not wait for at start-up.
    import snowballstemmer

    plain = _CLITIC.sub("", unicodedata.normalize("NFKC", word).casefold().replace("’", "'"))
    is_content = plain not in STOP_WORDS and not plain.endswith("n't")
    # A stemmer keeps its cursor in itself, so threads cannot share one.
    return snowballstemmer.stemmer("english").stemWord(plain), is_content
