"""Delivers keys one at a time, each after all that the one before it set off.

Textual hands a whole burst of keys to whatever has the focus as the burst arrives, and runs bindings only once a key
has bubbled up. Typed fast, or over a slow link, keys would reach a view that an earlier key has already closed.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

_TIMEOUT_SECONDS = 2
"""A key waits no longer than this for a slow database, so that quitting always works."""


class Typeahead:
    def __init__(
        self,
        app: App[Any],
        deliver: Callable[[events.Event], Awaitable[None]],
        catch_up: Callable[[], Awaitable[None]],
    ) -> None:
        """`catch_up` waits until the screen shows what the commands so far have done."""
        self._app, self._deliver, self._catch_up = app, deliver, catch_up
        self._waiting = asyncio.Queue[events.Event]()
        self._undelivered = 0
        self.key = ""
        """The key that is being delivered, or was last."""
        self.pressed_at = 0.0
        """When that key was pressed, on the clock of Textual's events."""

    def put(self, event: events.Event) -> None:
        self._undelivered += 1
        self._waiting.put_nowait(event)

    @property
    def has_backlog(self) -> bool:
        return self._undelivered > 0

    async def delivered(self) -> None:
        await self._waiting.join()

    async def run(self) -> None:
        was_text = False
        while True:
            event = await self._waiting.get()
            key = event.key if isinstance(event, events.Key) else ""
            # A key that is held down does not wait for its own frames, or it would run on after its release.
            if key != self.key:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_TIMEOUT_SECONDS):
                        await self._catch_up()
            # Letters reach a text field in order by themselves, and are drawn together.
            if not (was_text and self._is_text(event)):
                await self.drain()
            was_text = self._is_text(event)
            self.key, self.pressed_at = key, event.time
            self._undelivered -= 1
            if was_text:
                await self._deliver(event)
            else:
                await after_queue_of(self._app, partial(self._deliver, event))
                await self.drain()
                await self.drain()  # For the messages that the key's action has posted.
            self._waiting.task_done()

    def _is_text(self, event: events.Event) -> bool:
        focused = self._app.focused if self._app.screen_stack else None
        return bool(focused and isinstance(event, events.Key) and focused.check_consume_key(event.key, event.character))

    async def drain(self) -> None:
        """Follows the way that a key bubbles, and does so again for as long as the focus moves."""
        app, target = self._app, None
        while app.screen_stack and (focused := app.focused or app.screen) is not target:
            target = focused
            for node in target.ancestors_with_self:
                await after_queue_of(node)


async def after_queue_of(node: MessagePump, job: Callable[[], Awaitable[None]] | None = None) -> None:
    """Runs a job once a node has handled the messages that it has now. Returns at once if the node is closing."""
    done = asyncio.get_running_loop().create_future()

    async def finish() -> None:
        if job:
            await job()
        done.set_result(None)

    if node.is_attached and node.call_later(finish):
        await asyncio.wait([done] if isinstance(node, App) else [done, node.task], return_when=asyncio.FIRST_COMPLETED)
