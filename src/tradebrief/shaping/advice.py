"""What the judge and the screener have told the strategist."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from tradebrief.data.pointers import child
from tradebrief.data.reading import (
    AnyObject,
    Model,
    Pointer,
    Record,
    mapping,
    number,
    optional,
    sequence,
    text,
    unknown,
)
from tradebrief.data.values import fields_of

Kind = Literal["must_fix", "veto", "boost", "regime_correction", "notes"]

_LISTS: dict[str, Kind] = {"must_fix": "must_fix", "vetoes": "veto", "boost": "boost"}
_ADVICE = {*_LISTS, "regime_correction", "sizing_adjustments", "recommended_stance"}
_FEEDBACK = {"score", "notes", "constraints", "strategist_constraints", "attribution"}


class Note(Model):
    """One named value, shown on one line."""

    name: str
    value: Any
    pointer: Pointer = ""


class Remark(Model):
    kind: Kind
    text: str
    pointer: Pointer = ""


class Constraints(Record):
    """The part of a verdict that the host enforces."""

    max_trades_per_day: int | None = None
    min_trades_per_day: int | None = None
    max_triggers_per_symbol_per_day: int | None = None
    symbol_risk_multipliers: Annotated[dict[str, float], AnyObject] = Field(default_factory=dict)
    disabled_trigger_ids: tuple[str, ...] = ()
    disabled_categories: tuple[str, ...] = ()
    risk_mode: str | None = None


class Advice(Model):
    """The judge's word, gathered from every place that the host puts it."""

    remarks: tuple[Remark, ...] = ()
    constraints: Constraints | None = None
    stance: str | None = None
    score: float | None = None
    other: tuple[Note, ...] = ()

    @classmethod
    def read(cls, context: Mapping[str, Any]) -> Self:
        """Read `global_context`. Its own advice is the current one, so it comes first."""
        root = "/global_context"
        place = f"{root}/judge_feedback"
        feedback = mapping(context.get("judge_feedback"), place)
        remarks: list[Remark] = []
        other = notes_of(feedback, _FEEDBACK, place)
        stance = optional(text, context, "judge_recommended_stance", root)
        for pointer, advice in advice_sources(context).items():
            remarks += _remarks(advice, pointer)
            other += notes_of(advice, _ADVICE, pointer)
            stance = stance or optional(text, advice, "recommended_stance", pointer)
        if notes := optional(text, feedback, "notes", place):
            remarks.append(Remark(kind="notes", text=notes, pointer=f"{place}/notes"))
        if attribution := feedback.get("attribution"):
            parts = (fields_of(attribution) or {}).items()
            value = {name: part for name, part in parts if part != []} or attribution
            other.append(Note(name="attribution", value=value, pointer=f"{place}/attribution"))
        return cls(
            remarks=tuple(remarks),
            constraints=optional(Constraints.read, feedback, "constraints", place),
            stance=stance,
            score=optional(number, feedback, "score", place),
            other=tuple(other),
        )


def advice_sources(context: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """The advisory objects of `global_context`, by pointer."""
    feedback = mapping(context.get("judge_feedback"), "/global_context/judge_feedback")
    holders = {"/global_context": context, "/global_context/judge_feedback": feedback}
    return {
        f"{pointer}/strategist_constraints": advice
        for pointer, holder in holders.items()
        if (advice := optional(mapping, holder, "strategist_constraints", pointer))
    }


def _remarks(advice: Mapping[str, Any], pointer: str) -> list[Remark]:
    found: list[tuple[Kind, object, str]] = []
    for key, kind in _LISTS.items():
        raw, place = advice.get(key), f"{pointer}/{key}"
        if isinstance(raw, str):
            found.append((kind, raw, place))
        else:
            found += [(kind, e, f"{place}/{i}") for i, e in enumerate(sequence(raw, place))]
    correction = advice.get("regime_correction")
    found.append(("regime_correction", correction, f"{pointer}/regime_correction"))
    return [Remark(kind=kind, text=text(raw, at), pointer=at) for kind, raw, at in found if raw]


def notes_of(fields: Mapping[str, Any], known: set[str], pointer: str) -> list[Note]:
    """A note for each populated field that is not `known`."""
    if known.issuperset(fields):
        return []
    return [
        Note(name=name, value=value, pointer=child(pointer, name))
        for name, value in unknown(fields, known, pointer).items()
    ]


class Screening(Record):
    """The screener's recommendation of one symbol."""

    selected_symbol: str | None = None
    thesis: str | None = None
    strategy_type: str | None = None
    template_id: str | None = None
    regime_view: str | None = None
    key_levels: Annotated[dict[str, float | None], AnyObject] = Field(default_factory=dict)
    expected_hold_timeframe: str | None = None
    confidence: str | None = None
