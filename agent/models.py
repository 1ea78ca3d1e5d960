"""Opens the chat model that `--model` names."""

import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from backedge.base.install import install_hint
from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.model.secrets import given

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_TIMEOUT_SECONDS = 60.0
_EXTRAS = ("anthropic", "ollama", "openai")
_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}


def chat_model(model: str, base_url: str | None = None) -> "BaseChatModel":
    """`model` is PROVIDER:NAME. With `base_url` the provider may be left out, and is then `openai`."""
    if base_url:
        check_base_url(base_url)
    provider, name = _split(model, base_url)
    arguments = _arguments(provider, base_url)
    try:
        from langchain.chat_models import init_chat_model

        opened: BaseChatModel = init_chat_model(name, model_provider=provider, **arguments)
    except ImportError as error:
        fix = install_hint(provider) if provider in _EXTRAS else str(error)
        raise BackedgeError(f"--model {model} needs a package that is not installed: {fix}") from None
    except Exception as error:  # Each provider has its own types for a missing key or a bad name.
        raise BackedgeError(
            f"Cannot open --model {model}: {one_line(' '.join(given().mask_text(str(error)).split()), 600)}"
        ) from None
    return opened


def check_base_url(url: str) -> None:
    """The address is stored with each thread, so it may hold no credentials. The errors do not repeat it."""
    try:
        parts = urlsplit(url)
        is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address:
        raise BackedgeError("--base-url must be an http or https address, such as http://localhost:8080/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise BackedgeError(
            "--base-url is stored with each thread, so it cannot hold a password or a query. "
            "Put the key in OPENAI_API_KEY."
        )


def _split(model: str, base_url: str | None) -> tuple[str, str]:
    provider, _, name = model.partition(":")
    # A server's own names may hold a colon, as "llama3.2:1b" does.
    if base_url and provider not in _EXTRAS:
        return "openai", model
    if not provider or not name:
        raise BackedgeError(f"--model takes PROVIDER:NAME, such as ollama:llama3.2, not {model!r}.")
    return provider, name


def _arguments(provider: str, base_url: str | None) -> dict[str, Any]:
    arguments: dict[str, Any] = {"base_url": base_url} if base_url else {}
    if provider == "ollama":
        arguments["client_kwargs"] = {"timeout": _timeout()}
    if provider == "openai":
        arguments["stream_usage"] = True
    key = _KEYS.get(provider)
    if key is None:
        return arguments
    if not os.environ.get(key):
        if not base_url:
            raise BackedgeError(f"A model from {provider} needs a key. Set {key}.")
        arguments["api_key"] = "unused"  # Local servers want none, but the client insists.
    return arguments | {"timeout": _timeout(), "max_retries": 1}


def _timeout() -> float:
    given = os.environ.get("BACKEDGE_MODEL_TIMEOUT") or str(_TIMEOUT_SECONDS)
    if not re.fullmatch(r"\d*\.?\d+", given) or not float(given):
        raise BackedgeError(f"BACKEDGE_MODEL_TIMEOUT must be a number of seconds above 0, not {given!r}.")
    return float(given)
