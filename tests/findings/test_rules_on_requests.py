"""The rules about what a model was sent and what it replied, each beside its nearest legitimate pattern."""

import time
from typing import Annotated

import pytest
from langchain.agents import AgentState, create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.tools import tool
from langgraph.func import entrypoint
from langgraph.graph import END, MessagesState
from langgraph.prebuilt import InjectedState
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

from support.findings import ToolUser, calling, codes, foreign, found, gives, line, only, over_turns, question, scripted


class Chat(MessagesState, total=False):
    result: object
    calls: int


class Search(BaseModel):
    words: str


@tool
def disk_free(mount: str):
    """Give the free space of a mount."""
    return "12 GB"


def model_of(*replies):
    return scripted(*replies, kind=ToolUser)


def answering(model):
    return lambda state: {"messages": [model.invoke(state["messages"])]}


class TestMissingToolCall:
    def planner(self, *replies):
        model = model_of(*replies).with_structured_output(Search)
        return lambda state: {"result": (search := model.invoke("tides")) and search.words}

    def test_is_linked_to_the_none_that_fails_in_a_later_node(self):
        inner = line(Chat, plan=self.planner("Try tides.")).compile()
        builder = line(Chat, inner=inner, idle=gives(), search=lambda state: {"result": state["result"].split()})
        finding = only("missing-tool-call", builder, status="failed")
        assert (finding.namespace, finding.node) == (("inner",), "plan")
        assert "required to call Search" in finding.message
        assert "search then failed on a None" in finding.message

    def test_in_a_run_that_succeeds(self):
        assert "None" not in only("missing-tool-call", line(Chat, plan=self.planner("Try tides."))).message

    def test_in_one_of_several_parallel_tasks(self):
        builder = line(Chat, begin=gives()).add_node("plan", lambda state: plan(state) and None)
        plan = self.planner("Try tides.", calling("Search", words="moons"))
        builder.add_conditional_edges("begin", lambda _: [Send("plan", {}), Send("plan", {})])
        only("missing-tool-call", builder, config={"max_concurrency": 1})

    @pytest.mark.parametrize("retry", ["node", "policy", "loop", "fallback"])
    def test_not_after_a_retry_that_made_it(self, retry):
        plan = self.planner("Try tides.", calling("Search", words="tides"))
        policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=AttributeError)
        builders = {
            "node": line(Chat, plan=lambda state: plan(state)["result"] or plan(state)),
            "policy": line(Chat, begin=gives()).add_edge("begin", "plan"),
            "loop": line(Chat, plan=plan).add_conditional_edges(
                "plan", lambda state: END if state["result"] else "plan"
            ),
            "fallback": line(Chat, plan=plan, again=plan),
        }
        builders["policy"].add_node(
            "plan", lambda state: {"result": plan(state)["result"].upper()}, retry_policy=policy
        )
        assert found(builders[retry]) == []

    def test_in_one_item_of_a_batch(self):
        made = calling("Search", words="x")
        model = model_of(made, "Try moons.", made).with_structured_output(Search)
        only("missing-tool-call", line(Chat, plan=lambda _: [*map(model.invoke, ["tides", "moons", "winds"])] and None))

    @pytest.mark.parametrize("second", ['{"words": "tides"}', calling("Search", words="tides")])
    def test_not_after_asking_again_in_other_words(self, second):
        model = model_of("Try tides.", second)

        def plan(state):
            model.with_structured_output(Search).invoke("Plan a search for tides.")
            model.invoke("As JSON: tides")

        assert found(line(Chat, plan=plan)) == []

    def test_not_a_tool_that_the_provider_ran(self):
        searched = {"type": "server_tool_call", "id": "1", "name": "web_search", "args": {}}
        model = model_of(AIMessage([searched, {"type": "text", "text": "At noon."}])).bind(tool_choice="required")
        assert found(line(Chat, answer=answering(model)), question()) == []

    def test_not_where_the_model_may_choose(self):
        model = model_of("No need.").bind_tools([disk_free], tool_choice="auto")
        assert found(line(Chat, answer=answering(model)), question()) == []


