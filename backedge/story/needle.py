"""Finds a piece of text in other texts: in any case and spacing, and with each number however it is formatted."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import takewhile
from os.path import commonprefix
from string import ascii_lowercase
from typing import NamedTuple

from backedge.base.text import ELLIPSIS, printable
from backedge.errors import BackedgeError

_WORDS = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_SCALES = {"k": 3, "K": 3, "thousand": 3, "M": 6, "million": 6, "bn": 9, "B": 9, "billion": 9}
_GAPS = " \u00a0\u202f\u2009'\u2019_"
_CURRENCIES = "USD|EUR|GBP|JPY|CNY|RMB|INR|AUD|CAD|CHF|HKD|SGD|NZD|SEK|NOK|DKK|PLN|KRW|BRL|MXN|ZAR|AED|IDR|NGN|TRY"
"""These may stand right before an amount. Any other letters make it an id, such as a flight's."""
_NUMBER = re.compile(
    # It starts with a digit, by which the search skips prose quickly.
    rf"\d(?:(?<![A-Za-z\d]\d)|(?<=\b(?:{_CURRENCIES})\d)|(?<=\b(?:Rs|Rp|RM)\d))"
    rf"(?:\d{{0,2}}(?:[{_GAPS}]\d{{3}}(?!\d))+(?:[.,]\d+)?|\d*(?:[.,]\d+)*)"
    r"(?P<exponent>[eE][-+]?\d{1,3}\b)?(?:(?P<scale>[kKMB]|bn| (?:thousand|million|billion))\b|(?P<percent> ?%))?"
)
_NO_AMOUNT = re.compile(
    r"\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<=\d{4})-\d\d-\d\d(?:T[\d:.+-]+)?|\b\d\d?(?::\d\d){1,2}(?:\.\d+)?"
)
"""A UUID, a date but for its year, and a time."""
_WITH_POINT = re.compile(rf"(?:\d+|\d{{1,3}}(?:,\d\d)*(?:[,{_GAPS}]\d{{3}})+)(?:\.\d+)?")
_WITH_COMMA = re.compile(rf"(?:\d+|[1-9]\d{{0,2}}(?:[.{_GAPS}]\d{{3}})+)(?:,(?:\d{{1,2}}|\d{{4,}}))?")
_ONE_NUMBER = re.compile(rf"(?P<sign>[-\u2212]?)(?:[$€£¥₹]|{_CURRENCIES})? ?(?P<number>\d.*?) ?[$€£¥₹]?", re.DOTALL)
_ESCAPE = re.compile(r'\\u(d[89ab]\w\w)\\u(d[c-f]\w\w)|\\u([\da-f]{4})|\\([nrt"/\\])', re.IGNORECASE)
_SPACE = r"[\s*_`]+"
_MOST_DIGITS = 60
_ENOUGH_DIGITS = 3
"""A number with this many significant digits also matches one that rounds to it."""
_COMPARED, _LEAST_SHARED = 200, 4


class Found(NamedTuple):
    """Where a needle stands in a text."""

    text: str
    start: int
    end: int

    @property
    def is_whole(self) -> bool:
        return not any(each.isalnum() for each in self.text[: self.start][-9:] + self.text[self.end :][:9])

    def excerpt(self, around: int = 70) -> "Found":
        """Returns it within one short, printable line."""
        before, after = self.text[max(self.start - around, 0) : self.start], self.text[self.end : self.end + around]
        if self.start > around:
            before = re.sub(r"^\S{1,20}\s", "", before)
        pieces = (
            ELLIPSIS * (self.start > around) + before,
            self.text[self.start : self.end][: 4 * around],
            after + ELLIPSIS * (self.end + around < len(self.text)),
        )
        head, own, tail = (printable(re.sub(r"\s+", " ", each)) for each in pieces)
        return Found(head.lstrip() + own + tail.rstrip(), len(head.lstrip()), len(head.lstrip() + own))

    def shares(self, other: "Found") -> int:
        """Returns how many letters and digits around the two are the same. That tells a copy from a coincidence."""
        befores = [each.text[max(each.start - _COMPARED, 0) : each.start][::-1] for each in (self, other)]
        afters = [each.text[each.end : each.end + _COMPARED] for each in (self, other)]
        count = sum(map(str.isalnum, commonprefix(befores) + commonprefix(afters)))  # noqa: RUF071
        return count if count >= _LEAST_SHARED else 0


