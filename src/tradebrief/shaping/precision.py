"""How many digits a symbol's numbers need, so that the prompt reads as the raw state does."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tradebrief.prompts.numbers import Rounding
from tradebrief.rules import Rule, RuleError, parse, resolve
from tradebrief.rules.identifiers import SNAPSHOT_FIELDS, split_timeframe
from tradebrief.shaping.market import Instrument, Trigger

_LEVEL = re.compile(r"(.*_)?(open|high|low|close)(_200)?|vwap|.*_mid|(sma|ema|fib|donch|boll).*")
LEVEL_FIELDS = frozenset(filter(_LEVEL.fullmatch, SNAPSHOT_FIELDS)) - {"htf_price_vs_daily_mid"}
_HOST_FIELDS = frozenset(SNAPSHOT_FIELDS)


def rounding_for(instrument: Instrument, more_levels: Iterable[float | None] = ()) -> Rounding:
    """A rounding that keeps the order of all price levels and the outcome of every active rule."""
    levels = [level for level in more_levels if level is not None]
    for snapshot in instrument.snapshots:
        levels += _levels(snapshot.values)
    if instrument.structure:
        levels += instrument.structure.levels
    rounding = Rounding(levels)
    tests = list(_tests(instrument.triggers, rule_values(instrument)))
    # More digits for one test can move a value that another reads, so go round until all agree.
    while sum([_mend(rounding, test, raw, outcome) for test, raw, outcome in tests]):
        pass
    return rounding


def _levels(values: Mapping[str, object]) -> list[float]:
    levels = [v for name, v in values.items() if name in LEVEL_FIELDS and type(v) is float]
    close = values.get("close")
    if isinstance(close, float):
        # A user's own indicator that lies near the price is taken for a level.
        own = (values[name] for name in values.keys() - _HOST_FIELDS)
        levels += [v for v in own if type(v) is float and close / 2 < v < close * 2]
    return levels


def _mend(rounding: Rounding, test: Rule, raw: Mapping[str, object], outcome: bool) -> bool:
    floats = {name: value for name, value in raw.items() if type(value) is float and value == value}
    shown = {**raw, **{name: float(rounding(value)) for name, value in floats.items()}}
    return test.evaluate(shown) != outcome and rounding.sharpen(floats.values())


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
        own = values.get(prefix or timeframe, {})
        value = own.get(split_timeframe(name)[1], own.get(field))
        inputs[name] = values[None].get(field) if value is None else value
    return inputs


def parsed_rules(triggers: Sequence[Trigger]) -> Iterator[tuple[Rule, str]]:
    """Each distinct rule that parses, with its timeframe. One that does not can never fire."""
    for text, timeframe in dict.fromkeys((r, t.timeframe) for t in triggers for r in t.rules):
        try:
            yield parse(text), timeframe
        except RuleError:
            continue


def _tests(
    triggers: Sequence[Trigger], values: RuleValues
) -> Iterator[tuple[Rule, dict[str, object], bool]]:
    # Each comparison is held to its outcome, since the others may change by the next bar.
    for rule, timeframe in parsed_rules(triggers):
        inputs = inputs_of(rule, timeframe, values)
        for test in rule.tests:
            raw = {name: inputs[name] for name in test.names}
            if float in map(type, raw.values()):
                yield test, raw, test.evaluate(raw)


def rule_needs(triggers: Sequence[Trigger]) -> tuple[set[str], set[str]]:
    """The fields and the timeframes that these triggers read."""
    named = [resolve(name) for rule, _ in parsed_rules(triggers) for name in rule.names]
    timeframes = {timeframe for timeframe, _ in named if timeframe}
    return {field for _, field in named}, timeframes | {trigger.timeframe for trigger in triggers}
