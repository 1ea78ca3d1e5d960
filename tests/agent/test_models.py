"""The model path, against a server that speaks the OpenAI protocol."""

import itertools
import json
import sys

import pytest
from click.testing import CliRunner

from backedge.agent import llm
from backedge.agent.commands import evaluate, spread
from backedge.agent.models import chat_model
from backedge.agent.settings import AgentSettings
from backedge.agent.showcase import SHOWCASE
from backedge.errors import BackedgeError
from support import openai_server
from support.cli import backedge
from support.openai_server import HANG, Broken, HttpError, OpenAIServer

RESET = "What is the factory reset procedure?"
ORANGE = "Why is the light orange when I try to connect?"
KEY = "very-secret-key-123"
MASK = "<masked: OPENAI_API_KEY>"
YES, NO = '{"grounded": true, "reason": "It does."}', '{"grounded": false}'


@pytest.fixture
def server(monkeypatch):
    """Replies by role, which a test may change."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    roles = {llm.GRADE_PROMPT: "grade", llm.REWRITE_PROMPT: "rewrite", llm.ANSWER_PROMPT: "answer"}
    with OpenAIServer(lambda request: server.says[roles[request["messages"][0]["content"]]]) as server:
        server.says = {"grade": YES, "rewrite": '{"query": "amber"}', "answer": "Hold the button [1]."}
        server.flags = ["--model", "local", "--base-url", server.url]
        yield server


@pytest.fixture
def agent(server, open_thread):
    return lambda **settings: open_thread(**{"model": "local", "base_url": server.url, "review": False} | settings)


def test_the_model_writes_the_answer_from_documents_given_as_data(server, agent):
    state = agent().ask(RESET)
    assert state["answer"] == "Hold the button [1].\n\n[1] manual.md › Factory reset procedure"
    assert (state["sources"], "fallbacks" in state) == (["manual.md"], False)
    ((system, user),) = [request["messages"] for request in server.requests]
    assert system["content"] == llm.ANSWER_PROMPT
    assert [each["text"] for each in json.loads(user["content"])["passages"]] == [doc["text"] for doc in state["docs"]]


@pytest.mark.parametrize(
    ("answer", "cited"),
    [("A [1-3].", "123"), ("A [3, 1].", "13"), ("Use `keys[9]` [2].", "2")],
)
def test_forms_of_citation(server, agent, answer, cited):
    server.says["answer"] = answer
    assert "".join(line[1] for line in agent().ask("sensor")["answer"].split("\n\n")[1].splitlines()) == cited


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("Yes [1][4].", "cited [4], which is not"), ("Yes.", "cited no passage"), ("x" * 9000, "would not end")],
)
def test_an_answer_that_the_evidence_does_not_back_gives_way_to_quotes(server, agent, answer, cause):
    server.says["answer"] = answer
    state = agent().ask(RESET)
    assert state["answer"].startswith("Quoting the documents")
    assert cause in state["fallbacks"][0]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>Is it [7]?</think>Hold it [1].", "Hold it [1]."),
        ("Is it [7]? " * 1000 + "</think>\n\nHold it [1].", "Hold it [1]."),
        ("Type `</think>` [1].", "Type `</think>` [1]."),
    ],
    ids=["both tags", "only the closing tag", "a tag that is quoted"],
)
def test_reasoning_stays_out_of_the_answer(server, agent, reply, answer):
    server.says["answer"] = reply
    assert agent().ask(RESET)["answer"] == f"{answer}\n\n[1] manual.md › Factory reset procedure"


def test_a_reply_that_the_token_limit_cut_off_is_not_accepted(server, agent, monkeypatch):
    completion = openai_server._completion
    monkeypatch.setattr(openai_server, "_completion", lambda *args: completion(*args).replace('"stop"', '"length"'))
    server.says["answer"] = "Hold the button [1], but never"
    state = agent().ask(RESET)
    assert state["answer"].startswith("Quoting the documents")
    assert "cut off by its token limit" in state["fallbacks"][0]


def test_the_model_may_find_no_answer(server, agent):
    server.says["answer"] = "NO ANSWER."
    state = agent().ask(RESET)
    assert (state["status"], state["sources"]) == ("abstained", [])


def test_the_models_grade_decides_the_route(server, agent):
    server.says["grade"] = f"```json\n{NO}\n```"
    assert agent(llm_grade=True).ask(RESET)["status"] == "abstained"


def test_a_rewrite_cannot_pass_by_forgetting_the_question(agent):
    state = agent(llm_rewrite=True).ask("What is the capital of France?")
    assert (state["query"], state["status"], state["grade"]["missing"]) == ("amber", "abstained", ["capital", "france"])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Sure!", "malformed"),
        ('{"grounded": "maybe", "query": 1}', "malformed"),
        ("", "empty reply"),
        (HANG, "timed out"),
        (HttpError(429), "rate limit"),
        (HttpError(401), "refused the key"),
        (HttpError(500), "Something went wrong"),
        (Broken('{"gro'), "gave up"),
    ],
)
def test_a_failing_model_falls_back_and_says_so(server, agent, monkeypatch, reply, cause):
    if reply is HANG:
        monkeypatch.setenv("BACKEDGE_MODEL_TIMEOUT", "0.1")
    server.says |= {"grade": reply, "rewrite": reply}
    thread = agent(llm_grade=True, llm_rewrite=True, review=True)
    state = thread.ask(ORANGE)
    assert (state["sources"][0], state["attempt"]) == ("faq.md", 2)
    assert [each.split(":")[0] for each in state["fallbacks"] if cause in each] == ["grade", "rewrite", "grade"]
    assert sum("fell back" in line for line in state["trace"]) == 3
    assert cause in dict(SHOWCASE.review(thread.interrupt.value).facts)["Fell back"]
    assert SHOWCASE.outcome(thread.answer("veto")).label == "vetoed · model fell back"


def test_the_next_question_starts_with_no_fallbacks(server, agent):
    thread = agent(llm_grade=True)
    server.says["grade"] = ""
    assert thread.ask(RESET)["fallbacks"]
    server.says["grade"] = YES
    assert thread.ask(RESET)["fallbacks"] == []


def test_ask_prints_a_streamed_answer_once(server):
    printed = backedge("ask", RESET, "--llm-grade", *server.flags).stdout
    assert printed == "Hold the button [1].\n\n[1] manual.md › Factory reset procedure\n\nSources: manual.md\n"


def test_a_key_that_the_server_echoes_is_never_stored_or_shown(server, home):
    server.says |= {"grade": HttpError(400, f"Bad key {KEY}"), "answer": Broken("Hold the", f"Bad key {KEY}")}
    done = backedge("ask", RESET, "--llm-grade", *server.flags)
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert done.stdout.startswith("Hold the\n\n(The text above was a draft.")
    assert f"Bad key {MASK}" in done.stderr
    assert f"Bad key {MASK}".encode() in stored
    assert KEY.encode() not in stored + (done.stdout + done.stderr).encode()


def test_an_example_that_fails_on_an_error_with_the_key_in_it_does_not_show_or_store_it(server, home):
    server.reply = lambda _: HttpError(401, f"Bad key {KEY}")
    done = backedge("trace", "example:team", *server.flags, status=1)
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert f"Bad key {MASK}" in done.stdout + done.stderr
    assert KEY.encode() not in stored + (done.stdout + done.stderr).encode()


def test_a_missing_key_or_package_names_the_fix(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setitem(sys.modules, "langchain_ollama", None)
    for name, fix in [("openai:x", "Set OPENAI_API_KEY"), ("ollama:x", r"\[ollama\]"), ("x", "PROVIDER:NAME")]:
        with pytest.raises(BackedgeError, match=fix):
            chat_model(name)


@pytest.mark.parametrize("url", ["http://me:hunter2@localhost/v1", "http://localhost/v1?key=hunter2", "hunter2:80"])
def test_an_address_with_credentials_is_refused_without_repeating_them(url):
    with pytest.raises(BackedgeError, match="--base-url") as raised:
        AgentSettings.parse({"model": "local", "base_url": url})
    assert "hunter2" not in str(raised.value)


def test_a_flag_that_needs_another_says_so():
    with pytest.raises(BackedgeError, match="--llm-grade needs --model"):
        AgentSettings.parse({"llm_grade": True})


def test_spread_counts_verdicts_and_leaves_failures_out(server):
    replies = iter([YES, NO, YES, "?", YES])
    server.reply = lambda _: next(replies)
    graders = json.loads(CliRunner().invoke(spread, [RESET, "--runs=5", "--json", *server.flags]).stdout)["graders"]
    counts = {name: [row[key] for key in ("grounded", "weak", "failed", "agreement")] for name, row in graders.items()}
    assert counts == {"deterministic": [5, 0, 0, 1], "llm": [3, 1, 1, 0.75]}
    assert all(request == server.requests[0] for request in server.requests)


def test_the_arms_agree_even_when_the_model_does_not_agree_with_itself(server):
    replies = itertools.cycle([YES, NO, ""])
    server.reply = lambda _: next(replies)
    card = json.loads(CliRunner().invoke(evaluate, ["--json", "--llm-grade", *server.flags]).stdout)
    assert card["loop_equals_graph"]
    assert card["fallbacks"] > 0
