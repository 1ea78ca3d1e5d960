"""The inspector's tabs, in the order of the strip. To add one, write a `Tab` and list it here."""

from pkgutil import resolve_name

from backedge.tui.tabs.base import Tab

TABS = (
    "diff:DiffTab",
    "state:StateTab",
    "messages:MessagesTab",
    "tasks:TasksTab",
    "calls:CallsTab",
    "log:LogTab",
    "source:SourceTab",
    "store:StoreTab",
    "findings:FindingsTab",
    "compare:CompareTab",
)


def tab_classes() -> list[type[Tab]]:
    return [resolve_name(f"{__name__}.{name}") for name in TABS]
