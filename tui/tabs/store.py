"""The graph's long-term store. It is no part of a checkpoint, so it is shown as it is now."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import groupby

from backedge.base.text import one_line
from backedge.model.protocol import STORE_ITEMS, Ability, Reply, StoreItem
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, INFO, MUTED, NAME, styled
from backedge.tui.tabs.base import Tab
from backedge.tui.widgets.rows import Row, note, paged
from backedge.tui.widgets.values import value_row


class StoreTab(Tab):
    TITLE = "Store"

    def __init__(self, list_store: Callable[[], Awaitable[Reply]]) -> None:
        super().__init__()
        self._list_store = list_store
        self._reply: Reply | None = None
        self._asking = False

    def has_content(self, view: View) -> bool:
        return Ability.STORE in view.abilities and view.graph is not None

    def basis(self, view: View) -> tuple[object, ...]:
        return (view.program, view.thread_id, view.phase, len(view.line), len(view.branches))

    def basis_changed(self) -> None:
        if self.has_content(self.view) and not self._asking:
            self._asking = True
            self.run_worker(self._ask())

    def rows(self, view: View) -> Iterator[Row]:
        if not self.has_content(view):
            yield note("This source cannot read the graph's store.")
        elif self._reply is None:
            yield Row(styled(("Reading the store…", MUTED)))
        elif self._reply.error:
            yield note(self._reply.error, BAD)
        else:
            items = self._reply.items
            extent = f"Its first {STORE_ITEMS:,} items" if len(items) == STORE_ITEMS else "The store"
            text = f"{extent} now, whichever step is shown." if items else "The store is empty."
            yield note(text, key="about")
            for namespace, group in groupby(items, lambda item: item.namespace):
                heading = styled((one_line(" / ".join(namespace)), NAME))
                yield Row(heading, namespace, partial(_items, list(group)), opened=True)

    async def _ask(self) -> None:
        """One request at a time, however fast the run goes, and always one after its last step."""
        answered = None
        while answered is not self._built_from:
            answered = self._built_from
            self._reply = await self._list_store()
            self.rebuild()
        self._asking = False


def _items(items: list[StoreItem]) -> Iterator[Row]:
    rows = (value_row((f"{one_line(item.key, 60)} ", INFO), item.value, key=item.key) for item in items)
    return paged(rows, total=len(items))
