"""The states of `crypto-trading-agents`."""

from collections.abc import Mapping
from typing import Any, Literal

from tradebrief.adapters.host.judge import JudgeState
from tradebrief.adapters.host.strategist import StrategistState
from tradebrief.data.errors import InputError
from tradebrief.data.reading import mapping
from tradebrief.data.values import entries_of, fields_of
from tradebrief.desk import Desk
from tradebrief.desk.source import Source

Kind = Literal["strategist", "judge"]


def from_host(state: object, **desk_fields: Any) -> Desk:
    """The desk of a strategist's or a judge's state. `desk_fields` replace its parts.

    Each part is read from `state` when it is first used, so leave the state unchanged afterwards.
    """
    desk = Desk.over(host_source(mapping(state, ""), None))
    return desk.model_copy(update=desk_fields) if desk_fields else desk


def host_source(root: Mapping[str, Any], kind: Kind | None) -> Source:
    """The reader of a state of this kind, or with None of the kind that it is."""
    judges, strategists = "summary" in root, "assets" in root
    if kind == "judge" or (kind is None and judges and not strategists):
        if strategists and not judges:
            remedy = "give the judge its own state, or a desk"
            raise InputError(
                "/summary", f"is missing; this state is for a strategist or a monitor: {remedy}"
            )
        return JudgeState(root)
    if judges and not strategists:
        raise InputError("/assets", "is missing; this is a judge's input, so build a judge")
    if not strategists and "markets" in root:
        raise InputError("/desk", 'is missing; add "desk": 1 to say that this is a desk')
    return StrategistState(root)


def recognized(root: Mapping[str, Any]) -> Kind | None:
    """Which of the host's states this plainly is, if either."""
    assets = entries_of(root.get("assets"))
    if "portfolio" in root and assets and "indicators" in (fields_of(assets[0]) or ()):
        return "strategist"
    return "judge" if "positions_end" in (fields_of(root.get("summary")) or ()) else None
