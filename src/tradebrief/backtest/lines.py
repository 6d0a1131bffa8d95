"""Streaming the lines of a JSON Lines file, so that damage costs only the lines that it touches."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from tradebrief.prompts.errors import InputError
from tradebrief.prompts.files import sniff_encoding
from tradebrief.prompts.text import valid_utf8

LONGEST_LINE = 64 * 1024 * 1024

_INDENTED_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*[\[{][ \r]*\n[ \t]+["{]')


class Line(NamedTuple):
    number: int
    text: str = ""
    fault: str | None = None
    """Why the line could not be read."""


@contextmanager
def open_input(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """A file, or standard input for `-`, as bytes that can be peeked at."""
    raw: Any = sys.stdin.buffer if path == "-" else Path(path).open("rb", 0)  # noqa: SIM115
    with io.BufferedReader(raw) as file:
        if _INDENTED_JSON.match(file.peek(100)):
            remedy = "put each state on one line, as `jq -c` does, or use `build` for one state"
            raise InputError(os.fspath(path), f"is JSON but not JSON Lines; {remedy}")
        yield file


def read_lines(file: io.BufferedReader) -> Iterator[Line]:
    """Every line that is not blank. Gzip is unpacked, and where it breaks off is the last line."""
    number = 1
    data: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    try:
        text = io.TextIOWrapper(data, sniff_encoding(data.peek(4)[:4]), errors="surrogateescape")
        for number in count(1):
            if not (line := text.readline(LONGEST_LINE)):
                break
            if len(line) == LONGEST_LINE and not line.endswith("\n"):
                while line and not line.endswith("\n"):
                    line = text.readline(LONGEST_LINE)
                yield Line(number, fault=f"is over the limit of {LONGEST_LINE >> 20} MB; trim it")
            elif valid_utf8(line) != line:
                yield Line(number, fault="is not valid UTF-8; save the file as UTF-8")
            elif line := line.strip().lstrip("\ufeff"):  # Files that were joined repeat the mark.
                yield Line(number, line)
    except (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError) as error:
        yield Line(number, fault=f"the file is cut short or damaged here ({error}); copy it again")
