"""A run: one JSON Lines file of records, which any number of writers append to."""

import gzip
import io
import json
import logging
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import IO, Any

from pydantic import TypeAdapter, ValidationError

from tradebrief.prompts.errors import InputError
from tradebrief.prompts.files import place_of, sniff_encoding
from tradebrief.prompts.text import valid_utf8
from tradebrief.telemetry.records import Record

if sys.platform != "win32":
    import fcntl

VERSION = 1
LONGEST_LINE = 64 * 1024 * 1024

_OPENING = '{"run_record":'
_VERSION = re.compile(r'"run_record"\s*:\s*"?(\d{1,9})(?:\.0)?"?\s*[,}]')
_MOST_STRAY_LINES = 20


def append_records(path: str | os.PathLike[str], *records: Record) -> None:
    """Add records to the run at `path`, creating it if need be. Safe across threads and processes.

    A writer that is killed can tear only the line that it is writing. A file that holds anything
    but a run is refused, so a call with no records checks that `path` will do.
    """
    data = "".join([_line(record) for record in records]).encode()
    # Opened anew each time: a lock belongs to an open file, which threads and forks would share.
    with Path(path).open("a+b") as file:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_EX)
        if size := file.seek(0, os.SEEK_END):
            file.seek(0)
            if not _opens_a_run(file.read(200).decode(errors="replace")):
                problem = "holds something other than run records; name a new file"
                raise InputError(os.fspath(path), problem)
            file.seek(size - 1)
            if data and file.read(1) != b"\n":
                data = b"\n" + data
        file.write(data)


def read_records(
    path: str | os.PathLike[str], on_damage: Callable[[int, str], None] | None = None
) -> Iterator[Record]:
    """Stream a run's records in the order written. It may be gzipped; `-` is standard input.

    A torn or damaged line is skipped, and its number and fault go to `on_damage`, or else to the
    `tradebrief` logger. Raises `InputError` for a file that is no run, or is of a later format.
    """
    place, strays, is_run = place_of(path), 0, False

    def log(number: int, fault: str) -> None:
        logging.getLogger("tradebrief").warning("%s: skipped line %d: %s", place, number, fault)

    for number, line in enumerate(_lines(path), 1):
        if not (line := line.strip()):
            continue
        version = _VERSION.search(line)
        if version and int(version[1]) > VERSION:
            problem = f"line {number} is in format {version[1]}; upgrade tradebrief to read it"
            raise InputError(place, problem)
        is_run = is_run or (line[0] == "{" and bool(version))
        # A first line that was torn before its version is no sign of another kind of file.
        strays += not (is_run or _OPENING.startswith(line[: len(_OPENING)]))
        if strays > _MOST_STRAY_LINES:
            break
        found = _parse(line) if version else "not a whole run record"
        if isinstance(found, Record):
            yield found
        else:
            (on_damage or log)(number, found)
    if strays and not is_run:
        remedy = "give the file that `replay --out` wrote, with one record on each line"
        raise InputError(place, f"holds no run records; {remedy}")


def to_plain(record: Record) -> dict[str, Any]:
    """The record as JSON data, without the fields that hold their defaults."""
    plain: dict[str, Any] = _adapter().dump_python(record, exclude_defaults=True)
    return plain


def _opens_a_run(start: str) -> bool:
    """Whether every line here begins as a record does, however early it was torn."""
    lines = start.splitlines()
    return start.startswith(_OPENING) or all(
        line and _OPENING.startswith(line[: len(_OPENING)]) for line in lines
    )


@cache
def _adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


def _line(record: Record) -> str:
    plain = {"run_record": VERSION, **to_plain(record)}
    return valid_utf8(json.dumps(plain, separators=(",", ":"), ensure_ascii=False)) + "\n"


def _parse(line: str) -> Record | str:
    """The record on a line, or what is wrong with it."""
    try:
        record = _adapter().validate_json(line)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        if not first["loc"]:
            return "not a whole run record"
        return f"/{'/'.join(map(str, first['loc']))}: {first['msg']}"
    for name in ("tokens", "usage", "outcome"):
        part = getattr(record, name)
        values = [getattr(part, slot) for slot in part.__slots__] if part else ()
        if any(isinstance(value, int) and not 0 <= value < 2**31 for value in values):
            return f"/{name}: a count is out of range"
    return record if record.tokens or record.error_type else "has neither tokens nor an error"


def _lines(path: str | os.PathLike[str]) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            file: Any = sys.stdin.buffer if path == "-" else Path(path).open("rb")  # noqa: SIM115
            file = stack.enter_context(io.BufferedReader(file))
            if file.peek(2)[:2] == b"\x1f\x8b":
                file = stack.enter_context(gzip.GzipFile(fileobj=file))
            # A kill can split a character. Its bytes become surrogates, which no record accepts.
            encoding = sniff_encoding(file.peek(4)[:4])
            text = stack.enter_context(io.TextIOWrapper(file, encoding, errors="surrogateescape"))
            yield from _bounded(text, place_of(path))
        except (OSError, EOFError, zlib.error, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(place_of(path), f"cannot be read: {reason}") from None


def _bounded(text: IO[str], place: str) -> Iterator[str]:
    while line := text.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise InputError(place, f"has a line over {LONGEST_LINE >> 20} MB; it is not a run")
        yield line
