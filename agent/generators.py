"""Writes the answer."""

from collections.abc import Sequence

from backedge.agent.parts import Answer
from backedge.corpus.evidence import Evidence, citation, sources_of

# A passage that scores under this share of the best one has usually matched a single common word.
_WORTH_QUOTING = 0.5


def quote_evidence(question: str, evidence: Sequence[Evidence]) -> Answer:
    """Answer with no model: the best passages, word for word, under their citations."""
    if not evidence:
        return Answer("There is no passage to quote.", [])
    best = [passage for passage in evidence if passage["score"] >= _WORTH_QUOTING * evidence[0]["score"]]
    quotes = [f"[{number}] {citation(passage)}\n“{passage['text']}”" for number, passage in enumerate(best, 1)]
    return Answer("\n\n".join(["Quoting the documents; no model wrote this.", *quotes]), sources_of(best))
