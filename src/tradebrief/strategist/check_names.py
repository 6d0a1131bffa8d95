"""The names in a rule: whether the host knows them, and whether a test on them can hold."""

from collections.abc import Iterator

from tradebrief.desk.readings import STANDARD_FIELDS
from tradebrief.llm.findings import Finding, error, listed, quoted, warning
from tradebrief.rules import Rule, is_known, resolve, timeframe_minutes
from tradebrief.rules.identifiers import (
    ALIASES,
    AMBIGUOUS_ALIASES,
    MISSPELLINGS,
    PER_TIMEFRAME_NAMES,
    PLAIN_NAMES,
    TEXT_VALUES,
    split_timeframe,
)
from tradebrief.rules.tree import Node
from tradebrief.strategist.check_scope import Scope
from tradebrief.strategist.plan import Trigger

_SPELLED_OUT = sorted(PLAIN_NAMES - ALIASES.keys())
_OWN_INDICATOR = (
    "the state holds this indicator, but the host's rules read only its standard ones; "
    "use one of those, or add this one to the host"
)
_STEM = 3
_BY_STEM = {
    stem: [name for name in _SPELLED_OUT if name.startswith(stem)]
    for stem in {name[:_STEM] for name in _SPELLED_OUT}
}


def timeframe_findings(trigger: Trigger, path: str, scope: Scope) -> Iterator[Finding]:
    available, timeframe = scope.timeframes(trigger.symbol), trigger.timeframe
    if timeframe not in available and (available or timeframe_minutes(timeframe) is None):
        remedy = f"use one of {listed(available)}" if available else "write it as 15m, 1h or 1d"
        yield error("unavailable_timeframe", path, f"there are no {quoted(timeframe)} bars", remedy)


def name_findings(rule: Rule, trigger: Trigger, path: str, scope: Scope) -> Iterator[Finding]:
    # The host leaves an emergency exit as it is, though it cannot evaluate it either.
    report = warning if trigger.is_emergency else error
    effect = "so this rule cannot fire" if trigger.is_emergency else "so the host blanks this rule"
    available, snapshots = scope.timeframes(trigger.symbol), scope.snapshots(trigger.symbol)
    for name in sorted(rule.names):
        timeframe, field = resolve(name)
        snapshot = snapshots.get(timeframe or trigger.timeframe)
        if name in MISSPELLINGS:
            yield warning("misspelled_name", path, f"the host rewrites {name}", f"write {field}")
        elif not is_known(name):
            is_own = (
                snapshot is not None and field in snapshot.values and field not in STANDARD_FIELDS
            )
            remedy = _OWN_INDICATOR if is_own else _suggestion(name)
            yield report("unknown_name", path, f"{quoted(name)} is unknown, {effect}", remedy)
        elif timeframe and available and timeframe not in available:
            message = f"there are no {timeframe} bars for {name}, {effect}"
            yield report("unavailable_timeframe", path, message, f"use one of {listed(available)}")
        elif (alias := split_timeframe(name)[1]) in AMBIGUOUS_ALIASES:
            message = f"{name} could be any of several fields"
            yield warning(
                "ambiguous_name", path, message, f"write one of {listed(_BY_STEM[alias])}"
            )
        elif snapshot is not None and field in STANDARD_FIELDS and field not in snapshot.values:
            message = f"{name} is null in the state, and every comparison with a null is false"
            yield warning("null_indicator", path, message, "test an indicator that has a value")
    for test in rule.tests:
        if test.tree.kind == "compare":
            yield from _literal_findings(test.tree, path)


def _suggestion(name: str) -> str:
    timeframe, written = split_timeframe(name)
    field = MISSPELLINGS.get(written, written)
    if timeframe and field in PER_TIMEFRAME_NAMES and timeframe_minutes(timeframe):
        return f"write tf_{timeframe}_{field}"
    if timeframe and field in PLAIN_NAMES:
        return "tf_ goes before a timeframe and an indicator or state, as in tf_4h_rsi_14"
    if any(field in values for values in TEXT_VALUES.values()):
        return f"put text in quotes: '{field}'"
    similar = _BY_STEM.get(field[:_STEM].lower())
    return f"perhaps {listed(similar)}" if similar else "use a name from the prompt's tables"


def _literal_findings(test: Node, path: str) -> Iterator[Finding]:
    if Node("value", None) in test.parts:
        message = f"{quoted(str(test))} never holds: every comparison with none is false"
        yield warning("never_true", path, message, "remove the test")
    name, other = sorted(test.parts, key=lambda part: part.kind != "name")
    values = TEXT_VALUES.get(resolve(name.value)[1]) if name.kind == "name" else None
    if values is None or (test.value[0].endswith("in") and other.kind != "list"):
        return
    for literal in other.parts if other.kind == "list" else (other,):
        if literal.kind == "value" and literal.value not in (*values, None):
            message = f"{quoted(name.value)} is never {quoted(str(literal.value))}"
            yield warning("unknown_value", path, message, f"it is one of {listed(values)}")
