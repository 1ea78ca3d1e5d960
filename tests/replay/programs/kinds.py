"""Every kind of program that a replay must repeat. It prints what each gave, and logs each side effect to a file."""

import asyncio
import datetime
import json
import operator
import os
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, TypedDict

import anthropic
import httpx
import openai
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_anthropic import ChatAnthropic
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import InjectedState
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, Send, interrupt
from langgraph_supervisor import create_supervisor
from langgraph_swarm import create_handoff_tool, create_swarm
from pydantic import BaseModel

model, impatient = ChatOpenAI(model="gpt-test"), ChatOpenAI(model="gpt-test", max_retries=0)
claude = ChatAnthropic(model="claude-test")
sdk = openai.OpenAI()
KINDS = {}


class State(TypedDict, total=False):
    kind: str
    out: Annotated[list, operator.add]


class Answer(BaseModel):
    number: int


def effect(name):
    with Path(sys.argv[1]).open("a") as log:
        log.write(f"{name}\n")
    return os.urandom(4).hex()


def kind(function):
    KINDS[function.__name__] = function
    return function


def node(function=None, **options):
    """Makes a kind of the graph whose one node this is."""
    if function is None:
        return lambda function: node(function, **options)

    async def asynchronous(state):
        return {"out": [await function()]}

    def run():
        is_async = asyncio.iscoroutinefunction(function)
        builder = StateGraph(State).add_edge(START, "only")
        graph = builder.add_node(
            "only", asynchronous if is_async else lambda _: {"out": [function()]}, **options
        ).compile()
        given = {"kind": function.__name__}
        return (loop.run_until_complete(graph.ainvoke(given)) if is_async else graph.invoke(given))["out"]

    KINDS[function.__name__] = run
    return function


def agent_says(tools, *calls, chat=model, is_async=False, **options):
    agent = create_agent(chat, tools, **options)
    given = {"messages": [HumanMessage("\n".join(f"call {call}" for call in calls))]}
    state = loop.run_until_complete(agent.ainvoke(given)) if is_async else agent.invoke(given)
    return [message.text for message in state["messages"]]


@node
def sync_model():
    return model.invoke("Hello").text


@node
async def async_model():
    return (await model.ainvoke("Hello")).text


@node
def streamed():
    return [chunk.text for chunk in model.stream("Hello")]


@node
async def streamed_async():
    return [chunk.text async for chunk in model.astream("Hello")]


@node
def stream_left_early():
    return next(chunk.text for chunk in model.stream("Hello") if chunk.text)


@node
async def stream_left_early_async():
    async for chunk in model.astream("Hello"):
        return chunk.text
    return None


@node
def responses_api():
    chat = ChatOpenAI(model="gpt-test", use_responses_api=True)
    first = chat.invoke("Hello")
    return first.text, chat.invoke([HumanMessage("Hello"), first, HumanMessage("More")]).text


@node
def anthropic_model():
    return claude.invoke("Hello").text, "".join(chunk.text for chunk in claude.stream("Hello"))


@node
def bound_tools():
    return [each["args"] for each in model.bind_tools([look_up]).invoke('call look_up {"topic": "tides"}').tool_calls]


@node
def structured_output():
    both = model.with_structured_output(Answer, include_raw=True).invoke("Hello")
    return repr(both["parsed"]), repr(both["raw"].additional_kwargs["parsed"])


@node
def structured_output_streamed():
    return [repr(each) for each in model.with_structured_output(Answer).stream("Hello")]


@node
def structured_output_by_tool():
    return repr(model.with_structured_output(Answer, method="function_calling").invoke('call Answer {"number": 3}'))


@node
def image_in_prompt():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    return model.invoke([HumanMessage([{"type": "text", "text": "See"}, image])]).text


@node
def own_callbacks():
    return model.invoke("Hello", {"callbacks": []}).text


@node
def batch_of_equals():
    return [each.text for each in model.batch(["Hello"] * 6)]


@node
async def batch_of_equals_async():
    return [each.text for each in await model.abatch(["Hello"] * 6)]


@node
def raw_openai():
    messages = [{"role": "user", "content": "Hello"}]
    whole = sdk.chat.completions.create(model="gpt-test", messages=messages).choices[0].message.content
    chunks = sdk.chat.completions.create(model="gpt-test", messages=messages, stream=True)
    return whole, [each.choices[0].delta.content for each in chunks]


@node
async def raw_anthropic_async():
    messages = [{"role": "user", "content": "Hello"}]
    reply = await anthropic.AsyncAnthropic().messages.create(model="claude-test", max_tokens=9, messages=messages)
    return reply.content[0].text


