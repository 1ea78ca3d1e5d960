import pytest

from backedge.agent.answers import quote_evidence
from backedge.agent.graders import CoverageGrader
from backedge.agent.parts import Search
from backedge.agent.rewriters import WordRewriter
from backedge.corpus.index import Index
from backedge.corpus.loading import Section
from backedge.corpus.vocabulary import Vocabulary

grade = CoverageGrader(threshold=0.67)


def rewriter(glossary):
    vocabulary = Vocabulary(Index([Section("a.md", (), "tea")]))
    return WordRewriter({phrase: [words] for phrase, words in glossary.items()}, vocabulary)


def passage(text, source="a.md", score=1.0):
    return {"source": source, "headings": [], "score": score, "text": text}


@pytest.mark.parametrize(("threshold", "verdict"), [(2 / 3, "grounded"), (0.67, "grounded"), (0.68, "weak")])
def test_two_thirds_passes(threshold, verdict):
    assert CoverageGrader(threshold)(Search.verbatim("Do cats chase zebras?"), [passage("A cat, chasing.")]) == {
        "verdict": verdict,
        "score": 0.67,
        "matched": ["cats", "chase"],
        "missing": ["zebras"],
        "reason": "found 2 of 3 terms; missing zebras",
    }


def test_scattered_terms_do_not_make_up_for_a_missing_one():
    search = Search.verbatim("Do cats chase zebras?")
    assert "scattered" in grade(search, [passage("A cat sleeps. Dogs chase cars.")])["reason"]
    assert grade(search, [passage("A cat sleeps. Dogs chase cars. Zebras graze.")])["verdict"] == "grounded"


def test_a_replacement_counts_only_when_one_passage_holds_all_of_it():
    search = Search("RMA", "warranty claim", {"rma": "warranty claim"})
    assert grade(search, [passage("Claims under warranty")])["matched"] == ["warranty claim"]
    assert grade(search, [passage("Claims"), passage("Warranty")])["missing"] == ["rma"]


def test_replacements_alone_do_not_make_up_for_a_missing_term():
    replacements = {"light": "ring", "orange": "amber"}
    evidence = [passage("An amber ring means that it cannot connect.")]
    assert grade(Search("orange light", "", replacements), evidence)["verdict"] == "grounded"
    assert grade(Search("orange light tree", "", replacements), evidence)["verdict"] == "weak"
    assert grade(Search("orange connect tree", "", replacements), evidence)["verdict"] == "grounded"


def test_a_query_that_drops_terms_is_still_graded_on_them():
    search = Search("orange juice recipe", "amber", {"orange": "amber"})
    assert grade(search, [passage("amber")])["missing"] == ["juice", "recipe"]


def test_a_replacement_of_stop_words_finds_nothing():
    assert grade(Search("zebra", "the", {"zebra": "the"}), [passage("the cat")])["verdict"] == "weak"


@pytest.mark.parametrize(
    ("wording", "evidence", "query"),
    [
        ("Why are the lights orange?", "", "ring amber"),
        ("Why are the lights orange?", "light", "lights amber"),
        ("orange juice", "", "amber juice"),
        ("Start over", "", "reset"),
        ("Start the pump", "", "Start the pump"),
        ("Is the light bulb on?", "", "lamp"),
    ],
)
def test_only_missing_glossary_phrases_are_rewritten(wording, evidence, query):
    rewrite = rewriter({"light": "ring", "light bulb": "lamp", "orange": "amber", "start over": "reset"})
    search = Search.verbatim(wording)
    assert rewrite(search, grade(search, [passage(evidence)])).query == query


def test_a_second_rewrite_keeps_the_first():
    rewrite = rewriter({"light": "ring", "orange": "amber"})
    search = Search("orange light", "amber light", {"orange": "amber"})
    assert rewrite(search, grade(search, [passage("amber")])).query == "amber ring"


def test_only_passages_near_the_best_are_quoted_and_cited():
    answer = quote_evidence("?", [passage("one", "a.md", 8), passage("two", "b.md", 5), passage("three", "c.md", 1)])
    assert answer.sources == ["a.md", "b.md"]
    assert "[2] b.md\n“two”" in answer.text
    assert "three" not in answer.text
