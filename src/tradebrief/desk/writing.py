"""A desk as JSON values, in the form in which users write it."""

from datetime import date, datetime
from time import struct_time
from typing import Any

from tradebrief.data.reading import Model
from tradebrief.data.times import format_time, is_bare_date, read_time
from tradebrief.data.values import entries_of, fields_of, plain
from tradebrief.prompts.values import scalar


def written(value: object) -> Any:
    """`value` as dicts, lists and scalars. A prompt prints the result as it prints `value`."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, struct_time):
        return format_time(read_time(value))
    if (fields := value.flat() if isinstance(value, Model) else fields_of(value)) is not None:
        return {str(written(key)): written(part) for key, part in fields.items()}
    if (entries := entries_of(value)) is not None:
        return [written(entry) for entry in entries]
    value = (
        read_time(value).date()
        if is_bare_date(value) and not isinstance(value, str)
        else plain(value)
    )
    if isinstance(value, datetime):
        moment = read_time(value)
        return moment.isoformat() if moment.microsecond else format_time(moment)
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | float | None) else scalar(value, limit=1 << 20)
