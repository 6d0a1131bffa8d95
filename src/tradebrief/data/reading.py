"""Lenient reading of raw state, with errors that point at the field."""

from collections.abc import Callable, Container, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tradebrief.data.errors import InputError
from tradebrief.data.files import check_nesting
from tradebrief.data.pointers import child
from tradebrief.data.times import read_time
from tradebrief.data.values import entries_of, fields_of

Time = Annotated[datetime, BeforeValidator(lambda value: read_time(value, ""))]
Pointer = Annotated[str, Field(pattern=r"^(/[A-Za-z0-9_.:~%*-]*)*$")]
"""Where the raw state holds something, for omission markers."""
AnyObject = BeforeValidator(lambda value: fields_of(value) or value)
"""Lets a dict field take the host's own model too."""

T = TypeVar("T")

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


class Record(Model):
    """An object of the host's. Keys that we do not know are kept in `other`, and shown."""

    pointer: Pointer = ""
    other: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        """Read `raw`; `given` overrides its keys, and removes those set to None."""
        fields = {**mapping(raw, pointer), **given}
        names = _host_fields(cls)
        if not names.issuperset(fields):
            other = unknown(fields, names, pointer)
            fields = {key: fields[key] for key in names.intersection(fields)} | {"other": other}
        known = {key: value for key, value in fields.items() if value is not None}
        known["pointer"] = pointer
        return cls.checked(known, pointer)


@cache
def _host_fields(record: type[Record]) -> frozenset[str]:
    return frozenset(record.model_fields.keys() - Record.model_fields.keys())


def unknown(fields: Mapping[Any, Any], known: Container[str], pointer: str) -> dict[str, Any]:
    """The populated fields that are not `known`, in key order."""
    names = sorted(
        [key for key, v in fields.items() if key not in known and v is not None], key=str
    )
    for name in names:
        if not isinstance(fields[name], (float, int, str)):
            check_nesting(fields[name], child(pointer, name))
    return {str(name): fields[name] for name in names}


def describe(value: object) -> str:
    if isinstance(value, str | bool | float):
        return repr(value[:40] if isinstance(value, str) else value)
    return _KINDS.get(type(value), f"of type {type(value).__name__}")


def mapping(raw: object, pointer: str) -> Mapping[Any, Any]:
    """The fields of an object. Null reads as empty."""
    fields = raw if type(raw) is dict else {} if raw is None else fields_of(raw)
    if fields is None:
        raise InputError(pointer or "/", f"should be an object (it is {describe(raw)})")
    return fields


def sequence(raw: object, pointer: str) -> Sequence[Any]:
    """The entries of a list. Null reads as empty."""
    entries = () if raw is None else entries_of(raw)
    if entries is None:
        raise InputError(pointer, f"should be a list (it is {describe(raw)})")
    return entries


def number(raw: Any, pointer: str) -> float:
    """A number, or text that spells one."""
    try:
        if type(raw) is not bool:
            return float(raw)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(pointer, f"should be a number (it is {describe(raw)})")


def text(raw: object, pointer: str) -> str:
    """Text, or the text that an enum member stands for."""
    value = getattr(raw, "value", raw)
    if not isinstance(value, str):
        raise InputError(pointer, f"should be text (it is {describe(raw)})")
    return value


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
