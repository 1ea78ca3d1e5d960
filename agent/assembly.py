"""Chooses the agent's parts from its settings."""

from functools import partial

from backedge.agent.generators import quote_evidence
from backedge.agent.graders import CoverageGrader
from backedge.agent.parts import Parts
from backedge.agent.rewriters import GlossaryRewriter
from backedge.agent.settings import AgentSettings
from backedge.corpus.chunking import split_into_chunks
from backedge.corpus.glossary import load_glossary
from backedge.corpus.index import Index
from backedge.corpus.loading import load_sections


def assemble(settings: AgentSettings) -> Parts:
    glossary = load_glossary(settings.glossary) if settings.glossary else {}
    index = Index(split_into_chunks(load_sections(settings.docs)))
    return Parts(
        retrieve=partial(index.search, top_k=settings.top_k),
        grade=CoverageGrader(settings.threshold),
        rewrite=GlossaryRewriter(glossary),
        generate=quote_evidence,
    )
