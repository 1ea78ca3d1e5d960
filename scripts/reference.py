"""Prints docs/reference.md from the tables that the program itself runs on. `make docs` rewrites the page."""

from collections.abc import Iterable, Iterator

import click
from textual.binding import Binding

from backedge.cli import backedge
from backedge.cli.commands import COMMANDS, example
from backedge.tui.features import commands_by_title
from backedge.tui.keys import spell_all
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.widgets.row_view import RowView

INTRODUCTION = """\
# Keys and commands

`make docs` writes this page from the program's own tables, and a test keeps it current. On the screen, `?` lists the
keys and the legends, and dims those that do not apply. A key with several meanings takes the one that applies.
The ids are for [remapping](keys.md).
"""
COMMANDS_INTRODUCTION = """\
## Commands

Exit status is 0 for a run that finished or paused; 1 where the graph failed or a gate such as `--strict` did not pass;
and 2 for bad usage or input. With `--json`, stdout holds [JSON](json.md) alone. Without `--db`, data lives in the
platform's user data folder, or in `$BACKEDGE_HOME`.
"""


def table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headings, ["---"] * len(headings), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def keys(names: Iterable[str]) -> str:
    return " ".join(f"`{key}`" for key in spell_all(list(names)).split()) or "palette"


def key_sections() -> Iterator[str]:
    for title, commands in commands_by_title().items():
        rows = ((keys(each.keys), each.tooltip, f"`{each.id}`") for each in commands)
        yield f"### {title}\n\n" + table(("Key", "Does", "Id"), rows)
    for title, panel in (("In the graph", GraphPanel), ("In a tab or a list", RowView)):
        bindings = [each for each in panel.BINDINGS if isinstance(each, Binding)]
        rows = ((keys([each.key]), each.tooltip, f"`{each.id}`") for each in bindings)
        yield f"### {title}\n\n" + table(("Key", "Does", "Id"), rows)


def command_sections() -> Iterator[str]:
    root = click.Context(backedge)
    for name in COMMANDS:
        command = backedge.get_command(root, name)
        assert command is not None
        context = click.Context(command, parent=root)
        usage = " ".join(["backedge", name, *command.collect_usage_pieces(context)[1:]])
        options = [
            record
            for each in command.params
            if isinstance(each, click.Option) and (record := each.get_help_record(context))
        ]
        about = " ".join((command.help or "").split())
        yield f"### `{usage}`\n\n{about}\n\n```sh\n{example(name)}\n```\n"
        if options:
            yield table(("Option", "Meaning"), ((f"`{option}`", text) for option, text in options))


if __name__ == "__main__":
    print("\n".join([INTRODUCTION, "## Keys\n", *key_sections(), COMMANDS_INTRODUCTION, *command_sections()]), end="")
