"""`backedge exec` and `backedge record`: any command, watched as it is."""

import sys
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import click

from backedge.base.text import one_line, plural
from backedge.cli.completion import files
from backedge.cli.export import check_out, keep_secrets_option, write_out
from backedge.cli.findings import ignore_option
from backedge.cli.options import pace_option, price_option
from backedge.cli.output import say, tell
from backedge.cli.screens import show
from backedge.cli.survey_text import problem_lines
from backedge.history.prices import Prices
from backedge.history.thread import History
from backedge.history.wording import cut_text
from backedge.index.report import Report
from backedge.model.conventions import id_at
from backedge.model.protocol import Began, Encrypted, Ended, Missed, Unanswerable
from backedge.service.surveys import report_recorded
from backedge.service.watching import run_to_exit, watch_session, why_nothing_ran
from backedge.sources.address import scratch_store

UNCHECKED = 3
"""The exit status where nothing was found wrong, but not everything was seen."""
_LISTED_THREADS = 3
_WHERE_TO_LOOK = " `backedge open` shows these threads, and `backedge show THREAD` prints one."
_OWN_OPTIONS_FIRST = {"allow_interspersed_args": False}
"""Whatever follows the command's name is the command's, with or without `--`."""

_command_argument = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...", shell_complete=files)


@click.command("exec", context_settings=_OWN_OPTIONS_FIRST)
@click.option("--hold", is_flag=True, help="Hold each run before its first node.")
@pace_option
@price_option
@_command_argument
def execute(command: tuple[str, ...], hold: bool, pace: float | None, prices: Prices) -> None:
    """Debug every graph run that a command makes, full screen."""
    show(watch_session(command, hold=hold), prices, pace=pace)


@click.command(context_settings=_OWN_OPTIONS_FIRST)
@click.option(
    "--strict",
    is_flag=True,
    help="Where the command exits with 0: exit with 1 on any finding, or with 3 if runs went unrecorded.",
)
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
    since = id_at(datetime.now(UTC))
    with ExitStack() as resources:
        db = resources.enter_context(scratch_store()) if keep_secrets else None
        session = resources.enter_context(closing(watch_session(command, db, inherit=True, keeps_secrets=keep_secrets)))
        source, tally = session.source, _Tally()
        status = run_to_exit(session, tell, tally.add)
        threads = [each for each in tally.thread_ids() if source.launches(each)]  # It may have pruned a thread.
        tell(tally.headline(len(threads)) or why_nothing_ran(session))
        for thread_id in tally.worth_naming(threads):
            say(_thread_line(History.open(source, thread_id)), err=True)
        found = _say_problems(report_recorded(source, threads, since, ignore))
        if threads:
            say(f"{plural(found, 'finding')}.{'' if keep_secrets or tally.has_encrypted else _WHERE_TO_LOOK}", err=True)
        if out:
            write_out(source, threads, out, keep_secrets=keep_secrets)
    if strict and not (status or found or tally.is_whole):
        tell("--strict does not pass what was not recorded.")
        sys.exit(UNCHECKED)
    sys.exit(status or int(strict and found > 0))


class _Tally:
    """Counts a command's runs as they end, and keeps little of each: a server may make millions."""

    def __init__(self) -> None:
        self._outcomes: Counter[str] = Counter()
        self._thread_ids = bytearray()
        self._running: dict[str, str] = {}
        self._cut: set[str] = set()
        self._told: set[str] = set()
        self._has_gaps = self.has_encrypted = False

    @property
    def is_whole(self) -> bool:
        return bool(self._outcomes) and not self._has_gaps

    def add(self, event: object) -> None:
        match event:
            case Began(thread_id):
                self._thread_ids += f"{thread_id}\0".encode()
                self._running[event.run_id] = thread_id
            case Ended(ending):
                self._outcomes["cut" if ending.is_cut else ending.status] += 1
                thread_id = self._running.pop(event.run_id, "")
                if ending.cut:
                    self._has_gaps = True
                    self._cut.add(thread_id)
            case Encrypted():
                self.has_encrypted = True
            case Unanswerable(text) if text not in self._told:  # Each of a command's processes may say the same.
                self._told.add(text)
                tell(text)
            case Missed():
                self._has_gaps = True

    def thread_ids(self) -> list[str]:
        return [*dict.fromkeys(self._thread_ids.decode().split("\0")[:-1])]

    def worth_naming(self, threads: Sequence[str]) -> Sequence[str]:
        """Returns all of a few threads, and of many only those whose recording has a gap."""
        return threads if len(threads) <= _LISTED_THREADS else [each for each in threads if each in self._cut]

    def headline(self, threads: int) -> str:
        if not self._outcomes:
            return "recorded nothing." if self._has_gaps else ""
        outcomes = ", ".join(f"{count:,} {status}" for status, count in self._outcomes.most_common())
        return f"recorded {plural(self._outcomes.total(), 'run')} on {plural(threads, 'thread')}: {outcomes}."


def _say_problems(report: Report) -> int:
    """Returns the number of findings."""
    for line in problem_lines(report):
        say(line, err=True)
    return sum(group.count for group in report.problems if group.example.kind == "finding")


def _thread_line(history: History) -> str:
    launch, head = history.launch, history.timeline.head
    ending = history.ending(head) if head else None
    own_id = f" (thread {one_line(launch.program_thread_id, 40)})" if launch and launch.program_thread_id else ""
    outcome = "cut" if ending and ending.is_cut else ending.status if ending else "unfinished"
    cut = f"\n    {cut_text(head.entry, ending.cut)}" if head and ending and ending.cut else ""
    return f"  {history.thread_id}  {one_line(launch.graph.name, 40) if launch else ''}{own_id}  {outcome}{cut}"
