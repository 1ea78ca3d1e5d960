"""Runs graphs for their findings: through Backedge, and as another program would."""

import sqlite3
from contextlib import closing, suppress

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.errors import GraphRecursionError, InvalidUpdateError
from langgraph.graph import START, StateGraph

import backedge
from backedge.findings.scan import Scan
from backedge.history.thread import History
from backedge.sources.address import open_database


def line(state, **nodes):
    """A builder whose nodes run one after another."""
    return StateGraph(state).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


def gives(**update):
    return lambda state: update


def found(graph, graph_input=None, status="finished", **options):
    run = backedge.trace(graph, graph_input or {}, **options)
    assert run.status == status, run.error
    return run.findings


def only(code, graph, graph_input=None, status="finished", **options):
    findings = found(graph, graph_input, status, **options)
    assert [each.code for each in findings] == [code], findings
    return findings[0]


def stored_findings(history):
    return [finding for _, findings in Scan(history).read() for finding in findings]


def foreign(builder, path, *inputs, **options):
    """The findings in a database that plain LangGraph wrote, which has no notes."""
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        graph = builder.compile(checkpointer=SqliteSaver(connection))
        for graph_input in inputs or [{}]:
            with suppress(InvalidUpdateError, GraphRecursionError):
                graph.invoke(graph_input, {"configurable": {"thread_id": "t"}, "recursion_limit": 30}, **options)
    with closing(open_database(str(path))) as source:
        return stored_findings(History.open(source, "t"))
