"""Lenient reading of raw state, with errors that point at the field."""

import math
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from datetime import datetime
from functools import cache
from numbers import Number
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from tradebrief.data.dating import known_at, known_from, time_fields
from tradebrief.data.errors import InputError
from tradebrief.data.files import check_nesting
from tradebrief.data.pointers import child, is_under
from tradebrief.data.secrets import quotable
from tradebrief.data.times import is_bare_date, read_time
from tradebrief.data.values import entries_of, fields_of, is_null

Time = Annotated[datetime, BeforeValidator(lambda value: read_time(value, ""))]
Known = Annotated[datetime, BeforeValidator(lambda value: known_from(value, ""))]
Pointer = Annotated[str, Field(pattern=r"^(/[A-Za-z0-9_.:~%*-]*)*$")]
"""Where the raw state holds something, for omission markers."""
AnyObject = BeforeValidator(
    lambda value: {} if entries_of(value) == [] else fields_of(value) or value
)
"""Lets a dict field take the host's own model too, or an empty list for none."""

T = TypeVar("T")
New = Annotated[T | None, Field(exclude_if=lambda value: value is None)]
"""A field that a dump leaves out while it is unset, since older receivers refuse unknown keys."""
Label = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
"""A word from a small vocabulary, read in any case and without surrounding spaces."""

_AS_THEY_ARE = frozenset((str, int, float, bool, type(None), list, tuple, dict, datetime))
_KINDS = {str: "text", list: "a list", dict: "an object", type(None): "null"}


class Model(BaseModel):
    """Frozen, and closed to unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        coerce_numbers_to_str=True,
        ser_json_inf_nan="constants",
    )

    def flat(self) -> dict[str, Any]:
        """The fields as a user writes them: no pointer, no defaults, and unknown keys inline."""
        values = {name: getattr(self, name) for name in type(self).model_fields}
        other = values.pop("other", {})
        values.pop("pointer", None)
        defaults = _defaults(type(self))
        given = {k: v for k, v in values.items() if not _is_default(v, defaults[k])}
        return {**other, **given}

    @classmethod
    def checked(cls, fields: Mapping[str, Any], pointer: str) -> Self:
        """Validate `fields`, which the state holds at `pointer`."""
        try:
            model: Self = cls.__pydantic_validator__.validate_python(fields)
            return model
        except ValidationError as error:
            fault = error.errors()[0]
        for step in fault["loc"]:
            if step in ("int", "float", "str", "bool"):  # A member of a union, not a key.
                break
            pointer = child(pointer, step)
        if fault["type"] == "missing":
            raise InputError(pointer, "is missing; add it")
        problem = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        given = "" if fault["type"] == "value_error" else f" (it is {describe(fault['input'])})"
        raise InputError(pointer or "/", problem + given)


@cache
def _defaults(model: type[Model]) -> dict[str, object]:
    return {k: f.get_default(call_default_factory=True) for k, f in model.model_fields.items()}


def _is_default(value: object, default: object) -> bool:
    return value is None or (type(value) is type(default) and value == default)


class Record(Model):
    """An object of the user's. Keys that we do not know are kept in `other`, and shown."""

    ALIASES: ClassVar[Mapping[str, str]] = {}
    """Other names under which a field may come."""
    OWN_TIME: ClassVar[str] = ""
    """The field that dates this kind of record, if one does."""

    pointer: Pointer = ""
    other: dict[str, Any] = Field(default_factory=dict)
    known_at: New[Known] = None
    """When it became known, if that is not its own time."""

    @property
    def known(self) -> datetime | None:
        """When it became known. None is undated, which counts as known."""
        own: datetime | None = getattr(self, self.OWN_TIME) if self.OWN_TIME else None
        return self.known_at or own

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        """Read `raw`; `given` overrides its keys, and removes those set to None."""
        names = own_fields(cls)
        known: dict[str, Any] = {}
        rest: dict[Any, Any] = {}
        for key, value in {**mapping(raw, pointer), **given}.items():
            if value is None:
                continue
            if type(value) not in _AS_THEY_ARE or value != value:
                must_stay = type(value) is float and key in _required_fields(cls)
                if not must_stay and (value := from_table(value)) is None:
                    continue
            (known if key in names else rest)[key] = value
        for alias, name in cls.ALIASES.items() if rest else ():
            if alias in rest and name not in known:
                known[name] = rest.pop(alias)
        if rest:
            own = {"timestamp": known[cls.OWN_TIME]} if cls.OWN_TIME in known else {}
            when = known.get("known_at") or known_at(known | rest | own, is_dated=bool(own))
            known |= {"other": unknown(rest, (), pointer), "known_at": when}
        known["pointer"] = pointer
        return cls.checked(known, pointer)


