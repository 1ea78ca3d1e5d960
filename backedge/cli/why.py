"""`backedge why`."""

import click

from backedge.cli.completion import threads_or_files
from backedge.cli.options import db_option
from backedge.cli.output import json_option, say, say_json, tell
from backedge.service import origins
from backedge.service.one_thread import open_thread
from backedge.service.shapes import hop_json
from backedge.story.hops import journey


@click.command(context_settings={"ignore_unknown_options": True})  # The text may be a negative number.
@click.argument("text")
@click.argument("thread", required=False, shell_complete=threads_or_files)
@click.option("--call", type=int, metavar="N", help="Follow it back from this call, not from where it last stands.")
@db_option
@json_option
def why(text: str, thread: str | None, call: int | None, db: str | None, as_json: bool) -> None:
    """Say where a text or a number entered a thread, and how it travelled.

    It follows text, not reasoning. THREAD may also be a recording's file. By default it is `last`.
    """
    with open_thread(thread, db) as opened:
        if opened.remark:
            tell(opened.remark)
        hops = origins.why(opened.history, text, call)
    say_json(*map(hop_json, hops)) if as_json else say(journey(text, hops))
