"""BM25 search over chunks."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

from backedge.corpus.evidence import Evidence, searchable_text
from backedge.corpus.loading import Section
from backedge.corpus.terms import passage_terms, stems, terms
from backedge.errors import BackedgeError

_CONTENDERS = 30
_HEADING_GAIN = 2

Postings = dict[str, tuple[bytes, bytes]]
"""For each term, the numbers of the chunks that hold it (int32), and its score in each (float32)."""


class PositiveBM25(BM25Okapi):  # type: ignore[misc]  # rank-bm25 ships no types
    """BM25 with Lucene's idf.

    Okapi's is zero or negative for a term in half of the chunks or more, which in a tiny folder ranks matches last.
    """

    def _calc_idf(self, nd: Mapping[str, int]) -> None:
        self.idf = {term: math.log1p((self.corpus_size - count + 0.5) / (count + 0.5)) for term, count in nd.items()}


def build_postings(chunk_terms: Sequence[Sequence[str]]) -> Postings:
    """Files rank-bm25's scores by term: they load without being counted again, and a query visits only its matches."""
    if not any(chunk_terms):
        raise BackedgeError("The documents hold no words to search for. Give --docs a folder with some text in it.")
    bm25 = PositiveBM25(chunk_terms)
    found: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
    for number, counts in enumerate(bm25.doc_freqs):
        for term, count in counts.items():
            found[term].extend((number, count))
    damping = bm25.k1 * (1 - bm25.b + bm25.b * np.array(bm25.doc_len) / bm25.avgdl)
    postings = {}
    for term, pairs in found.items():
        numbers, times = np.frombuffer(pairs, np.int32).reshape(-1, 2).T
        scores = bm25.idf[term] * times * (bm25.k1 + 1) / (times + damping[numbers])
        postings[term] = (numbers.tobytes(), scores.astype(np.float32).tobytes())
    return postings


class Index:
    def __init__(self, chunks: Sequence[Section], postings: Postings | None = None) -> None:
        self.chunks = chunks
        self._postings = postings or build_postings([terms_of(chunk) for chunk in chunks])

    def scores(self, wanted: Iterable[str]) -> NDArray[np.float64]:
        scores = np.zeros(len(self.chunks))
        for term in dict.fromkeys(wanted):
            numbers, weights = self._postings.get(term, (b"", b""))
            scores[np.frombuffer(numbers, np.int32)] += np.frombuffer(weights, np.float32)
        return scores

    def holds(self, term: str) -> bool:
        return term in self._postings

    def holding(self, wanted: Iterable[str]) -> list[int]:
        """Returns the numbers of the chunks that hold all of these terms."""
        numbers = (np.frombuffer(self._postings.get(term, (b"",))[0], np.int32) for term in wanted)
        return [int(number) for number in reduce(np.intersect1d, numbers)]

    def ranking(self, query: str) -> NDArray[np.float64]:
        """Returns each chunk's BM25 score, raised where its heading says much the same as the query."""
        scores = self.scores(terms(query))
        for at in best(scores, _CONTENDERS):
            # Squared, so that a heading that merely shares a word gains next to nothing.
            scores[at] *= 1 + _HEADING_GAIN * _heading_overlap(query, self.chunks[at].headings) ** 2
        return scores

    def search(self, query: str, top_k: int) -> list[Evidence]:
        """The best chunks that share a term with `query`."""
        scores = self.ranking(query)
        return [as_evidence(self.chunks[at], float(scores[at])) for at in best(scores, top_k)]


def under_question(headings: Sequence[str]) -> bool:
    return bool(headings) and headings[-1].endswith(("?", "？"))


def _heading_overlap(query: str, headings: Sequence[str]) -> float:
    """Returns the share of their words that the two have in common. Between questions, "why" and "how" count too."""
    split = stems if under_question(headings) else terms
    ours, theirs = set(split(query)), set(split(headings[-1]) if headings else ())
    return len(ours & theirs) / len(ours | theirs)


def best(scores: NDArray[np.floating[Any]], count: int) -> list[int]:
    """Where the highest positive scores are. Ties keep the documents' order."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else 0
    contenders = np.flatnonzero((scores >= least) & (scores > 0))
    return [int(at) for at in contenders[np.argsort(-scores[contenders], kind="stable")[:count]]]


def terms_of(chunk: Section) -> list[str]:
    return passage_terms(searchable_text(chunk.headings, chunk.text))


def as_evidence(chunk: Section, score: float) -> Evidence:
    passage = Evidence(source=chunk.source, headings=list(chunk.headings), score=round(score, 2), text=chunk.text)
    if chunk.page is not None:
        passage["page"] = chunk.page
    return passage
