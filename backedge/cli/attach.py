"""`backedge attach`."""

from typing import Any

import click

from backedge.cli.options import (
    config_option,
    context_option,
    input_option,
    limit_option,
    pace_option,
    runnable_config,
    stream_option,
    take_thread_id,
    write_option,
)
from backedge.cli.screens import show
from backedge.model import ABSENT
from backedge.service.opening import attach_session


@click.command(context_settings={"allow_extra_args": True})  # Click would quote them, and one may be a token.
@click.argument("url")
@click.option("--assistant", metavar="NAME", help="An assistant's name or id, or its graph's.")
@click.option("--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="Send this with each request.")
@click.option("--thread", "thread_id", metavar="THREAD", help="The thread to open or, with --input, to run on.")
@write_option
@input_option
@config_option
@context_option
@limit_option
@pace_option
@stream_option
def attach(
    url: str,
    assistant: str | None,
    headers: tuple[str, ...],
    thread_id: str | None,
    write: bool,
    graph_input: Any,
    config: dict[str, Any] | None,
    context: Any,
    recursion_limit: int | None,
    pace: float | None,
    stream: bool,
) -> None:
    """Debug the graphs of a LangGraph Agent Server, full screen.

    The key, if the server needs one, comes from LANGGRAPH_API_KEY. LANGSMITH_API_KEY and LANGCHAIN_API_KEY go only
    to LangChain's own hosts, over HTTPS.
    BACKEDGE_HEADERS holds headers too, one a line, and keeps them off the command line.
    """
    if click.get_current_context().args:
        raise click.UsageError("`attach` takes one URL. Put quotes round a header or an input that has a space.")
    config = runnable_config(config or {}, recursion_limit)
    thread_id = take_thread_id(config, thread_id)
    starts = graph_input is not None
    session = attach_session(
        url,
        assistant,
        thread_id,
        starts=starts,
        config=config,
        context=context,
        headers=headers,
        stream=stream,
        write=write,
    )
    show(session, {}, graph_input=graph_input if starts else ABSENT, pace=pace)