class Needle:
    def __init__(self, text: str) -> None:
        self.text = text = text.strip()
        if not text:
            raise BackedgeError("Give some text to look for, such as a number or a name in the answer.")
        self._found: dict[str, Found | None] = {}
        alone = _ONE_NUMBER.fullmatch(text)
        number = _NUMBER.fullmatch(alone["number"]) if alone else None
        self._amount = next(_readings(number), None) if number else None
        self._is_negative = bool(alone and alone["sign"])
        self._is_percentage = bool(number and number["percent"])
        self._amounts: list[Decimal] = []
        """Those within a phrase."""
        words = text if self._amount is None else _spelled_out(self._amount)
        self._pattern = self._phrase(words) if words else None
        self._first_word = "".join(takewhile(ascii_lowercase.__contains__, words.lower()))

    def find(self, text: str) -> Found | None:
        if text not in self._found:
            self._found[text] = self._search(_ESCAPE.sub(_unescaped, text) if "\\" in text else text)
            if self._found[text] is None and "\\" in self.text:
                self._found[text] = self._search(text)
        return self._found[text]

    def _search(self, text: str) -> Found | None:
        for start, end in self._numbers_in(text, self._amount) if self._amount is not None else ():
            if not self._is_negative or text[max(start - 2, 0) : start].rstrip("$€£¥₹").endswith(("-", "\u2212")):
                return Found(text, start, end)
        for match in self._matches(self._pattern, text) if self._pattern else ():
            if all(map(_spells, match.groups(), self._amounts)):
                return Found(text, *match.span())
        return None

    def _matches(self, pattern: re.Pattern[str], text: str) -> Iterable[re.Match[str]]:
        """A search that ignores case is slow, so the pattern is tried only where its first word stands."""
        if not self._first_word or len(lower := text.lower()) != len(text):
            return pattern.finditer(text)
        return filter(None, (pattern.match(text, each.start()) for each in re.finditer(self._first_word, lower)))

    def _numbers_in(self, text: str, amount: Decimal) -> Iterator[tuple[int, int]]:
        wanted = [amount, amount.scaleb(-2)] if self._is_percentage else [amount]
        for match in _NUMBER.finditer(text):
            for span, reading in _amounts_at(match):
                if any(_is_alike(each, reading) for each in wanted) and not _is_in_an_id_or_time(text, span[0]):
                    yield span

    def _phrase(self, text: str) -> re.Pattern[str]:
        pieces, at = [], 0
        for match in _NUMBER.finditer(text):
            amount, is_id = next(_readings(match), None), _is_in_an_id_or_time(text, match.start())
            if amount is not None and not is_id and not re.match(r"0\d", match[0]):
                # The literal comes first, since the pattern for any number would take in a neighbour's digits.
                any_number = re.sub(r"\(\?P<\w+>", "(?:", _NUMBER.pattern)
                pieces += [_literal(text[at : match.start()]), f"({re.escape(match[0])}(?![.,]?\\d)|{any_number})"]
                self._amounts.append(amount)
                at = match.end()
        start, end = (edge.isascii() and edge.isalnum() for edge in (text[0], text[-1]))
        pattern = "".join([*pieces, _literal(text[at:])])
        return re.compile("(?<![A-Za-z\\d])" * start + pattern + "(?![A-Za-z\\d])" * end, re.IGNORECASE)


def _literal(text: str) -> str:
    """Markdown's emphasis counts as space."""
    return _SPACE.join(map(re.escape, re.split(r"[*`]*\s[\s*`]*", text)))


def _spelled_out(amount: Decimal) -> str:
    return next((word for number, word in enumerate(_WORDS, 2) if number == amount), "")


def _readings(match: re.Match[str]) -> Iterator[Decimal]:
    """Yields what a number may mean, likeliest first: `1.250` is another amount in much of Europe."""
    digits = match[0].removesuffix(match["scale"] or match["percent"] or "").removesuffix(match["exponent"] or "")
    power = int((match["exponent"] or "e0")[1:]) + _SCALES.get((match["scale"] or "").strip(), 0)
    for form, point in ((_WITH_POINT, "."), (_WITH_COMMA, ",")) if len(digits) <= _MOST_DIGITS else ():
        if form.fullmatch(digits):
            plain = "".join(each for each in digits if each.isdigit() or each == point)
            yield Decimal(f"{plain.replace(point, '.')}E{power}")


def _amounts_at(match: re.Match[str]) -> Iterator[tuple[tuple[int, int], Decimal]]:
    """Yields the readings of a number, and those of its parts if it may be a list, such as `[1,200]` or `12 345`."""
    readings = list(_readings(match))
    yield from ((match.span(), each) for each in readings)
    if match["percent"]:
        yield from ((match.span(), each.scaleb(-2)) for each in readings)
    is_amount = readings and not re.search(r"\d [1-9]|,\d\d?$", match[0])
    if not is_amount or match.string[match.start() - 1 : match.start()] in ("[", ",", "("):
        for part in re.finditer(rf"(?<![\d.])\d{{1,{_MOST_DIGITS}}}(?:\.\d+)?(?![\d.])", match[0]):
            if not re.match(r"0\d", part[0]) and part[0] != match[0]:
                yield (match.start() + part.start(), match.start() + part.end()), Decimal(part[0])


def _spells(text: str, amount: Decimal) -> bool:
    match = _NUMBER.fullmatch(text)
    return match is not None and any(_is_alike(amount, each) for each in _readings(match))


def _is_alike(wanted: Decimal, other: Decimal) -> bool:
    if wanted == other:
        return True
    (_, digits, last), finer = wanted.as_tuple(), other.as_tuple().exponent
    assert isinstance(last, int)
    assert isinstance(finer, int)
    significant = len(digits) if last < 0 else len("".join(map(str, digits)).rstrip("0"))
    return significant >= _ENOUGH_DIGITS and finer < last and 2 * abs(wanted - other) <= Decimal(1).scaleb(last)


def _is_in_an_id_or_time(text: str, at: int) -> bool:
    near = _NO_AMOUNT.finditer(text, max(at - 40, 0), at + 40)
    return any(each.start() <= at < each.end() for each in near)


def _unescaped(match: re.Match[str]) -> str:
    """A call's arguments and results are mostly JSON."""
    if match[4]:
        return {"n": "\n", "r": "\r", "t": "\t"}.get(match[4], match[4])
    try:
        return bytes.fromhex("".join(filter(None, match.groups()))).decode("utf-16-be")
    except ValueError:
        return match[0]
