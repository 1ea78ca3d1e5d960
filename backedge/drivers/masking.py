"""Masks a driver's events, which reach the user without passing through a store."""

import re
import threading
from dataclasses import is_dataclass, replace
from typing import Any

from backedge.model import Object, Unknown
from backedge.model.packing import fields_of
from backedge.model.protocol import (
    Ended,
    Event,
    Exited,
    Held,
    Listener,
    Loaded,
    LoadFailed,
    Output,
    Refused,
    Remark,
    Reply,
    Revealed,
    TaskEnded,
    Token,
)
from backedge.model.secrets import Secrets
from backedge.model.streams import StreamMask
from backedge.model.verdicts import Asked, Blocked
from backedge.store.masking import RecordMask

_WORDED = (Remark, LoadFailed, Refused, Blocked, Held, Ended, Reply)
_STYLE = re.compile(r"\x1b\[[\d;:]*m|\x1b\]8;[^\x1b\n]*\x1b\\")
_SHORTEST_HELD = 4
"""Output may end in a prompt or in what the user has typed, so a shorter end is shown at once."""


class EventMask:
    """Any thread may call it."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self._lock = threading.Lock()
        self._output = StreamMask(secrets, _SHORTEST_HELD)
        self._prompts = RecordMask(secrets, keeps_states=False)
        self._tokens: dict[str, tuple[StreamMask, Token]] = {}

    def __call__(self, event: Event) -> list[Event]:
        """Returns the events to pass on. Text that may be the start of a secret waits for what follows it."""
        with self._lock:
            match event:
                case Revealed(secrets):
                    self.secrets.learn(secrets)
                    return []
                case Output(text):
                    return [Output(shown)] if (shown := self._output.feed(self._unstyled_if_secret(text))) else []
                case Token(task_id, _, text):
                    stream, _ = self._tokens.get(task_id) or (StreamMask(self.secrets), event)
                    self._tokens[task_id] = stream, event
                    return [replace(event, text=shown)] if (shown := stream.feed(text)) else []
                case TaskEnded(task_id) if task_id in self._tokens:
                    stream, last = self._tokens.pop(task_id)
                    return [replace(last, text=rest), event] if (rest := stream.flush()) else [event]
                case Asked():
                    self._prompts.growing(event.series, event.prompt, "")  # Either part may give a secret away.
                    call = self.secrets.mask_packed(event.call)
                    return [replace(event, call=call, prompt=self._prompts.growing(event.series, event.prompt, ""))]
                case Loaded():
                    return [replace(event, graph=self._masked(event.graph), notices=self._masked(event.notices))]
        return [self._masked(event) if isinstance(event, _WORDED) else event]

    def rest_of_output(self) -> list[Event]:
        with self._lock:
            return [Output(rest)] if (rest := self._output.flush()) else []

    def _unstyled_if_secret(self, text: str) -> str:
        """A highlighter may colour a part of a secret, which would hide it from the mask."""
        if (plain := _STYLE.sub("", text)) == text:
            return text
        spans = Secrets(self.secrets).spans  # The text may end within a secret, which must not be learned.
        if len(spans(plain)) <= len(spans(text)):
            return text
        lines = zip(text.split("\n"), plain.split("\n"), strict=True)
        return "\n".join(f"{bare}\x1b[0m" if spans(bare) else line for line, bare in lines)

    def _masked(self, value: Any) -> Any:
        if is_dataclass(value) and not isinstance(value, Object | Unknown | type):
            return replace(value, **{name: self._masked(each) for name, each in fields_of(value).items()})
        if type(value) is tuple:
            return tuple(map(self._masked, value))
        if isinstance(value, dict) and all(map(is_dataclass, value.values())):
            return {key: self._masked(each) for key, each in value.items()}
        return value if isinstance(value, tuple) else self.secrets.mask(value)


def masking(listener: Listener, mask: EventMask) -> Listener:
    """Returns a listener that masks each event for another."""

    def listen(event: Event) -> None:
        is_last = isinstance(event, LoadFailed | Ended | Exited)
        for each in [*(mask.rest_of_output() if is_last else ()), *mask(event)]:
            listener(each)

    return listen