class TestToolCallAsText:
    CALL = '{"name": "disk_free", "arguments": {"mount": "data"}}'

    @pytest.mark.parametrize(
        "text",
        [
            f"Let me look. {CALL}",
            f"```json\n[{CALL}]\n```",
            f"<tool_call>\n{CALL}\n</tool_call>",
            '{"tool_calls": [{"function": {"name": "disk_free", "arguments": "{\\"mount\\": \\"data\\"}"}}]}',
            '<function=disk_free>{"mount": "data"}</function>',
            '<invoke name="disk_free">\n<parameter name="mount">data</parameter>\n</invoke>',
            '[TOOL_CALLS]disk_free[ARGS]{"mount": "data"}',
            'Thought: I should look.\nAction: disk_free\nAction Input: {"mount": "data"}',
            '```tool_code\ndisk_free(mount="data")\n```',
            '[disk_free(mount="data")]',
            f"<tool_call>{CALL}</tool_call>\nI will tell you once I know.",
        ],
    )
    def test_in_each_spelling(self, text):
        assert "disk_free" in only("tool-call-as-text", create_agent(model_of(text), [disk_free]), question()).message

    @pytest.mark.parametrize(
        "text",
        [
            "I can check with disk_free (it takes a mount)",
            'To check it yourself, run `disk_free(mount="data")`',
            f"A call looks like this:\n{CALL}\nShall I make it?",
            '{"source": "disk_free", "result": {"free": "12 GB"}}',
            '{"name": "another_tool", "arguments": {"mount": "data"}}',
            "{" * 5_000 + "disk_free}",
            'In your own script, write:\n\n```python\ndisk_free(mount="data")\n```',
            f"Some models write `<tool_call>{CALL}</tool_call>`, which a server parses.",
        ],
        ids=range(8),
    )
    def test_not_prose_about_a_tool(self, text):
        assert found(create_agent(model_of(text), [disk_free]), question()) == []

    @pytest.mark.parametrize(
        "run",
        [lambda _: disk_free.invoke({"mount": "data"}) and None, gives(result=12), gives(messages=[("user", "12 GB")])],
    )
    def test_not_where_a_node_parses_and_runs_it(self, run):
        answer = answering(model_of(self.CALL).bind_tools([disk_free]))
        assert found(line(Chat, answer=answer, run=run), question()) == []


class TestEmptyReply:
    @pytest.mark.parametrize("content", ["", " \n", [], [{"type": "thinking", "thinking": "All is said."}]])
    def test_at_the_end_of_a_run(self, content):
        builder = line(Chat, answer=answering(model_of(AIMessage(content))), count=gives(calls=1))
        assert only("empty-reply", builder, question()).node == "answer"

    @pytest.mark.parametrize(
        "write", [lambda reply: {"messages": [reply], "result": "answer"}, lambda reply: {"result": reply.content}]
    )
    def test_beside_its_senders_name_or_as_a_text(self, write):
        only("empty-reply", line(Chat, answer=lambda _: write(model_of("").invoke("Well?"))), question())

    def test_from_an_entrypoint(self):
        only("empty-reply", entrypoint()(lambda _: model_of("").invoke("Well?").content), question())

    def test_not_a_critic_with_nothing_to_say(self):
        model = model_of("At nine.", "")
        builder = line(Chat, answer=answering(model), critic=lambda _: {"result": model.invoke("Faults?").content})
        assert found(builder, question()) == []

    def test_not_where_a_tool_wrote_the_answer(self):
        @tool
        def submit(runtime: ToolRuntime):
            """Hands the report in."""
            done = ToolMessage("ok", tool_call_id=runtime.tool_call_id)
            return Command(update={"clip": "The tide is high at six.", "messages": [done]})

        assert found(create_agent(model_of(calling("submit"), ""), [submit], state_schema=Job), question()) == []

    def test_in_another_programs_database(self, tmp_path):
        builder = line(Chat, answer=answering(model_of("")))
        assert codes(foreign(builder, tmp_path / "db", question())) == ["empty-reply"]

    @pytest.mark.parametrize("then", [gives(messages=[AIMessage("Here.")]), gives(result={"total": 3})])
    def test_not_in_the_middle(self, then):
        inner = line(Chat, answer=answering(model_of(""))).compile()
        assert found(line(Chat, inner=inner, then=then), question()) == []

    @pytest.mark.parametrize(
        "reply",
        [
            AIMessage([{"type": "image", "url": "a.png"}]),
            AIMessage("", additional_kwargs={"audio": {"id": "1"}}),
            calling("disk_free", mount="data"),
        ],
    )
    def test_not_a_reply_that_holds_something_else(self, reply):
        assert found(line(Chat, answer=answering(model_of(reply))), question()) == []

    def test_not_a_structured_response(self):
        assert found(create_agent(model_of(calling("Search", words="tides")), response_format=Search), question()) == []


