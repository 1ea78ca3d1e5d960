"""Runs graphs for their findings: through Backedge, and as another program would."""

import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.errors import GraphRecursionError, InvalidUpdateError
from langgraph.graph import START, StateGraph

import backedge
from backedge.findings.scan import Scan
from backedge.history.thread import History
from backedge.sources.address import open_database
from support.running import running
from support.warm import python_command
from support.watching import watching


class Model(BaseChatModel):
    """Its reply is `reply(messages)`."""

    reply: Any

    @property
    def _llm_type(self):
        return "test"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        said = self.reply(messages)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(said) if isinstance(said, str) else said)])


class ToolUser(Model):
    """A model whose requests hold its tools, as a provider's do."""

    def bind_tools(self, tools, **options):
        return self.bind(tools=[*map(convert_to_openai_tool, tools)], **options)


def scripted(*replies, kind=Model):
    """A model that gives these replies in turn."""
    waiting = iter(replies)
    return kind(reply=lambda _: next(waiting))


def calling(*names, metadata=None, **args):
    calls = [{"name": name, "args": args, "id": f"call_{uuid4().hex[:8]}"} for name in names]
    return AIMessage("", tool_calls=calls, response_metadata=metadata or {})


def question(text="Where is order 7?"):
    return {"messages": [("user", text)]}


def line(state, **nodes):
    """A builder whose nodes run one after another."""
    return StateGraph(state).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


def parallel(state, **nodes):
    """A builder whose nodes all run at once."""
    builder = StateGraph(state)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


def gives(**update):
    return lambda state: update


def found(graph, graph_input=None, status="finished", **options):
    run = backedge.trace(graph, graph_input or {}, **options)
    assert run.status == status, run.error
    return run.findings


def only(code, graph, graph_input=None, status="finished", **options):
    findings = found(graph, graph_input, status, **options)
    assert codes(findings) == [code], findings
    return findings[0]


def codes(findings):
    return [each.code for each in findings]


def over_turns(graph, *inputs):
    """The findings of a thread that is given each input in turn."""
    with running(graph, thread_id=uuid4().hex) as rig:
        for graph_input in inputs:
            rig.start(graph_input)
        return stored_findings(rig.history)


def stored_findings(history):
    return [finding for _, findings in Scan(history).read() for finding in findings]


def watched(program):
    """Runs a program under the probe. Returns the findings of its threads, by the program's own id for each."""
    findings = defaultdict(list)
    with watching(*python_command(program)) as command:
        for thread_id in dict.fromkeys(run.thread_id for run in command.finish().runs):
            history = History.open(command.source, thread_id)
            findings[history.launch.program_thread_id] += stored_findings(history)
    return dict(findings)


def foreign(graph, path, *inputs, **options):
    """The findings in a database that plain LangGraph wrote, which has no notes."""
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        compiled = graph.compile() if isinstance(graph, StateGraph) else graph
        compiled = compiled.copy({"checkpointer": SqliteSaver(connection)})
        for graph_input in inputs or [{}]:
            with suppress(InvalidUpdateError, GraphRecursionError):
                compiled.invoke(graph_input, {"configurable": {"thread_id": "t"}, "recursion_limit": 30}, **options)
    with closing(open_database(str(path))) as source:
        return stored_findings(History.open(source, "t"))
