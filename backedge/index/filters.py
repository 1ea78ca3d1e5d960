"""Chooses and orders threads by their summaries."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from backedge.errors import BackedgeError
from backedge.model import ThreadQuery

if TYPE_CHECKING:  # A plain listing imports this module, and needs no summary.
    from backedge.index.summary import ThreadSummary

SummaryOrder = Literal["newest", "oldest", "id", "cost", "seconds", "steps", "tokens"]


@dataclass(frozen=True)
class ThreadFilter:
    """A thread must have all that is given."""

    listed: ThreadQuery = ThreadQuery()  # noqa: RUF009
    """Its id, status and age. The query's order and page are not used."""
    grep: tuple[str, ...] = ()
    """Literal texts, in any case. The index applies these."""
    tools: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    """Each is a node's name, which may be led by the subgraphs around it."""
    findings: tuple[str, ...] = ()
    """Each is `CODE` or `CODE:NODE`."""
    errors: bool = False
    tags: tuple[str, ...] = ()
    meta: tuple[str, ...] = ()
    """Each is `KEY=VALUE`."""

    def __post_init__(self) -> None:
        for entry in self.meta:
            split_entry(entry)

    @property
    def needs_summaries(self) -> bool:
        return self != ThreadFilter(self.listed)

    def accepts(self, summary: ThreadSummary) -> bool:
        return (
            _is_listed(summary, self.listed)
            and (not self.errors or summary.errors > 0)
            and all(name in summary.tools for name in self.tools)
            and all(any(_is_named(path, name) for path in summary.nodes) for name in self.nodes)
            and all(_has_finding(summary, entry) for entry in self.findings)
            and all(tag in summary.tags for tag in self.tags)
            and all(has_entry(summary, entry) for entry in self.meta)
        )


def split_entry(entry: str) -> tuple[str, str]:
    key, equals, value = entry.partition("=")
    if not (key and equals):
        raise BackedgeError(f"{entry!r} is not KEY=VALUE, such as reward=0.")
    return key, value


def has_entry(summary: ThreadSummary, entry: str) -> bool:
    """A value that is not text is compared as JSON, so that `0` fits 0.0, and `true` or `True` fits True."""
    key, wanted = split_entry(entry)
    if key not in summary.metadata:
        return False
    value = summary.metadata[key]
    with suppress(ValueError, RecursionError):
        return bool(str(value) == wanted or (not isinstance(value, str) and value == json.loads(wanted)))
    return False


def sort_key(order: SummaryOrder) -> tuple[Callable[[ThreadSummary], Any], bool]:
    """Returns the key of an order, and whether it descends. A figure that is not known comes last."""

    def by_time(summary: ThreadSummary) -> tuple[float, str]:
        return summary.updated_at.timestamp() if summary.updated_at else 0.0, summary.id

    def by_figure(summary: ThreadSummary) -> tuple[float, float, str]:
        figure = getattr(summary, order)
        return -1 if figure is None else figure, *by_time(summary)

    if order == "id":
        return lambda summary: summary.id, False
    return by_time if order in ("newest", "oldest") else by_figure, order != "oldest"


def _has_finding(summary: ThreadSummary, entry: str) -> bool:
    code, _, node = entry.partition(":")
    return any(each.code == code and (not node or _is_named(each.where, node)) for each in summary.problems)


def _is_named(path: str, name: str) -> bool:
    return f"/{path}".endswith(f"/{name}")


def _is_listed(summary: ThreadSummary, query: ThreadQuery) -> bool:
    moved = summary.updated_at
    return (
        query.status in (None, summary.status)
        and (query.text in summary.id or query.text in summary.name)
        and (query.newer_than is None or (moved is not None and moved >= query.newer_than))
        and (query.older_than is None or (moved is not None and moved < query.older_than))
    )