@node
def plain_httpx():
    token = httpx.post(f"{os.environ['SERVER']}/oauth", data={"client_secret": os.environ["OPENAI_API_KEY"]}).json()
    headers = {"Authorization": f"Bearer {token['access_token']}"}
    return httpx.get(
        f"{os.environ['SERVER']}/data", params={"key": os.environ["OPENAI_API_KEY"]}, headers=headers
    ).json()


@node
def retriever():
    embeddings = OpenAIEmbeddings(check_embedding_ctx_length=False)

    class Retriever(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document(str(vector)) for vector in embeddings.embed_documents([query, "Moons"])]

    return [each.page_content for each in Retriever().invoke("Tides")]


@node
def own_pool():
    with ThreadPoolExecutor(4) as pool:
        return [*pool.map(lambda _: model.invoke("Hello").text, range(4)), pool.submit(look_up.invoke, "x").result()]


@node
def own_thread():
    said = []
    thread = threading.Thread(target=lambda: said.append(model.invoke("Hello").text))
    thread.start()
    thread.join()
    return said


@node
async def equal_jobs_in_threads():
    return await asyncio.gather(*(asyncio.to_thread(lambda: model.invoke("Hello").text) for _ in range(6)))


@node
def another_model_by_argument():
    return model.bind(model="gpt-other").invoke("Hello").text


@node
def redirect_and_cookie():
    with httpx.Client(follow_redirects=True) as client:
        return client.get(f"{os.environ['SERVER']}/moved").json(), list(client.cookies)


@node
def sdk_retries():
    messages = [{"role": "user", "content": "fail 500 once, in the SDK"}]
    raw = sdk.chat.completions.create(model="gpt-test", messages=messages).choices[0].message.content
    return raw, model.invoke("fail 500 once, in the model").text


@node(retry_policy=RetryPolicy(initial_interval=0, jitter=False, retry_on=openai.InternalServerError))
def node_retries():
    return model.invoke("Hello").text, impatient.invoke("fail 500 once, in the node").text


@node
def caught_400():
    try:
        return model.invoke("fail 400").text
    except openai.BadRequestError as error:
        return str(error), error.status_code, error.code, error.response.json(), error.request.method


@node
def fallback():
    return impatient.with_fallbacks([claude]).invoke("fail 500 once, before the fallback").text


@node
def refused_connection():
    try:
        return httpx.get("http://127.0.0.1:" + os.environ["CLOSED_PORT"]).text
    except httpx.ConnectError as error:
        return str(error)


@node
async def timed_out():
    try:
        return await asyncio.wait_for(model.ainvoke("hang"), 0.2)
    except TimeoutError:
        return "late"


@node
def dates_in_prompts():
    now = datetime.datetime.now()
    return model.invoke(f"It is {now.isoformat()}, or {now:%a %b %d, %Y}. Request {uuid.uuid4()}.").text


@tool
def look_up(topic: str) -> str:
    """Looks a topic up."""
    return f"{topic} {effect('look_up')}"


@kind
def agent():
    return agent_says([look_up], 'look_up {"topic": "tides"}', 'look_up {"topic": "tides"}')


@kind
def agent_on_anthropic_async():
    @tool
    async def fetch(topic: str) -> dict:
        """Fetches a topic."""
        return {"found": (topic, effect("fetch"))}

    return agent_says([fetch, look_up], 'fetch {"topic": "a"}', 'look_up {"topic": "b"}', chat=claude, is_async=True)


@kind
def tool_class_with_artifact():
    class Search(BaseTool):
        name: str = "search"
        description: str = "Searches."
        response_format: str = "content_and_artifact"

        def _run(self, topic: str):
            return effect("search"), [Document(topic, metadata={"on": datetime.date(2020, 1, 1)})]

    return agent_says([Search()], 'search {"topic": "a"}')


@kind
def tool_returns_own_class():
    @tool
    def count() -> Answer:
        """Counts."""
        return Answer(number=int(effect("count"), 16))

    return agent_says([count], "count {}")


@kind
def tool_raises():
    @tool
    def broken() -> str:
        """Fails."""
        raise ToolException(effect("broken"))

    broken.handle_tool_error = True
    return agent_says([broken], "broken {}")


@kind
def tool_calls_a_model_and_a_server():
    @tool
    def summarise() -> str:
        """Summarises."""
        return model.invoke(httpx.get(f"{os.environ['SERVER']}/page").text).text + effect("summarise")

    return agent_says([summarise], "summarise {}")


