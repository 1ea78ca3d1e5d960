"""`show` tells a thread's story on one page, and gives a step or a call whole."""

import json
import re
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

from backedge.examples.scripted import ScriptedModel, call
from support.agents import ANSWER, asking, foreman
from support.cli import backedge, json_lines, refusal


class State(TypedDict, total=False):
    text: str
    laps: int


def show(*options):
    return backedge("show", *options).stdout


def pages(*options):
    first = show(*options)
    count = int(re.search(r"Page 1 of (\d+)\. --page 2 has more\.\n$", first)[1])
    return [first, *(show(*options, "--page", number) for number in range(2, count + 1))]


def one_node(node):
    return StateGraph(State).add_node(node).add_edge(START, node.__name__)


@tool
def fetch(page: int) -> str:
    """Fetch one page."""
    return "Error: the shelf is locked" if page == 37 else f"page {page} " + "words " * 50


def reader(count):
    def script(messages):
        done = len(messages) // 2
        return [call("fetch", page=done)] if done < count else "All read."

    return create_agent(ScriptedModel(script=script), [fetch])


def test_the_story_has_the_input_the_answer_the_cost_and_numbered_calls(record):
    record(foreman(), asking("How many?"))
    page = show("--price", "scripted=1000,1000")
    assert "· finished\n1 turn · " in page
    assert re.search(r"10 calls · .* tokens · \$\d", page)
    assert "input: How many?\nanswer:\n  ## Planks" in page
    assert re.search(
        r"#\d+ delegate → counter \(oak\) → oak has 3 planks.*\n.*\n +#\d+ count\(.*oak.*\) → 3 planks", page
    )
    assert sorted(map(int, re.findall(r"#(\d+) ", page))) == [*range(1, 11)]
    (story,) = json_lines("show")
    assert (story["input"], story["answer"], story["status"]) == ("How many?", ANSWER, "finished")


def test_numbers_stay_as_the_thread_grows(record):
    record(foreman(), asking("How many?"))
    before = [show("--call", 5), show("--step", 4)]
    record(foreman(), asking("say more"))
    assert [show("--call", 5), show("--step", 4)] == before
    assert "input: How many?\nlast input: say more\nanswer: more" in show()


def test_a_file_needs_no_thread_and_another_programs_database_is_read(run_unwatched):
    _, file = run_unwatched(foreman(), asking("How many?"))
    assert show(file) == show("t", "--db", file)
    assert "calls are inferred" in show(file)
    assert "counter (oak) → oak has 3 planks" in show(file)
    assert "Only the reply is stored" in show(file, "--call", 1)


def test_a_long_run_keeps_its_ends_and_its_trouble_and_says_how_to_get_the_rest(record):
    record(reader(80), asking("Read it all."))
    page = show()
    assert 6_000 < len(page) <= 8_000
    assert all(
        each in page for each in ("user: Read it all.", "page 0 ", "the shelf is locked", "#161 model: All read.")
    )
    assert re.search(r"… \d+ rows, steps \d+ to \d+, calls \d+ to 75\n", page)
    assert len(show("--json")) <= 8_000
    whole = pages("--all")
    assert max(map(len, whole)) <= 25_000
    assert re.findall(r"#(\d+) ", "".join(whole)) == [*map(str, range(1, 162))]


def test_a_graph_with_no_messages_has_its_steps_and_its_findings(record):
    def count(state):
        return {"laps": state["laps"] + 1, "txet": "lost"}

    record(
        one_node(count).add_conditional_edges("count", lambda s: "count" if s["laps"] < 2 else END).compile(),
        {"laps": 0},
    )
    page = show()
    assert "   1  count: laps = 1\n   1  ! " in page
    assert "   2  count: laps = 2\n" in page
    assert re.search(r"! \S+ · count · step 1 · \S*test_show.py:\d+\n.*txet.*\n(.*\n)*  fix: ", page)


def test_a_failure_has_its_line_and_its_variables(record):
    record(foreman(), asking("fail"))
    page = show()
    step = re.search(r"✗ tools/tools failed after step (\d+)", page)[1]
    for text in (page, show("--step", step), show("--step", int(step) + 1), show("--call", 3)):
        assert re.search(r'> \d+ +return f"{SHELVES\[wood\]} planks"\n +wood = "ash"', text)
    failure = json_lines("show")[0]["failure"]
    assert (failure["error"], failure["frames"][-1]["locals"]) == ("KeyError: 'ash'", {"wood": '"ash"'})
    assert json_lines("show", "--step", step)[0]["failures"]


def test_a_routers_failure_is_the_routers(record):
    def draft(state):
        return {"text": "maybe"}

    record(one_node(draft).add_conditional_edges("draft", lambda state: state["text"], {"yes": END}).compile(), {})
    assert "✗ the router of draft failed" in show()
    assert 'returned "maybe". Its path map has "yes".' in show()
    assert "the router of draft raised KeyError" in backedge("history", "last").stdout


