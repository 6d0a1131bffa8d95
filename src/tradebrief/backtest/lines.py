"""Opening a JSON Lines file of states."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from tradebrief.prompts.errors import InputError
from tradebrief.prompts.files import place_of
from tradebrief.prompts.lines import open_bytes

_INDENTED_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*[\[{][ \r]*\n[ \t]+["{]')


@contextmanager
def open_input(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    """The file's bytes. Indented JSON is refused, since each of its lines would fail."""
    with open_bytes(path) as file:
        if _INDENTED_JSON.match(file.peek(100)):
            remedy = "put each state on one line, as `jq -c` does, or use `build` for one state"
            raise InputError(place_of(path), f"is JSON but not JSON Lines; {remedy}")
        yield file
