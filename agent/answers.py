"""What the agent says with no model: quotations, or advice after a refusal."""

from collections.abc import Sequence

from backedge.agent.parts import CitedAnswer
from backedge.agent.state import Grade
from backedge.base.text import one_line, plural
from backedge.corpus.evidence import Evidence, citation, sources_of
from backedge.corpus.vocabulary import Vocabulary

# A passage that scores under this share of the best one has usually matched a single common word.
_WORTH_QUOTING = 0.5
_MOST_WORDS = 5


def quote_evidence(question: str, evidence: Sequence[Evidence]) -> CitedAnswer:
    """Answer with no model: the best passages, word for word, under their citations."""
    if not evidence:
        return CitedAnswer("There is no passage to quote.", [])
    best = [passage for passage in evidence if passage["score"] >= _WORTH_QUOTING * evidence[0]["score"]]
    quotes = [f"[{number}] {citation(passage)}\n“{passage['text']}”" for number, passage in enumerate(best, 1)]
    return CitedAnswer("\n\n".join(["Quoting the documents; no model wrote this.", *quotes]), sources_of(best))


def advise(grade: Grade, vocabulary: Vocabulary, by_meaning: bool, skipped: int) -> str:
    """Tells someone who was refused what the documents lack, and what to try next."""
    absent = [word for word in grade["missing"] if not vocabulary.holds(word)]
    if not grade["missing"] and not grade["matched"]:
        advice = ["Name the thing that you are asking about."]
    elif absent:
        advice = [
            f"The documents never use {_listed(absent)}.",
            "If they have other words for that, ask in those, or add them to a --glossary.",
        ]
    elif grade["missing"]:
        advice = [
            f"The documents use {_listed(grade['missing'], 'and')}, but not in the passages that matched best.",
            "Ask about one thing at a time, or raise --top-k.",
        ]
    else:
        advice = ["The words are there, but the passages seem to be about something else. Say more."]
    if grade["missing"] and not by_meaning:
        advice.append("--semantic also searches by meaning.")
    if skipped:
        advice.append(f"The answer may be in what was skipped ({plural(skipped, 'file')}).")
    return " ".join(advice)


def _listed(words: Sequence[str], conjunction: str = "or") -> str:
    *others, last = [f"“{one_line(word, 40)}”" for word in words[:_MOST_WORDS]]
    return f"{', '.join(others)} {conjunction} {last}" if others else last
