"""What `threads`, `report` and `compare` share: the options that choose threads."""

import functools
from collections.abc import Callable
from typing import Any, get_args

import click

from backedge.cli.ages import Ago
from backedge.cli.completion import files
from backedge.cli.options import Decorator
from backedge.index.filters import ThreadFilter, split_entry
from backedge.model import Status, ThreadQuery


def _codes(_ctx: click.Context, _param: click.Parameter, codes: tuple[str, ...]) -> tuple[str, ...]:
    if codes:
        from backedge.findings.rules import checked_codes  # A plain listing must not wait for the rules.

        checked_codes(codes)
    return codes


def _entries(_ctx: click.Context, _param: click.Parameter, entries: tuple[str, ...]) -> tuple[str, ...]:
    for entry in entries:
        split_entry(entry)
    return entries


def _each(flag: str, name: str, metavar: str, text: str, **more: Any) -> Decorator:
    return click.option(flag, name, multiple=True, metavar=metavar, help=text, **more)


_OPTIONS = [
    click.argument("db", required=False, shell_complete=files),
    click.option("--db", "named_db", hidden=True),  # As the other commands spell it.
    click.option("--status", type=click.Choice(get_args(Status)), help="Only these; `paused` waits for a person."),
    click.option(
        "--id", "text", default="", metavar="TEXT", help="Only those whose id, or the program's own, holds this text."
    ),
    click.option("--newer-than", type=Ago(), help="Only those that have moved within this time, such as 12h."),
    click.option("--older-than", type=Ago(), help="Only those that have not, such as 30d."),
    _each("--grep", "grep", "TEXT", "Only those that hold this text anywhere, in any case."),
    _each("--tool", "tools", "NAME", "Only those that called this tool."),
    _each("--node", "nodes", "NAME", "Only those that ran this node."),
    _each("--finding", "findings", "CODE", "Only those with this finding.", callback=_codes),
    click.option("--errors", is_flag=True, help="Only those in which a node or a tool gave an error."),
    _each("--tag", "tags", "TAG", "Only those with this tag."),
    _each("--meta", "meta", "KEY=VALUE", "Only those with this in their metadata."),
]

bad_option = _each(
    "--bad", "bad", "KEY=VALUE", "Threads with this in their metadata are the bad ones.", callback=_entries
)
check_option = click.option(
    "--check",
    metavar="FILE:FUNCTION",
    shell_complete=files,
    help="Your function, which is given each run and says whether it is right.",
)


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds a database and the filters. The command gets `db` and `chosen`."""

    @functools.wraps(command)
    def with_filter(db: str | None, named_db: str | None, **params: Any) -> None:
        if db is not None and named_db is not None:
            raise click.UsageError("Name one database.")
        listed = ThreadQuery(*map(params.pop, ("text", "status", "newer_than", "older_than")))
        wanted = {name: params.pop(name) for name in ("grep", "tools", "nodes", "findings", "errors", "tags", "meta")}
        command(db=db if named_db is None else named_db, chosen=ThreadFilter(listed, **wanted), **params)

    decorated: Callable[..., None] = with_filter
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
