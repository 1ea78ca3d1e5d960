"""What is kept of an HTTP request and its response. Credentials are left out, so that equal requests match."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import xxhash

from backedge.model.credentials import is_certain, is_credential, is_secret
from backedge.model.headers import header_counts, is_credential_header
from backedge.model.masks import mask_for, masks_in
from backedge.model.secrets import Secrets, given
from backedge.probe.run.scopes import current_scope

Headers: TypeAlias = Sequence[tuple[str, str]]
_Redact: TypeAlias = Callable[[str, str], str]
"""Gives what is kept of a named value."""

_TOKEN = re.compile(r"(id|private|security|subject|[cx]srf)[_-]?token$|assertion$|^appid$", re.IGNORECASE)
_SINGLE_USE = re.compile(r"signature$|credential$|^sig$", re.IGNORECASE)
_OPAQUE = re.compile(r"[\w+/=%.:~-]{16,}", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_OF_MODELS = re.compile(r"^token$|signature$", re.IGNORECASE)
"""In a list of messages or results, these are a piece of a word, and the seal on a model's reasoning."""
_OF_VAULTS = frozenset({"SecretString", "SecretBinary", "Plaintext"})
"""AWS hands out stored secrets under these names."""
_FLAGS = frozenset({"", "yes", "no", "true", "false", "on", "off", "none", "null"})
_SHORTEST_AMBIGUOUS = 20
_IDLE_COOKIES = ("__cf", "_cf")
"""Cloudflare sets these for most model providers, and no request needs them."""
_FORM = "x-www-form-urlencoded"
_BOUNDARY = re.compile(r'; *boundary="?([^";]+)"?')
_PART_NAME = re.compile(rb'; *name="([^"]*)"')
_EXPIRY = re.compile(r"; *expires=[^;]*", re.IGNORECASE)
_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_XML_FIELD = re.compile(r"<(\w+)>([^<]+)</\1>")


def header_of(headers: Headers, name: str) -> str:
    """`name` is in lower case."""
    return ", ".join(value for each, value in headers if each.lower() == name)


