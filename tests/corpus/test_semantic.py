"""Search by meaning, with two toy models. `make test-models` runs the real ones."""

import sys

import numpy as np
import pytest

from backedge.agent.graders import CoverageGrader, RelevanceGrader
from backedge.agent.parts import Search
from backedge.corpus.index import Index
from backedge.corpus.loading import Section
from backedge.corpus.semantic import SemanticIndex, load_embedder, vector_cache
from backedge.errors import BackedgeError


def is_drink(text):
    return "tea" in text or "drink" in text


def test_meaning_finds_what_words_miss_and_only_new_text_is_embedded(tmp_path):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return np.array([[is_drink(text), not is_drink(text)] for text in texts], np.float32)

    def search(*texts):
        index = Index([Section("a.md", (), text) for text in texts])
        semantic = SemanticIndex(index, embed, lambda _, text: float(is_drink(text)), vector_cache(tmp_path, "toy"))
        return [passage["text"] for passage in semantic.search("hot drink", 2)]

    assert search("hot stove", "tea") == search("cat", "hot stove", "tea") == ["tea", "hot stove"]
    assert embedded == ["hot stove", "tea", "hot drink", "cat", "hot drink"]


def test_the_cross_encoder_grades_the_whole_question_in_the_glossarys_words():
    grade = RelevanceGrader(lambda question, _: 0.9 * (question == "Is amber juice good?"), 0.5, CoverageGrader(0.67))
    evidence = [{"source": "a.md", "headings": [], "score": 1.0, "text": "amber juice"}]
    assert grade(Search("Is Orange juice good?", "amber", {"orange": "amber"}), evidence)["verdict"] == "grounded"
    assert grade(Search.verbatim("amber"), evidence)["verdict"] == "weak"
    evidence[0]["text"] = "amber"
    assert grade(Search("Is Orange juice good?", "amber", {"orange": "amber"}), evidence)["verdict"] == "weak"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(BackedgeError, match=r"backedge\[rerank\]"):
        load_embedder("any")
