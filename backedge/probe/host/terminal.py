"""Gives `breakpoint()` in a node a pdb on the user's terminal, which the front end lends for as long as it lasts."""

import os
import pdb
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import IO, Any

from backedge.model.protocol import Listener, TerminalWanted
from backedge.probe.usercode import is_users


class LentTerminal:
    def __init__(self, emit: Listener) -> None:
        self._emit = emit
        self._grants: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._one_at_a_time = threading.Lock()
        self._holder: int | None = None

    def grant(self, device: str | None) -> None:
        self._grants.put(device)

    @contextmanager
    def serving_breakpoints(self) -> Iterator[None]:
        previous, sys.breakpointhook = sys.breakpointhook, self._break
        try:
            yield
        finally:
            sys.breakpointhook = previous

    def _break(self, *_args: Any, **_kwargs: Any) -> None:
        if os.environ.get("PYTHONBREAKPOINT") == "0" or self._holder == threading.get_ident():
            return
        self._one_at_a_time.acquire()
        self._holder = threading.get_ident()
        self._emit(TerminalWanted(True))
        device = self._grants.get()
        if device is None:
            print("breakpoint() was skipped: there is no terminal for pdb.", file=sys.stderr)
            self._give_back()
            return
        streams = [open(os.open(device, os.O_RDWR | os.O_NOCTTY), mode, errors="replace") for mode in "rw"]  # noqa: PTH123, SIM115
        print("pdb, in the graph's process. `c` returns to Backedge.", file=streams[1])
        _LentPdb(self._give_back, *streams).set_trace(sys._getframe(1))

    def _give_back(self) -> None:
        self._holder = None
        self._emit(TerminalWanted(False))
        self._one_at_a_time.release()


class _LentPdb(pdb.Pdb):
    """Ends on `continue`, on `quit`, or on stepping out of the user's code. None of them ends the run."""

    def __init__(self, give_back: Callable[[], None], stdin: IO[str], stdout: IO[str]) -> None:
        super().__init__(stdin=stdin, stdout=stdout, nosigint=True)
        self.use_rawinput = False
        self._give_back: Callable[[], None] | None = give_back

    def set_continue(self) -> None:
        self.clear_all_breaks()  # One that was never reached would keep the terminal for good.
        super().set_continue()
        if give_back := self._give_back:
            self._give_back = None
            self.stdin.close()
            self.stdout.close()
            give_back()

    def do_quit(self, arg: str) -> bool:
        self.set_continue()
        return True

    do_q = do_exit = do_EOF = do_quit  # noqa: N815

    def user_return(self, frame: FrameType, return_value: Any) -> None:
        super().user_return(frame, return_value)
        caller = frame.f_back
        while caller and not is_users(caller.f_code.co_filename):
            caller = caller.f_back
        if caller is None:
            self.do_quit("")
