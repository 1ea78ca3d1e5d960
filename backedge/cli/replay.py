"""`backedge replay`."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import Any

import click

from backedge.base.paths import scratch_home
from backedge.cli.compare import pairs_text
from backedge.cli.completion import files, thread_names, threads_or_files
from backedge.cli.export import check_out, keep_secrets_option, write_out
from backedge.cli.filters import check_option
from backedge.cli.options import (
    check_settings,
    config_option,
    context_option,
    db_option,
    limit_option,
    mode_option,
    python_option,
    runnable_config,
    settings_option,
)
from backedge.cli.output import json_option, pass_on, say, say_json, tell
from backedge.errors import BackedgeError
from backedge.model import ThreadQuery
from backedge.replays.recorded import DamagedError
from backedge.replays.recordings import open_recording, policy_for
from backedge.replays.results import Replayed, listed, totals
from backedge.service.comparing import compare_replay, scorer
from backedge.service.confining import confining_processes
from backedge.service.opening import run_session
from backedge.service.replaying import replay_command, replay_graph
from backedge.service.shapes import replay_json
from backedge.service.survey_shapes import pairs_json
from backedge.sources.address import names_a_file, open_database
from backedge.sources.base import all_threads

_COMMAND = "backedge.command"
_STDERR = 2
_BISECT_SKIP, _BISECT_ABORT = 125, 255


class _TakesACommand(click.Command):
    """Click drops `--`, which is all that tells a command from a target."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            args, ctx.meta[_COMMAND] = args[: args.index("--")], args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)


@click.command(cls=_TakesACommand)
@click.argument("recording", shell_complete=threads_or_files)
@click.argument("target", required=False, metavar="(TARGET | -- COMMAND...)", shell_complete=files)
@click.option("--live", is_flag=True, help="Let a call that has no recorded answer go out, and compare the answers.")
@click.option("--rerun", multiple=True, metavar="NAME", help="Make this tool's or node's calls again. Once for each.")
@click.option(
    "--allow-port",
    "open_ports",
    multiple=True,
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Let connections to this port through, as to the program's own database. Once for each.",
)
@click.option(
    "--allow-write",
    "writable",
    multiple=True,
    metavar="PATH",
    shell_complete=files,
    help="Let writes to this file or folder, or connections to this Unix socket, through. Once for each.",
)
@click.option(
    "--thread", "thread_id", metavar="THREAD", shell_complete=thread_names, help="Replay only this thread of the file."
)
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Write the new threads to this new file.")
@keep_secrets_option
@check_option
@db_option
@config_option
@context_option
@limit_option
@python_option
@mode_option
@settings_option
@json_option
def replay(
    recording: str,
    target: str | None,
    live: bool,
    rerun: tuple[str, ...],
    open_ports: tuple[int, ...],
    writable: tuple[str, ...],
    thread_id: str | None,
    out: Path | None,
    keep_secrets: bool,
    check: str | None,
    db: str | None,
    as_json: bool,
    **of_target: Any,
) -> None:
    """Run a recording again for free, and say where the code now differs.

    RECORDING is a THREAD, or a file from `export` or `record --out`. It exits with 1 if a run diverges,
    and with 3 if none does but one could not be compared whole.
    """
    command = click.get_current_context().meta.get(_COMMAND)
    if bool(command) == bool(target):
        raise click.UsageError("Give either a TARGET, such as app.py:graph, or `--` and a command.")
    if command and (given := [name for name, value in of_target.items() if value is not None]):
        raise click.UsageError(f"--{given[0].replace('_', '-')} is for a TARGET. A command sets up its own graph.")
    check_settings(target or "", of_target["settings"])
    if check and not live:
        raise click.UsageError("--check scores the answers of a replay that is --live.")
    check_out(out, keep_secrets=keep_secrets)
    with (
        _for_bisect(),
        scorer(check, of_target["python"]) as score,
        open_recording(recording, db, thread_id) as recorded,
        scratch_home(),
        closing(open_database(None)) as source,
        confining_processes(
            policy_for(recorded, live=live, rerun=rerun, open_ports=open_ports), writable, tell
        ) as confined,
    ):
        is_whole = thread_id is None and db is None and names_a_file(recording)
        if command:
            stdout = _STDERR if as_json else None
            results = replay_command(
                recorded, command, confined, tell, is_whole=is_whole, stdout=stdout, keeps_secrets=keep_secrets
            )
        else:
            config = runnable_config(of_target.pop("config") or {}, of_target.pop("recursion_limit"))
            session = run_session(
                target or "",
                config=config,
                variables=confined.variables(recorded),
                sandbox=confined.sandbox,
                **of_target,
            )
            results = replay_graph(recorded, session, confined.policy, pass_on)
        replayed = _say_results(results, as_json)
        if out:
            write_out(source, [each.id for each in all_threads(source, ThreadQuery())], out, keep_secrets=keep_secrets)
        if live:
            compared = compare_replay(recorded, source, score, is_whole=is_whole)
            say_json(*pairs_json(compared)) if as_json else say(f"\n{pairs_text(compared)}")
    verdicts = {each.result for each in replayed}
    if "diverged" in verdicts:
        sys.exit(1)
    if "incomplete" in verdicts:
        sys.exit(_BISECT_SKIP if _is_bisecting() else 3)


def _say_results(results: Iterable[Replayed], as_json: bool) -> list[Replayed]:
    """Says each as it comes, and returns them without their states."""
    coming, kept = tee(replace(each, state={}) for each in results)
    if as_json:
        for each in coming:
            say_json(replay_json(each))
        return [*kept]
    for text in listed(coming):
        say(text)
    say(totals(replayed := [*kept]))
    return replayed


@contextmanager
def _for_bisect() -> Iterator[None]:
    """`git bisect run` would take the status of bad input for a bad commit."""
    try:
        yield
    except BackedgeError as error:
        if not _is_bisecting():
            raise
        tell(str(error))
        sys.exit(_BISECT_ABORT if isinstance(error, DamagedError) else _BISECT_SKIP)


def _is_bisecting() -> bool:
    """Says whether git has started this process in the middle of a bisection."""
    if "GIT_EXEC_PATH" not in os.environ:
        return False
    return not subprocess.run(["git", "bisect", "log"], capture_output=True, check=False).returncode
