"""Chooses the agent's parts from its settings."""

from dataclasses import replace
from functools import partial

from backedge.agent.answers import advise, quote_evidence
from backedge.agent.graders import CoverageGrader, FirstAttemptGrader, RelevanceGrader
from backedge.agent.llm import ModelGrader, ModelRewriter, ModelWriter
from backedge.agent.models import chat_model
from backedge.agent.parts import Grader, Parts
from backedge.agent.rewriters import WordRewriter
from backedge.agent.settings import AgentSettings
from backedge.corpus.cache import Cache
from backedge.corpus.encoders import load_embedder, load_reranker
from backedge.corpus.glossary import load_glossary
from backedge.corpus.library import open_library
from backedge.corpus.semantic import SemanticIndex
from backedge.corpus.vocabulary import Vocabulary


def assemble(settings: AgentSettings) -> Parts:
    # A missing key, a missing extra or a bad glossary should not have to wait for the indexing.
    model = chat_model(settings.model, settings.base_url) if settings.model else None
    glossary = load_glossary(settings.glossary) if settings.glossary else {}
    rerank = load_reranker(settings.reranker) if settings.rerank else None
    embedder = load_embedder(settings.embedder) if settings.semantic or settings.rerank else None
    library = open_library(settings.docs)
    vocabulary = Vocabulary(library.index)
    rewrite = WordRewriter(glossary, vocabulary)
    coverage = CoverageGrader(settings.threshold)
    search = library.index.search
    grade: Grader = coverage
    if embedder:
        index = SemanticIndex(
            library.index, embedder.embed, Cache(settings.docs, f"vectors {embedder.version}"), rerank
        )
        search, grade = index.search, RelevanceGrader(index.relevance, settings.least_relevance, coverage)
    parts = Parts(
        retrieve=partial(search, top_k=settings.top_k),
        grade=FirstAttemptGrader(grade, rewrite),
        rewrite=rewrite,
        generate=quote_evidence,
        advise=partial(advise, vocabulary=vocabulary, by_meaning=bool(embedder), skipped=len(library.skipped)),
        skipped=library.skipped,
    )
    if model is None:
        return parts
    return replace(
        parts,
        grade=ModelGrader(model, parts.grade) if settings.llm_grade else parts.grade,
        rewrite=ModelRewriter(model, parts.rewrite) if settings.llm_rewrite else parts.rewrite,
        generate=ModelWriter(model),
    )
