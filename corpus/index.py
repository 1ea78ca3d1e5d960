"""BM25 search over chunks."""

import math
from collections.abc import Mapping, Sequence

from rank_bm25 import BM25Okapi

from backedge.corpus.evidence import Evidence, searchable_text
from backedge.corpus.loading import Section
from backedge.corpus.terms import terms
from backedge.errors import BackedgeError


class _PositiveBM25(BM25Okapi):  # type: ignore[misc]  # rank-bm25 ships no types
    """BM25 with Lucene's idf.

    Okapi's is zero or negative for a term in half of the chunks or more, which in a tiny folder ranks matches last.
    """

    def _calc_idf(self, nd: Mapping[str, int]) -> None:
        self.idf = {term: math.log1p((self.corpus_size - count + 0.5) / (count + 0.5)) for term, count in nd.items()}


class Index:
    def __init__(self, chunks: Sequence[Section]) -> None:
        chunk_terms = [terms(searchable_text(chunk.headings, chunk.text)) for chunk in chunks]
        if not any(chunk_terms):
            raise BackedgeError("The documents hold no words to search for. Give --docs a folder with some text in it.")
        self._chunks = chunks
        self._bm25 = _PositiveBM25(chunk_terms)

    def search(self, query: str, top_k: int) -> list[Evidence]:
        """The best chunks that share a term with `query`. Ties keep the documents' order."""
        scores = self._bm25.get_scores(list(dict.fromkeys(terms(query))))
        best = (-scores).argsort(kind="stable")[:top_k]
        return [_as_evidence(self._chunks[at], float(scores[at])) for at in best if scores[at] > 0]


def _as_evidence(chunk: Section, score: float) -> Evidence:
    return Evidence(source=chunk.source, headings=list(chunk.headings), score=round(score, 2), text=chunk.text)
