"""The command line. Each command lives in its own module, imported only when it is called."""

import atexit
import gc
import io
import pkgutil
import sys

import click

from backedge.base.text import printable
from backedge.errors import BackedgeError

DEFAULT = "start"
COMMANDS = {
    DEFAULT: "backedge.agent.asking:start",
    "run": "backedge.cli.screens:run",
    "exec": "backedge.cli.watch:execute",
    "record": "backedge.cli.watch:record",
    "replay": "backedge.cli.replay:replay",
    "open": "backedge.cli.screens:open_database",
    "attach": "backedge.cli.attach:attach",
    "trace": "backedge.cli.trace:trace",
    "graph": "backedge.cli.graph:graph",
    "threads": "backedge.cli.threads:threads",
    "report": "backedge.cli.report:report",
    "compare": "backedge.cli.compare:compare",
    "show": "backedge.cli.show:show",
    "why": "backedge.cli.why:why",
    "mcp": "backedge.mcp.command:mcp",
    "history": "backedge.cli.history:history",
    "calls": "backedge.cli.calls:calls",
    "blame": "backedge.cli.history:blame",
    "diff": "backedge.cli.history:diff",
    "export": "backedge.cli.export:export",
    "prune": "backedge.cli.prune:prune",
    "ask": "backedge.agent.asking:ask",
    "eval": "backedge.agent.commands:evaluate",
    "spread": "backedge.agent.commands:spread",
    "stats": "backedge.agent.commands:stats",
    "measure": "backedge.agent.commands:measure",
    "examples": "backedge.cli.examples:examples",
}


def _fit_to_show(message: str) -> str:
    """A message may repeat an argument, and that may be a URL that was typed in the wrong place."""
    from backedge.sources.address import hide_passwords

    return printable(hide_passwords(message))


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_no_command = not args or (args[0].startswith("-") and args[0] not in ("-h", "--help", "--version"))
        return super().parse_args(ctx, [DEFAULT, *args] if names_no_command else args)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except BackedgeError as error:
            click.echo(f"backedge: {_fit_to_show(str(error))}", err=True)
            ctx.exit(2)
        except click.UsageError as error:
            raise click.UsageError(_fit_to_show(error.format_message()), error.ctx) from error
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="backedge")
def backedge() -> None:
    """A terminal debugger for LangGraph. With no command, it opens on the bundled agent, as `start` does.

    A THREAD is a thread's id, a start or an end of it, the id that the recorded program used, or `last`.
    """


def collect_less_often() -> None:
    """A long history is many small objects and no cycles, so looking for garbage often only costs."""
    gc.set_threshold(50_000)


def main() -> None:
    collect_less_often()
    atexit.register(gc.freeze)  # Python's last collections would only go over objects that are about to vanish.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    backedge(prog_name="backedge")
