"""Whether the symbols and trigger ids in a verdict are ones that the judge was shown."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tradebrief.judge.verdict import Verdict
from tradebrief.llm.findings import Finding, listed, quoted, warning
from tradebrief.prompts.markers import child
from tradebrief.shaping.keyed import group_by_symbol
from tradebrief.shaping.reading import mapping, required, sequence, text
from tradebrief.shaping.symbols import Symbols, symbol_key

_KEYED_BY_SYMBOL = ("positions_end", "indicator_context", "market_structure")
_ROWS_OF_A_SYMBOL = ("active_triggers", "fills_since_last_judge", "position_quality")


class Reviewed(NamedTuple):
    """What a verdict may name. Without a state, `trigger_ids` is None."""

    symbols: tuple[str, ...] = ()
    trigger_ids: frozenset[str] | None = None


def read_reviewed(state: object, symbol: str | None) -> Reviewed:
    if state is None:
        return Reviewed(() if symbol is None else (symbol,))
    root = mapping(state, "")
    summary = required(mapping, root, "summary", "")
    names = _symbols(root, summary)
    symbols = Symbols(names)
    if symbol is not None:
        names = (symbols.require(symbol),)
    ids: set[object] = set()
    for key, field in (("active_triggers", "id"), ("fills_since_last_judge", "trigger_id")):
        groups = group_by_symbol(summary.get(key), f"/summary/{key}", symbols)
        ids.update(str(row.get(field)) for name in names for row, _ in groups.get(name, ()))
    if symbol is None:  # An attempt names no symbol.
        ids.update(mapping(summary.get("trigger_attempts"), "/summary/trigger_attempts"))
    return Reviewed(names, frozenset(map(str, ids)))


def _symbols(root: Mapping[str, Any], summary: Mapping[str, Any]) -> tuple[str, ...]:
    place = "/strategy_context/pairs"
    pairs = mapping(root.get("strategy_context"), "/strategy_context").get("pairs")
    names = [text(name, f"{place}/{index}") for index, name in enumerate(sequence(pairs, place))]
    for key in _KEYED_BY_SYMBOL:
        names += sorted(map(str, mapping(summary.get(key), f"/summary/{key}")))
    for key in _ROWS_OF_A_SYMBOL:
        names += group_by_symbol(summary.get(key), f"/summary/{key}", Symbols(()))
    first_spellings: dict[str, str] = {}
    for name in names:
        first_spellings.setdefault(symbol_key(name), name)
    return tuple(first_spellings.values())


def name_findings(verdict: Verdict, reviewed: Reviewed) -> Iterator[Finding]:
    """These are warnings: the host keeps a name that it does not know, and it matches nothing."""
    advice = verdict.strategist_constraints
    by_symbol: dict[str, Mapping[str, object]] = {
        "/constraints/symbol_risk_multipliers": verdict.constraints.symbol_risk_multipliers,
        "/strategist_constraints/sizing_adjustments": advice.sizing_adjustments,
    }
    spellings = {symbol_key(symbol): symbol for symbol in reviewed.symbols}
    for path, names in by_symbol.items():
        for name in names if spellings else ():
            meant = spellings.get(symbol_key(name))
            if meant is None or (meant != name and reviewed.trigger_ids is not None):
                message = f"{quoted(name)} is not a symbol under review"
                remedy = f"write {quoted(meant)}" if meant else f"use {listed(reviewed.symbols)}"
                yield warning("unknown_symbol", child(path, name), message, remedy)
    for index, name in enumerate(verdict.constraints.disabled_trigger_ids):
        if reviewed.trigger_ids is not None and name not in reviewed.trigger_ids:
            message = f"{quoted(name)} is not a trigger under review"
            path = f"/constraints/disabled_trigger_ids/{index}"
            yield warning("unknown_trigger", path, message, "use an id from the prompt")
