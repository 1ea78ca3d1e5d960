"""Search by meaning: embeddings widen BM25's candidates, and a cross-encoder puts them in order."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from backedge.corpus.cache import Cache
from backedge.corpus.evidence import Evidence, searchable_text
from backedge.corpus.index import Index, as_evidence, best
from backedge.corpus.progress import counted, status
from backedge.corpus.terms import terms
from backedge.errors import BackedgeError
from backedge.text import one_line

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""Gives each text a vector of length 1."""

Relevance = Callable[[str, str], float]
"""How likely a passage is to answer a question, from 0 to 1."""

_CANDIDATES = 8
"""From each of the two searches."""
_BATCH = 32


class SemanticIndex:
    def __init__(self, index: Index, embed: Embed, relevance: Relevance, cache: Cache) -> None:
        self._index, self._embed, self._relevance = index, embed, relevance
        self._texts = [searchable_text(chunk.headings, chunk.text) for chunk in index.chunks]
        self._vectors = _embed_all(self._texts, embed, cache)

    def search(self, query: str, top_k: int) -> list[Evidence]:
        count = max(top_k, _CANDIDATES)
        by_words = best(self._index.scores(terms(query)), count)
        by_meaning = best(self._vectors @ self._embed([query])[0], count)
        scores = {at: self._relevance(query, self._texts[at]) for at in sorted({*by_words, *by_meaning})}
        ranked = sorted(scores, key=lambda at: -scores[at])[:top_k]
        return [as_evidence(self._index.chunks[at], scores[at]) for at in ranked]


def load_embedder(name: str) -> Embed:
    model = _load("SentenceTransformer", name, "--embedder")
    return lambda texts: np.asarray(
        model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False), np.float32
    )


def load_reranker(name: str) -> Relevance:
    model = _load("CrossEncoder", name, "--reranker")

    # One pair at a time: on a CPU, padding a batch costs what batching saves, and the grader asks again.
    @lru_cache(maxsize=1024)
    def relevance(question: str, passage: str) -> float:
        (logit,) = model.predict([(question, passage)], activation_fn=lambda raw: raw, show_progress_bar=False)
        return float(1 / (1 + np.exp(-np.float64(logit))))

    return relevance


def vector_cache(folder: Path, embedder: str) -> Cache:
    """A model in a folder can change under the same name."""
    files = sorted(Path(embedder).rglob("*")) if Path(embedder).is_dir() else []
    return Cache(folder, f"vectors {embedder} {[file.stat().st_mtime_ns for file in files if file.is_file()]}")


def _load(kind: str, name: str, flag: str) -> Any:
    status(f"Loading {name}")
    try:
        import sentence_transformers
        import transformers
    except ImportError:
        raise BackedgeError("--rerank needs packages that are not installed: pip install 'backedge[rerank]'") from None
    transformers.logging.disable_progress_bar()
    load = getattr(sentence_transformers, kind)
    try:
        try:
            return load(name, local_files_only=True)  # Once it is here, the hub is not asked again.
        except (OSError, ValueError):
            return load(name)
    except Exception as error:  # The hub, the disk and the model's format each have their own.
        cause = one_line(str(error), 300)
        raise BackedgeError(f"Cannot load {name}. Give {flag} a model's hub name or its folder. ({cause})") from None


def _embed_all(texts: Sequence[str], embed: Embed, cache: Cache) -> NDArray[np.float32]:
    keys = [xxhash.xxh3_128_digest(text.encode()) for text in texts]
    vectors = cache.load(dict[bytes, bytes]) or {}
    new = [(key, text) for key, text in dict(zip(keys, texts, strict=True)).items() if key not in vectors]
    for start in counted(range(0, len(new), _BATCH), "Embedding batch"):
        batch = dict(new[start : start + _BATCH])
        vectors.update(zip(batch, (vector.tobytes() for vector in embed(list(batch.values()))), strict=True))
    if new or len(vectors) > len(set(keys)):
        cache.save({key: vectors[key] for key in keys})
    return np.frombuffer(b"".join(vectors[key] for key in keys), np.float32).reshape(len(keys), -1)
