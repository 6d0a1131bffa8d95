"""The triggers of the plan in force."""

from typing import Self

from tradebrief.data.reading import New, Record, mapping

# A plan's own trigger model always has these switches, and one that is off says nothing.
_SWITCHES = ("learning_book", "exit_binding_exempt")


class Trigger(Record):
    """A rule of the current plan."""

    id: str
    symbol: str
    timeframe: str
    direction: str
    category: str | None = None
    confidence_grade: str | None = None
    entry_rule: str = ""
    exit_rule: str = ""
    hold_rule: str | None = None
    stop_loss_pct: float | None = None
    stop_anchor_type: New[str] = None
    stop_loss_atr_mult: New[float] = None
    target_anchor_type: New[str] = None
    exit_fraction: float | None = None

    @classmethod
    def read(cls, raw: object, pointer: str, **given: object) -> Self:
        fields = mapping(raw, pointer)
        for name in _SWITCHES:
            if fields.get(name) is False:
                given[name] = None
        return super().read(fields, pointer, **given)

    @property
    def rules(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.entry_rule, self.exit_rule, self.hold_rule)))


def never_fires(rule: str) -> bool:
    """Whether a rule is switched off, as an exit trigger's entry rule is."""
    return rule.strip().lower() in ("", "false")
