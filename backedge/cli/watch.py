"""`backedge exec` and `backedge record`: any command, watched as it is."""

import signal
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import click

from backedge.cli.as_text import finding_text
from backedge.cli.export import check_out, keep_secrets_option, write_out
from backedge.cli.findings import ignore_option
from backedge.cli.options import pace_option, price_option
from backedge.cli.output import say
from backedge.cli.screens import show
from backedge.debugger.code import Notice
from backedge.debugger.debugger import Debugger
from backedge.drivers.watch import WatchDriver, why_no_runs
from backedge.findings.scan import Scan
from backedge.history.prices import Prices
from backedge.history.thread import History
from backedge.model.conventions import id_at
from backedge.model.runs import RunState
from backedge.session import Session
from backedge.sources.address import open_database, prepare
from backedge.sources.base import Source
from backedge.text import one_line, plural

_LISTED_THREADS = 10
_OWN_OPTIONS_FIRST = {"allow_interspersed_args": False}
"""Whatever follows the command's name is the command's, with or without `--`."""

_command_argument = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")


@click.command("exec", context_settings=_OWN_OPTIONS_FIRST)
@click.option("--hold", is_flag=True, help="Hold each run before its first node.")
@pace_option
@price_option
@_command_argument
def execute(command: tuple[str, ...], hold: bool, pace: float | None, prices: Prices) -> None:
    """Debug every graph run that a command makes, full screen.

    For example: backedge exec -- python app.py
    """
    db = prepare(None)
    driver = WatchDriver(command, db, hold=hold)
    show(Session(open_database(db), driver, command=command), prices, pace=pace)


@click.command(context_settings=_OWN_OPTIONS_FIRST)
@click.option("--strict", is_flag=True, help="Exit with 1, where the command exits with 0, if there is any finding.")
@ignore_option
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Also write the threads to this new file.")
@keep_secrets_option
@_command_argument
def record(
    command: tuple[str, ...], strict: bool, ignore: Collection[str], out: Path | None, keep_secrets: bool
) -> None:
    """Record every graph run that a command makes, and report findings.

    The command keeps its input, output and exit status. A summary follows on stderr.
    """
    check_out(out, keep_secrets=keep_secrets)
    db, since = prepare(None), id_at(datetime.now(UTC))
    driver = WatchDriver(command, db, inherit=True)
    with closing(open_database(db)) as source, closing(Debugger(driver)) as debugger:
        status = wait_for_exit(debugger, driver)
        threads = _stored_threads(source, debugger.runs.values())
        say(f"backedge: {_headline(debugger, len(threads))}", err=True)
        found = _report_threads(source, threads, since, ignore) if threads else 0
        if out:
            write_out(source, list(threads), out, keep_secrets=keep_secrets)
    sys.exit(status or int(strict and found > 0))


def wait_for_exit(debugger: Debugger, driver: WatchDriver) -> int:
    """Notices wait for the end, so that they do not land in the middle of the command's output."""
    notices: dict[str, None] = {}
    with _passing_signals(driver):
        debugger.start()
        while debugger.exit_status is None:
            notices |= {each.text: None for each in debugger.poll(None) if isinstance(each, Notice)}
    for text in notices:
        say(f"backedge: {text}", err=True)
    return debugger.exit_status


@contextmanager
def _passing_signals(driver: WatchDriver) -> Iterator[None]:
    """The terminal sends Ctrl+C to the command itself, which decides what comes of it."""
    handlers = {
        signal.SIGINT: lambda *_: None,
        signal.SIGTERM: lambda number, _: driver.signal(number),
        signal.SIGHUP: lambda number, _: driver.signal(number),
    }
    # A signal that is ignored, as under `nohup`, stays so for the command.
    previous = {n: signal.signal(n, handle) for n, handle in handlers.items() if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _stored_threads(source: Source, runs: Collection[RunState]) -> dict[str, RunState]:
    """Returns each thread's last run. The command may itself have pruned a thread."""
    last = {run.thread_id: run for run in runs}
    return {thread_id: run for thread_id, run in last.items() if source.launches(thread_id)}


def _headline(debugger: Debugger, threads: int) -> str:
    if not debugger.runs:
        return why_no_runs(len(debugger.processes))
    endings = Counter(run.ending.status for run in debugger.runs.values() if run.ending)
    outcomes = ", ".join(f"{count:,} {status}" for status, count in endings.most_common())
    return f"recorded {plural(len(debugger.runs), 'run')} on {plural(threads, 'thread')}: {outcomes}."


def _report_threads(source: Source, threads: dict[str, RunState], since: str, ignore: Collection[str]) -> int:
    """Returns the number of findings. A thread's steps from before the id `since` are an earlier command's."""
    total = unlisted = 0
    for index, (thread_id, run) in enumerate(threads.items()):
        history = History.open(source, thread_id)
        scan = Scan(history, ignore, last=sum(each >= since for each in history.timeline.outlines))
        findings = [finding for _, found in scan.read() for finding in found]
        total += len(findings)
        if findings or index < _LISTED_THREADS:
            say(_thread_line(run), err=True)
        else:
            unlisted += 1
        for finding in findings:
            say(finding_text(finding), err=True)
    if unlisted:
        say(f"  and {plural(unlisted, 'more thread')} with no finding", err=True)
    say(
        f"{plural(total, 'finding')}. `backedge open` shows these threads, and `backedge history THREAD` prints one.",
        err=True,
    )
    return total


def _thread_line(run: RunState) -> str:
    assert run.origin is not None
    own_id = "" if run.origin.thread_id is None else f" (thread {one_line(run.origin.thread_id, 40)})"
    failure = run.ending and run.ending.failure
    outcome = f"failed: {one_line(failure.message, 100)}" if failure else run.ending and run.ending.status
    return f"  {run.thread_id}  {one_line(run.origin.graph, 40)}{own_id}  {outcome}"