@kind
def tool_returns_command_with_its_state():
    @tool
    def hand_over(state: Annotated[dict, InjectedState], call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Hands over."""
        return Command(
            update={"messages": [*state["messages"], ToolMessage(effect("hand_over"), tool_call_id=call_id)]}
        )

    return agent_says([hand_over], "hand_over {}")


@kind
def tool_writes_to_the_custom_stream():
    @tool
    def report(runtime: ToolRuntime) -> str:
        """Reports."""
        runtime.stream_writer({"progress": effect("report")})
        return "done"

    return list(create_agent(model, [report]).stream({"messages": ["call report {}"]}, stream_mode="custom"))


@kind
def tool_uses_the_store():
    @tool
    def remember(runtime: ToolRuntime) -> str:
        """Remembers."""
        runtime.store.put(("notes",), "one", {"text": "kept"})
        return "remembered"

    store = InMemoryStore()
    return agent_says([remember], "remember {}", store=store), store.get(("notes",), "one").value


@kind
def tool_interrupts():
    @tool
    def confirm(what: str) -> str:
        """Asks a person."""
        return f"{what}: {interrupt(what)}"

    graph = create_agent(model, [confirm, look_up], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    graph.invoke({"messages": ['call confirm {"what": "send"}\ncall look_up {"topic": "a"}']}, config)
    return [each.text for each in graph.invoke(Command(resume="yes"), config)["messages"]]


@kind
def equal_subagents():
    helper = create_agent(model, [look_up], name="helper")

    @tool
    def delegate() -> str:
        """Delegates."""
        return helper.invoke({"messages": ['call look_up {"topic": "same"}']})["messages"][-1].text

    return agent_says([delegate], *["delegate {}"] * 3)


@kind
def deep_agent():
    helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help.", "tools": [look_up]}
    agent = create_deep_agent(model, [look_up], subagents=[helper], checkpointer=InMemorySaver())
    task = {"subagent_type": "helper", "description": 'call look_up {"topic": "deep"}'}
    for calls in (
        ['write_file {"file_path": "/notes.md", "content": "Tides"}', f"task {json.dumps(task)}"],
        ['read_file {"file_path": "/notes.md"}', 'ls {"path": "/"}', 'look_up {"topic": "a"}'],
        ['edit_file {"file_path": "/notes.md", "old_string": "Tides", "new_string": "Moons"}'],
    ):
        given = {"messages": ["\n".join(f"call {each}" for each in calls)]}
        state = agent.invoke(given, {"configurable": {"thread_id": "deep"}})
    return [each.text for each in state["messages"]], state["files"]["/notes.md"]["content"]


@kind
def supervisor():
    team = create_supervisor([create_agent(model, [look_up], name="clerk")], model=model).compile()
    return [each.text for each in team.invoke({"messages": ["call transfer_to_clerk {}"]})["messages"]]


@kind
def swarm():
    first = create_agent(model, [create_handoff_tool(agent_name="second")], name="first")
    agents = create_swarm([first, create_agent(model, [look_up], name="second")], default_active_agent="first")
    return [each.text for each in agents.compile().invoke({"messages": ["call transfer_to_second {}"]})["messages"]]


@kind
def equal_sends():
    builder = StateGraph(State).add_node("ask", lambda number: {"out": [(number, model.invoke("Hello").text)]})
    return (
        builder.add_conditional_edges(START, lambda _: [Send("ask", n) for n in range(6)]).compile().invoke({})["out"]
    )


@kind
def functional_tasks():
    @task
    def ask(number):
        return number, model.invoke("Hello").text

    @entrypoint()
    def workflow(count):
        return [each.result() for each in [ask(number) for number in range(count)]]

    return workflow.invoke(4)


@kind
def model_in_a_router():
    builder = (
        StateGraph(State).add_node("odd", lambda _: {"out": ["odd"]}).add_node("even", lambda _: {"out": ["even"]})
    )
    builder.add_conditional_edges(START, lambda _: ["even", "odd"][int(model.invoke("Hello").text.split()[1]) % 2])
    return builder.compile().invoke({"kind": "router"})["out"]


@kind
def switch_of_streaming():
    """It is recorded whole and replayed as a stream, and the reverse."""

    def says(streams):
        graph, given = create_agent(model, [look_up]), {"messages": [f'call look_up {{"topic": "{streams}"}}']}
        modes = ["values", "messages"] if streams == ("REPLAYING" in os.environ) else ["values"]
        *_, last = (chunk for mode, chunk in graph.stream(given, stream_mode=modes) if mode == "values")
        return [message.text for message in last["messages"]]

    return says(True), says(False)


if __name__ == "__main__":
    loop = asyncio.new_event_loop()
    print(json.dumps({name: KINDS[name]() for name in sys.argv[2:] or KINDS}))
