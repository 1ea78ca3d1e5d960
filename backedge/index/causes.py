"""Tells an error from a result, and reduces its text to what all errors of its kind share."""

import re
from collections.abc import Iterator
from itertools import islice

from backedge.base.text import ELLIPSIS, cut
from backedge.history.calls import parsed
from backedge.model import Value
from backedge.model.messages import as_text

_LONGEST_CAUSE = 300
_LONGEST_JSON = 20_000
_MOST_ARGUMENTS = 200
_SAYS_ERROR = re.compile(
    r"""\s*\[?(?:
        (?:[\w.]*(?:Error|Exception)|(?i:(?:tool\ )?error|failed))(?:\]|\ ?[:(!]|\ -\ |\.?\s*$)
      | Error\ (?!handling)(?:\w+ing|while|when|during|in|from|occurred|code:?|\d{3})(?!\w)
      | An\ (?:unexpected\ )?error\ occurred | Failed\ to\  | Traceback\ \(most\ recent
    )""",
    re.VERBOSE,
)
_REPR = re.compile(r"""([\w.]+)\((['"])((?:(?!\2).|\\.)*)\2\)""", re.DOTALL)
_LEAD = re.compile(r"(?:error: *)?(?P<kind>(?-i:[\w.]*\w(?:Error|Exception))\b)?", re.IGNORECASE)
_RETRY_ADVICE = "Please fix your mistakes."
"""LangGraph's tool node ends an error with this, for the model."""
_WORD = re.compile(r"[\w$€£#][\w@+-]*(?:[.,:/]+[\w@+-]+)*%?")
_VARIES = re.compile(r"\d|\w@\w")
_GAPS = re.compile(rf"{ELLIPSIS}(?:['\"]?,? ['\"]?{ELLIPSIS})+")


def error_in(result: str) -> str | None:
    """Returns the error that a tool's ordinary result reports, as text or as JSON."""
    if _SAYS_ERROR.match(result):
        return result
    if not result.startswith("{") or len(result) > _LONGEST_JSON or not isinstance(fields := parsed(result), dict):
        return None
    error = fields.get("error")
    flags = fields.get("success") is False, fields.get("ok") is False, fields.get("isError") is True
    if not ((error and isinstance(error, str | dict | bool)) or any(flags) or fields.get("status") == "error"):
        return None
    detail = error.get("message", error) if isinstance(error, dict) else error if isinstance(error, str) else None
    return as_text(detail or fields.get("message") or result)


def plain_error(text: str) -> str:
    """Returns an error on one line, and the same whether it was stored as a `repr` or as a traceback."""
    text = text.strip().removesuffix(_RETRY_ADVICE).strip()
    if text.startswith("Traceback"):
        text = text.rpartition("\n")[2]
    text = " ".join(cut(text, 4 * _LONGEST_CAUSE).split())
    if (lead := _LEAD.match(text)) and (rest := text[lead.start("kind") if lead["kind"] else lead.end() :]):
        text = rest
    return f"{found[1]}: {found[3]}" if (found := _REPR.fullmatch(text)) else text


def cause_of(text: str, arguments: Value = None) -> str:
    """Leaves out of a message its numbers, its ids, and the `arguments` of the call that it repeats."""
    lead = _LEAD.match(text)
    kind, rest = (text[: lead.end()], text[lead.end() :]) if lead and lead["kind"] else ("", text)
    given = {each for each in islice(_texts(arguments), _MOST_ARGUMENTS) if len(each) > 2 and each in rest}
    for argument in sorted(given, key=lambda each: (-len(each), each)):
        rest = re.sub(rf"(?<!\w){re.escape(argument)}(?!\w)", ELLIPSIS, rest)
    rest = _WORD.sub(lambda word: ELLIPSIS if _VARIES.search(word[0]) else word[0], rest)
    return cut(kind + _GAPS.sub(ELLIPSIS, rest), _LONGEST_CAUSE)


def _texts(value: Value) -> Iterator[str]:
    waiting = [value]
    for each in waiting:
        if isinstance(each, str):
            yield each
        elif isinstance(each, dict | list):
            waiting += each.values() if isinstance(each, dict) else each
