"""The debugger's client: it turns calls from the debugger's threads into messages for the screen."""

from dataclasses import dataclass

from textual.message import Message
from textual.message_pump import MessagePump

from backedge.debugger.code import Notice
from backedge.tui.state.view import View


class ViewReady(Message):
    """A newer view can be taken from the relay."""


@dataclass
class NoticeReady(Message):
    notice: Notice


class TerminalRequest(Message):
    """A node called `breakpoint()`."""


class Relay:
    """Views do not queue: a screen that falls behind skips to the latest."""

    def __init__(self, receiver: MessagePump, view: View) -> None:
        self._receiver = receiver
        self._latest = view
        self._announced = False

    def take_view(self) -> View:
        # In this order, a view that arrives meanwhile is announced again rather than missed.
        self._announced = False
        return self._latest

    def show_view(self, view: View) -> None:
        self._latest = view
        if not self._announced:
            self._announced = True
            self._receiver.post_message(ViewReady())

    def show_notice(self, notice: Notice) -> None:
        self._receiver.post_message(NoticeReady(notice))

    def lend_terminal(self) -> None:
        self._receiver.post_message(TerminalRequest())
