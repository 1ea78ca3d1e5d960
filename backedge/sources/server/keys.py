"""Chooses the API key, if any, that a server is sent from the environment."""

from collections.abc import Mapping

import httpx

SERVER_KEY = "LANGGRAPH_API_KEY"
"""The variable that names a key for whichever server the user connects to."""
_ACCOUNT_KEYS = ("LANGSMITH_API_KEY", "LANGCHAIN_API_KEY")
"""These are mostly set for tracing, and open a whole LangSmith account."""
_LANGCHAIN_DOMAINS = (".langchain.com", ".langgraph.app")


def is_langchains(url: httpx.URL) -> bool:
    """Says whether a URL names one of LangChain's own hosts, over HTTPS."""
    return url.scheme == "https" and url.host.endswith(_LANGCHAIN_DOMAINS)


def key_for(url: httpx.URL, environment: Mapping[str, str]) -> str | None:
    """Returns the first key that may go to this URL, without the quotes that a dotenv file may have left on it."""
    names = (SERVER_KEY, *_ACCOUNT_KEYS) if is_langchains(url) else (SERVER_KEY,)
    return next(filter(None, (environment.get(name, "").strip().strip("\"'") for name in names)), None)


def how_to_give_key(url: httpx.URL) -> str:
    if is_langchains(url):
        return f"Set {SERVER_KEY} or LANGSMITH_API_KEY to a key that it accepts."
    return (
        f"Set {SERVER_KEY} to a key that it accepts: {' and '.join(_ACCOUNT_KEYS)} go only to LangChain's own hosts, "
        "over HTTPS."
    )