@pytest.mark.parametrize("filler", ["word ", "\x1b[2J\n", "語😀"])
def test_huge_and_hostile_values_fit_the_page(record, filler):
    huge = filler * 20_000

    def echo(state):
        return {"text": huge + "end", **{f"{huge[:200]}{index}": 1 for index in range(30)}}

    def fail(state):
        first = second = third = [state] * 50
        raise ValueError(huge, len([first, second, third]))

    record(one_node(echo).add_node(fail).add_edge("echo", "fail").compile(), {"text": huge})
    for options in ((), ("--json",)):
        assert len(page := show(*options)) <= 8_000
        assert "ValueError" in page
        assert "\x1b" not in page
    assert max(map(len, pages("--step", 1))) <= 25_000
    first = json_lines("show", "--step", 1)[0]
    parts = [show("--step", 1, "--json", "--page", number) for number in range(1, first["pages"] + 1)]
    assert max(map(len, parts)) <= 25_000
    assert json.loads("".join(json.loads(each)["part"] for each in parts))["values"]["text"] == huge + "end"


def test_a_step_is_whole_with_its_log_its_writes_and_its_source(record):
    def write(state):
        print("writing")
        return {"text": "long " * 1000 + "end"}

    record(one_node(write).compile(), {})
    page = show("--step", 1)
    assert all(each in page for each in ("[stdout] writing", "long " * 1000 + "end", "def write(state):"))


def test_a_prompt_is_given_whole_or_as_its_change(record):
    @dynamic_prompt
    def rules(request):
        return "Be brief.\n" * 5 + f"You have read {len(request.messages)} messages."

    script = lambda messages: "Done." if messages[2:] else [call("fetch", page=1)]  # noqa: E731
    record(create_agent(ScriptedModel(script=script), [fetch], middleware=[rules]), asking("Read one."))
    whole, change = show("--call", 3), show("--call", 3, "--diff")
    assert "[2] human: Read one." in whole
    assert "Fetch one page." in whole
    assert "Read one." not in change
    assert change.count("Be brief.") == 1
    assert re.search(r"- +You have read 1 messages.\n +\+ +You have read 3 messages.", change)
    assert [each["role"] for each in json_lines("show", "--call", 3, "--diff")[0]["request"]["added"]][1:] == [
        "ai",
        "tool",
    ]


def test_questions_appear_with_their_answers(run_either):
    def form(state):
        return {"text": interrupt("Name?") + interrupt({"ask": "Age?"}) + interrupt("Town?")}

    graph = StateGraph(State).add_node("desk", one_node(form).compile()).add_edge(START, "desk").compile()
    db = run_either(graph, {}, Command(resume="Ann"), Command(resume="41"))
    first = "Name?" if not db else "(an earlier question, which LangGraph does not keep)"
    page = show(*db)
    assert "desk/form waits for an answer to: Town?" in page
    asked = re.findall(r"\? form asked: (.*)", page)
    assert (len(asked), asked[0], asked[2]) == (3, f"{first} » answered: Ann", "Town? » not answered")
    assert re.findall(r"and was answered (.*)", backedge("history", "last", *db).stdout) == ['"Ann"', '"41"']


def test_a_question_from_a_task_has_its_answer_and_an_entrypoint_its_result(run_either):
    @task
    def size():
        return interrupt("Size?")

    @entrypoint()
    def order(item):
        return f"{item} in {size().result()}"

    db = run_either(order, "a shirt", Command(resume="XL"))
    assert "answer: a shirt in XL" in show(*db)
    assert re.findall(r"\? order asked: (.*)", show(*db)) == ["Size? » answered: XL"]
    answered = [{"node": "order", "question": "Size?", "answer": "XL"}]
    assert [each.get("answered") for each in json_lines("history", "last", *db)] == [None, answered]
    assert json_lines("why", "XL", *db)[0]["name"] == "answer"


def test_history_names_parallel_subagents_and_keeps_each_ones_steps_together(run_either):
    db = run_either(foreman(), asking("How many?"))
    lines = backedge("history", "last", *db).stdout.splitlines()
    nested = [
        line.split(" · ")[:2]
        for line in map(str.strip, lines)
        if line.startswith(("── ", "step ")) and "counter" in line
    ]
    steps = [
        [f"step {n}", f"counter/{node}"] for n, node in enumerate(["input", "START", "model", "tools", "model"], -1)
    ]
    assert sorted([nested[:6], nested[6:]]) == [[["── counter", wood], *steps] for wood in ("elm", "oak")]


def test_a_secret_that_only_a_late_step_gives_away_is_masked_in_the_early_ones(run_unwatched):
    def note(state):
        return {"text": "door 55 opens with Xk29fPq7Lm"}

    def log_in(state):
        return {"text": {"password": "Xk29fPq7Lm"}}

    db = run_unwatched(one_node(note).add_node(log_in).add_edge("note", "log_in").compile(), {})
    for page in (show(*db), show(*db, "--step", 1), backedge("why", 55, *db).stdout):
        assert "opens with <masked: password>" in page


def test_what_cannot_be_shown_is_refused_with_its_reason(record):
    assert "no thread yet" in refusal("show")
    record(foreman(), asking("say hi"))
    assert "has calls 1 to 1" in refusal("show", "--call", 0)
    assert "has steps -1 to " in refusal("show", "--step", 99)
    assert "has 1 page" in refusal("show", "--call", 1, "--page", 2)
    assert "its node's first" in refusal("show", "--call", 1, "--diff")
    assert "one of --step" in refusal("show", "--call", 1, "--step", 1)
    assert "bug.db is no file, and no thread" in refusal("show", "bug.db")
