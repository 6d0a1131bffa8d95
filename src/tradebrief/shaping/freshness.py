"""Telling current bars from old ones, without a trading calendar."""

import re
from datetime import datetime, timedelta

from tradebrief.data.times import format_age
from tradebrief.desk.symbols import symbol_key
from tradebrief.rules import timeframe_minutes

_FIAT = "USD|EUR|GBP|JPY|CHF|AUD|CAD|NZD|SEK|NOK|SGD|HKD|CNH|MXN|ZAR|TRY|BRL|KRW|INR|PLN|XAU|XAG"
_INDEX = r"GOLD|SILVER|WTI|BRENT|(US|UK|DE|GER|JP|SPX|NAS)\d\d"
_CRYPTO_PAIR = re.compile(
    rf"(?!({_FIAT}){{2}}$|{_INDEX}).{{2,}}({_FIAT}|USDT|USDC|DAI|BTC|XBT|ETH|BNB|PERP)"
)
_NIGHT = timedelta(hours=18)
_DAY = timedelta(days=1)


def age_note(
    symbol: str,
    timeframe: str | None,
    as_of: datetime,
    now: datetime | None,
    always_open: bool | None = None,
    *,
    bars: int = 2,
) -> str:
    """Nothing for current data, or else its age and why it matters.

    Data is current for `bars` bars: two, because `as_of` may be the open of the last closed bar.
    Beyond that it is stale, unless a night, a weekend or a long weekend can explain the gap in a
    market that closes. A crypto pair is taken never to close.
    """
    if now is None or now <= as_of:
        return ""
    age = now - as_of
    minutes = timeframe_minutes(timeframe or "") or _DAY.total_seconds() / 60
    late = age.total_seconds() - bars * minutes * 60
    if late <= 0:
        return ""
    if always_open is None:
        always_open = _CRYPTO_PAIR.fullmatch(symbol_key(symbol)[:40]) is not None
    if not always_open and late <= _closure(as_of, now).total_seconds():
        return f"{format_age(age)} old: market may be closed"
    return f"{format_age(age)} old: stale"


def _closure(start: datetime, end: datetime) -> timedelta:
    """The longest that an exchange could have been shut in this span."""
    days = min((end.date() - start.date()).days, 7)
    weekend = any((start.weekday() + day) % 7 >= 5 for day in range(days + 1))
    return _NIGHT + 3 * _DAY if weekend else _NIGHT
