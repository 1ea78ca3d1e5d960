"""`backedge attach`."""

from typing import Any

import click

from backedge.cli.options import Json, limit_option, pace_option, runnable_config, thread_option
from backedge.cli.screens import show
from backedge.model import ABSENT


@click.command()
@click.argument("url")
@click.option("--assistant", metavar="NAME", help="An assistant's name or id, or its graph's.")
@thread_option
@click.option("--input", "graph_input", type=Json(), help="The graph's input, or @file.")
@click.option("--config", type=Json(an_object=True), help="A RunnableConfig. Unknown keys go under `configurable`.")
@click.option("--context", type=Json(), help="The graph's runtime context.")
@limit_option
@pace_option
def attach(
    url: str,
    assistant: str | None,
    thread_id: str | None,
    graph_input: Any,
    config: dict[str, Any] | None,
    context: Any,
    recursion_limit: int | None,
    pace: float | None,
) -> None:
    """Debug the graphs of a LangGraph Agent Server, full screen.

    The key, if the server needs one, comes from LANGGRAPH_API_KEY, LANGSMITH_API_KEY or LANGCHAIN_API_KEY.
    """
    from backedge.drivers.server.session import attach_session

    config = runnable_config(config or {}, recursion_limit)
    if (configured_thread := config["configurable"].pop("thread_id", None)) is not None:
        thread_id = thread_id or str(configured_thread)
    starts = graph_input is not None
    session = attach_session(url, assistant, thread_id, starts=starts, config=config, context=context)
    show(session, {}, thread_id=thread_id, graph_input=graph_input if starts else ABSENT, pace=pace)
