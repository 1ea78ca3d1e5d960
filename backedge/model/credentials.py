"""Recognises secrets: by the name that they stand under, by their class, or by their shape in a text.

The shapes are kept here, since this also runs in the project's Python, which has no library for them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, Final, NamedTuple

SHORTEST: Final = 8
"""A shorter secret is masked only where it stands under its name, since it would be found inside ordinary words."""

_MOST_SETTINGS = 100_000
_PLACEHOLDERS = frozenset(
    {"password", "postgres", "langchain", "langgraph", "changeme", "placeholder", "disabled", "required", "optional"}
    | {"none", "null", "true", "false", "yes", "no", "string", "str", "empty", "redacted"}
)
_KEY_LIKE = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION)S?(_|$)|_(PWD|PAT)$|(^|_)(AUTH|PASS)$"
)
_ABOUT_A_KEY = re.compile(
    r"_(FILE|PATH|DIR|URL|URI|ENDPOINT|NAME|TYPE|HEADER|PREFIX|REGION|LOCATION|HOST|PORT|VERSION|PROJECT|PROVIDER"
    r"|BACKEND|MODE|MODEL|ALGORITHM|TTL|LIMIT|COUNT|LENGTH)$|(^|_)(OUTPUT|INPUT|SORT)_KEYS?$"
)
_CERTAIN = (
    r"(?:api|secret|access|account|private|subscription|shared[_-]?access)[_-]?key"
    r"|(?:api|access|auth|authorization|bearer|refresh|session|security|private|bot|id|ad|hf)[_-]?token"
    r"|(?:client|api|app|signing|webhook|consumer|jwt)[_-]?secret|password|passwd|passphrase|(?<![a-z])pwd"
)
_VAGUE = r"secret|authorization|cookie"
_CERTAIN_NAME = re.compile(rf"(?:{_CERTAIN})s?$", re.IGNORECASE)
_NAME = re.compile(rf"(?:{_CERTAIN}|{_VAGUE})s?$|^_?token$", re.IGNORECASE)
_HOLDER = re.compile(r"(headers|auth|authentication|credentials)$", re.IGNORECASE)
_NAME_WITHIN = re.compile(r"(auth|key|token)$", re.IGNORECASE)
_SECRET_TYPE = re.compile(r"(Secret(Str|String|Bytes)?|A(pi|PI)Key|Password|AccessToken)(\[.*\])?$")
_FIELD = re.compile(r"[a-z]{1,14}([_.][a-z]{1,14})*")
_WORDS = re.compile(r"\W*(?:(?:[^\W\d_][^\W\d_A-Z]{0,14}|[A-Z]{2,12}|\d{1,7})(?:[^\w=/+]+|_|$))*")
"""Prose, a name or a price, where a key is a long run of mixed characters."""
_PATH = re.compile(r"[~.]?(/[\w.@-]+)+/?")
_TEMPLATE = re.compile(r"\{.*\}|^[<$%]|^\*+$|<masked: |<digest: |^\d{32}\.")
"""What stands in for a value in code, and the version of a channel."""

_SHAPES = {
    "API key": r"sk-(?=[\w-]*\d)(?=[\w-]*[A-Za-z0-9]{16})[\w-]{20,}|sk-(?:proj|ant|svcacct|admin|or|live)-[\w-]{20,}",
    "LangSmith key": r"lsv2_(?:pt|sk)_\w{20,}",
    "Google key": r"AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",
    "AWS key": r"(?:AKIA|ASIA)[A-Z0-9]{16,}",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}",
    "GitLab token": r"glpat-[\w-]{20,}",
    "Slack token": r"x(?:ox[abeprs]|app)-[\w-]{20,}",
    "Stripe key": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",
    "SendGrid key": r"SG\.[\w-]{20,}\.[\w-]{20,}",
    "token": r"(?:hf|gsk|r8|npm|pcsk|dop_v1|shpat)_(?=\w*[A-Z\d])\w{30,}",
    "key": r"(?:xai|pplx|tvly|nvapi|pypi)-(?=[\w-]*\d)[\w-]{28,}",
    "JWT": r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}(?:\.[\w-]*)?",
}
_SHAPE_NAMES = [name.replace(" ", "_") for name in _SHAPES]
_WORD_START = r"(?:(?<![A-Za-z0-9+])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_SHAPE_IN_TEXT = re.compile(f"{_WORD_START}(?:{'|'.join(f'({each})' for each in _SHAPES.values())})", re.ASCII)
_SHAPE_IN_BYTES = re.compile("|".join(_SHAPES.values()).encode())
_WORD = r"[^\s&;,'\"`<>\\)\]}]"
_RULES = (
    # A quoted value, as in code, JSON or a `repr`.
    rf"""(?P<name>{_CERTAIN}|{_VAGUE}|\btoken)\\?['"]? ?[=:] ?b?\\?(?P<quote>['"])(?:Bearer |Basic )?"""
    r"""(?P<text>[^\s'")+,\\](?:(?!\\?(?P=quote)).)*)\\?(?P=quote)""",
    # A connection string, a query or an environment. Code that passes a variable by keyword is told apart later.
    rf"(?P<name>{_CERTAIN}|(?<=[?&])(?:key|token|secret|sig|signature|x-amz-(?:signature|credential)))=(?P<text>{_WORD}+)",
    r"\b(?P<name>Bearer) (?P<text>(?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*)",
    r"://[^\s:/@'\"]*:(?P<text>[^\s/'\"]+)@",
    r"(?P<name>hooks?|webhookb2)(?:\.slack\.com/\w+|\.zapier\.com/hooks/catch)?/(?P<text>(?:[\w@-]+/)*(?=[\w-]*\d)[\w-]{20,})"
    r"|hooks\.slack\.com/\w+/(?P<slack>[\w/]{20,})",
    r"-----BEGIN [A-Z ]*(?P<name>PRIVATE KEY)(?: BLOCK)?-----(?:\s|\\n)*(?P<text>(?:[\w+/=:,]|\s|\\n|-(?!----)){16,})",
)
_TEXT_RULES = [re.compile(each, re.IGNORECASE) for each in _RULES]
_CODE = re.compile(r"[A-Za-z_]+(\.\w+)*([(\[].*)?")
_HINTS = [
    re.compile(each).search
    for each in (
        rb"key(?!_names)",
        rb"token(?!s[^\x90-\x9f\xdc]|_details)",
        rb"secret",
        rb"pass(?:w|ph)",
        rb"pwd",
        rb"auth(?:oriz|[^a-z])",
        rb"cookie",
        rb"bearer ",
        rb"://(?:[^\s/]*@|\S*(?:hook|sig))",
    )
]
"""Lowercase bytes in which none of these is found hold no named secret. Each starts with a literal, for speed."""
_RUNS = bytes(0x78 if chr(byte).isascii() and (chr(byte).isalnum() or byte in b"_-.") else 0x20 for byte in range(256))
_LONG_RUN = re.compile(b"x" * 20 + b"x*")
_OF_IDS = b"0123456789abcdef-."
"""Most long words are ids and versions, and no shape is made of these alone."""


