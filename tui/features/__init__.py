"""What the screen can do. To add a feature, write a `Feature` in a module of its own and list it here."""

from backedge.tui.commands import Command, Feature
from backedge.tui.features.breakpoints import Breakpoints
from backedge.tui.features.comparing import Comparing
from backedge.tui.features.conversing import Conversing
from backedge.tui.features.exporting import Exporting
from backedge.tui.features.findings import Findings
from backedge.tui.features.forking import Forking
from backedge.tui.features.graphs import Graphs
from backedge.tui.features.help import Help
from backedge.tui.features.layout import Layout
from backedge.tui.features.outcome import RunOutcome
from backedge.tui.features.playing import Playing
from backedge.tui.features.reloading import Reloading
from backedge.tui.features.replaying import Replaying
from backedge.tui.features.reviewing import Reviewing
from backedge.tui.features.scorecard import Scorecard
from backedge.tui.features.scrubbing import Scrubbing
from backedge.tui.features.searching import Searching
from backedge.tui.features.settings import ChangingSettings
from backedge.tui.features.stacks import Stacks
from backedge.tui.features.starting import Starting
from backedge.tui.features.stepping import Stepping
from backedge.tui.features.terminal import Terminal
from backedge.tui.features.threads import Threads
from backedge.tui.features.values import Values
from backedge.tui.features.watching import Watching

FEATURES: tuple[type[Feature], ...] = (
    Breakpoints,
    Comparing,
    Conversing,
    Exporting,
    Findings,
    Forking,
    Graphs,
    Help,
    Layout,
    RunOutcome,
    Playing,
    Reloading,
    Replaying,
    Reviewing,
    Scorecard,
    Scrubbing,
    Searching,
    ChangingSettings,
    Stacks,
    Starting,
    Stepping,
    Terminal,
    Threads,
    Values,
    Watching,
)
COMMANDS = tuple(command for feature in FEATURES for command in feature.commands())


def commands_by_title() -> dict[str, list[Command]]:
    """Gives every command under its heading, for the reference pages."""
    sections: dict[str, list[Command]] = {}
    for command in COMMANDS:
        sections.setdefault(command.section, []).append(command)
    return sections
