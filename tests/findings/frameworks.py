"""A program on the common agent frameworks: `python frameworks.py URL`. It runs in a project's own environment.

Each system prompt starts with the name of a script in test_frameworks.py. Each thread is named after its graph.
"""

import asyncio
import sys

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents import middleware as mw
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from langgraph_supervisor import create_supervisor
from langgraph_swarm import create_handoff_tool, create_swarm

MODEL = ChatOpenAI(model="local", base_url=sys.argv[1], api_key="unused")


def look_up(topic: str) -> str:
    """Look a topic up."""
    return f"Facts on {topic}."


def agent(name, script, *tools, **options):
    return create_agent(MODEL, [look_up, *tools], system_prompt=script, name=name, **options)


def supervisor(**options):
    workers = [agent("first", "worker"), agent("second", "worker")]
    return create_supervisor(workers, model=MODEL, prompt="supervisor", **options).compile()


def swarm():
    first = agent("first", "to-second", create_handoff_tool(agent_name="second"))
    second = agent("second", "to-first", create_handoff_tool(agent_name="first"))
    return create_swarm([first, second], default_active_agent="first").compile()


def deep(script, **options):
    helper = {"name": "helper", "description": "Helps.", "system_prompt": f"{script}-helper"}
    return create_deep_agent(MODEL, [look_up], system_prompt=script, subagents=[helper], **options)


def with_middleware():
    middleware = [
        mw.SummarizationMiddleware(MODEL, trigger=("messages", 5), keep=("messages", 3)),
        mw.HumanInTheLoopMiddleware({"look_up": True}),
        mw.ModelFallbackMiddleware(MODEL),
        mw.ModelCallLimitMiddleware(run_limit=9),
        mw.ToolRetryMiddleware(),
        mw.TodoListMiddleware(),
        mw.ToolCallLimitMiddleware(run_limit=9),
        mw.ContextEditingMiddleware(),
        mw.PIIMiddleware("email", apply_to_output=True),
    ]
    return agent("careful", "worker", middleware=middleware)


GRAPHS = {
    "supervisor": supervisor(),
    "supervisor-full": supervisor(output_mode="full_history"),
    "supervisor-quiet": supervisor(add_handoff_messages=False),
    "swarm": swarm(),
    "middleware": with_middleware(),
    "deep": deep("deep", interrupt_on={"edit_file": True}),
    "deep-async": deep("deep"),
    "deep-racing": deep("racing"),
    "deep-streamed": deep("deep"),
    "supervisor-streamed": supervisor(),
    "swarm-streamed": swarm(),
}


def converse(name, graph):
    config = {"configurable": {"thread_id": name}}

    def run(given):
        if name.endswith("streamed"):
            parts = [
                *graph.stream(given, config, stream_mode=["messages", "values"], subgraphs=name != "deep-streamed")
            ]
            return [each[-1] for each in parts if each[-2] == "values"][-1]
        return asyncio.run(graph.ainvoke(given, config)) if name.endswith("async") else graph.invoke(given, config)

    for text in ["Go."] if name.startswith("deep") else ["Go.", "Go."]:
        result = run({"messages": [("user", text)]})
        while "__interrupt__" in result:
            result = run(Command(resume={"decisions": [{"type": "approve"}]}))
        assert result["messages"][-1].text == "Done.", result["messages"][-1]


for name, graph in GRAPHS.items():
    converse(name, graph.copy({"checkpointer": InMemorySaver()}))
