"""A retrieved passage, as the agent's state holds it."""

from collections.abc import Iterable
from typing import NotRequired

# Pydantic, which LangGraph builds schemas with, refuses typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict


class Evidence(TypedDict):
    source: str
    headings: list[str]
    score: float
    text: str
    page: NotRequired[int]


def searchable_text(headings: Iterable[str], text: str) -> str:
    """Headings count as part of a passage: they often name the subject that the text takes for granted."""
    return "\n".join([*headings, text])


def citation(passage: Evidence) -> str:
    place = [f"page {passage['page']}"] if "page" in passage else passage["headings"][-1:]
    return " › ".join([passage["source"], *place])


def sources_of(passages: Iterable[Evidence]) -> list[str]:
    """The files that the passages come from, in order and once each."""
    return list(dict.fromkeys(passage["source"] for passage in passages))
