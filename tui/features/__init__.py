"""What the screen can do. To add a feature, write a `Feature` in a module of its own and list it here."""

from pkgutil import resolve_name

from backedge.tui.commands import Command, Feature

FEATURES = (
    "stepping:Stepping",
    "pace:Pace",  # Before anything that starts a run.
    "starting:Starting",
    "reviewing:Reviewing",
    "outcome:Outcome",
    "scrubbing:Scrubbing",
    "breakpoints:Breakpoints",
    "forking:Forking",
    "reloading:Reloading",
    "comparing:Comparing",
    "values:Values",
    "searching:Searching",
    "source:Source",
    "findings:Findings",
    "graphs:Graphs",
    "scorecard:Scorecard",
    "exporting:Exporting",
    "threads:Threads",
    "settings:Settings",
    "terminal:Terminal",
    "layout:Layout",
    "general:General",
)


def feature_classes() -> list[type[Feature]]:
    return [resolve_name(f"{__name__}.{name}") for name in FEATURES]


def commands_by_title() -> dict[str, list[Command]]:
    """Every command, under its heading. Needs no running app, so reference pages can be made from it."""
    sections: dict[str, list[Command]] = {}
    for feature in feature_classes():
        sections.setdefault(feature.TITLE, []).extend(feature.commands())
    return sections