class SecretSpan(NamedTuple):
    """Where a secret stands in a text."""

    start: int
    end: int
    name: str


def may_be_in(data: bytes) -> bool:
    """A quick test that passes most of what holds no secret, as text or as msgpack."""
    lower = data.lower()
    for search in _HINTS:
        if search(lower):
            return True
    for run in _LONG_RUN.finditer(data.translate(_RUNS)):
        word = data[run.start() : run.end()]
        if word.strip(_OF_IDS) and _SHAPE_IN_BYTES.search(word):
            return True
    return False


def in_text(text: str) -> Iterator[SecretSpan]:
    """Yields the secrets that a text gives away by their shape, or by what stands before them."""
    for found in _SHAPE_IN_TEXT.finditer(text):
        yield SecretSpan(*found.span(), _SHAPE_NAMES[(found.lastindex or 1) - 1])
    for rule in _TEXT_RULES:
        for found in rule.finditer(text):
            group, name = "text" if found["text"] else "slack", found.groupdict().get("name") or "password"
            if _is_a_value(rule, found, name, found[group]):
                yield SecretSpan(*found.span(group), "webhook" if "hook" in found[0].lower()[:9] else name)


def _is_a_value(rule: re.Pattern[str], found: re.Match[str], name: str, text: str) -> bool:
    if rule is _TEXT_RULES[1] and _CODE.fullmatch(text):
        before = found.string[max(found.start() - 80, 0) : found.start()].rpartition("\n")[2]
        is_a_setting = before.endswith((";", "?", "&")) or re.search(r"\w=[^\s,]+ $", before)
        if not is_a_setting or "(" in text or "[" in text:
            return False
    if rule in _TEXT_RULES[:2]:
        return is_secret(name if is_credential(name) else "token", text)
    return not _stands_in(text)


