"""The commands that open the full screen."""

import os
import signal
import sys
from typing import Any

import click

from backedge.base.progress import progress_to
from backedge.cli.completion import files, thread_names
from backedge.cli.filters import bad_option
from backedge.cli.options import pace_option, price_option, run_options, stream_option
from backedge.errors import BackedgeError
from backedge.findings.config import project_ignores
from backedge.history.prices import Prices
from backedge.model import ABSENT
from backedge.service.opening import read_session
from backedge.service.session import Session


@click.command()
@run_options
@stream_option
@pace_option
def run(session: Session, graph_input: Any, prices: Prices, pace: float | None) -> None:
    """Debug any graph, full screen.

    TARGET is file.py:name, package.module:name, langgraph.json[:name], a folder that holds one, or example:NAME.
    """
    show(session, prices, graph_input=graph_input, pace=pace)


@click.command("open")
@click.argument("db", required=False, shell_complete=files)
@click.option("--thread", metavar="THREAD", shell_complete=thread_names, help="The thread to open.")
@bad_option
@price_option
def open_database(db: str | None, thread: str | None, bad: tuple[str, ...], prices: Prices) -> None:
    """Read a checkpoint database, full screen, without the graph's code. With no DB, it is Backedge's own store."""
    show(read_session(db, thread), prices, bad=bad)


@progress_to(None)  # The screen shows its own.
def show(
    session: Session, prices: Prices, *, graph_input: Any = ABSENT, pace: float | None = None, bad: tuple[str, ...] = ()
) -> None:
    """Opens the screen on a session, and exits with its status."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        session.close()
        raise BackedgeError(
            "The full screen needs a terminal. Without one, use `trace`, `record`, `ask`, `threads` or `history`."
        )
    project_ignores()  # A config that cannot be read is a plain error, before the screen opens.
    from backedge.tui.app import run as run_app
    from backedge.tui.opening import Opening

    try:
        sys.exit(
            run_app(session, opening=Opening(session.thread_id, input=graph_input, delay=pace, bad=bad), prices=prices)
        )
    finally:
        # When the terminal is gone, as after a dropped SSH connection, Textual's input thread spins and never ends.
        if not os.isatty(0):
            os._exit(128 + signal.SIGHUP)
