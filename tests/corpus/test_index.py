import pytest

from backedge.corpus.index import Index, PositiveBM25
from backedge.corpus.loading import Section
from backedge.errors import BackedgeError


def search(texts, query, top_k=3):
    index = Index([Section(str(number), (), text) for number, text in enumerate(texts)])
    return [int(passage["source"]) for passage in index.search(query, top_k)]


@pytest.mark.parametrize(
    ("texts", "found"),
    [(["tea"], [0]), (["coffee", "tea"], [1]), (["coffee", "tea milk", "tea tea"], [2, 1]), (["tea", "tea"], [0, 1])],
)
def test_tiny_folders_rank_matches_first_and_return_nothing_else(texts, found):
    assert search(texts, "teas") == found


def test_scores_are_those_of_rank_bm25():
    texts = ["tea tea milk", "milk", "tea rum gin salt", "salt salt"]
    scores = Index([Section("a.md", (), text) for text in texts]).scores(["tea", "salt"])
    assert scores == pytest.approx(PositiveBM25([text.split() for text in texts]).get_scores(["tea", "salt"]))


def test_top_k():
    assert search(["tea"] * 5, "tea", top_k=2) == [0, 1]


@pytest.mark.parametrize("query", ["", "the", "cocoa"])
def test_no_match_is_no_evidence(query):
    assert search(["the tea"], query) == []


def test_headings_are_searched():
    assert Index([Section("a.md", ("Tea", "Brewing"), "Three minutes.")]).search("tea", 1)


@pytest.mark.parametrize("texts", [[], ["the", "---"]])
def test_nothing_to_index_is_a_clear_error(texts):
    with pytest.raises(BackedgeError, match="no words"):
        search(texts, "tea")


def test_a_section_whose_heading_is_the_question_beats_one_that_repeats_its_words():
    chunks = [
        Section("manual.md", ("Lamps",), "The lamp blinks at start. A lamp that blinks twice is warm."),
        Section("faq.md", ("Why does the lamp blink?",), "Its battery is flat, or its cable has worked loose inside."),
    ]
    index = Index(chunks)
    assert index.scores(["lamp", "blink"]).argmax() == 0
    assert index.search("Why does the lamp blink?", 1)[0]["source"] == "faq.md"
