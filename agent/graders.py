"""Judges whether the evidence bears on the question."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from backedge.agent.parts import OR, Grader, Rewriter, Search
from backedge.agent.state import Grade
from backedge.base.text import one_line, plural
from backedge.corpus.evidence import Evidence, searchable_text
from backedge.corpus.terms import Word, content_words, passage_terms, terms, words

_TOGETHER = 0.4
"""The share of the terms that one sentence must hold."""
_PLAIN_COUNT = 0.5
"""A threshold this low asks for the count alone."""
_EVERY_TERM = 1.5
"""What evidence with all of the question's terms gains, since a small model makes little of names and jargon."""
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？]|\n\n")


@dataclass(frozen=True)
class CoverageGrader:
    """Scores the share of the question's terms that the evidence holds, in those words or in their replacements."""

    threshold: float

    def __call__(self, search: Search, evidence: Sequence[Evidence]) -> Grade:
        passages = [_terms_in(passage, passage["text"]) for passage in evidence]
        wanted = _wanted_terms(search, set().union(*passages))
        found = {
            term.text: words for term in wanted if (words := max(map(term.found_in, passages), key=len, default=""))
        }
        missing = [word for term in wanted if term.text not in found for word in term.spellings.values()]
        replaced = {text: words for text, words in found.items() if words != text}

        # Compared as they are shown, to two places, so that two terms of three meet a threshold of 0.67.
        score = round(len(found) / len(wanted), 2) if wanted else 0.0
        grounded = bool(found) and score >= round(self.threshold, 2)
        reason = _reason(len(found), len(wanted), missing)
        if grounded and not _is_anchored(wanted, replaced, passages):
            grounded, reason = False, f"{reason}; the replacements are near none of the question's own words"
        elif grounded and self.threshold > _PLAIN_COUNT and not _co_occur(wanted, evidence):
            grounded, reason = False, f"{reason}; they are scattered over different sentences"
        grade = Grade(
            verdict="grounded" if grounded else "weak",
            score=score,
            matched=list(found.values()),
            missing=missing,
            reason=reason,
        )
        return grade | {"replaced": replaced} if replaced else grade


@dataclass(frozen=True)
class RelevanceGrader:
    """Scores the best passage by meaning. The terms are still counted, since the rewriter works from them."""

    relevance: Callable[[str, Evidence], float]
    threshold: float
    coverage: CoverageGrader

    def __call__(self, search: Search, evidence: Sequence[Evidence]) -> Grade:
        counted = self.coverage(search, evidence)
        question = _in_documents_words(search)
        score = max((self.relevance(question, passage) for passage in evidence), default=0.0)
        if counted["verdict"] == "grounded" and not counted["missing"] and not search.replacements:
            score *= _EVERY_TERM
        score = round(min(score, 1.0), 2)
        relevant = bool(evidence) and score >= round(self.threshold, 2)
        # The documents' words make any question look relevant, so one that needed them must pass the count too.
        overruled = relevant and bool(search.replacements) and counted["verdict"] == "weak"
        detail = _lacking(counted["missing"])
        if overruled:
            detail = f", but only as rewritten: {counted['reason']}"
        return counted | {
            "verdict": "grounded" if relevant and not overruled else "weak",
            "score": score,
            "reason": f"the best passage has relevance {score:.2f}{detail}",
        }


@dataclass(frozen=True)
class FirstAttemptGrader:
    """Does not settle for a first attempt that lacks a term which the documents are known to write another way."""

    grade: Grader
    rewrite: Rewriter

    def __call__(self, search: Search, evidence: Sequence[Evidence]) -> Grade:
        grade = self.grade(search, evidence)
        if grade["verdict"] == "weak" or search.replacements or not search.may_retry:
            return grade
        if not (untried := self.rewrite(search, grade).replacements):
            return grade
        swaps = ", ".join(f"“{phrase}” as “{words}”" for phrase, words in untried.items())
        return grade | {"verdict": "weak", "reason": f"{grade['reason']}; the documents may write {swaps}"}


def _in_documents_words(search: Search) -> str:
    """Returns the whole question with the replacements made, since a model reads sentences."""
    question = search.wording
    for phrase, replacement in search.replacements.items():
        found, wanted = list(words(question)), phrase.split()
        for at in range(len(found)):
            run = found[at : at + len(wanted)]
            if [word.text.lower() for word in run] == wanted:
                question = question[: run[0].span[0]] + replacement.replace(OR, " ") + question[run[-1].span[1] :]
                break
    return question


@dataclass
class _Term:
    """One thing that the question asks about."""

    replacement: str = ""
    spellings: dict[str, str] = field(default_factory=dict)
    """The question's words for it, by stem."""

    @property
    def text(self) -> str:
        return " ".join(self.spellings.values())

    def found_in(self, passage: set[str]) -> str:
        """Returns the words under which the passage holds it, if it does."""
        if self.spellings.keys() <= passage:
            return self.text
        return " ".join(each for each in self.replacement.split(OR) if terms(each) and passage.issuperset(terms(each)))


def _terms_in(passage: Evidence, text: str) -> set[str]:
    return set(passage_terms(searchable_text(passage["headings"], text)))


def _is_anchored(wanted: Sequence[_Term], replaced: Collection[str], passages: Sequence[set[str]]) -> bool:
    """A replacement assumes that the question is about the documents. For the light of an orange tree it is wrong."""
    swapped, own = ([term for term in wanted if (term.text in replaced) is kind] for kind in (True, False))
    near = [passage for passage in passages if any(term.found_in(passage) for term in swapped)]
    return not swapped or not own or any(term.found_in(passage) for term in own for passage in near)


def _co_occur(wanted: Sequence[_Term], evidence: Sequence[Evidence]) -> bool:
    """Says whether one passage holds all of the terms, or one sentence enough. Any long text holds a few."""

    def share(passage: Evidence, text: str) -> float:
        held = _terms_in(passage, text)
        return sum(bool(term.found_in(held)) for term in wanted) / len(wanted)

    return any(
        share(passage, passage["text"]) == 1
        or any(share(passage, sentence) >= _TOGETHER for sentence in _SENTENCE_END.split(passage["text"]))
        for passage in evidence
    )


def _wanted_terms(search: Search, found: set[str]) -> list[_Term]:
    """Words with the same replacement make one term.

    Otherwise "wipe my laptop and start over" would pass on "factory reset" twice, with the laptop forgotten.
    """
    replaced = {stem: new for old, new in search.replacements.items() for stem in terms(old)}
    wanted: dict[frozenset[str], _Term] = {}
    for word in _without_straddling_pairs(content_words(search.wording), found | replaced.keys()):
        replacement = replaced.get(word.stem, "")
        term = wanted.setdefault(frozenset(terms(replacement) or [word.stem]), _Term())
        term.replacement = term.replacement or replacement
        term.spellings.setdefault(word.stem, word.text.lower())
    return list(wanted.values())


def _without_straddling_pairs(asked: Sequence[Word], found: set[str]) -> list[Word]:
    """In an unspaced script, the pair of characters that straddles two found words is no word, and is not missed."""
    covered = {at for word in asked if word.stem in found for at in range(*word.span)}
    return [word for word in asked if word.stem in found or not covered.issuperset(range(*word.span))]


def _reason(found: int, wanted: int, missing: Sequence[str]) -> str:
    if not wanted:
        return "the question has no terms to search for"
    return f"found {found} of {plural(wanted, 'term')}{_lacking(missing)}"


def _lacking(missing: Sequence[str]) -> str:
    return f"; missing {one_line(', '.join(missing), 120)}" if missing else ""
