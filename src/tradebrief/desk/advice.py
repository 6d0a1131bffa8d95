"""What the judge, the screener and the operator have said."""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from tradebrief.data.dating import known_at
from tradebrief.data.pointers import child
from tradebrief.data.reading import (
    AnyObject,
    Label,
    Model,
    Pointer,
    Record,
    is_empty,
    leniently,
    mapping,
    optional,
    sequence,
    text,
    unknown,
)
from tradebrief.data.values import fields_of

Kind = Literal["must_fix", "veto", "boost", "regime_correction", "notes"]

ENFORCED = "enforced_risk_multiplier"
ALLOCATION = "allocation of "
"""These two mark the notes on size that bind, as opposed to advice."""

_LISTS: dict[str, Kind] = {"must_fix": "must_fix", "vetoes": "veto", "boost": "boost"}


class Note(Model):
    """One named value, shown on one line."""

    name: str
    value: Any
    pointer: Pointer = ""


def notes_of(fields: Mapping[str, Any], known: Container[str], pointer: str) -> list[Note]:
    """A note for each populated field that is not `known`."""
    return [
        Note(name=name, value=value, pointer=child(pointer, name))
        for name, value in unknown(fields, known, pointer).items()
    ]


class Remark(Model):
    kind: Kind
    text: str
    pointer: Pointer = ""


class Constraints(Record):
    """The part of a verdict that is enforced."""

    max_trades_per_day: int | None = None
    min_trades_per_day: int | None = None
    max_triggers_per_symbol_per_day: int | None = None
    symbol_risk_multipliers: Annotated[dict[str, float], AnyObject] = Field(default_factory=dict)
    disabled_trigger_ids: tuple[str, ...] = ()
    disabled_categories: tuple[str, ...] = ()
    risk_mode: Label | None = None


class Feedback(Record):
    """A judge's verdict, or a part of one."""

    must_fix: Any = None
    """Like `vetoes` and `boost`, one text or a list of them."""
    vetoes: Any = None
    boost: Any = None
    regime_correction: str | None = None
    sizing_adjustments: Annotated[dict[str, Any], AnyObject] = Field(default_factory=dict)
    recommended_stance: Label | None = None
    score: float | None = None
    notes: str | None = None
    constraints: Constraints | None = None
    attribution: Any = None

    @classmethod
    def read_verdict(cls, raw: object, pointer: str) -> tuple[Self, ...]:
        """A verdict's advice to the strategist, which it nests, and then the rest of it."""
        fields = mapping(raw, pointer)
        # A model writes these two, and nothing enforces them, so any shape is shown as it is.
        read = partial(leniently, cls.read, loose=("sizing_adjustments", "recommended_stance"))
        rules = optional(Constraints.read, fields, "constraints", pointer)
        rest = read(fields, pointer, constraints=rules, strategist_constraints=None)
        if not (advice := optional(mapping, fields, "strategist_constraints", pointer)):
            return (rest,) if fields else ()
        when = known_at(advice) or rest.known
        return read(advice, f"{pointer}/strategist_constraints", known_at=when), rest

    def remarks(self) -> Iterator[Remark]:
        found: list[tuple[Kind, object, str]] = []
        for key, kind in _LISTS.items():
            texts, place = getattr(self, key), f"{self.pointer}/{key}"
            if isinstance(texts, str):
                found.append((kind, texts, place))
            else:
                found += [
                    (kind, one, f"{place}/{n}") for n, one in enumerate(sequence(texts, place))
                ]
        found.append(
            ("regime_correction", self.regime_correction, f"{self.pointer}/regime_correction")
        )
        found.append(("notes", self.notes, f"{self.pointer}/notes"))
        said = [(kind, raw, at) for kind, raw, at in found if not is_empty(raw)]
        return (Remark(kind=kind, text=text(raw, at), pointer=at) for kind, raw, at in said)

    def further(self) -> list[Note]:
        """The keys that we do not know, and the attribution without its empty lists."""
        notes = notes_of(self.other, (), self.pointer)
        if self.attribution:
            parts = (fields_of(self.attribution) or {}).items()
            value = {name: part for name, part in parts if part not in ([], ())} or self.attribution
            notes.append(
                Note(name="attribution", value=value, pointer=f"{self.pointer}/attribution")
            )
        return notes


class Advice(Model):
    """The judge's word, gathered from every place that holds some of it."""

    remarks: tuple[Remark, ...] = ()
    constraints: Constraints | None = None
    stance: str | None = None
    score: float | None = None
    other: tuple[Note, ...] = ()

    @classmethod
    def of(cls, feedback: Sequence[Feedback]) -> Self:
        """Where two say the same kind of thing, the first is the current one."""
        return cls(
            remarks=tuple([remark for one in feedback for remark in one.remarks()]),
            constraints=next((one.constraints for one in feedback if one.constraints), None),
            stance=next(filter(None, [one.recommended_stance for one in feedback]), None),
            score=next((one.score for one in feedback if one.score is not None), None),
            other=tuple([note for one in feedback for note in one.further()]),
        )


class Adjustment(Record):
    """Advice on one symbol's size, under any keys."""

    symbol: str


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
