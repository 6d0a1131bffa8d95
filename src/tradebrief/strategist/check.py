"""Checking a plan against the host's rules, and against the state that it was made for."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from tradebrief.llm.extract import ReplyLike, read
from tradebrief.llm.findings import Checked, Finding, error, listed, quoted, warning
from tradebrief.strategist import plan as schema
from tradebrief.strategist.check_limits import limit_findings
from tradebrief.strategist.check_pruning import pruning_findings
from tradebrief.strategist.check_rules import rule_findings
from tradebrief.strategist.check_scope import Scope, read_scope
from tradebrief.strategist.plan import Plan, Trigger

_ANCHORS = {
    ("stop_anchor_type", "long"): schema.STOP_ANCHORS + schema.LONG_STOP_ANCHORS,
    ("stop_anchor_type", "short"): schema.STOP_ANCHORS + schema.SHORT_STOP_ANCHORS,
    ("target_anchor_type", "long"): schema.TARGET_ANCHORS + schema.LONG_TARGET_ANCHORS,
    ("target_anchor_type", "short"): schema.TARGET_ANCHORS + schema.SHORT_TARGET_ANCHORS,
}
_SIZED_BY = {
    "fixed_fraction": "target_risk_pct",
    "vol_target": "vol_target_annual",
    "notional": "notional",
}


def check_plan(
    reply: ReplyLike, state: object = None, *, symbol: str | None = None
) -> Checked[Plan]:
    """Read a plan from a model's text, a dict or a model, and say all that is wrong with it.

    With `state`, raw or a typed contract, the plan is also held to its symbols, timeframes and
    limits. `symbol` narrows it to one symbol. A bad reply gives findings; a bad state raises.
    """
    scope = read_scope(state, symbol)
    checked, answer = read(reply, Plan)
    if (plan := checked.value) is None:
        return checked
    findings = [
        *checked.findings,
        *_plan_findings(plan, scope),
        *rule_findings(plan, scope),
        *pruning_findings(plan),
        *limit_findings(plan, scope),
        *_respelled(answer.data),
    ]
    return Checked.of(plan, findings)


def _plan_findings(plan: Plan, scope: Scope) -> Iterator[Finding]:
    if plan.stance != "wait" and not any(trigger.is_entry for trigger in plan.triggers):
        message = f"the stance is {plan.stance} and no trigger is long or short"
        yield error("no_entries", "/stance", message, "add an entry, or set the stance to wait")
    yield from _lapsed(plan, scope)
    least, most = plan.min_trades_per_day, plan.max_trades_per_day
    if least is not None and most is not None and least > most:
        message = "it is above max_trades_per_day"
        yield warning("min_over_max", "/min_trades_per_day", message, "lower it")
    for index, rule in enumerate(plan.sizing_rules):
        if getattr(rule, figure := _SIZED_BY[rule.sizing_mode]) is None:
            message = f"{rule.sizing_mode} sizing has no {figure}"
            yield warning("no_size", f"/sizing_rules/{index}/{figure}", message, "set it")
    allowed: dict[str, tuple[str, set[str | None]]] = {
        "direction": ("allowed_directions", {*plan.allowed_directions, "exit"}),
        "symbol": ("allowed_symbols", set(plan.allowed_symbols)),
        "category": ("allowed_trigger_categories", {*plan.allowed_trigger_categories, None}),
    }
    for index, trigger in enumerate(plan.triggers):
        path = f"/triggers/{index}"
        yield from _trigger_findings(trigger, path)
        for field, (name, values) in allowed.items():
            if getattr(plan, name) and (value := getattr(trigger, field)) not in values:
                report = error if field == "direction" else warning
                message = f"{quoted(value)} is not in the plan's {name}"
                remedy = "add it there, or remove the trigger"
                yield report(f"{field}_not_allowed", f"{path}/{field}", message, remedy)


def _lapsed(plan: Plan, scope: Scope) -> Iterator[Finding]:
    end = _zoned(plan.valid_until)
    for name, start in (("generated_at", plan.generated_at), ("the decision time", scope.now)):
        if start is not None and end <= _zoned(start):
            message = f"the plan lapses at or before {name}, {start.isoformat()}"
            yield warning("lapsed", "/valid_until", message, "set a later time")
            return


def _zoned(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _trigger_findings(trigger: Trigger, path: str) -> Iterator[Finding]:
    if trigger.is_entry and not trigger.stop_loss_pct and trigger.stop_anchor_type in (None, "pct"):
        remedy = "set stop_loss_pct above 0, or a stop_anchor_type such as atr"
        yield error("no_stop", path, f"the {trigger.direction} entry has no stop", remedy)
    if trigger.is_emergency and not trigger.exit_rule.strip():
        message = "an emergency exit has no exit rule"
        yield error("blank_emergency_exit", f"{path}/exit_rule", message, "say when to get out")
    if trigger.exit_fraction is not None and not 0 < trigger.exit_fraction <= 1:
        message = f"{trigger.exit_fraction:g} is not a share of the position"
        remedy = "give a number over 0 and at most 1, or null to close it all"
        yield error("exit_fraction", f"{path}/exit_fraction", message, remedy)
    if trigger.exit_binding_exempt:
        message = "the host resets it to false"
        yield warning("rewritten", f"{path}/exit_binding_exempt", message, "leave it out")
    for (field, side), anchors in _ANCHORS.items():
        if side == trigger.direction and (anchor := getattr(trigger, field)) not in (
            None,
            *anchors,
        ):
            message = f"the host cannot set a {side}'s level from {quoted(anchor)}"
            yield warning("bad_anchor", f"{path}/{field}", message, f"use one of {listed(anchors)}")


def _respelled(written: Mapping[str, Any]) -> Iterator[Finding]:
    """The typed plan already says `exit`, so this reads what was written."""
    directions = {
        f"/triggers/{index}/direction": trigger.get("direction")
        for index, trigger in enumerate(written.get("triggers", ()))
        if isinstance(trigger, Mapping)
    } | {f"/allowed_directions/{i}": d for i, d in enumerate(written.get("allowed_directions", ()))}
    for path, direction in directions.items():
        if direction in schema.EXIT_SPELLINGS:
            yield warning("rewritten", path, f"{direction} is read as exit", "write exit")
