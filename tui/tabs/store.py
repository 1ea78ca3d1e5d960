"""The long-term store: the branch's calls of it and, since it is no part of a checkpoint, its items as they are now."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import groupby

from backedge.base.text import one_line, plural
from backedge.history.conversation import Item
from backedge.model.protocol import STORE_ITEMS, Ability, Reply, StoreItem
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, FAINT, INFO, MUTED, NAME, styled
from backedge.tui.tabs.base import Tab
from backedge.tui.tabs.conversation import ConversationTab
from backedge.tui.widgets.items import store_text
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
        return _can_list(view) or bool(view.conversation.store_calls)

    def basis(self, view: View) -> tuple[object, ...]:
        return (view.program, view.thread_id, view.phase, len(view.line), len(view.branches), view.conversation)

    def basis_changed(self) -> None:
        if _can_list(self.view) and not self._asking:
            self._asking = True
            self.run_worker(self._ask())

    def rows(self, view: View) -> Iterator[Row]:
        if calls := view.conversation.store_calls:
            yield note(f"{plural(len(calls), 'call')} on this branch.", key="calls")
            yield from paged(map(self._call_row, calls), total=len(calls))
        if not _can_list(view):
            unused = "" if calls else "No call of the store is recorded on this branch. "
            yield note(f"{unused}This source cannot list the store's items.", key="about")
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

    def _call_row(self, item: Item) -> Row:
        def opening() -> None:
            self.post_message(ConversationTab.CallChosen(item))

        aside = styled((f"{one_line(item.node, 30)} #{item.number}", FAINT))
        return Row(partial(store_text, item), item.key, lines=3, hang=6, aside=aside, value=item.text, action=opening)

    async def _ask(self) -> None:
        """One request at a time, however fast the run goes, and always one after its last step."""
        answered = None
        while answered is not self._built_from:
            answered = self._built_from
            self._reply = await self._list_store()
            self.rebuild()
        self._asking = False


def _can_list(view: View) -> bool:
    return Ability.STORE in view.abilities and view.graph is not None


def _items(items: list[StoreItem]) -> Iterator[Row]:
    rows = (value_row((f"{one_line(item.key, 60)} ", INFO), item.value, key=item.key) for item in items)
    return paged(rows, total=len(items))
