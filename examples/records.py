"""The issues and docs of a made-up file-sync service, which `investigator` and `team` search."""

import re
from collections.abc import Mapping
from typing import Any

ISSUES: dict[int, dict[str, Any]] = {
    101: {"title": "Uploads over 2 GB time out", "status": "open", "cause": "The proxy closes idle connections."},
    102: {"title": "Login loops after a password reset", "status": "fixed", "cause": "A stale session cookie."},
    103: {"title": "Large video stalls at 99%", "status": "duplicate", "see": 101},
    104: {"title": "Sync drains the battery", "status": "moved", "see": 105},
    105: {"title": "Watcher polls too often", "status": "duplicate", "see": 104},
    106: {"title": "Shared links leak file names", "status": "restricted"},
}
DOCS = {
    "uploads": "Uploads over 1 GB should set chunked=true. Each chunk is retried, so a large video survives a timeout.",
    "login": "A password reset ends every session. If login loops, clear the session cookie and sign in again.",
    "sharing": "Shared links expire after 7 days. An owner can revoke a link at any time.",
}
_COMMON = {"about", "after", "does", "each", "over", "should", "that", "time", "what", "when", "with", "write"}


def best_matches(query: str, texts: Mapping[Any, str]) -> list[Any]:
    """The keys of the texts that share a word with the query, best first."""
    shared = {key: len(_words(query) & _words(text)) for key, text in texts.items()}
    return sorted((key for key in texts if shared[key]), key=lambda key: -shared[key])


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"\w{4,}", text.lower()) if word not in _COMMON}
