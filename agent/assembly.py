"""Chooses the agent's parts from its settings."""

from dataclasses import replace
from functools import partial

from backedge.agent.generators import quote_evidence
from backedge.agent.graders import CoverageGrader, RelevanceGrader
from backedge.agent.llm import ModelGrader, ModelRewriter, ModelWriter
from backedge.agent.models import chat_model
from backedge.agent.parts import Parts
from backedge.agent.rewriters import GlossaryRewriter
from backedge.agent.settings import AgentSettings
from backedge.corpus import semantic
from backedge.corpus.glossary import load_glossary
from backedge.corpus.library import open_library


def assemble(settings: AgentSettings) -> Parts:
    # A missing key or a bad glossary should not have to wait for the indexing.
    model = chat_model(settings.model, settings.base_url) if settings.model else None
    glossary = load_glossary(settings.glossary) if settings.glossary else {}
    library = open_library(settings.docs)
    coverage = CoverageGrader(settings.threshold)
    parts = Parts(
        retrieve=partial(library.index.search, top_k=settings.top_k),
        grade=coverage,
        rewrite=GlossaryRewriter(glossary),
        generate=quote_evidence,
        skipped=library.skipped,
    )
    if settings.rerank:
        embed, relevance = semantic.load_embedder(settings.embedder), semantic.load_reranker(settings.reranker)
        cache = semantic.vector_cache(settings.docs, settings.embedder)
        index = semantic.SemanticIndex(library.index, embed, relevance, cache)
        parts = replace(
            parts,
            retrieve=partial(index.search, top_k=settings.top_k),
            grade=RelevanceGrader(relevance, settings.relevance, coverage),
        )
    if model is None:
        return parts
    return replace(
        parts,
        grade=ModelGrader(model, parts.grade) if settings.llm_grade else parts.grade,
        rewrite=ModelRewriter(model, parts.rewrite) if settings.llm_rewrite else parts.rewrite,
        generate=ModelWriter(model),
    )
