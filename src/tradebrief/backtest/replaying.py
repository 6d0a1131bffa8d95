"""Replaying a file of states into a run."""

import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tradebrief.backtest.job import Job
from tradebrief.backtest.lines import Line, open_input, read_lines
from tradebrief.backtest.pools import open_pool
from tradebrief.backtest.resume import Replayed, claim, left_off, source_of
from tradebrief.prompts.errors import InputError
from tradebrief.prompts.files import place_of
from tradebrief.prompts.role import Role
from tradebrief.telemetry import Record, append_records

_BATCH_CHARACTERS = 256 * 1024
_BATCH_LINES = 32


class _Batch(NamedTuple):
    """Enough lines to be worth a trip to a worker."""

    job: Job
    source: str
    lines: list[tuple[Line, int]]
    """Each line, with the number of its records that the run holds already."""
    reached: int
    """The bytes of input read so far."""


def replay(
    states: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    role: str | Role[Any] = "strategist",
    every_symbol: bool = False,
    text: bool = True,
    workers: int = 1,
    scheduler: str | None = None,
    restart: bool = False,
    progress: bool = False,
    on_failure: Callable[[Record], object] | None = None,
    **options: Any,
) -> Replayed:
    """Build a prompt for each line of `states` and append its record to the run `out`.

    `role` is a name or a changed `ROLE`, and `options` go to its `build`.
    A line that gives no prompt is recorded as a failure and
    passed to `on_failure`. If `out` holds the start of this same replay, the rest is added.
    `progress` draws a bar on standard error if that is a terminal.
    """
    from tqdm import tqdm

    job, run, tally = Job.of(role, options, every_symbol, text), Path(out), Replayed()
    if workers > 1:
        job.require_picklable()
    with open_input(states) as file, open_pool(workers, scheduler) as spread, claim(run, restart):
        source = source_of(file, job.fingerprint())
        batches = _batches(job, source, file, *left_off(run, source, file, tally))
        size = Path(states).stat().st_size if states != "-" else 0
        hidden = None if progress else True
        with tqdm(
            total=size or None, unit="B", unit_scale=True, leave=False, disable=hidden
        ) as bar:
            for records, reached in spread(_work, batches):
                append_records(run, *records)
                for record in records:
                    tally.count(record)
                    if record.error_type and on_failure:
                        bar.clear()
                        on_failure(record)
                bar.set_postfix_str(f"{tally.prompts:,} prompts", refresh=False)
                bar.update(reached - bar.n)
    if not tally.prompts + tally.failures:
        raise InputError(place_of(states), "holds no states; give one JSON object on each line")
    return tally


def _batches(
    job: Job, source: str, file: io.BufferedReader, last: int, held: int
) -> Iterator[_Batch]:
    lines: list[tuple[Line, int]] = []
    reached = size = 0
    for line in read_lines(file):
        if line.number < last:
            continue
        lines.append((line, held if line.number == last else 0))
        size += len(line.text)
        reached = file.tell() if file.seekable() else reached + len(line.text)
        if size >= _BATCH_CHARACTERS or len(lines) >= _BATCH_LINES:
            yield _Batch(job, source, lines, reached)
            lines, size = [], 0
    if lines:
        yield _Batch(job, source, lines, reached)


def _work(batch: _Batch) -> tuple[list[Record], int]:
    made = (batch.job.records(line, batch.source, skip) for line, skip in batch.lines)
    return [record for records in made for record in records], batch.reached
