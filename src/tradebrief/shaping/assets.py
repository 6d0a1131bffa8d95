"""A state's assets: a glance at every symbol's bars, and one symbol's snapshots in full."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tradebrief.data.errors import InputError
from tradebrief.data.reading import mapping, number, required, sequence, text
from tradebrief.data.times import read_time
from tradebrief.prompts.markers import Omission
from tradebrief.shaping.market import Snapshot, is_later, later


class Bar(NamedTuple):
    """The few fields of a snapshot that every symbol needs read."""

    timeframe: str
    as_of: datetime
    close: float


class Asset(NamedTuple):
    fields: Mapping[str, Any]
    pointer: str
    bars: list[Bar]

    def snapshots(self, symbol: str, now: datetime | None) -> tuple[list[Snapshot], list[Omission]]:
        """The newest known snapshot of each timeframe, and what that leaves out."""
        place = f"{self.pointer}/indicators"
        entries = enumerate(sequence(self.fields.get("indicators"), place))
        every = [Snapshot.read(raw, f"{place}/{index}", symbol=symbol) for index, raw in entries]
        known = [shot for shot in every if not is_later(shot.as_of, now)]
        newest: dict[str, Snapshot] = {}
        for shot in known:
            if shot.timeframe not in newest or shot.as_of > newest[shot.timeframe].as_of:
                newest[shot.timeframe] = shot
        withheld = (
            later(len(every) - len(known), "snapshots", place),
            Omission(len(known) - len(newest), "older snapshots", place),
        )
        return list(newest.values()), [omission for omission in withheld if omission.count]


def read_assets(entries: Sequence[object]) -> dict[str, Asset]:
    if not entries:
        raise InputError("/assets", "is empty; give at least one asset")
    assets: dict[str, Asset] = {}
    for index, raw in enumerate(entries):
        pointer = f"/assets/{index}"
        fields = mapping(raw, pointer)
        symbol = required(text, fields, "symbol", pointer)
        if symbol in assets:
            problem = f"{symbol[:40]!r} is also at {assets[symbol].pointer}; merge the two"
            raise InputError(f"{pointer}/symbol", problem)
        shots = enumerate(required(sequence, fields, "indicators", pointer))
        bars = [_bar(shot, f"{pointer}/indicators/{place}") for place, shot in shots]
        assets[symbol] = Asset(fields, pointer, bars)
    return assets


def _bar(raw: object, pointer: str) -> Bar:
    fields = mapping(raw, pointer)
    timeframe, as_of, close = fields.get("timeframe"), fields.get("as_of"), fields.get("close")
    if type(timeframe) is str and type(close) is float and as_of is not None:
        return Bar(timeframe, read_time(as_of, f"{pointer}/as_of"), close)
    return Bar(
        required(text, fields, "timeframe", pointer),
        required(read_time, fields, "as_of", pointer),
        required(number, fields, "close", pointer),
    )
