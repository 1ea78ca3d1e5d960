"""Search by meaning, with two toy models. `make test-models` runs the real ones."""

import sys

import numpy as np
import pytest

from backedge.agent.graders import CoverageGrader, RelevanceGrader
from backedge.agent.parts import Search
from backedge.corpus.cache import Cache
from backedge.corpus.encoders import load_embedder, load_reranker
from backedge.corpus.index import Index
from backedge.corpus.loading import Section
from backedge.corpus.semantic import SemanticIndex
from backedge.errors import BackedgeError

SUBJECTS = [("tea", "drink", "thirsty"), ("stove", "cook"), ("cat", "pet")]


def embed(text):
    vector = np.array([0.1, *(sum(map(text.lower().count, words)) for words in SUBJECTS)], np.float32)
    return vector / np.linalg.norm(vector)


@pytest.fixture
def open_index(tmp_path):
    def open_index(*chunks, embed=embed, rerank=None):
        sections = [Section("a.md", tuple(chunk[:-1]), chunk[-1]) for chunk in chunks]
        return SemanticIndex(Index(sections), embed, Cache(tmp_path, "toy"), rerank)

    return open_index


def found(index, query):
    return [passage["text"] for passage in index.search(query, 2)]


def test_meaning_finds_what_words_miss_and_words_tell_apart_what_meaning_cannot(open_index):
    assert found(open_index(["hot stove"], ["tea"]), "hot drink") == ["tea", "hot stove"]
    assert found(open_index(["black tea"], ["green tea"]), "green drink") == ["green tea", "black tea"]


def test_a_heading_counts_by_itself_only_if_it_is_a_question(open_index):
    def relevance(heading):
        index = open_index([heading, "Cook on the stove."])
        return index.relevance("drink", index.search("drink", 1)[0])

    assert relevance("Thirsty") < 0.5 < 0.99 < relevance("Thirsty?")


def test_the_cross_encoder_settles_a_close_call_and_shares_in_the_grade(open_index):
    index = open_index(["drink black tea"], ["green tea"], rerank=lambda _, text: float("green" in text))
    assert found(index, "drink") == ["green tea", "drink black tea"]
    assert [index.relevance("drink", each) for each in index.search("drink", 2)] == pytest.approx([1, 0.5], abs=0.01)


def test_only_new_text_is_embedded_even_after_an_interrupted_start(open_index):
    embedded = []

    def until_cat(text):
        if text == "cat":
            raise KeyboardInterrupt
        return embed(text)

    with pytest.raises(KeyboardInterrupt):
        open_index(["tea"], ["cat"], embed=until_cat)
    open_index(["cat"], ["tea"], embed=lambda text: embedded.append(text) or embed(text))
    assert embedded == ["cat"]


def evidence(text):
    return [{"source": "a.md", "headings": [], "score": 1.0, "text": text}]


def test_meaning_grades_the_whole_question_as_rewritten_and_the_count_must_agree():
    grade = RelevanceGrader(lambda question, _: 0.9 * (question == "Is amber juice good?"), 0.5, CoverageGrader(0.67))
    rewritten = Search("Is Orange juice good?", "amber", {"orange": "amber"})
    assert grade(rewritten, evidence("amber juice"))["verdict"] == "grounded"
    assert grade(rewritten, evidence("amber"))["verdict"] == "weak"
    assert grade(Search.verbatim("amber"), evidence("amber juice"))["verdict"] == "weak"


def test_jargon_that_the_model_hardly_knows_passes_if_every_term_is_there():
    grade = RelevanceGrader(lambda *_: 0.3, 0.4, CoverageGrader(0.67))
    assert grade(Search.verbatim("Remove the GIL"), evidence("The GIL was removed."))["verdict"] == "grounded"
    assert grade(Search.verbatim("Remove the GIL"), evidence("The lid was removed."))["verdict"] == "weak"


@pytest.mark.parametrize(
    ("load", "module", "extra"),
    [(load_embedder, "onnxruntime", "semantic"), (load_reranker, "sentence_transformers", "rerank")],
)
def test_a_missing_extra_is_named(monkeypatch, load, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BackedgeError, match=rf"--{extra} needs .*\[{extra}\]"):
        load("any")
