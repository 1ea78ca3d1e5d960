"""The command line. Each command lives in its own module, imported only when it is called."""

import pkgutil
import sys
from typing import Any

import click

from backedge.errors import BackedgeError
from backedge.text import printable

COMMANDS = {
    "eval": "backedge.agent.commands:evaluate",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
def backedge(**options: Any) -> None:
    """A terminal debugger for LangGraph."""


def main() -> None:
    try:
        backedge(prog_name="backedge")
    except BackedgeError as error:
        click.echo(f"backedge: {printable(str(error))}", err=True)
        sys.exit(2)
