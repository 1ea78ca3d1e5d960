"""Judges whether the evidence bears on the question."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from backedge.agent.parts import Search
from backedge.agent.state import Grade
from backedge.corpus.evidence import Evidence, searchable_text
from backedge.corpus.terms import Word, content_words, passage_terms, terms, words
from backedge.text import plural

_TOGETHER = 0.5
"""The share of the terms that one sentence must hold. A threshold this low asks for a plain count."""
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？]|\n\n")


@dataclass(frozen=True)
class CoverageGrader:
    """Scores the share of the question's terms that the evidence holds, in those words or in their replacements."""

    threshold: float

    def __call__(self, search: Search, evidence: Sequence[Evidence]) -> Grade:
        passages = [set(passage_terms(searchable_text(passage["headings"], passage["text"]))) for passage in evidence]
        wanted = _wanted_terms(search, set().union(*passages))
        matched: list[str] = []
        missing: list[str] = []
        replaced: dict[str, str] = {}
        for term in wanted:
            if found_as := term.found_in(passages):
                matched.append(found_as)
                if found_as == term.replacement:
                    replaced[" ".join(term.spellings.values())] = found_as
            else:
                missing.extend(term.spellings.values())

        # Compared as they are shown, to two places, so that two terms of three meet a threshold of 0.67.
        score = round(len(matched) / len(wanted), 2) if wanted else 0.0
        threshold = round(self.threshold, 2)
        enough = bool(matched) and score >= threshold
        doubt = _doubt(wanted, evidence, passages) if enough and threshold > _TOGETHER else ""
        grounded = enough and not doubt
        reason = _reason(len(matched), len(wanted), missing) + (f"; {doubt}" if doubt else "")
        grade = Grade(
            verdict="grounded" if grounded else "weak",
            score=score,
            matched=matched,
            missing=missing,
            reason=reason,
        )
        return grade | {"replaced": replaced} if replaced else grade


@dataclass(frozen=True)
class RelevanceGrader:
    """Scores the best passage with a cross-encoder. The terms are still counted, since the rewriter works from them."""

    relevance: Callable[[str, str], float]
    threshold: float
    coverage: CoverageGrader

    def __call__(self, search: Search, evidence: Sequence[Evidence]) -> Grade:
        counted = self.coverage(search, evidence)
        question = _in_documents_words(search)
        texts = [searchable_text(passage["headings"], passage["text"]) for passage in evidence]
        score = round(max((self.relevance(question, text) for text in texts), default=0.0), 2)
        relevant = bool(evidence) and score >= round(self.threshold, 2)
        # The glossary's words make any question look relevant, so one that needed them must pass the count too.
        overruled = relevant and bool(search.replacements) and counted["verdict"] == "weak"
        detail = f"; missing {', '.join(counted['missing'])}" if counted["missing"] else ""
        if overruled:
            detail = f", but only in the glossary's words: {counted['reason']}"
        return Grade(
            verdict="grounded" if relevant and not overruled else "weak",
            score=score,
            matched=counted["matched"],
            missing=counted["missing"],
            reason=f"the best passage has relevance {score:.2f}{detail}",
        )


def _in_documents_words(search: Search) -> str:
    """The whole question with the glossary's replacements made, since a cross-encoder reads sentences."""
    question = search.wording
    for phrase, replacement in search.replacements.items():
        found, wanted = list(words(question)), phrase.split()
        for at in range(len(found)):
            run = found[at : at + len(wanted)]
            if [word.text.lower() for word in run] == wanted:
                question = question[: run[0].span[0]] + replacement + question[run[-1].span[1] :]
                break
    return question


@dataclass
class _Term:
    """One thing that the question asks about."""

    replacement: str = ""
    spellings: dict[str, str] = field(default_factory=dict)
    """The question's words for it, by stem."""

    def found_in(self, passages: Sequence[set[str]]) -> str | None:
        """The words under which it was found. Those of a phrase must share a passage, or any long text would do."""
        for phrase in (" ".join(self.spellings.values()), self.replacement):
            stems = set(terms(phrase))
            if stems and any(stems <= passage for passage in passages):
                return phrase
        return None


def _doubt(wanted: Sequence[_Term], evidence: Sequence[Evidence], passages: Sequence[set[str]]) -> str:
    """Why enough terms are still no sign that the documents are about the question, if they are not."""
    if any(all(term.found_in([passage]) for term in wanted) for passage in passages):
        return ""
    # The glossary assumes that a question is about the documents. For the "light" of an "orange tree" it is wrong.
    replaced, own = [term for term in wanted if term.replacement], [term for term in wanted if not term.replacement]
    by_glossary = [passage for passage in passages if any(term.found_in([passage]) for term in replaced)]
    if own and by_glossary and not any(term.found_in(by_glossary) for term in own):
        return "the glossary's words are not near any of the question's own"
    together = max(sum(bool(term.found_in([sentence])) for term in wanted) for sentence in _sentences(evidence))
    return "" if together >= _TOGETHER * len(wanted) else "they are scattered, and no sentence holds half"


def _sentences(evidence: Sequence[Evidence]) -> Iterator[set[str]]:
    for passage in evidence:
        for sentence in _SENTENCE_END.split(passage["text"]):
            yield set(passage_terms(searchable_text(passage["headings"], sentence)))


def _wanted_terms(search: Search, found: set[str]) -> list[_Term]:
    """Words with the same replacement make one term.

    Otherwise "wipe my laptop and start over" would pass on "factory reset" twice, with the laptop forgotten.
    """
    replaced = {stem: new for old, new in search.replacements.items() for stem in terms(old)}
    wanted: dict[frozenset[str], _Term] = {}
    for word in _without_seams(content_words(search.wording), found | replaced.keys()):
        replacement = replaced.get(word.stem, "")
        term = wanted.setdefault(frozenset(terms(replacement) or [word.stem]), _Term())
        term.replacement = term.replacement or replacement
        term.spellings.setdefault(word.stem, word.text.lower())
    return list(wanted.values())


def _without_seams(asked: Sequence[Word], found: set[str]) -> list[Word]:
    """In an unspaced script, the pair of characters that straddles two found words is no word, and is not missed."""
    covered = {at for word in asked if word.stem in found for at in range(*word.span)}
    return [word for word in asked if word.stem in found or not covered.issuperset(range(*word.span))]


def _reason(found: int, wanted: int, missing: Sequence[str]) -> str:
    if not wanted:
        return "the question has no terms to search for"
    coverage = f"found {found} of {plural(wanted, 'term')}"
    return f"{coverage}; missing {', '.join(missing)}" if missing else coverage
