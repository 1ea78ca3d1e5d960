"""The terminal of a command that runs behind the screen: it passes on what the command prints, and takes keys."""

import fcntl
import os
import queue
import signal
import termios
import threading
from collections.abc import Callable
from contextlib import suppress

from backedge.drivers.processes import OutputReader
from backedge.model.protocol import Output, Resize, Type

IF_ORPHANED = r"""kill -CONT "-$1"; printf '\004\004'; exec cat <&1 >/dev/null"""
"""Keeps the terminal open and read if Backedge dies, so that the program can still print, and ends its input."""
_END_OF_INPUT = b"\x04"
_PIECE = 1_000
"""A terminal drops the part of a line that is past its limit, which may be as low as 1,024 bytes."""
_LOCAL_MODES = 3


def take_control() -> None:
    """Gives a new session its standard input as `/dev/tty`, from which it also gets Ctrl+C and news of a new size."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A script that starts Backedge in the background has it ignored.


class Pseudoterminal:
    def __init__(self, listener: Callable[[Output], None], size: Resize) -> None:
        self.controller, device = os.openpty()
        self.device = open(device, "r+b", buffering=0)  # noqa: PTH123, SIM115
        """The command's end, which the caller closes once the command has it."""
        termios.tcsetwinsize(device, (size.rows, size.columns))
        self._output = OutputReader(os.dup(self.controller), listener)
        self._commands: queue.SimpleQueue[Type | Resize | None] = queue.SimpleQueue()
        threading.Thread(target=self._obey, daemon=True).start()

    def send(self, command: Type | Resize) -> None:
        """This never blocks, even while the command is not reading."""
        self._commands.put(command)

    def finish(self) -> None:
        """Passes on the last of the output."""
        self._output.drain()
        self._commands.put(None)

    def _obey(self) -> None:
        with suppress(OSError, termios.error), open(self.controller, "wb") as keyboard:  # noqa: PTH123
            while command := self._commands.get():
                if isinstance(command, Resize):
                    termios.tcsetwinsize(keyboard, (command.rows, command.columns))
                    continue
                is_by_line = termios.tcgetattr(keyboard)[_LOCAL_MODES] & termios.ICANON
                keyboard.write(_in_pieces(command.keys) if is_by_line else command.keys)
                keyboard.flush()


def _in_pieces(keys: bytes) -> bytes:
    """Within a line, the key that ends the input only hands over what has been typed so far."""
    pieces = []
    for line in keys.splitlines(keepends=True):
        text = line.rstrip(b"\r\n")
        pieces += [_END_OF_INPUT.join(text[at : at + _PIECE] for at in range(0, len(text), _PIECE)), line[len(text) :]]
    return b"".join(pieces)