class TestReplyAsHuman:
    @pytest.mark.parametrize(
        "write", [lambda text: {"messages": [text]}, lambda text: Command(update={"messages": text.strip()})]
    )
    def test_bare_text(self, write):
        model = model_of("At nine.\n")
        only("reply-as-human", line(Chat, answer=lambda _: write(model.invoke("When?").content)), question())

    def test_from_a_subgraph_or_an_earlier_node(self):
        agent = create_agent(model_of("At nine."))
        builder = line(
            Chat,
            ask=lambda state: {"result": agent.invoke(state)["messages"][-1].content},
            tell=lambda state: {"messages": [state["result"]]},
        )
        assert only("reply-as-human", builder, question()).node == "tell"

    @pytest.mark.parametrize("wrap", [HumanMessage, lambda text: ("user", text), lambda _: "Try again."])
    def test_not_a_critic(self, wrap):
        model = model_of("Too long.")
        assert found(line(Chat, critic=lambda _: {"messages": [wrap(model.invoke("?").content)]}), question()) == []

    def test_not_a_person_who_agrees(self):
        builder = line(Chat, answer=answering(model_of("yes")), ask=lambda _: {"messages": [interrupt("Agree?")]})
        assert found(builder, question(), resume=["yes"]) == []


class TestMessagesAsText:
    def describing(self, slot, *after, picture=True):
        chain = ChatPromptTemplate([("system", "Describe it."), slot]) | model_of("A cat.")
        blocks = [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": "a.png"}}]
        given = {"messages": [HumanMessage(blocks if picture else blocks[:1]), *after]}
        return found(line(Chat, describe=lambda state: {"messages": [chain.invoke(state)]}), given)

    @pytest.mark.parametrize("slot", [("user", "{messages}"), ("system", "So far:\n{messages}\nGo on.")])
    def test_a_template_that_loses_an_image(self, slot):
        assert codes(self.describing(slot)) == ["messages-as-text"]

    @pytest.mark.parametrize("spell", [lambda said: f"Describe {said[-1]}", lambda said: f"Of {said[-1].content}", str])
    def test_in_an_f_string_of_a_node_or_an_entrypoint(self, spell):
        def describe(state):
            model_of("A cat.").invoke(spell(state["messages"]))

        given = {"messages": [HumanMessage([{"type": "image_url", "image_url": {"url": "a.png"}}])]}
        only("messages-as-text", line(Chat, describe=describe), given)
        only("messages-as-text", entrypoint()(describe), given)

    def test_not_a_placeholder_or_plain_text_or_a_transcript_for_a_judge(self):
        assert self.describing(MessagesPlaceholder("messages")) == []
        assert self.describing(("user", "{messages}"), picture=False) == []
        assert self.describing(("user", "Grade this: {messages}"), AIMessage("A dog.")) == []


class Job(AgentState):
    clip: str


class Clip(TypedDict):
    clip: str
    messages: list


def untyped(state: dict):
    return state["clip"]


def typed(job: Clip):
    return job["clip"]


def injected(state: Annotated[dict, InjectedState]):
    return state["clip"]


def of_a_lamp(state: dict):
    return state["colour"]


def options(settings: dict):
    return settings["clip"]


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (untyped, {"state": {"clip": "a.mp4", "invented": 1}}, ["uninjected-state"]),
        (typed, {"job": {"clip": "a.mp4", "messages": []}}, ["uninjected-state"]),
        (injected, {}, []),
        (of_a_lamp, {"state": {"colour": "red"}}, []),
        (options, {"settings": {"clip": "a.mp4"}}, []),
    ],
)
def test_uninjected_state(function, arguments, expected):
    model = model_of(calling(function.__name__, **arguments), "Done.")
    agent = create_agent(model, [tool(function, description="Works.")], state_schema=Job)
    assert codes(found(agent, {**question(), "clip": "b.mp4"})) == expected


