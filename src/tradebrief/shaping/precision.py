"""How many digits a symbol's numbers need, so that the prompt reads as the raw state does."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from tradebrief.desk.instrument import Instrument
from tradebrief.desk.readings import STANDARD_FIELDS
from tradebrief.desk.triggers import Trigger
from tradebrief.prompts.numbers import Rounding
from tradebrief.rules import Rule, RuleError, parse, resolve, timeframe_minutes
from tradebrief.rules.identifiers import (
    SNAPSHOT_FIELDS,
    STATE_NAMES,
    TERMINAL_NAMES,
    split_timeframe,
)

_LEVEL = re.compile(r"(.*_)?(open|high|low|close)(_200)?|vwap|.*_mid|(sma|ema|fib|donch|boll).*")
LEVEL_FIELDS = frozenset(filter(_LEVEL.fullmatch, SNAPSHOT_FIELDS)) - {"htf_price_vs_daily_mid"}
_PRICE_MOVE = re.compile(r"macd.*|atr_14(_prev\d)?|htf_daily_atr")
PRICE_FIELDS = LEVEL_FIELDS.union(filter(_PRICE_MOVE.fullmatch, SNAPSHOT_FIELDS))
"""The standard fields that are in the price's unit."""
_NEVER_ROUNDED = frozenset((*TERMINAL_NAMES, *STATE_NAMES, "is_flat", "is_long", "is_short"))


def rounding_for(instrument: Instrument, more_levels: Iterable[float | None] = ()) -> Rounding:
    """A rounding that keeps the order of all price levels and the outcome of every active rule."""
    levels = [level for level in more_levels if level is not None]
    for snapshot in instrument.snapshots:
        levels += _levels(snapshot.values)
    if instrument.structure:
        levels += instrument.structure.levels
    if instrument.terms and instrument.terms.price is not None:
        levels.append(instrument.terms.price)
    rounding = Rounding(levels)
    values = rule_values(instrument)
    # Each comparison is held to its outcome, since the others may change by the next bar.
    tests = [(t, inputs_of(t, own, values)) for t, own in rule_needs(instrument.triggers).tests]
    # More digits for one test can move a value that another reads, so go round until all agree.
    while sum([_mend(rounding, test, raw) for test, raw in tests]):
        pass
    return rounding


def _levels(values: Mapping[str, object]) -> list[float]:
    levels = [v for v in map(values.get, LEVEL_FIELDS) if type(v) is float]
    close = values.get("close")
    if isinstance(close, float):
        # A user's own indicator that lies near the price is taken for a level.
        own = (values[name] for name in values.keys() - STANDARD_FIELDS)
        levels += [v for v in own if type(v) is float and close / 2 < v < close * 2]
    return levels


def _mend(rounding: Rounding, test: Rule, raw: Mapping[str, object]) -> bool:
    floats = {name: value for name, value in raw.items() if type(value) is float and value == value}
    shown = {**raw, **{name: float(rounding(value)) for name, value in floats.items()}}
    return test.evaluate(shown) != test.evaluate(raw) and rounding.sharpen(floats.values())


RuleValues = Mapping[str | None, Mapping[str, object]]
"""Values by timeframe, and under None those that belong to no timeframe."""


def rule_values(instrument: Instrument) -> RuleValues:
    shared = {"trend_state": instrument.trend_state, "vol_state": instrument.vol_state}
    structure = vars(instrument.structure) if instrument.structure else {}
    by_timeframe = {snapshot.timeframe: snapshot.values for snapshot in instrument.snapshots}
    return {None: {**structure, **shared, "position_qty": instrument.quantity}} | by_timeframe


def inputs_of(rule: Rule, timeframe: str, values: RuleValues) -> dict[str, object]:
    """The value of each name in `rule`, for a trigger on `timeframe`."""
    inputs = {}
    for name in rule.names:
        prefix, field = resolve(name)
        own = values.get(prefix or timeframe) or _respelled(prefix or timeframe, values)
        value = own.get(split_timeframe(name)[1], own.get(field))
        inputs[name] = values[None].get(field) if value is None else value
    return inputs


def _respelled(timeframe: str, values: RuleValues) -> Mapping[str, object]:
    """The values of the same timeframe under another spelling, such as `1h` for `60m`."""
    length = timeframe_minutes(timeframe)
    alike = (v for name, v in values.items() if length and timeframe_minutes(name or "") == length)
    return next(alike, {})


class Needs(NamedTuple):
    """What some triggers read."""

    fields: frozenset[str]
    timeframes: frozenset[str]
    tests: tuple[tuple[Rule, str], ...]
    """Each comparison that reads a market value, with its trigger's timeframe."""


def rule_needs(triggers: Sequence[Trigger]) -> Needs:
    rules = [(rule, trigger.timeframe) for trigger in triggers for rule in trigger.rules or ("",)]
    return _needs(tuple(dict.fromkeys(rules)))


@lru_cache(maxsize=256)
def _needs(rules: tuple[tuple[str, str], ...]) -> Needs:
    """A plan's rules stay the same from bar to bar, so this is worked out once for each."""
    tests = []
    for text, timeframe in rules:
        with suppress(RuleError):  # A rule that does not parse can never fire.
            tests += [(test, timeframe) for test in parse(text).tests]
    named = [resolve(name) for test, _ in tests for name in test.names]
    timeframes = {timeframe for timeframe, _ in named if timeframe} | {own for _, own in rules}
    market = [(test, own) for test, own in tests if not test.names <= _NEVER_ROUNDED]
    return Needs(
        frozenset(field for _, field in named), frozenset(timeframes), tuple(dict.fromkeys(market))
    )
