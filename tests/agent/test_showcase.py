import pkgutil
import subprocess
import sys

import pytest

from backedge.agent.showcase import SHOWCASE
from backedge.project.showcase import Term
from support.cli import backedge


def test_what_the_screen_imports_is_light():
    code = (
        "import sys, backedge.agent.commands, backedge.agent.showcase as module;"
        "module.SHOWCASE.samples({}); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not [name for name in loaded if name.startswith(("langgraph", "langchain", "numpy", "snowballstemmer"))]


def test_the_factory_takes_the_default_settings():
    assert "review" in pkgutil.resolve_name(SHOWCASE.factory)(SHOWCASE.with_defaults({})).nodes


def test_samples_belong_to_their_documents(tmp_path):
    samples = SHOWCASE.samples({})
    assert len(samples) == 9
    assert all(sample.why and sample.input == {"question": sample.title} for sample in samples)
    assert SHOWCASE.samples({"docs": str(tmp_path)}) == []
    (tmp_path / "questions.json").write_text('{"questions": [{"id": "a", "ask": "Why?", "expect": null}]}')
    assert [sample.title for sample in SHOWCASE.samples({"docs": str(tmp_path)})] == ["Why?"]


def test_there_is_no_outcome_while_a_question_is_in_flight(thread):
    thread.ask("MTBF")
    first = len(thread.history)
    thread.ask("factory reset")
    thread.answer("approve")
    outcomes = [SHOWCASE.outcome(snapshot.values) for snapshot in thread.history]
    # The checkpoint that takes the second input still holds the state that the first question ended in.
    assert {at: outcome.label for at, outcome in enumerate(outcomes) if outcome} == {
        first - 1: "abstained",
        first: "abstained",
        len(outcomes) - 1: "answered",
    }
    assert outcomes[-1].citations[0] == "manual.md"


def test_the_review_marks_the_words_that_matched(thread):
    thread.ask("Why is the light orange when I try to connect?")
    review = SHOWCASE.review(thread.interrupt.value)
    best = review.passages[0]
    assert best.title.startswith("faq.md")
    assert {best.text[start:end].lower() for start, end in best.marks} == {"status", "ring", "amber", "connect"}
    assert dict(review.facts)["Attempts"] == "2"


@pytest.mark.parametrize(("key", "decision"), [("a", "approve"), ("v", "veto"), ("e", "edit")])
def test_each_choice_is_an_answer_that_the_agent_takes(thread, key, decision):
    thread.ask("factory reset")
    choice = next(choice for choice in SHOWCASE.review(thread.interrupt.value).choices if choice.key == key)
    assert thread.answer(choice.answer(choice.initial))["decision"] == decision


def test_the_review_says_why_it_asks_again(thread):
    thread.ask("factory reset")
    thread.answer("yes")
    assert "'yes' is not a decision" in dict(SHOWCASE.review(thread.interrupt.value).facts)["Not accepted"]


@pytest.mark.parametrize("value", [None, "Continue?", {"question": "Continue?"}])
def test_other_interrupts_are_not_recognised(value):
    assert SHOWCASE.review(value) is None


def test_each_samples_badge_is_how_it_goes_and_a_looping_one_comes_first(open_thread):
    samples = SHOWCASE.samples(SHOWCASE.with_defaults({}))
    for sample in samples:
        state = open_thread(review=False).ask(sample.title)
        went = "abstains" if state["status"] == "abstained" else "loops" if state["attempt"] > 1 else "one pass"
        assert sample.badge == went
    assert samples[SHOWCASE.first_sample].badge == "loops"


@pytest.mark.parametrize("settings", [{"rewrite": False}, {"threshold": 0.2}, {"rerank": True}])
def test_no_badge_is_claimed_under_other_settings(settings):
    assert {sample.badge for sample in SHOWCASE.samples(settings)} == {""}


def test_the_subject_is_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    docs = tmp_path / "handbook"
    docs.mkdir()
    for name in ("a.md", "b.pdf", "c.png", "d.xls"):
        (docs / name).touch()
    assert SHOWCASE.subject({"docs": str(docs)}) == "~/handbook · 2 files"
    assert SHOWCASE.scope({"docs": str(docs)}) == str(docs)
    assert SHOWCASE.subject({}) is SHOWCASE.scope({}) is None


def test_the_review_gives_each_terms_fate_and_each_passages_score(thread):
    state = thread.ask("Why is the light orange when connecting outdoors?")
    review = SHOWCASE.review(thread.interrupt.value)
    assert review.terms == (
        Term("connecting", "found"),
        Term("light", "replaced", "status ring"),
        Term("orange", "replaced", "amber"),
        Term("outdoors", "missing"),
    )
    assert [passage.score for passage in review.passages] == [passage["score"] for passage in state["docs"]]


@pytest.mark.parametrize("dropped", [set(), {0}, {0, 2}])
def test_approval_can_drop_passages(thread, dropped):
    shown = thread.ask("logging buffer")["docs"]
    (approve,) = [choice for choice in SHOWCASE.review(thread.interrupt.value).choices if choice.drops_passages]
    state = thread.answer(approve.answer_without(dropped))
    assert state["docs"] == [passage for index, passage in enumerate(shown) if index not in dropped]
    assert not [index for index in dropped if shown[index]["text"] in state["answer"]]
    assert state["status"] == "answered"


def test_the_scores_are_a_grid_of_questions_by_arms():
    scores = SHOWCASE.evaluation.read(backedge(*SHOWCASE.evaluation.arguments({})).stdout)
    assert scores.arms == ("One pass", "Plain loop", "Graph")
    assert scores.trials[3].by_arm == ((False, "wrong"), (True, "correct ×2"), (True, "correct ×2"))