class TestCacheMiss:
    MARK = {"cache_control": {"type": "ephemeral"}}  # noqa: RUF012

    def turns(self, prompt, reads=(0, 0, 0)):
        def reply(read):
            details = {"cache_read": read, "cache_creation": 0, "ephemeral_5m_input_tokens": 2000}
            counts = {"input_tokens": 4000, "output_tokens": 1, "total_tokens": 4001, "input_token_details": details}
            return AIMessage("Done.", usage_metadata=counts)

        model = model_of(*map(reply, reads))
        inner = line(Chat, answer=lambda state: {"messages": [model.invoke(prompt(state["messages"]))]})
        return over_turns(line(Chat, inner=inner.compile()), *(question(f"Turn {n}") for n in range(len(reads))))

    def clocked(self, messages):
        return [SystemMessage([{"type": "text", "text": f"{'Be kind. ' * 50}It is {time.time()}.", **self.MARK}])]

    def test_shows_the_first_difference(self):
        (finding,) = self.turns(self.clocked, reads=(0, 0, 0, 0))
        assert finding.message.endswith("first differ in the system prompt.")
        assert all("Be kind. It is 1" in each for each in finding.evidence)

    def test_a_window_that_slides(self):
        (finding,) = self.turns(lambda messages: messages[-3:], reads=(0, 0, 0, 0))
        assert "message 1" in finding.message

    def test_not_a_change_after_the_cached_part(self):
        fixed = SystemMessage([{"type": "text", "text": "Be kind.", **self.MARK}])
        assert self.turns(lambda _: [fixed, HumanMessage(str(time.time()))]) == []
        assert self.turns(lambda _: [SystemMessage([*fixed.content, {"type": "text", "text": str(time.time())}])]) == []
        assert self.turns(self.clocked, reads=(0, 0, 2000, 0)) == []


class Basket(AgentState):
    basket: list


@tool
def add(item: str, runtime: ToolRuntime):
    """Put an item in the basket."""
    return Command(update={"basket": [item], "messages": [ToolMessage("added", tool_call_id=runtime.tool_call_id)]})


@tool
def pay(state: Annotated[dict, InjectedState]):
    """Pay for the basket."""
    return f"paid for {state.get('basket')}"


class TestLostSubgraphKey:
    def shop(self, parent=MessagesState, **options):
        model = model_of(calling("add", item="tea"), "Added.", calling("pay"), "Paid.")
        clerk = create_agent(model, [add, pay], state_schema=Basket, **options)
        return over_turns(line(parent, clerk=clerk), question("Add tea."), question("Pay."))

    def test_read_by_a_tool(self):
        (finding,) = self.shop()
        assert (finding.code, finding.node) == ("lost-subgraph-key", "clerk")
        assert finding.evidence == ('earlier, tools wrote ["tea"] in step 1',)

    def test_not_where_the_parent_or_the_subgraph_keeps_it(self):
        assert self.shop(Basket) == self.shop(checkpointer=True) == []

    @pytest.mark.parametrize(("first_turn", "expected"), [("fetch", ["lost-subgraph-key"]), ("fetch, answer", [])])
    def test_a_key_that_was_read_back_is_scratch(self, first_turn, expected):
        def answer(state):
            return {"messages": [AIMessage(f"From {state.get('result')}")]}

        def asks_for(node):
            return lambda state: node in state["messages"][-1].text

        worker = line(Chat, begin=gives()).add_node("fetch", gives(result="a page")).add_node(answer)
        worker.add_conditional_edges("begin", asks_for("fetch"), {True: "fetch", False: "answer"})
        worker.add_conditional_edges("fetch", asks_for("answer"), {True: "answer", False: END})
        builder = line(MessagesState, worker=worker.compile())
        assert codes(over_turns(builder, question(first_turn), question("answer"))) == expected

    @pytest.mark.parametrize(("loops", "expected"), [(False, ["lost-subgraph-key"]), (True, [])])
    def test_a_list_that_each_run_adds_to(self, loops, expected):
        def add(state):
            return {"result": [*state.get("result", []), state["messages"][-1].text]}

        worker = line(Chat, add=add).add_conditional_edges("add", lambda _: END, ["add", END] if loops else [END])
        builder = line(MessagesState, worker=worker.compile())
        assert codes(over_turns(builder, question("a"), question("b"))) == expected

    def test_not_a_counter_of_one_runs_laps(self):
        worker = line(Chat, count=lambda state: {"calls": state.get("calls", 0) + 1})
        assert over_turns(line(MessagesState, worker=worker.compile()), question("a"), question("b")) == []
