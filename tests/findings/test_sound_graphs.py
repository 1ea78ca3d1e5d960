"""No false alarms: on everything that ships, and on what people commonly build."""

import itertools
import operator
from pkgutil import resolve_name
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as mw
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, trim_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.types import Send
from typing_extensions import TypedDict

import backedge
from backedge.project.catalogue import CATALOGUE
from support import graphs
from support.findings import ToolUser, calling, foreign, found, line, stored_findings
from support.running import running


class Searcher(BaseChatModel):
    """Makes two calls at once, `laps` times, and then answers."""

    laps: int = 3
    made: int = 0
    _llm_type = "searcher"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[*map(convert_to_openai_tool, tools)], **options)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.made += 1
        args = {"query": f"a@example.com, page {self.made}"}
        calls = [{"name": "search", "args": args, "id": f"{self.made}-{n}"} for n in range(2)]
        message = AIMessage("", tool_calls=calls) if self.made % (self.laps + 1) else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=message)])


@tool
def search(query: str) -> str:
    """Search."""
    return "A result for b@example.com. " * 20


def question():
    return {"messages": [("user", "Find c@example.com")]}


def selector():
    """It fails to make its call at every other try, and is asked again."""
    replies = itertools.cycle([lambda: "Use search.", lambda: calling("ToolSelectionResponse", tools=["search"])])
    return ToolUser(reply=lambda _: next(replies)())


EDIT = {"type": "edit", "edited_action": {"name": "search", "args": {"query": "other"}}}
MIDDLEWARE = {
    "none": list,
    "approval": lambda: [mw.HumanInTheLoopMiddleware({"search": True})],
    "summary": lambda: [
        mw.SummarizationMiddleware(
            FakeListChatModel(responses=["Brief."]), trigger=("messages", 5), keep=("messages", 3)
        )
    ],
    "limits": lambda: [mw.ModelCallLimitMiddleware(run_limit=2), mw.ToolCallLimitMiddleware(run_limit=3)],
    "redaction": lambda: [mw.PIIMiddleware("email", apply_to_tool_results=True, apply_to_output=True)],
    "editing": lambda: [mw.ContextEditingMiddleware(edits=[mw.ClearToolUsesEdit(trigger=10, keep=1)])],
    "selection": lambda: [mw.LLMToolSelectorMiddleware(model=selector())],
    "fallback": lambda: [mw.ModelFallbackMiddleware(Searcher()), mw.ToolErrorMiddleware(lambda *_: "Failed.")],
    "others": lambda: [mw.TodoListMiddleware(), mw.ToolRetryMiddleware(), mw.ModelRetryMiddleware()],
}


@pytest.mark.parametrize("kind", MIDDLEWARE)
def test_an_agent_with_middleware(kind):
    agent = create_agent(Searcher(), [search], system_prompt="Be brief.", middleware=MIDDLEWARE[kind]())
    answers = [{"decisions": [{"type": "approve"}, other]} for other in ({"type": "approve"}, {"type": "reject"}, EDIT)]
    assert found(agent, question(), resume=answers) == []


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_older_prebuilt_agent(version):
    def hook(state):
        return {"llm_input_messages": state["messages"][:1]}

    assert found(create_react_agent(Searcher(), [search], pre_model_hook=hook, version=version), question()) == []


def team():
    agents = {name: create_agent(Searcher(laps=1), [search], name=name) for name in ("first", "second")}
    return line(MessagesState, **agents)


def test_subgraphs_that_share_messages(tmp_path):
    assert found(team(), question()) == foreign(team(), tmp_path / "db", question(), question()) == []


def test_map_reduce(tmp_path):
    class Jokes(TypedDict):
        subjects: list[str]
        jokes: Annotated[list, operator.add]
        total: Annotated[int, operator.add]

    builder = StateGraph(Jokes).add_node("tell", lambda state: {"jokes": ["Ha."], "total": 1})
    builder.add_conditional_edges(
        START, lambda state: [Send("tell", {**state, "one": each}) for each in state["subjects"]]
    )
    builder.add_node("pick", lambda state: {"subjects": []}).add_edge("tell", "pick")
    given = {"subjects": list("abcdefgh")}
    assert found(builder, given) == foreign(builder, tmp_path / "db", given, given) == []


@pytest.mark.parametrize("window", [4, 1_000])
def test_a_long_chat(window):
    def trim(state):
        kept = trim_messages(state["messages"], max_tokens=window, token_counter=len, start_on="human")
        return {"messages": [RemoveMessage(id=each.id) for each in state["messages"][: -len(kept)]]}

    builder = line(MessagesState, trim=trim, chat=lambda _: {"messages": [AIMessage("Words. " * 1_000)]})
    with running(builder.add_edge("chat", END)) as rig:
        for _ in range(35):
            rig.start({"messages": [HumanMessage("Go on.")]})
        assert stored_findings(rig.history) == []


@pytest.mark.parametrize("make", [graphs.loop, graphs.diamond, graphs.sends, graphs.commands, graphs.channels])
def test_the_graphs_that_other_tests_use(make):
    assert found(make(), {"n": 0} if make in (graphs.loop, graphs.commands) else {}) == []


@pytest.mark.parametrize("name", [name for name in CATALOGUE if name != "mistakes"])
def test_every_sample_of_every_sound_example(name):
    showcase = resolve_name(CATALOGUE[name])
    settings = showcase.with_defaults({})
    for sample in showcase.samples(settings):
        answers = []
        while len(answers) < 6:
            run = backedge.trace(resolve_name(showcase.factory)(settings), sample.input, resume=answers)
            assert run.findings == [], sample.title
            if run.status != "paused" or (answer := approval(showcase, run.interrupts[-1].value)) is None:
                break
            answers.append(answer)
        assert run.steps


def approval(showcase, asked):
    if review := showcase.review(asked):
        return review.choices[0].answer("")
    if isinstance(asked, dict) and "action_requests" in asked:
        return {"decisions": [{"type": "approve"} for _ in asked["action_requests"]]}
    return None
