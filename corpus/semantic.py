"""Search by meaning: BM25 fused with embeddings of passages and headings, and a cross-encoder's opinion if asked."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import xxhash
from numpy.typing import NDArray

from backedge.corpus.cache import Cache
from backedge.corpus.encoders import Embed, Rerank
from backedge.corpus.evidence import Evidence, searchable_text
from backedge.corpus.index import Index, as_evidence, best, under_question
from backedge.corpus.progress import counted

# The weights of a passage's score. Words count as a share of the best passage's BM25, and the others as cosines.
_WORDS, _PASSAGE, _SUBJECT, _CROSS_ENCODER = 0.5, 1.5, 1.0, 2.0
_RERANKED = 8


class SemanticIndex:
    def __init__(self, index: Index, embed: Embed, cache: Cache, rerank: Rerank | None = None) -> None:
        self._index, self._rerank = index, rerank
        self._embed = lru_cache(maxsize=1024)(embed)
        self._texts = [searchable_text(chunk.headings, chunk.text) for chunk in index.chunks]
        subjects = [_subject(chunk.headings, chunk.text) for chunk in index.chunks]
        passage_vectors, subject_vectors = np.split(_embed_all([*self._texts, *subjects], embed, cache), 2)
        self._vectors = _PASSAGE * passage_vectors + _SUBJECT * subject_vectors

    def search(self, query: str, top_k: int) -> list[Evidence]:
        by_words = self._index.ranking(query)
        scores = _WORDS * by_words / (by_words.max() or 1) + self._vectors @ self._embed(query)
        if self._rerank:
            # The cross-encoder is no better a guide than a heading that is a question, so those keep their places.
            places = [at for at in best(scores, _RERANKED) if not under_question(self._index.chunks[at].headings)]
            opinions = {at: scores[at] + _CROSS_ENCODER * self._rerank(query, self._texts[at]) for at in places}
            scores[sorted(places, key=lambda at: -opinions[at])] = scores[places]
        return [as_evidence(self._index.chunks[at], float(scores[at])) for at in best(scores, top_k)]

    def relevance(self, question: str, passage: Evidence) -> float:
        """Returns how near the passage or its subject is to the question, averaged with the cross-encoder's score."""
        text, subject = (make(passage["headings"], passage["text"]) for make in (searchable_text, _subject))
        similarity = max(0, *(float(self._embed(question) @ self._embed(each)) for each in (text, subject)))
        return (similarity + self._rerank(question, text)) / 2 if self._rerank else similarity


def _subject(headings: Sequence[str], text: str) -> str:
    """A heading that is a question says what its passage answers. A manual's "Options" does not, and would mislead."""
    return headings[-1] if under_question(headings) else searchable_text(headings, text)


def _embed_all(texts: Sequence[str], embed: Embed, cache: Cache) -> NDArray[np.float32]:
    """Only new texts are embedded. What an interrupted start has done is kept."""
    keys = [xxhash.xxh3_128_digest(text.encode()) for text in texts]
    wanted = dict(zip(keys, texts, strict=True))
    kept = cache.load(dict[bytes, bytes]) or {}
    vectors = {key: vector for key, vector in kept.items() if key in wanted}
    new = [key for key in wanted if key not in vectors]
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        made = pool.map(lambda key: embed(wanted[key]), new)
        for key, vector in zip(counted(new, "Embedding text"), made, strict=True):
            vectors[key] = vector.tobytes()
    finally:
        pool.shutdown(cancel_futures=True)
        if vectors.keys() != kept.keys():
            cache.save(vectors)
    return np.frombuffer(b"".join(vectors[key] for key in keys), np.float32).reshape(len(keys), -1)
