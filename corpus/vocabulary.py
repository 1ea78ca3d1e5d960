"""The documents' own ways to write a question's words: spellings, joined and split words, and acronyms."""

import re
import string
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from itertools import pairwise

from backedge.corpus.evidence import searchable_text
from backedge.corpus.index import Index
from backedge.corpus.terms import Word, stems, terms, words

_BRITISH_AND_AMERICAN = [
    (r"(?<=...[iy])s(?=e|ing|ation|able)", "z"),
    (r"(?<=...[iy])z(?=e|ing|ation|able)", "s"),
    (r"(?<=...)our", "or"),
    (r"(?<=...)or", "our"),
    (r"(?<=..[bt])re(?=s?$)", "er"),
    (r"(?<=..[bt])er(?=s?$)", "re"),
    (r"(?<=...en)c(?=e)", "s"),
    (r"(?<=...en)s(?=e)", "c"),
    (r"(?<=...og)ue", ""),
    (r"(?<=...og)(?=s?$)", "ue"),
]
# The shorter a word, the likelier that its neighbour is another word: "bread" is no slip for "break".
_SHORTEST_GUESS = 6
_SHORTEST_LONE_GUESS = 8
_LETTERS_FOR_TWO_EDITS = 10
_MOST_GUESSES = 2
_LINK = r"(?:[ \n-](?:a|an|and|for|in|of|on|the|to))*[ \n-]"
_ACRONYM = r"[A-Z]{2,8}"
_DEFINITION = re.compile(rf"\((?:({_ACRONYM})s?|([^()]{{7,80}}))\)")


