"""The one rule that says when a record became known, and so whether it lies in the future."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from numbers import Real
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.times import LEAST_EPOCH, is_bare_date, read_time
from tradebrief.data.written_times import at_clock, split_day

# A name of an earlier tier outranks the later ones, so an announced event shows before its date.
# Bookkeeping such as `created_at` and deadlines such as `expiry` date nothing.
_TIERS = (
    "knownat",
    "publishedat published publishedutc publisheddate publishedon publishdate publishtime "
    "publishedtime publishedparsed pubdate providerpublishtime timepublished announcedat "
    "datepublished publishedtimestamp publicationdate publicationtime",
    "postedat dateposted filingdate filedat seendate",
    "time timestamp ts t datetime date asof asofts asofdate asoftime timestampms eventtime "
    "transacttime transactiontime tradetime tradedate filledat executedat reportedat releasedat "
    "timeutc timestamputc datetimeutc dateutc opentime closetime",
)
_TIER_OF = {name: tier for tier, names in enumerate(_TIERS) for name in names.split()}
_AT_THE_EARLIEST = 2
"""The tier that outranks nothing: a row of prices may carry the date of an older filing."""

_DAY = timedelta(days=1)
_LAST_EPOCH_YEAR = 2100  # A number that would be later is an id or a volume.
_CLOCK = re.compile(r"(?i) *\d\d?:\d\d(?::\d\d(?:\.\d+)?)? *(?:[AP]M)? *(?:Z|UTC|[+-][\d:]+)? *")


def is_later(known: datetime | None, now: datetime | None) -> bool:
    """Whether what became `known` then lies after the decision time. Undated counts as known."""
    return known is not None and now is not None and known > now


def known_from(value: object, place: str = "time") -> datetime:
    """When something with this time became known. A bare date is known once its day is over."""
    moment = read_time(value, place)
    return moment + _DAY if is_bare_date(value) and moment.date() < date.max else moment


def is_own_time(name: object) -> bool:
    """Whether a field says when something happened, as opposed to when it was made known."""
    return _tier_of(name) == len(_TIERS) - 1


@lru_cache(maxsize=1024)
def _tier_of(name: object) -> int:
    """-1 for a name that dates nothing."""
    return _TIER_OF.get("".join(filter(str.isalnum, str(name))).lower(), -1)


def time_fields(names: Iterable[Any]) -> tuple[tuple[Any, ...], ...]:
    """Those of a record's field names that can date it, in any spelling, the best tier first."""
    return _time_fields(tuple(names))


@lru_cache(maxsize=2048)
def _time_fields(names: tuple[Any, ...]) -> tuple[tuple[Any, ...], ...]:
    tiers: dict[int, list[Any]] = {}
    for name in names:
        if (tier := _tier_of(name)) >= 0:
            tiers.setdefault(tier, []).append(name)
    return tuple(tuple(tiers[tier]) for tier in sorted(tiers))


def known_at(fields: Mapping[Any, Any], *, is_dated: bool = False) -> datetime | None:
    """When a record became known, by its own fields. A value that is no time is just a value.

    One that `is_dated` has a typed time already, which only a time of publication overrides.
    """
    if len(fields) == 1 and not is_dated:  # The sieve's usual case: a record's one time.
        [(name, value)] = fields.items()
        return as_known(value) if _tier_of(name) >= 0 else None
    earliest = None
    for tier in _time_fields(tuple(fields)):
        rank = _tier_of(tier[0])
        if is_dated and rank > _AT_THE_EARLIEST and not earliest:
            break
        values = [fields[name] for name in tier]
        if found := as_known(values[0]) if len(values) == 1 else _latest(values):
            if rank != _AT_THE_EARLIEST:
                return max(found, earliest) if earliest else found
            earliest = found
    return earliest


def _latest(values: list[object]) -> datetime | None:
    """Of several times of one record. A bare date counts only if none has a time of day."""
    days = [value for value in values if _is_day(value)]
    moments = [as_known(value) for value in values if not _is_day(value)]
    moments += [_at_clock(day, clock) for day in days for clock in values if _is_clock(clock)]
    return max([*filter(None, moments)] or filter(None, map(as_known, days)), default=None)


def as_known(value: object) -> datetime | None:
    """`known_from` for a key or a value that may be no time at all."""
    if value is None:
        return None
    if isinstance(value, str):
        return _text_known(value) if 8 <= len(value) <= 90 else None
    if isinstance(value, Real) and not is_bare_date(value) and not value >= LEAST_EPOCH:  # type: ignore[operator]
        return None
    with suppress(InputError):
        moment = known_from(value)
        return None if isinstance(value, Real) and moment.year >= _LAST_EPOCH_YEAR else moment
    return None


@lru_cache(maxsize=4096)
def _text_known(text: str) -> datetime | None:
    with suppress(InputError):
        moment = known_from(text)
        return None if text.isdigit() and moment.year >= _LAST_EPOCH_YEAR else moment
    # 03/04/2026 may be either of two days. Taking the later one can never look ahead.
    return max([_known_at_clock(*written) for written in _readings(text)], default=None)


def _readings(text: str) -> list[tuple[date, str]]:
    """Each day that a text may start with, and the rest of the text."""
    found = []
    for day_first in (True, False):
        with suppress(ValueError):
            found.append(split_day(text, day_first=day_first))
    return found


def _known_at_clock(day: date, clock: str) -> datetime:
    """A time of day that cannot be read, as in a zone that we do not know, is the day's end."""
    with suppress(ValueError):
        if ":" in clock:  # Bare digits after a date may be a serial number.
            return known_from(at_clock(day, clock))
    return known_from(day)


def _is_day(value: object) -> bool:
    readings = _readings(value) if isinstance(value, str) and len(value) < 30 else ()
    return is_bare_date(value) or any(not clock for _, clock in readings)


def _is_clock(value: object) -> bool:
    return isinstance(value, time) or (isinstance(value, str) and bool(_CLOCK.fullmatch(value)))


def _at_clock(day: object, clock: object) -> datetime | None:
    """A date and a time of day that stand in two fields."""
    end = as_known(day)
    return end and _known_at_clock((end - _DAY).date(), str(clock))