def header_bytes(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


class Redactor:
    """It teaches `secrets` each credential that it leaves out, so that this is masked wherever else it stands."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self.sent: set[tuple[str, str]] = set()
        """The name and text of each secret that it has left out of a request's query or body."""

    @classmethod
    def current(cls) -> "Redactor":
        """Returns that of the caller's run."""
        return cls(scope.task.run.secrets if (scope := current_scope()) else Secrets(given()))

    def url(self, url: object) -> str:
        parts = urlsplit(str(url))
        self._secrets.add("password", unquote(parts.password or ""))
        query = self._form(parts.query, self._of_request)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl()

    def request_headers(self, headers: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Returns those that count, by their names in lower case."""
        pairs = [(name.lower(), value) for name, value in headers]
        for name, value in pairs:
            token = value.rpartition(" ")[2]
            if is_credential_header(name) and name != "cookie" and (is_certain(name) or _is_key_like(token)):
                self._secrets.add(name, token)
        names = sorted({name for name, value in pairs if header_counts(name) and (name, value) != ("accept", "*/*")})
        return {name: self._of_request_header(_BOUNDARY.sub("", header_of(pairs, name))) for name in names}

    def request_body(self, content: bytes, content_type: str) -> Any:
        """Returns JSON and forms parsed, so that a difference names its field."""
        if _FORM in content_type:
            return [[name, self._of_request(name, value)] for name, value in parse_qsl(content.decode("latin-1"), True)]
        if content_type.startswith("multipart/") and (boundary := _BOUNDARY.search(content_type)):
            return [self._part(each) for each in content.split(b"--" + boundary[1].encode())[1:-1]]
        body = _as_body(content)
        with suppress(ValueError, RecursionError):
            return self._json(json.loads(body), self._of_request)
        return self._xml(body, self._of_request)

    def response_headers(self, headers: Headers) -> list[list[str]]:
        return [[name, self._header(name, value)] for name, value in headers if not value.startswith(_IDLE_COOKIES)]

    def response_body(self, content: bytes, content_type: str) -> str | bytes:
        """Returns the body as it came, but for any credential that it grants."""
        body = _as_body(content)
        if _FORM in content_type and isinstance(body, str):
            return self._form(body, self._of_response)
        with suppress(ValueError, RecursionError):
            return self._json_text(body)
        return self._xml(body, self._of_response)

    def _of_request_header(self, value: str) -> str:
        """A key may stand under any name. Its digest hides it, and still tells one value from another."""
        masked = self._secrets.mask_text(value)
        token = masked.rpartition(" ")[2]
        return masked.removesuffix(token) + _digest(token) if _is_key_like(token) and not _is_an_id(token) else masked

    def _header(self, name: str, value: str) -> str:
        if name.lower() == "location" and "?" in value:
            parts = urlsplit(value)
            return self.url(parts._replace(query=self._form(parts.query, self._of_response)).geturl())
        if name.lower() != "set-cookie":
            return self._of_response(name, value)
        pair, semicolon, attributes = value.partition(";")
        cookie, _, content = pair.partition("=")
        if not content.strip('" '):  # It is being deleted.
            return value
        if _is_key_like(content):
            self._secrets.add("cookie", content)
        return f"{cookie}={mask_for('cookie')}{_EXPIRY.sub('', semicolon + attributes)}"

    def _part(self, part: bytes) -> list[str]:
        head, _, content = part.removesuffix(b"\r\n").partition(b"\r\n\r\n")
        name, value = _PART_NAME.search(head), _as_body(content)
        if name and isinstance(value, str) and b"filename" not in head:
            return [field := name[1].decode("latin-1"), self._of_request(field, value)]
        return [head.decode("latin-1").strip(), _digest(content)]

    def _of_request(self, name: str, value: str) -> str:
        """A bare "key" or "token" may as well name a record or a page. A digest hides the one and tells the other."""
        if name.lower() in ("key", "token"):
            if self._holds_a_secret(value):
                return mask_for(name)
            return value if len(value) < _SHORTEST_AMBIGUOUS else _digest(value)
        if _SINGLE_USE.search(name) and (_is_key_like(value) or masks_in(value.encode(errors="replace"))):
            return mask_for(name)  # It is good for one request, and so need not be learned.
        if (kept := self._of_response(name, value)) != value and not masks_in(value.encode(errors="replace")):
            self.sent.add((name, value))
        return kept

    def _of_response(self, name: str, value: str) -> str:
        if name in _OF_VAULTS and value.startswith("{"):  # The program will parse it.
            with suppress(ValueError):
                return str(self._json_text(value, is_in_vault=True))
        return self._hidden(name, value) if _grants(name, value) else value

    def _of_vault(self, name: str, value: str) -> str:
        is_a_key = is_credential(name, "credentials") or _is_key_like(value)
        return self._hidden(name, value) if is_a_key else value

    def _hidden(self, name: str, value: str) -> str:
        self._secrets.add(name, value)
        return mask_for(name)

    def _holds_a_secret(self, value: str) -> bool:
        return bool(masks_in(self._secrets.mask_text(value).encode(errors="replace")))

    def _json(self, value: Any, redact: _Redact, name: str = "", *, is_listed: bool = False) -> Any:
        if isinstance(value, dict):
            kept = {key: self._json(item, redact, key, is_listed=is_listed) for key, item in value.items()}
            if value.get("Type") == "SecureString" and isinstance(value.get("Value"), str):  # AWS's parameter store.
                kept["Value"] = self._hidden("SecureString", value["Value"])
            return kept
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return [self._json(item, redact, is_listed=True) for item in value]
        return redact(name, value) if isinstance(value, str) and not (is_listed and _OF_MODELS.search(name)) else value

    def _json_text(self, text: str | bytes, *, is_in_vault: bool = False) -> str | bytes:
        """Keeps the text's own spacing where it can, since a program may use the text as it is."""
        changes: dict[str, str] = {}

        def redact(name: str, value: str) -> str:
            if (kept := (self._of_vault if is_in_vault else self._of_response)(name, value)) != value:
                changes[json.dumps(value)] = json.dumps(kept)
            return kept

        if (kept := self._json(parsed := json.loads(text), redact)) == parsed:
            return text
        if isinstance(text, str):
            with suppress(ValueError):
                edited = _JSON_STRING.sub(lambda each: changes.get(each[0], each[0]), text)
                if json.loads(edited) == kept:
                    return edited
        return json.dumps(kept)

    def _xml(self, body: str | bytes, redact: _Redact) -> str | bytes:
        def field(found: re.Match[str]) -> str:
            name, value = found.groups()
            kept = value if name == "Key" else redact(name, value)  # That of an object in a bucket.
            return found[0] if kept == value else f"<{name}><![CDATA[{kept}]]></{name}>"

        return _XML_FIELD.sub(field, body) if isinstance(body, str) and body.lstrip()[:1] == "<" else body

    def _form(self, text: str, redact: _Redact) -> str:
        pairs = parse_qsl(text, keep_blank_values=True)
        kept = [(name, self._secrets.mask_text(redact(name, value))) for name, value in pairs]
        if kept == pairs and not any(self._holds_a_secret(value) for _, value in pairs):
            return text
        # A replay is given the mask where its recording had the secret, and both must be spelled alike.
        return urlencode(kept, safe="<>: ", quote_via=quote)


def _grants(name: str, value: str) -> bool:
    """Says whether a field holds a credential. Under a name that only may mean one, ordinary words do not."""
    if value.lower() in _FLAGS or (name.lower() == "token" and len(value) < _SHORTEST_AMBIGUOUS):
        return False
    if is_certain(name) or name in _OF_VAULTS:
        return True
    if is_credential(name) or _TOKEN.search(name):
        return is_secret("token", value)
    return bool(_SINGLE_USE.search(name)) and _is_key_like(value)


def _is_key_like(value: str) -> bool:
    """A long run of mixed characters, which is no name, date or sentence."""
    return bool(_OPAQUE.fullmatch(value)) and is_secret("token", value)


def _is_an_id(value: str) -> bool:
    """A replay must see these, to tell whether the run made them."""
    return bool(_UUID.fullmatch(value) and "-" in value) or bool(re.match(r"\d{4}-\d\d-\d\d|https?:", value))


def _digest(value: str | bytes) -> str:
    data = value.encode(errors="replace") if isinstance(value, str) else value
    return f"<digest: {xxhash.xxh3_64_hexdigest(data)}>"


def _as_body(content: bytes) -> str | bytes:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content
