"""Turns a query that found weak evidence into a better one."""

from collections.abc import Iterator, Mapping, Sequence

from backedge.agent.parts import OR, Search
from backedge.agent.state import Grade
from backedge.corpus.glossary import Glossary
from backedge.corpus.terms import Word, stems, terms, words
from backedge.corpus.vocabulary import Vocabulary

_Phrases = Mapping[tuple[str, ...], str]
"""Replacements by the stems of the phrase that they replace, stop words included: "start over" is not "start"."""


class WordRewriter:
    """Swaps missing terms for the glossary's words, or else for the documents' own form of them. It drops none."""

    def __init__(self, glossary: Glossary, vocabulary: Vocabulary) -> None:
        self._glossary: _Phrases = {stems(phrase): OR.join(others) for phrase, others in glossary.items()}
        self._vocabulary = vocabulary

    def __call__(self, search: Search, grade: Grade) -> Search:
        missing = set(terms(" ".join(grade["missing"])))
        replacements: dict[str, str] = {}
        keywords: list[str] = []
        for run, replacement in _segments(list(words(search.wording)), self._phrases(search, missing)):
            phrase = " ".join(word.text.lower() for word in run)
            content = [word for word in run if word.is_content]
            if replacement and (phrase in search.replacements or any(word.stem in missing for word in content)):
                replacements[phrase] = replacement
                keywords.extend(replacement.split(OR))
            else:
                keywords.extend(word.text for word in content)
        if replacements == search.replacements:
            return Search(search.wording, search.query, search.replacements)
        return Search(search.wording, " ".join(dict.fromkeys(keywords)), replacements)

    def _phrases(self, search: Search, missing: set[str]) -> _Phrases:
        """What the glossary or an earlier rewrite says about a word is never overruled by a guess."""
        settled = {**self._glossary, **{stems(phrase): other for phrase, other in search.replacements.items()}}
        taken = {word.stem for run, other in _segments(list(words(search.wording)), settled) if other for word in run}
        suggested = self._vocabulary.suggest(search.wording, missing - taken) if missing - taken else {}
        return {
            stems(phrase): other for phrase, other in suggested.items() if taken.isdisjoint(terms(phrase))
        } | settled


def _segments(sentence: Sequence[Word], phrases: _Phrases) -> Iterator[tuple[Sequence[Word], str | None]]:
    """Cut a sentence into the longest known phrases, each with its replacement, and the single words between."""
    longest = max(map(len, phrases), default=1)
    start = 0
    while start < len(sentence):
        for length in range(longest, 0, -1):
            run = sentence[start : start + length]
            if replacement := phrases.get(tuple(word.stem for word in run)):
                break
        yield run, replacement
        start += len(run)
