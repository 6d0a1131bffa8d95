"""Models whose fields are read from their source, and checked, on first use."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self

from pydantic import model_serializer

from tradebrief.data.files import check_nesting, parse_json
from tradebrief.data.reading import Record, mapping
from tradebrief.desk.writing import written


class Reader(Protocol):
    def field(self, name: str) -> Any: ...


class Lazy(Record):
    """One that a user constructs is read whole at once, so that its faults show there."""

    __slots__ = ("reader",)

    def __init__(self, /, **fields: Any) -> None:
        check_nesting(fields, type(self).__name__)
        self._attach(self._reader_of(_copied(fields)))
        self._read_all()

    @classmethod
    def _reader_of(cls, fields: Mapping[str, Any]) -> Reader:
        raise NotImplementedError

    @classmethod
    def over(cls, reader: Reader) -> Self:
        """One that asks `reader` for each field when it is first used."""
        made = cls.__new__(cls)
        made._attach(reader)
        return made

    def _attach(self, reader: Reader) -> None:
        attach = object.__setattr__
        attach(self, "reader", reader)
        attach(self, "__dict__", {})
        attach(self, "__pydantic_fields_set__", set())
        attach(self, "__pydantic_extra__", None)
        attach(self, "__pydantic_private__", None)

    if not TYPE_CHECKING:  # A type checker should still catch a misspelt field.

        def __getattr__(self, name: str) -> Any:
            if name not in type(self).__pydantic_fields__:
                raise AttributeError(f"{type(self).__name__} has no field {name!r}")
            value = self.__dict__[name] = self.reader.field(name)
            return value

    def _read_all(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        for value in fields.values():
            for part in value if isinstance(value, tuple) else ():
                if isinstance(part, Lazy):
                    part._read_all()
        return fields

    # pydantic's own versions of what follows would miss the fields that are not read yet.

    @classmethod
    def model_validate(cls, obj: Any, **_: Any) -> Self:
        """As the constructor: a fault raises an `InputError` that points at the field."""
        return (
            obj if isinstance(obj, cls) else cls(**{str(k): v for k, v in mapping(obj, "").items()})
        )

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **_: Any) -> Self:
        text = json_data if isinstance(json_data, str) else json_data.decode("utf-8-sig")
        return cls.model_validate(parse_json(text, cls.__name__))

    def model_dump_json(self, *, indent: int | None = None, **_: Any) -> str:
        separators = None if indent else (",", ":")
        text = json.dumps(written(self), indent=indent, separators=separators, ensure_ascii=False)
        return text.encode(errors="backslashreplace").decode()  # A lone surrogate, as JSON has it.

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy, with `update` read and checked as the constructor's arguments are."""
        return type(self)(**{**(written(self) if deep else self.flat()), **(update or {})})

    @model_serializer
    def _written(self) -> Any:
        return written(self)

    def __iter__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        return iter(self._read_all().items())

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        return iter(self.flat().items())

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return False
        # The JSON texts are equal where the values hold NaN, which is unequal to itself.
        return written(self) == written(other) or self.model_dump_json() == other.model_dump_json()

    def __copy__(self) -> Self:
        return self.model_copy()

    def __deepcopy__(self, memo: object = None) -> Self:
        return self.model_copy(deep=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.over, (self.reader,)  # type: ignore[attr-defined]


def _copied(value: Any) -> Any:
    """Dicts and lists anew, so that what the caller does to them later changes nothing."""
    if type(value) is dict:
        return {key: _copied(part) for key, part in value.items()}
    return [_copied(entry) for entry in value] if type(value) is list else value
