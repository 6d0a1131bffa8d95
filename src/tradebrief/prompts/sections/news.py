"""Dated items: those known by the decision time, the nearest to it last to go."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, Unpack

from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child
from tradebrief.data.times import read_time
from tradebrief.data.values import plain
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.sections.options import Options, most_items, pointer_of, section_of
from tradebrief.prompts.sections.readers import Rows, read_rows
from tradebrief.prompts.sections.timeline import read_stamps, relative, time_column, unknown
from tradebrief.prompts.text import clip, fence
from tradebrief.prompts.values import scalar, summarize

_HEADLINES = ("headline", "title", "event", "subject")
_BODIES = ("body", "text", "content", "summary", "description", "message", "value")
_BODY_LIMITS = (4_000, 1_200, 300)
_HEADLINE_BYTES = 200
_DETAILED = 3
"""So many of the newest items never shrink to a bare headline."""


def dated(
    name: str,
    data: object,
    *,
    now: object,
    time: str | None = None,
    known_at: str | None = None,
    undated: Literal["omit", "show"] = "omit",
    **options: Unpack[Options],
) -> Section:
    """News and other events, nearest to `now` first. Bodies shorten to headlines before any drops.

    An item is known at its `known_at`, or else when it happened; a bare date counts as the end
    of that day. One with neither time could be from the future, so it is withheld by default.
    """
    pointer, moment = pointer_of(name, options), read_time(now, "now")
    if undated not in ("omit", "show"):
        raise InputError("undated", f"give 'omit' or 'show', not {undated!r}")
    read = read_rows(data, pointer or name)
    if not read.rows:
        return section_of(name, [], options)
    learnt = read.find("known_at") if known_at is None else read.require(known_at)
    clock = time_column(read, time, needed=learnt is None and undated == "omit")
    happened, told = read_stamps(read, clock), read_stamps(read, learnt)
    stamps = told | happened
    known = [number for number, stamp in (happened | told).items() if stamp.is_past(moment)]
    known.sort(key=lambda number: (abs(moment - stamps[number].moment), number))
    timeless = [number for number in range(len(read.rows)) if number not in stamps]
    hidden = len(timeless) if undated == "omit" else 0
    withheld = unknown("items", len(stamps) - len(known), hidden, pointer)
    ranked = known if hidden else known + timeless
    items = []
    for rank, number in enumerate(ranked[: most_items(options)]):
        when = "undated"
        if stamp := stamps.get(number):
            shown = stamp.day if stamp.is_date else stamp.moment
            when = f"{scalar(shown)} ({relative(stamp.moment, moment)})"
        place = child(pointer, read.key(number))
        items.append(_story(read, number, when, (clock, learnt), place, rank < _DETAILED))
    return section_of(
        name, items, options, total=len(ranked), counted=True, contiguous=True, withheld=withheld
    )


def _story(
    read: Rows, number: int, stamp: str, skip: Sequence[int | None], pointer: str, detailed: bool
) -> Item:
    fields = {n: plain(value) for n, value in enumerate(read.rows[number]) if n not in skip}
    fields = {n: value for n, value in fields.items() if value not in (None, "")}

    def take(names: Sequence[str]) -> tuple[str, str]:
        for column in (read.find(name) for name in names):
            if column is not None and isinstance(fields.get(column), str):
                return fields.pop(column), child(pointer, read.names[column])
        return "", ""

    (headline, head_place), (body, place) = take(_HEADLINES), take(_BODIES)
    if not headline and len(body) <= _HEADLINE_BYTES:
        headline, head_place, body = body, place, ""
    others = {read.names[n]: value for n, value in fields.items()}

    def head(limit: int) -> str:
        rest = summarize(others, pointer, limit) if others else ""
        return " ".join(filter(None, ["-", stamp, clip(headline, limit, head_place), rest]))

    def form(limit: int) -> str:
        return f"{head(limit)}\n{fence(body, limit, place)}"

    fuller = [partial(form, limit) for limit in _BODY_LIMITS]
    if body and headline and not detailed:
        marker = Omission(len(body), "characters", place)
        return Item(*fuller, f"{head(_HEADLINE_BYTES)} {marker}")
    return Item(*fuller[:-1], fuller[-1]())
