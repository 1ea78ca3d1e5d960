"""Judges whether the evidence bears on the question."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from backedge.agent.parts import Search
from backedge.agent.state import Grade
from backedge.corpus.evidence import Evidence, searchable_text
from backedge.corpus.terms import content_words, terms
from backedge.text import plural


@dataclass(frozen=True)
class CoverageGrader:
    """Scores the share of the question's terms that the evidence holds, in those words or in their replacements."""

    threshold: float

    def __call__(self, search: Search, evidence: Sequence[Evidence]) -> Grade:
        passages = [set(terms(searchable_text(passage["headings"], passage["text"]))) for passage in evidence]
        wanted = _wanted_terms(search)
        matched: list[str] = []
        missing: list[str] = []
        for term in wanted:
            if found_as := term.found_in(passages):
                matched.append(found_as)
            else:
                missing.extend(term.spellings.values())

        # Compared as they are shown, to two places, so that two terms of three meet a threshold of 0.67.
        score = round(len(matched) / len(wanted), 2) if wanted else 0.0
        threshold = round(self.threshold, 2)
        grounded = bool(matched) and score >= threshold
        return Grade(
            verdict="grounded" if grounded else "weak",
            score=score,
            matched=matched,
            missing=missing,
            reason=_reason(len(matched), len(wanted), missing),
        )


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


def _wanted_terms(search: Search) -> list[_Term]:
    """Words with the same replacement make one term.

    Otherwise "wipe my laptop and start over" would pass on "factory reset" twice, with the laptop forgotten.
    """
    replaced = {stem: new for old, new in search.replacements.items() for stem in terms(old)}
    wanted: dict[frozenset[str], _Term] = {}
    for word in content_words(search.wording):
        replacement = replaced.get(word.stem, "")
        term = wanted.setdefault(frozenset(terms(replacement) or [word.stem]), _Term())
        term.replacement = term.replacement or replacement
        term.spellings.setdefault(word.stem, word.text.lower())
    return list(wanted.values())


def _reason(found: int, wanted: int, missing: Sequence[str]) -> str:
    if not wanted:
        return "the question has no terms to search for"
    coverage = f"found {found} of {plural(wanted, 'term')}"
    return f"{coverage}; missing {', '.join(missing)}" if missing else coverage
