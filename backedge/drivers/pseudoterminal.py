"""The terminal of a command that runs behind the screen: it shows what the command prints, and can be typed into."""

import fcntl
import os
import queue
import struct
import termios
import threading
from collections.abc import Callable
from contextlib import suppress

from backedge.drivers.processes import OutputReader
from backedge.model.protocol import Output

IF_ORPHANED = r"""kill -CONT "-$1"; printf '\004\004'; exec cat <&1 >/dev/null"""
"""Keeps the terminal open and read if Backedge dies, so that the program can still print, and ends its input."""

_END_OF_INPUT = b"\x04"
_PIECE = 1_000
"""A terminal drops the part of a line that is past its limit, which may be as low as 1,024 bytes."""
_ROWS, _COLUMNS = 24, 100


class Pseudoterminal:
    def __init__(self, listener: Callable[[Output], None]) -> None:
        self.controller, device = os.openpty()
        self.device = open(device, "r+b", buffering=0)  # noqa: PTH123, SIM115
        """The command's end, which the caller closes once the command has it."""
        modes = termios.tcgetattr(device)
        modes[1] &= ~termios.ONLCR
        termios.tcsetattr(device, termios.TCSANOW, modes)
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", _ROWS, _COLUMNS, 0, 0))
        self._output = OutputReader(os.dup(self.controller), listener)
        self._typed: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()

    def type(self, line: str | None) -> None:
        """None ends the input. This never blocks, even while the command is not reading."""
        if line is None:
            self._typed.put(_END_OF_INPUT)
            return
        data = line.encode(errors="replace")
        # In the middle of a line, that key only hands over what has been typed so far.
        self._typed.put(_END_OF_INPUT.join(data[at : at + _PIECE] for at in range(0, len(data), _PIECE)) + b"\n")

    def finish(self) -> None:
        """Passes on the last of the output."""
        self._output.drain()
        self._typed.put(None)

    def _write(self) -> None:
        with suppress(OSError), open(self.controller, "wb") as keyboard:  # noqa: PTH123
            while (data := self._typed.get()) is not None:
                keyboard.write(data)
                keyboard.flush()
