"""Help, the command palette and quitting."""

from backedge.tui.commands import Feature, command
from backedge.tui.panels.footer import ALWAYS_SHOWN


class General(Feature):
    TITLE = "Screen"

    @command("app.palette", "ctrl+p colon", "commands", "Search the commands by name", mode=None, footer=90)
    def palette(self) -> None:
        self.bench.app.action_command_palette()

    @command("app.help", "question_mark f1", "help", "Show the keys and the legends", mode=None, footer=ALWAYS_SHOWN)
    def help(self) -> None:
        from backedge.tui.dialogs.help import HelpDialog  # It lists the features, this one among them.

        self.bench.ask(HelpDialog(self.view, self.bench.mode, self.bench.focused))

    @command(
        "app.quit",
        "q ctrl+q",
        "quit",
        "Quit. Threads are stored, and can be resumed",
        mode=None,
        footer=ALWAYS_SHOWN + 1,
    )
    def quit(self) -> None:
        self.bench.app.exit()
