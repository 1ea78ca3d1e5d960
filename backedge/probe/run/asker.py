"""Puts a replay's questions to Backedge, and hands each verdict to the call that waits for it."""

import itertools
from concurrent.futures import Future

from backedge.model.verdicts import Asking, Verdict


class Asker:
    """Keeps the questions of one run. Any thread may call it."""

    def __init__(self, run_id: str, asking: Asking) -> None:
        self.asking, self._run_id = asking, run_id
        self._tickets = itertools.count()
        self._waiting: dict[int, Future[Verdict]] = {}
        self._refusal = ""

    def expect(self) -> tuple[int, Future[Verdict]]:
        """Returns the ticket for a new question, and its verdict to come."""
        ticket = next(self._tickets)
        future = self._waiting[ticket] = Future()
        if self._refusal:
            self.close(self._refusal)
        return ticket, future

    def settle(self, verdict: Verdict) -> None:
        if (future := self._waiting.pop(verdict.ticket, None)) and future.set_running_or_notify_cancel():
            future.set_result(verdict)

    def close(self, refusal: str) -> None:
        """Refuses every call from now on, since no answer can come."""
        self._refusal = refusal
        for ticket in list(self._waiting):
            self.settle(Verdict(ticket, self._run_id, refusal=refusal))