class Vocabulary:
    """It reads through the documents only when it is first asked, which most questions never do."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def holds(self, phrase: str) -> bool:
        return all(map(self._index.holds, terms(phrase)))

    def suggest(self, question: str, missing: Collection[str]) -> dict[str, str]:
        """Maps phrases of the question that hold one of the `missing` stems to what the documents write instead."""
        asked = list(words(question))
        found = {word.text: other for word in asked if word.stem in missing and (other := self._other_form(word))}
        for first, second in pairwise(asked):
            joined = (first.text + second.text).lower()
            if (first.stem in missing or second.stem in missing) and terms(joined) and self._spells(joined):
                found[f"{first.text} {second.text}"] = joined
        asked_stems = stems(question)
        for acronym, meaning in self._acronyms.items():
            if _contains(asked_stems, stems(meaning)) and any(stem in missing for stem in terms(meaning)):
                found[meaning] = acronym
        explained = set(terms(" ".join(found)))
        unknown = {word.text for word in asked if word.stem in missing and word.stem not in explained}
        unknown = {word for word in unknown if not self.holds(word)}
        # Any word is near some other. A guess is worth making only if it leaves nothing that the documents never say.
        if 0 < len(unknown) <= _MOST_GUESSES:
            anchored = any(word.is_content and self._index.holds(word.stem) for word in asked)
            shortest = _SHORTEST_GUESS if anchored else _SHORTEST_LONE_GUESS
            guesses = {word: guess for word in sorted(unknown) if (guess := self._guess(word, shortest))}
            found |= guesses if len(guesses) == len(unknown) else {}
        return found

    def _other_form(self, word: Word) -> str | None:
        text = word.text.lower()
        if form := self._expansion(word.text) or self._variant(text, word.stem) or self._split(text):
            return form
        if self._index.holds(word.stem) or not _may_be_misspelt(word.text):
            return None
        # Two letters swapped, or one doubled or left single, seldom make another word.
        slips = (
            each for each in self._near(text, 1) if sorted(each) == sorted(text) or _undoubled(each) == _undoubled(text)
        )
        return next(slips, None)

    def _guess(self, word: str, shortest: int) -> str | None:
        if not _may_be_misspelt(word) or len(word) < shortest:
            return None
        return next(iter(self._near(word.lower(), 2 if len(word) >= _LETTERS_FOR_TWO_EDITS else 1)), None)

    def _near(self, word: str, edits: int) -> list[str]:
        """Returns the content words within this many edits that start alike: the nearest, then the commonest, first."""
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import extract

        alike = [each for each in self._counts if each[0] == word[0] and each.isalpha()]
        near = extract(word, alike, scorer=OSA.distance, score_cutoff=edits, limit=None)
        near.sort(key=lambda match: (match[1], -self._counts[match[0]]))
        return [each for each, *_ in near if terms(each)]

    def _spells(self, word: str) -> bool:
        return bool({word, f"{word}s", word.removesuffix("s")} & self._counts.keys())

    def _variant(self, word: str, stem: str) -> str | None:
        variants = (re.sub(pattern, other, word) for pattern, other in _BRITISH_AND_AMERICAN)
        return next((each for each in variants if terms(each) not in ([], [stem]) and self.holds(each)), None)

    def _split(self, word: str) -> str | None:
        """The halves must stand side by side somewhere, or "carpet" would be a car and a pet."""
        for at in range(1, min(len(word) - 1, 20)):
            halves = f"{word[:at]} {word[at:]}"
            # A half that is a stop word would be forgotten, and leave "out" as good as gone from "timeout".
            if len(terms(halves)) == 2 and self.holds(halves):
                together = re.compile(
                    rf"(?i)\b{re.escape(word[:at])}[\s_-]{re.escape(word[at:].removesuffix('s'))}s?\b"
                )
                if any(together.search(self._texts[number]) for number in self._index.holding(terms(halves))):
                    return halves
        return None

    def _expansion(self, word: str) -> str | None:
        """An acronym that the documents do not define may still be a name or a heading with those initials."""
        acronym = word.removesuffix("s")
        if defined := self._acronyms.get(acronym.upper()) or self._acronyms.get(word.upper()):
            return defined
        if not re.fullmatch(_ACRONYM, acronym) or len(acronym) < 3 or self.holds(acronym):
            return None
        name = re.compile(r"\b" + _LINK.join(f"{letter}[a-z]+" for letter in acronym) + r"\b")
        names = Counter(" ".join(each.split()) for text in self._texts for each in name.findall(text))
        headings = dict.fromkeys(heading for chunk in self._index.chunks for heading in chunk.headings)
        names.update(heading for heading in headings if _initials(heading) == acronym)
        return next((each for each, _ in names.most_common() if len(terms(each)) > 1), None)

    @cached_property
    def _texts(self) -> list[str]:
        return [searchable_text(chunk.headings, chunk.text) for chunk in self._index.chunks]

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(word for text in self._texts for word in re.findall(r"[^\W_]+(?:\.\d+)*", text.lower()))

    @cached_property
    def _acronyms(self) -> dict[str, str]:
        """Holds what the documents define as "time to live (TTL)" or as "TTL (time to live)"."""
        defined: dict[str, str] = {}
        for text in self._texts:
            for match in _DEFINITION.finditer(text):
                before = text[max(match.start() - 100, 0) : match.start()].split()
                acronym = match[1] or "".join(before[-1:])
                meanings = [match[2]] if match[2] else [" ".join(before[-count:]) for count in range(1, 12)]
                if acronym not in defined and re.fullmatch(_ACRONYM, acronym) and terms(acronym):
                    # "Sockets Layer" holds the letters of SSL too, but "Secure Sockets Layer" has them as initials.
                    meanings.sort(key=lambda meaning: _initials(meaning) != acronym)
                    if meaning := next((each for each in meanings if _spells_out(each, acronym)), None):
                        defined[acronym] = " ".join(meaning.split()).strip(string.punctuation)
        return defined


def _contains(sentence: tuple[str, ...], phrase: tuple[str, ...]) -> bool:
    return any(sentence[at : at + len(phrase)] == phrase for at in range(len(sentence)))


def _may_be_misspelt(word: str) -> bool:
    return len(word) >= 5 and word.isalpha() and not word.isupper()


def _undoubled(word: str) -> str:
    return re.sub(r"(.)\1+", r"\1", word)


def _initials(phrase: str) -> str:
    return "".join(word.text[0] for word in words(phrase)).upper()


def _spells_out(meaning: str, acronym: str) -> bool:
    """Every content word gives a letter in turn. A stop word, or the inside of a word, may give more."""
    found = list(words(meaning))
    if len(found) < 2 or not terms(meaning) or found[0].text[0].upper() != acronym[0]:
        return False
    pattern = ""
    for word in found:
        first, *rest = map(re.escape, word.text.upper())
        pattern += first + "".join(f"{letter}?" for letter in dict.fromkeys(rest)) if word.is_content else f"{first}?"
    return re.fullmatch(pattern, acronym) is not None
