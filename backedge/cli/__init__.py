"""The command line. Each command lives in its own module, imported only when it is called."""

import atexit
import gc
import io
import pkgutil
import sys

import click
from click.shell_completion import CompletionItem

from backedge.base.text import printable
from backedge.cli.commands import COMMANDS, DEFAULT, GROUPS, example
from backedge.cli.output import showing_progress
from backedge.errors import BackedgeError


def _fit_to_show(message: str) -> str:
    """A message may repeat an argument, and that may be a URL that was typed in the wrong place."""
    from backedge.sources.address import hide_passwords

    return printable(hide_passwords(message))


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = pkgutil.resolve_name(f"backedge.{COMMANDS[cmd_name].source}")
        command.epilog = f"\b\nExample:\n  {example(cmd_name)}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS)) + 2
        for purpose, group in GROUPS.items():
            with formatter.section(purpose):
                for name, listing in group.items():
                    formatter.write(f"  {click.style(name.ljust(width), bold=True)}{listing.summary}\n")
                    formatter.write(f"  {'':{width}}{click.style(f'$ {example(name)}', dim=True)}\n")

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [
            CompletionItem(name, help=each.summary) for name, each in COMMANDS.items() if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args and ctx.resilient_parsing:  # A shell is completing the command's name.
            return super().parse_args(ctx, args)
        names_no_command = not args or (args[0].startswith("-") and args[0] not in ("-h", "--help", "--version"))
        return super().parse_args(ctx, [DEFAULT, *args] if names_no_command else args)

    def invoke(self, ctx: click.Context) -> None:
        try:
            with showing_progress():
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
