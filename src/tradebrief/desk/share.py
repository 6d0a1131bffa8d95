"""What every contract has, and its last step: no later record or credential stays in it."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

from pydantic import Field

from tradebrief.data.pointers import common_pointer
from tradebrief.data.reading import Model, New, Pointer, Time
from tradebrief.data.sieve import Sieve
from tradebrief.desk.limits import Envelope
from tradebrief.desk.mandate import Mandate, stricter_mode
from tradebrief.desk.origins import HOST_STRATEGIST, Origins
from tradebrief.desk.view import View
from tradebrief.prompts.markers import Omission, later

_MOST_PLACES = 4


class Share(Model):
    """What every contract has: a role's share of a desk at one decision time."""

    HOST: ClassVar[Origins] = HOST_STRATEGIST

    decision_time: Time | None = None
    envelope: Envelope = Field(default_factory=Envelope)
    portfolio_mode: str = "normal"
    mandate: New[Mandate] = None
    withheld: tuple[Omission, ...] = ()
    """What the desk holds beyond this contract's reach."""
    warnings: New[tuple[str, ...]] = None
    origins: New[dict[str, Pointer]] = None
    """Where each part lies in what the user passed, unless that is a host's state."""

    def origin(self, part: str) -> str:
        return (self.origins or self.HOST).get(part, "/")

    @classmethod
    def of(cls, view: View, withheld: Iterable[Omission], sieve: Sieve, **fields: Any) -> Self:
        """Make it last, once the view has read all its parts and counted their later records."""
        shared = {
            "decision_time": view.now,
            "envelope": view.source.limits,
            "portfolio_mode": view.portfolio_mode,
            "mandate": view.mandate,
            "origins": None if view.source.origins is cls.HOST else view.source.origins,
        }
        counted = [omission for omission in (*withheld, *view.withheld) if omission.count]
        warnings = (
            *view.source.notices,
            *_hindsight(view),
            *view.warnings,
            *fields.pop("warnings", ()),
        )
        return cls(**shared, **fields, withheld=counted, warnings=warnings or None).sealed(sieve)

    def sealed(self, sieve: Sieve) -> Self:
        """With its free-form parts sieved, and a count and a warning of all that `sieve` took."""
        clean: Self = sieve.model(self)
        if not (sieve.later or sieve.secrets):
            return clean
        warnings = dict.fromkeys((*(self.warnings or ()), *sieve.warnings))
        withheld = (*self.withheld, *later_omissions(sieve))
        return clean.model_copy(update={"withheld": withheld, "warnings": tuple(warnings) or None})

    def under(self, mandate: object) -> Self:
        """With a further mandate, as `mandate=` gives one."""
        if mandate is None:
            return self
        both = Mandate.read(mandate, "/mandate") & self.mandate
        mode = stricter_mode(self.portfolio_mode, both.mode)
        return self.model_copy(update={"mandate": both, "portfolio_mode": mode})


def later_omissions(sieve: Sieve) -> list[Omission]:
    if len(sieve.later) > _MOST_PLACES:
        return [later(sieve.later.total(), "entries", common_pointer(sieve.later))]
    return [later(count, "entries", place) for place, count in sorted(sieve.later.items())]


def _hindsight(view: View) -> list[str]:
    """An account has no history to cut, so an earlier decision time cannot undo what it holds."""
    if view.source.engine == "host" or not view.looks_back:
        return []
    return ["the account and its positions are from the desk's time, after the decision time"]
