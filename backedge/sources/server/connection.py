"""The SDK's client for one Agent Server, with failures put into words that hold no credential."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar
from urllib.parse import unquote, urlsplit

import httpx
from langgraph_sdk.client import SyncLangGraphClient

from backedge.errors import BackedgeError
from backedge.model import secrets
from backedge.sources.server.keys import how_to_give_key, key_for

Json: TypeAlias = Any
_T = TypeVar("_T")

HEADERS = "BACKEDGE_HEADERS"
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)[ \t]*:[ \t]*([!-~][ -~]*)", re.ASCII)
_TIMEOUT = httpx.Timeout(30, connect=5)
_READ_TRIES = 3
_GATEWAY_ERRORS = (502, 503, 504)
_MESSAGE_CHARACTERS = 400


class UnreachableError(BackedgeError):
    """No answer came. Unless `unsent`, the server may still have carried the request out."""

    def __init__(self, message: str, *, unsent: bool = False) -> None:
        super().__init__(message)
        self.unsent = unsent


class RejectedError(BackedgeError):
    """The server answered with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Connection:
    """Any thread may use it. It sends nothing until it is asked to."""

    def __init__(self, url: str, headers: Iterable[str] = ()) -> None:
        """Each header is `Name: value`, and replaces one of that name from the environment."""
        self.label, login = _parse(url)
        given = _headers(os.environ.get(HEADERS, "").splitlines(), HEADERS) | _headers(headers, "--header")
        self._url = httpx.URL(self.label)
        key = key_for(self._url, os.environ)
        sent = ({"x-api-key": key} if key else {}) | given
        tokens = (value.rpartition(" ")[2] for value in given.values())
        hidden = (*given.values(), *tokens, sent.get("x-api-key"), login and (login[1] or login[0]))
        self._secrets = sorted(filter(None, hidden), key=len, reverse=True)
        for secret in self._secrets:  # A graph may copy the caller's token into its state.
            secrets.given().add("header", secret)
        auth = None if "authorization" in given else login
        # The SDK's own client would send any key in the environment to any host.
        self._http = httpx.Client(
            base_url=self.label,
            headers=sent,
            auth=auth,
            timeout=_TIMEOUT,
            transport=httpx.HTTPTransport(),
            follow_redirects=False,
            event_hooks={"request": [self._check_origin]},
        )
        self.pages_by_id = False
        """The server has shown that it takes a bare id for where a page of history starts."""
        self.client = SyncLangGraphClient(self._http)

    def read(self, request: Callable[[SyncLangGraphClient], _T]) -> _T:
        """Sends a request that is safe to repeat, and repeats it if a kept connection turns out to have dropped."""
        for _ in range(_READ_TRIES - 1):
            try:
                return self.write(request)
            except UnreachableError as error:
                if error.unsent or isinstance(error.__context__, httpx.TimeoutException):
                    raise
        return self.write(request)

    def write(self, request: Callable[[SyncLangGraphClient], _T]) -> _T:
        """Sends the request once."""
        with self.explained():
            return request(self.client)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPStatusError as error:
            raise self._rejection(error) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            message = f"Cannot connect to {self.label}: {self.scrub(error)}. Check the URL, and that the server runs."
            raise UnreachableError(message, unsent=True) from None
        except httpx.LocalProtocolError:
            raise BackedgeError("The API key has characters that cannot be sent. Check LANGGRAPH_API_KEY.") from None
        except httpx.TimeoutException:
            raise UnreachableError(f"{self.label} did not answer within {_TIMEOUT.read:g} seconds.") from None
        except httpx.HTTPError:
            raise UnreachableError(f"The connection to {self.label} dropped.") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self.not_a_server() from None
        except RuntimeError:
            if not self._http.is_closed:
                raise
            raise BackedgeError(f"The connection to {self.label} is closed.") from None

    def not_a_server(self) -> BackedgeError:
        return BackedgeError(f"{self.label} does not answer as an Agent Server does. Check the URL and its path.")

    def scrub(self, said: object) -> str:
        """Shortens what the server or the network said, and masks any credential that it quotes."""
        text = str(said)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text.split())[:_MESSAGE_CHARACTERS]

    def close(self) -> None:
        self._http.close()

    def _check_origin(self, request: httpx.Request) -> None:
        """Refuses a request to another origin. An older SDK reconnects to any address that a server names."""
        if (request.url.scheme, request.url.netloc) != (self._url.scheme, self._url.netloc):
            raise BackedgeError(f"{self.label} points to another address, which is not sent your credentials.")

    def _rejection(self, error: httpx.HTTPStatusError) -> BackedgeError:
        status = error.response.status_code
        if status in _GATEWAY_ERRORS:
            return UnreachableError(f"{self.label} is not available (HTTP {status}).")
        if status in (401, 403):
            fix = (
                f"{how_to_give_key(self._url)} If it has authentication of its own, "
                f"set {HEADERS} to 'Authorization: Bearer TOKEN', or give that to `attach --header`."
            )
            return RejectedError(f"{self.label} refused access (HTTP {status}). {fix}", status)
        return RejectedError(f"{self.label} answered: {self.scrub(error)} (HTTP {status})", status)


def _headers(lines: Iterable[str], origin: str) -> dict[str, str]:
    found = {}
    for number, line in enumerate(filter(None, map(str.strip, lines)), 1):
        if not (header := _HEADER.fullmatch(line)):
            raise BackedgeError(f"{origin}: header {number} is not 'Name: value' in printable ASCII, on one line.")
        found[header[1].lower()] = header[2]
    return found


def _parse(url: str) -> tuple[str, tuple[str, str] | None]:
    """Splits a URL into its address and its login."""
    try:
        parts = urlsplit(url)
        # An @ after the host is most likely the end of a password that holds a slash, which must not be shown.
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        sound = sound and "@" not in parts.path + parts.query + parts.fragment
        label = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        httpx.URL(label)
    except (ValueError, httpx.InvalidURL):
        sound = False
    if not sound:
        raise BackedgeError("That is not the URL of an Agent Server. One looks like http://127.0.0.1:2024.")
    return label, None if parts.username is None else (unquote(parts.username), unquote(parts.password or ""))
