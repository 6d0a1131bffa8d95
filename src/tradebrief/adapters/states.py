"""Whatever a user passes as a state, as a desk."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tradebrief.adapters.host import Kind, host_source, recognized
from tradebrief.adapters.host.judge import JudgeState
from tradebrief.adapters.host.strategist import StrategistState
from tradebrief.data.dating import known_at
from tradebrief.data.errors import InputError
from tradebrief.data.lazy import lazy_property
from tradebrief.data.reading import Model, mapping
from tradebrief.desk import Desk
from tradebrief.desk.source import FORMAT, Source


def to_desk(state: object, role: str) -> Desk:
    """A `Desk`, desk JSON or a host's state, which must be of the kind that `role` reads."""
    if isinstance(state, Desk):
        return state
    if isinstance(state, Model):
        problem = f"this {type(state).__name__} is not a {role}'s state"
        raise InputError("state", f"{problem}; pass it to the build() of the role that read it")
    root = mapping(state, "")
    kind: Kind = "judge" if role == "judge" else "strategist"
    return _private(_desk_source(root) or host_source(root, kind))


def any_desk(state: object) -> Desk:
    """As `to_desk`, but an object of no known shape is a desk with nothing typed in it."""
    if isinstance(state, Desk):
        return state
    root = mapping(state, "")
    kind = recognized(root)
    return _private(_desk_source(root) or (host_source(root, kind) if kind else Untyped(root)))


def host_kind(state: object) -> Kind | None:
    """Which of the host's states this is, if either."""
    root = {} if isinstance(state, Desk) else mapping(state, "")
    return None if _desk_source(root) else recognized(root)


def plain_desk(state: object, fault: InputError) -> Desk:
    """A host's state as plain data, since `fault` stops its reader."""
    root = mapping(state, "")
    reader = JudgeState if recognized(root) == "judge" else StrategistState
    source = Untyped(root, reader.containers)
    source.time = reader.plain_time(root)
    source.warnings = (f"the state is shown as plain data, since {fault}",)
    return _private(source)


def _private(source: Source) -> Desk:
    source.is_private = True
    return Desk.over(source)


def _desk_source(root: Mapping[str, Any]) -> Source | None:
    # An agent's own state may have a key `desk` too, such as the desk's name or number.
    is_version = type(root.get("desk")) in (int, float) or root.get("desk") == "1"
    has_parts = "account" in root or "markets" in root
    if not (is_version and (has_parts or (root["desk"] == FORMAT and not recognized(root)))):
        return None
    source = Source(root)
    source.check()
    return source


class Untyped(Source):
    """A state of the user's own shape. Only its time is read."""

    typed = ()

    def __init__(self, document: Mapping[str, Any], containers: tuple[str, ...] = ()) -> None:
        super().__init__({})
        self.document, self.containers = document, containers or self.containers
        vars(self)["plain_document"] = document

    @lazy_property
    def time(self) -> datetime | None:
        return known_at(self.document)