class Dated(Record):
    """A record of something that happened, with its time under any of the usual names."""

    OWN_TIME: ClassVar[str] = "timestamp"

    timestamp: Time | None = Field(None, validation_alias=AliasChoices("timestamp", "time"))

    @model_validator(mode="before")
    @classmethod
    def _whole_day(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and not fields.get("known_at"):
            when = fields.get("timestamp", fields.get("time"))
            if is_bare_date(when):
                return {**fields, "known_at": known_from(when, "")}
        return fields

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        fields = mapping(raw, pointer)
        if is_absent(fields.get("timestamp")) and (tiers := time_fields(fields)):
            names = [
                name for name in tiers[-1] if name != "known_at" and not is_absent(fields[name])
            ]
            if len(names) == 1:
                given |= {names[0]: None, "timestamp": _written_time(fields, names[0], pointer)}
            elif moment := known_at({name: fields[name] for name in names}):
                given |= {**dict.fromkeys(names), "timestamp": moment}
        return super().read(fields, pointer, **given)


def _written_time(fields: Mapping[Any, Any], name: str, pointer: str) -> object:
    """A field that should be a time, as it is written, so that a bare date stays one."""
    read_time(fields[name], child(pointer, name))
    return fields[name]


@cache
def own_fields(record: type[Record]) -> frozenset[str]:
    """The keys that a kind of record reads."""
    return frozenset(record.model_fields.keys() - {"pointer", "other"})


@cache
def _required_fields(record: type[Record]) -> frozenset[str]:
    return frozenset(name for name, field in record.model_fields.items() if field.is_required())


def is_absent(value: object) -> bool:
    """Whether `value` is null in any spelling. A table's empty cell comes as NaN."""
    return value != value if isinstance(value, float) else is_null(value)


def is_empty(value: object) -> bool:
    """As `not value`, which a DataFrame refuses."""
    return is_absent(value) or (isinstance(value, (Mapping, Sequence, int, float)) and not value)


def from_table(value: Any) -> Any:
    """A cell as pandas and numpy give it, as None or as a plain number."""
    if is_absent(value):
        return None
    return value.item() if isinstance(value, Number) and hasattr(value, "item") else value


def unknown(fields: Mapping[Any, Any], known: Container[str], pointer: str) -> dict[str, Any]:
    """The populated fields that are not `known`, in key order."""
    found = {}
    for name in sorted([key for key in fields if key not in known], key=str):
        if not isinstance(value := fields[name], (float, int, str)):
            if is_null(value):
                continue
            check_nesting(value, child(pointer, name))
        found[str(name)] = value
    return found


def describe(value: object) -> str:
    if isinstance(value, str | bool | float):
        return repr(quotable(value) if isinstance(value, str) else value)
    return _KINDS.get(type(value), f"of type {type(value).__name__}")


def mapping(raw: object, pointer: str) -> Mapping[Any, Any]:
    """The fields of an object. Null reads as empty."""
    if type(raw) is dict:
        return raw
    fields = {} if raw is None else raw.flat() if isinstance(raw, Model) else fields_of(raw)
    if fields is None:
        raise InputError(pointer or "/", f"should be an object (it is {describe(raw)})")
    return fields


def sequence(raw: object, pointer: str) -> Sequence[Any]:
    """The entries of a list. Null reads as empty."""
    entries = raw if type(raw) is list else () if raw is None else entries_of(raw)
    if entries is None:
        raise InputError(pointer, f"should be a list (it is {describe(raw)})")
    return entries


def number(raw: Any, pointer: str) -> float:
    """A number, or text that spells one."""
    try:
        if is_null(raw) and raw is not None:
            return math.nan
        if type(raw) is not bool:
            return float(raw)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(pointer, f"should be a number (it is {describe(raw)})")


def text(raw: object, pointer: str) -> str:
    """Text, or the text that an enum member stands for."""
    value = raw if type(raw) is str else getattr(raw, "value", raw)
    if not isinstance(value, str):
        raise InputError(pointer, f"should be text (it is {describe(raw)})")
    return value


def as_label(value: Any) -> Any:
    value = value if type(value) is str else getattr(value, "value", value)
    return value.strip().lower() if isinstance(value, str) else value


def each(read: Callable[[Any, str], T], raw: object, pointer: str) -> tuple[T, ...]:
    """The entries of a list, each read by `read`."""
    return tuple([read(entry, f"{pointer}/{n}") for n, entry in enumerate(sequence(raw, pointer))])


def optional(
    read: Callable[[Any, str], T], fields: Mapping[Any, Any], key: str, pointer: str
) -> T | None:
    """A field read by `read`, unless it is null or absent."""
    raw = fields.get(key)
    return None if raw is None else read(raw, f"{pointer}/{key}")


def required(read: Callable[[Any, str], T], fields: Mapping[Any, Any], key: str, pointer: str) -> T:
    """A field read by `read`, which must be there."""
    raw = fields.get(key)
    if raw is None:
        raise InputError(f"{pointer}/{key}", "is missing; add it")
    return read(raw, f"{pointer}/{key}")


def leniently(
    read: Callable[..., T], raw: object, pointer: str, loose: Collection[str], **given: object
) -> T:
    """Read a record in which the `loose` keys have no agreed form.

    One that does not parse as the field of that name is kept as an unknown key.
    """
    fields = mapping(raw, pointer)
    try:
        return read(fields, pointer, **given)
    except InputError as error:
        if not (found := [key for key in loose if key in fields]):
            raise
        named = [key for key in found if is_under(error.path, f"{pointer}/{key}")] or found
    renamed = {f"{key}_as_given" if key in named else key: part for key, part in fields.items()}
    return leniently(read, renamed, pointer, loose, **given)
