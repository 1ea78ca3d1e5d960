"""Reads how a program streams a run, and what LangGraph's `messages` mode passes on to it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage
from langgraph.constants import TAG_NOSTREAM
from langgraph.pregel._messages import StreamMessagesHandler

from backedge.model.notes import Delivery, Streaming
from backedge.probe.internals import Graph

_EVENTS_HANDLER = "_AstreamEventsCallbackHandler"


def streaming_of(graph: Graph, handlers: Sequence[object]) -> Streaming | None:
    """Returns how the graph was called. It must be called as the graph's loop opens, and reads the stack."""
    frame: FrameType | None = sys._getframe(1)
    while frame and not _is_method(frame, graph, ("stream", "astream")):
        frame = frame.f_back
    if frame is None:
        return None
    subgraphs = bool(frame.f_locals.get("subgraphs"))
    if frame.f_back and _is_method(frame.f_back, graph, ("invoke", "ainvoke")):
        frame = frame.f_back
    modes = frame.f_locals.get("stream_mode") or ()
    method = "astream_events" if _events_handler(handlers) else frame.f_code.co_name
    return Streaming(method, (modes,) if isinstance(modes, str) else tuple(modes), subgraphs)


class TokenStream:
    """The handlers through which models' tokens reach the program that began a run."""

    def __init__(self, streaming: Streaming, handlers: Sequence[object]) -> None:
        ours = [each for each in handlers if isinstance(each, StreamMessagesHandler) and "messages" in streaming.modes]
        self._messages: Any = ours[-1] if ours else None
        self._events, self._subgraphs = _events_handler(handlers), streaming.subgraphs

    def delivery(self, run_id: UUID, tags: Sequence[str], *, in_subgraph: bool) -> Delivery | None:
        """Says what becomes of the tokens of a model call that is under way."""
        if self._messages and run_id in self._messages.metadata:
            return "streamed"
        if self._events and (run := self._events.run_map.get(run_id)):
            return "streamed" if self._events.root_event_filter.include_event(run, run["run_type"]) else "filtered"
        if self._messages and TAG_NOSTREAM in tags:
            return "nostream"
        if self._messages and in_subgraph and not self._subgraphs:
            return "subgraph"
        return "detached" if self._messages or self._events else None

    def tap_returned(self, listener: Callable[[str, AIMessage], object]) -> None:
        """Tells of each AI message that is streamed whole because a node returned it, with its task's namespace."""
        if self._messages is None:
            return
        send = self._messages.stream

        def tapped(chunk: tuple[Any, str, tuple[Any, Mapping[str, Any]]]) -> None:
            send(chunk)
            message, metadata = chunk[2]
            if isinstance(message, AIMessage) and "ls_model_type" not in metadata:
                listener(metadata.get("langgraph_checkpoint_ns", ""), message)

        self._messages.stream = tapped


def _is_method(frame: FrameType, graph: Graph, names: tuple[str, ...]) -> bool:
    return frame.f_code.co_name in names and frame.f_locals.get("self") is graph


def _events_handler(handlers: Sequence[object]) -> Any:
    return next((each for each in handlers if type(each).__name__ == _EVENTS_HANDLER), None)
