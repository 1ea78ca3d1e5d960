"""`backedge attach`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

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
    thread_option,
    write_option,
)
from backedge.cli.screens import show
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import ABSENT
from backedge.model.protocol import Program
from backedge.session import Session

if TYPE_CHECKING:
    from backedge.sources.server.source import ServerSource


@click.command(context_settings={"allow_extra_args": True})  # Click would quote them, and one may be a token.
@click.argument("url")
@click.option("--assistant", metavar="NAME", help="An assistant's name or id, or its graph's.")
@click.option("--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="Send this with each request.")
@thread_option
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
    show(session, {}, thread_id=thread_id, graph_input=graph_input if starts else ABSENT, pace=pace)


def attach_session(
    url: str,
    assistant: str | None = None,
    thread_id: str | None = None,
    *,
    starts: bool = False,
    config: Mapping[str, Any] | None = None,
    context: Any = None,
    headers: Sequence[str] = (),
    stream: bool = False,
    write: bool = False,
) -> Session:
    """Opens a server, and refuses bad input before a screen opens. With `starts`, a run is to begin at once."""
    from backedge.drivers.server.driver import ServerDriver
    from backedge.sources.server.source import open_server

    source = open_server(url, headers)
    try:
        target = _target(source, assistant, thread_id, starts=starts)
    except BackedgeError:
        source.close()
        raise
    program = Program(target, source.label, config=config or {}, context=context, stream=stream, write=write)
    return Session(source, ServerDriver(source, program), program)


def _target(source: "ServerSource", assistant: str | None, thread_id: str | None, *, starts: bool) -> str:
    from backedge.sources.server.source import check_thread_id

    if thread_id is not None:
        check_thread_id(thread_id)
        History.open(source, thread_id, may_be_new=starts)
        if assistant is None and (owner := source.owner(thread_id)):
            return owner.assistant.target
    return source.assistants.choose(assistant)[0].target if assistant is not None or starts else source.label
