"""Reads dates and times as programs spell them, and says whether two of them came from their runs' clocks."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from itertools import product
from typing import NamedTuple

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_COLON = "(?::|%3A)"
"""A time may stand in a URL."""
_TIME = re.compile(
    rf"(\d\d?){_COLON}(\d\d)(?:{_COLON}(\d\d)(?:[.,]\d+)?)?(?: ?([AP])M)?"
    rf"(?:Z| UTC| GMT| ?(?:[+-]|%2B)\d\d{_COLON}?\d\d)?"
)
_GROUP = re.compile(r"\((?!\?)")
_ANY_TIME = _GROUP.sub("(?:", _TIME.pattern)
_DATES = (
    r"\d{4}[-/]\d\d?[-/]\d\d?",
    r"\d\d?[./]\d\d?[./]\d{4}",
    rf"{_MONTH} +{_DAY},? (?:{_ANY_TIME} )?\d{{4}}",
    rf"{_DAY} {_MONTH},? \d{{4}}",
)
_STAMP = re.compile(
    r"(?<![^\W_])(20\d\d)([01]\d)([0-3]\d)(?:[-_T]?([0-2]\d)([0-5]\d)([0-5]\d)Z?)?(?![^\W_]|-[0-9a-f]{4}-)"
)
"""A date and a time with no punctuation, as in a file's name."""
TIME_OF_DAY = rf"(?<![\d:]){_ANY_TIME}(?![\d:])"
DATE = (
    rf"(?<!\d)(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(?:{'|'.join(_DATES)})(?!\d)"
    rf"(?:(?:T|\+|%20|,? (?:at )?){_ANY_TIME})?|{_GROUP.sub('(?:', _STAMP.pattern)}"
)
"""A date, with its weekday and its time if it has them."""

_DAY_SECONDS = 86_400
_ZONE_SECONDS = 900
"""Every time zone is a multiple of this away from UTC."""
_FURTHEST_ZONES = range(-38 * 4, 38 * 4 + 1)
"""In those units, a day either way in any zone."""
_LOADING_SECONDS = 60.0
"""How long a program may have run before Backedge first saw it."""


@dataclass(frozen=True)
class Period:
    """When a thread ran."""

    loaded_at: float
    """When its program was loaded, which may have read the clock as it did so."""
    began_at: float = field(default_factory=time.time)
    ended_at: float | None = None
    """None while it runs."""
    utc_offset: int = field(default_factory=lambda: time.localtime().tm_gmtoff)

    @property
    def end(self) -> float:
        return self.ended_at or time.time()

    def has(self, moment: float, precision: float = 1.0) -> bool:
        """Says whether the program could have read a moment off the clock, cut to so many seconds."""
        return self.loaded_at - _LOADING_SECONDS - precision <= moment <= self.end + 1

    def has_in_run(self, moment: float, precision: float) -> bool:
        return self.began_at - precision - 1 <= moment <= self.end + 1


class _Moment(NamedTuple):
    """A date and time as if they were UTC."""

    day: int
    """Days since 1970."""
    second: int | None
    """Seconds since midnight, if it has a time."""
    precision: int


def are_from_clocks(old: str, new: str, then: Period, now: Period) -> bool:
    """Says whether two dates stand alike to the clocks of their runs."""
    pairs = product(_moments(old), _moments(new))
    return any(
        (theirs.second == ours.second and _are_days_alike(theirs.day, ours.day, then, now))
        or _are_times_alike(theirs, ours, then, now)
        for theirs, ours in pairs
    )


def are_times_of_day(old: str, new: str, then: Period, now: Period) -> bool:
    """Says whether two times with no date are what the clocks of their runs showed, in UTC or in their own zones."""

    def is_present(text: str, period: Period, zone: int) -> bool:
        second, precision = _time_in(text)
        end = period.end + 1
        return second is not None and period.has_in_run(end - (end + zone - second) % _DAY_SECONDS, precision)

    zones = ((0, 0), (then.utc_offset, now.utc_offset))
    return any(is_present(old, then, theirs) and is_present(new, now, ours) for theirs, ours in zones)


def _time_in(text: str) -> tuple[int | None, int]:
    """Returns the seconds since midnight, and their precision."""
    if (clock := _TIME.search(text)) is None:
        return None, _DAY_SECONDS
    hour = int(clock[1]) % 12 + 12 * (clock[4] == "P") if clock[4] else int(clock[1])
    return hour * 3600 + int(clock[2]) * 60 + int(clock[3] or 0), 1 if clock[3] else 60


def _are_days_alike(old: int, new: int, then: Period, now: Period) -> bool:
    """Says whether both are today, both yesterday or both tomorrow."""

    def distances(day: int, period: Period, zone: int) -> set[int]:
        first, last = (int(each + zone) // _DAY_SECONDS for each in (period.loaded_at, period.end))
        return {each for each in (-1, 0, 1) if first <= day - each <= last}

    zones = ((0, 0), (then.utc_offset, now.utc_offset))
    return any(distances(old, then, theirs) & distances(new, now, ours) for theirs, ours in zones)


def _are_times_alike(old: _Moment, new: _Moment, then: Period, now: Period) -> bool:
    """Says whether both are the present, in UTC, in their machines' zones, or as far ahead as each other."""
    if old.second is None or new.second is None:
        return False
    theirs, ours = old.day * _DAY_SECONDS + old.second, new.day * _DAY_SECONDS + new.second
    return any(
        then.has(theirs - their_zone, old.precision) and now.has(ours - our_zone, new.precision)
        for their_zone, our_zone in ((0, 0), (then.utc_offset, now.utc_offset))
    ) or any(
        then.has_in_run(theirs - shift, old.precision) and now.has_in_run(ours - shift, new.precision)
        for shift in (each * _ZONE_SECONDS for each in _FURTHEST_ZONES)
    )


def _moments(text: str) -> Iterator[_Moment]:
    """Yields each way to read a text that matches `DATE`. 1/2/2030 has two."""
    if stamp := _STAMP.fullmatch(text):
        text = stamp.expand(r"\1-\2-\3 \4:\5:\6" if stamp[4] else r"\1-\2-\3")
    second, precision = _time_in(text := text.replace("%20", " "))
    text = _TIME.sub(" ", text)
    numbers = [int(each) for each in re.findall(r"\d+", text)]
    if month := next((index for index, name in enumerate(_MONTHS, 1) if name in text), None):
        readings = [(numbers[-1], month, numbers[0])]
    else:
        one, two, three = numbers[:3]
        readings = [(one, two, three), (three, one, two), (three, two, one)]
    for reading in readings:
        with suppress(ValueError):
            yield _Moment((date(*reading) - datetime.fromtimestamp(0, UTC).date()).days, second, precision)
