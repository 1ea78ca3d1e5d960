import json

import pytest
from langgraph.errors import GraphRecursionError

from backedge.agent.graph import create_graph
from backedge.errors import BackedgeError

RESET = "What is the factory reset procedure?"
ORANGE = "Why is the light orange when I try to connect?"
MTBF = "What is the MTBF?"


def test_edges():
    graph = create_graph()
    assert graph.checkpointer is None
    assert {f"{edge.source}>{edge.target}" for edge in graph.get_graph().edges} == {
        *("__start__>retrieve", "retrieve>grade", "grade>review", "grade>rewrite", "grade>abstain"),
        *("rewrite>retrieve", "rewrite>abstain", "review>generate", "review>veto", "review>retrieve"),
        *("generate>__end__", "abstain>__end__", "veto>__end__"),
    }


def test_weak_evidence_takes_the_back_edge_and_the_answer_quotes_its_source(open_thread):
    thread = open_thread(review=False)
    state = thread.ask(ORANGE)
    assert thread.path == ["retrieve", "grade", "rewrite", "retrieve", "grade", "generate"]
    assert (state["question"], state["query"]) == (ORANGE, "status ring amber connect")
    assert state["answer"].startswith("Quoting")
    assert "[1] faq.md › Why does the status ring stay amber?" in state["answer"]
    assert state["docs"][0]["text"] in state["answer"]
    assert json.loads(json.dumps(state)) == state


@pytest.mark.parametrize(
    ("question", "settings", "path"),
    [
        (MTBF, {}, "retrieve grade rewrite retrieve grade rewrite abstain"),
        (MTBF, {"max_attempts": 2}, "retrieve grade rewrite retrieve grade abstain"),
        (ORANGE, {"max_attempts": 1}, "retrieve grade abstain"),
        (ORANGE, {"rewrite": False}, "retrieve grade abstain"),
        ("zebra", {"threshold": 0}, "retrieve grade rewrite abstain"),
    ],
)
def test_ways_to_abstain(open_thread, question, settings, path):
    thread = open_thread(**settings)
    state = thread.ask(question)
    assert thread.path == path.split()
    assert (state["status"], state["sources"]) == ("abstained", [])


def test_top_k_and_threshold_take_effect(open_thread):
    state = open_thread(top_k=1, threshold=0.3, rewrite=False, review=False).ask(ORANGE)
    assert (len(state["docs"]), state["attempt"], state["sources"]) == (1, 1, ["networking.md"])


def test_the_recursion_limit_is_a_separate_fuse(thread):
    with pytest.raises(GraphRecursionError):
        thread.ask(ORANGE, recursion_limit=3)


def test_a_second_question_starts_clean_and_keeps_the_turns(thread):
    thread.ask(ORANGE)
    thread.answer("approve")
    state = thread.ask(RESET)
    assert (state["query"], state["attempt"], state["replacements"]) == (RESET, 1, {})
    assert (state["answer"], state["decision"], state["status"]) == ("", None, "working")
    turns = thread.answer("veto")["turns"]
    assert [(turn["question"], turn["status"], turn["attempts"]) for turn in turns] == [
        (ORANGE, "answered", 2),
        (RESET, "vetoed", 1),
    ]


def test_the_same_question_again_starts_clean(thread):
    thread.ask(MTBF)
    state = thread.ask(MTBF)
    assert (state["attempt"], state["retrievals"], len(state["turns"])) == (2, 4, 2)


def test_a_new_question_starts_clean_on_a_thread_left_mid_loop(thread):
    thread.graph.invoke({"question": ORANGE}, thread.config, interrupt_after=["rewrite"])
    state = thread.ask(RESET)
    assert (state["query"], state["attempt"]) == (RESET, 1)


def test_a_query_edited_into_a_checkpoint_is_the_one_searched_for(thread):
    thread.graph.invoke({"question": ORANGE}, thread.config, interrupt_after=["rewrite"])
    thread.graph.update_state(thread.config, {"query": "firmware"})
    state = thread.graph.invoke(None, thread.config, interrupt_after=["retrieve"])
    assert (state["attempt"], state["sources"]) == (2, ["troubleshooting.md"])


def test_another_thread_remembers_nothing(thread):
    thread.ask(MTBF)
    state = thread.sibling().ask(RESET)
    assert (state["turns"], state["retrievals"], state["rewrites"]) == ([], 1, 0)


@pytest.mark.parametrize("given", [{}, {"query": "reset"}, {"question": " "}, {"question": None}, {"question": 7}])
def test_a_missing_question_is_a_clear_error(given):
    with pytest.raises(BackedgeError, match="needs a question"):
        create_graph().invoke(given)


def test_the_input_schema_asks_only_for_the_question():
    schema = create_graph().get_input_jsonschema()
    assert list(schema["properties"]) == schema["required"] == ["question"]


def test_own_documents_use_only_their_own_glossary(tmp_path, open_thread):
    (tmp_path / "gems.md").write_text("Amber is fossil resin.")
    glossary = tmp_path / "glossary.json"
    glossary.write_text('{"orange": "amber"}')
    settings = {"docs": str(tmp_path), "review": False}
    assert open_thread(**settings).ask("orange")["status"] == "abstained"
    assert open_thread(**settings, glossary=str(glossary)).ask("orange")["sources"] == ["gems.md"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"top_k": 0}, "top_k must be"),
        ({"top_k": True}, "top_k must be"),
        ({"max_attempts": "3"}, "max_attempts must be"),
        ({"threshold": 1.5}, "threshold must be"),
        ({"threshold": float("nan")}, "threshold must be"),
        ({"review": "no"}, "review must be"),
        ({"docs": 3}, "docs must be"),
        ({"docs": "no-such-folder"}, "no-such-folder is not a folder"),
        ({"glossary": "no-such.json"}, "Cannot read .*no-such.json"),
        ({"topk": 3}, "no setting 'topk'"),
    ],
)
def test_bad_settings_name_the_cause(settings, cause):
    with pytest.raises(BackedgeError, match=cause):
        create_graph(settings)
