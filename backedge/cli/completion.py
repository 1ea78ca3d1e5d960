"""`backedge completion`, and what Tab offers for an argument."""

import re

import click
from click.shell_completion import CompletionItem, get_completion_class

from backedge.base.text import one_line
from backedge.errors import BackedgeError

_PLAIN_WORD = re.compile(r"\w[\w.@+/-]*")
"""A name that a shell takes as it stands. Bash puts a completion on the command line with no quotes."""


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands, options and thread names.

    Load it from your shell's start-up file: `eval "$(backedge completion bash)"`, the same with zsh, or
    `backedge completion fish | source`.
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(click.get_current_context().find_root().command, {}, "backedge", "_BACKEDGE_COMPLETE").source())


def files(_ctx: click.Context, _param: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def thread_names(ctx: click.Context, _param: click.Parameter, typed: str) -> list[CompletionItem]:
    """Offers the threads of the database that is named so far, each with its status and its first input."""
    from backedge.service.listing import names_starting

    db = ctx.params.get("db")
    if ctx.args and ctx.info_name in ("open", "replay"):  # Click reads no argument while an option lacks its value.
        db = ctx.args[0]
    try:
        found = names_starting(typed, db if isinstance(db, str) else None)
    except BackedgeError:
        return []
    return [
        CompletionItem(name, help=one_line(f"{thread.status} {thread.title}", 60))
        for name, thread in found.items()
        if _PLAIN_WORD.fullmatch(name)
    ]


def threads_or_files(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return [*files(ctx, param, typed), *thread_names(ctx, param, typed)]
