"""Turns text into the terms that are indexed, searched for and graded."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from backedge.corpus.stop_words import STOP_WORDS, UNSPACED_STOP_WORDS

# Scripts whose words are not set apart by spaces, or (Korean) run on into their particles.
_UNSPACED = r"\p{Han}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_KATAKANA = r"\p{Katakana}ーｰﾞﾟ"
_LETTER = rf"[\p{{L}}\p{{N}}--[{_UNSPACED}{_KATAKANA}\p{{Hiragana}}]]"
_RUN = regex.compile(
    rf"{_LETTER}(?:{_LETTER}|[\p{{M}}\xad]|['’](?={_LETTER})|(?<=[0-9])\.(?=[0-9]))*"
    rf"|(?P<grammar>{'|'.join(UNSPACED_STOP_WORDS)}|\p{{Hiragana}}+)"
    rf"|(?P<unspaced>(?:(?!{'|'.join(UNSPACED_STOP_WORDS)})[{_UNSPACED}])+)"
    rf"|[{_KATAKANA}]+",
    regex.VERSION1,
)
_ASCII_WORD = re.compile(r"[a-zA-Z0-9]+(?:(?:'|(?<=[0-9])\.(?=[0-9]))[a-zA-Z0-9]+)*")
_HAN = regex.compile(r"\p{Han}")
_CLITIC = re.compile(r"'(?:s|d|m|ll|re|ve)$")
_ACCENTS = re.compile("[\u0300-\u036f\xad]")


class Word(NamedTuple):
    text: str
    span: tuple[int, int]
    stem: str
    is_content: bool


def words(text: str) -> Iterator[Word]:
    """Every word of `text`, stop words included. In an unspaced script, each pair of neighbours stands for a word."""
    for match in _RUN.finditer(text):
        if match.lastgroup == "unspaced" and len(match[0]) > 1:
            for at in range(match.start(), match.end() - 1):
                yield Word(text[at : at + 2], (at, at + 2), unicodedata.normalize("NFKC", text[at : at + 2]), True)
        elif match.lastgroup == "grammar":
            yield Word(match[0], match.span(), match[0], False)
        else:
            yield Word(match[0], match.span(), *_analyse(match[0]))


def stems(text: str) -> tuple[str, ...]:
    """The stems of all the words, stop words included."""
    return tuple(word.stem for word in words(text))


def content_words(text: str) -> list[Word]:
    return [word for word in words(text) if word.is_content]


def terms(text: str) -> list[str]:
    """The stems of the content words, in order and with repeats."""
    if text.isascii():  # The same result, several times sooner.
        return [stem for stem, is_content in map(_analyse, _ASCII_WORD.findall(text)) if is_content]
    return [word.stem for word in content_words(text)]


def passage_terms(text: str) -> list[str]:
    """The terms by which a passage can be found. One Chinese character may be a whole word of a question."""
    return terms(text) + ([] if text.isascii() else _HAN.findall(text))


@lru_cache(maxsize=200_000)
def _analyse(word: str) -> tuple[str, bool]:
    # The package loads every language that it knows, which the screen should not wait for at start-up.
    import snowballstemmer

    unaccented = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", word)))
    plain = _CLITIC.sub("", unaccented.casefold().replace("’", "'").replace(" ", ""))
    is_content = bool(plain) and plain not in STOP_WORDS and not plain.endswith("n't")
    # A stemmer keeps its cursor in itself, so threads cannot share one.
    return snowballstemmer.stemmer("english").stemWord(plain), is_content
