"""Opens the chat model that `--model` names, and keeps its key out of whatever is stored or shown."""

import os
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from backedge.errors import BackedgeError
from backedge.install import install_hint
from backedge.text import one_line

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_TIMEOUT_SECONDS = 60.0
_EXTRAS = ("anthropic", "ollama", "openai")
_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
# Providers also quote a key with its middle starred out, which no comparison with the real one would catch.
_SECRET_SHAPE = re.compile(r"\bsk-[\w*.-]{6,}|(?<=Bearer )\S+")
_SHORTEST_SECRET = 6


class ProviderError(Exception):
    """Stands in for a provider's error that quoted a key."""

    def __init__(self, error: object) -> None:
        super().__init__(redact(str(error)))
        self.status_code = getattr(error, "status_code", None)


def chat_model(model: str, base_url: str | None = None) -> "BaseChatModel":
    """`model` is PROVIDER:NAME. With `base_url` the provider may be left out, and is then `openai`."""
    if base_url:
        check_base_url(base_url)
    provider, name = _split(model, base_url)
    try:
        from langchain.chat_models import init_chat_model

        opened: BaseChatModel = init_chat_model(name, model_provider=provider, **_arguments(provider, base_url))
    except ImportError as error:
        if provider in _EXTRAS:
            fix = install_hint(provider)
        else:
            fix = install_hint("models") if error.name == "langchain" else str(error)
        raise BackedgeError(f"--model {model} needs a package that is not installed: {fix}") from None
    except BackedgeError:
        raise
    except Exception as error:  # Each provider has its own types for a missing key or a bad name.
        raise BackedgeError(
            f"Cannot open --model {model}: {one_line(' '.join(redact(str(error)).split()), 600)}"
        ) from None
    _keep_keys_out_of_errors(opened)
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


def redact(text: str) -> str:
    """A provider's error text without the keys that it may echo."""
    secrets = {value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return _SECRET_SHAPE.sub("[key]", text)


def _keep_keys_out_of_errors(model: "BaseChatModel") -> None:
    """Callbacks, and so logs, see an error before its caller does. Only the provider's own methods come earlier."""

    def call(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with _redacting():
            return method(*args, **kwargs)

    async def acall(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with _redacting():
            return await method(*args, **kwargs)

    def stream(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        with _redacting():
            yield from method(*args, **kwargs)

    async def astream(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with _redacting():
            async for chunk in method(*args, **kwargs):
                yield chunk

    def guard(name: str, around: Callable[..., Any]) -> None:
        method = getattr(model, name)
        object.__setattr__(model, name, update_wrapper(partial(around, method), method))

    guard("_generate", call)
    guard("_agenerate", acall)
    guard("_stream", stream)
    guard("_astream", astream)


@contextmanager
def _redacting() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if redact(str(error)) == str(error):
            raise
        raise ProviderError(error) from None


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