@lru_cache(maxsize=4096)
def is_credential(name: str, holder: str = "") -> bool:
    """Says whether a field is named like a credential. Among headers or under `auth`, even `key` is."""
    return bool(_NAME.search(name) or (_HOLDER.search(holder) and _NAME_WITHIN.search(name)))


def is_certain(name: str) -> bool:
    """Says whether a field's name can mean nothing but a credential."""
    return bool(_CERTAIN_NAME.search(name))


def is_secret(name: str, value: str | bytes, holder: str = "") -> bool:
    """Says whether a text under a credential's name is a secret. Under a vague name, ordinary words are not."""
    text = as_text(value)
    if _stands_in(text) or (name.lower().endswith("pwd") and _is_path(text)):
        return False
    if is_certain(name) or _HOLDER.search(holder) or value[:7] == "Bearer ":
        return True
    return len(text) >= SHORTEST and not _WORDS.fullmatch(text[:200])


def is_secret_type(class_name: str) -> bool:
    return bool(_SECRET_TYPE.search(class_name))


def is_placeholder(text: str) -> bool:
    return text.lower() in _PLACEHOLDERS


@lru_cache(maxsize=1024)
def is_key_name(name: str) -> bool:
    """Says whether a variable or a setting is named like a key, a token or a password."""
    spelled = _spelled(name)
    return bool(_KEY_LIKE.search(spelled)) and not _ABOUT_A_KEY.search(spelled)


def in_settings(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the name and text of each secret in a config, a context or an environment."""
    waiting: list[tuple[str, Any]] = [("", settings)]
    seen: set[int] = set()
    for name, value in islice(waiting, _MOST_SETTINGS):  # It grows as it is read, so the nearest come first.
        if isinstance(value, str):
            yield from ((name, text) for text in _in_setting(name, value))
        elif hasattr(type(value), "get_secret_value"):
            yield name, as_text(value.get_secret_value())
        elif isinstance(value, dict | list | tuple | Mapping) and not name.startswith("__") and id(value) not in seen:
            seen.add(id(value))
            pairs = list(value.items()) if isinstance(value, Mapping) else [(name, item) for item in value]
            waiting += [(str(key), item) for key, item in pairs if item and not str(key).startswith("__pregel")]


def in_command(command: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields what a command gives as `--api-key VALUE`, `--token=VALUE` or `API_KEY=VALUE`, and passwords in URLs."""
    for word, following in pairwise([*command, ""]):
        name, is_assigned, value = word.partition("=")
        if name.startswith("-") and is_credential(name.lstrip("-")) and (is_assigned or following[:1] != "-"):
            yield name.lstrip("-"), value if is_assigned else following
        yield from in_settings({name: value} if name.isidentifier() else {"password_url": word})


def as_text(secret: object) -> str:
    """Returns the part of a credential that is secret."""
    text = secret.decode(errors="replace") if isinstance(secret, bytes) else secret if isinstance(secret, str) else ""
    return text.removeprefix("Bearer ").removeprefix("Basic ").strip()


def _in_setting(name: str, value: str) -> list[str]:
    if len(value) < SHORTEST:
        return []
    if (is_key_name(name) or is_credential(name)) and name not in ("PWD", "OLDPWD"):
        is_a_field = name.lower().endswith(("key", "auth")) and not is_credential(name) and _FIELD.fullmatch(value)
        return [] if _is_path(value) or is_a_field else [as_text(value)]
    if ":" not in value and "=" not in value:
        return []
    if "webhook" in name.lower() and (url := re.fullmatch(r"https?://[^/]+/(\S*[\w-]{16}\S*)", value)):
        return [url[1], max(re.findall(r"[\w-]+", url[1]), key=len)]
    text = value[:2000]
    return [text[start:end] for start, end, _ in in_text(text)] if may_be_in(text.encode(errors="replace")) else []


def _spelled(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).upper()


def _stands_in(text: str) -> bool:
    return not text.strip() or is_placeholder(text) or bool(_TEMPLATE.search(text))


def _is_path(text: str) -> bool:
    """A key in base64 may begin with a slash too, and has capitals and no dot."""
    return bool(_PATH.fullmatch(text)) and ("." in text or text.startswith("/Users/") or text == text.lower())
