"""The account and its recent past."""

from collections.abc import Sequence
from functools import partial

from tradebrief.data.frozen import changed
from tradebrief.data.memo import derive
from tradebrief.desk import headroom
from tradebrief.desk.holdings import Holding
from tradebrief.prompts.section import Item, Section
from tradebrief.shaping.sections import limits, notes, portfolio, trading
from tradebrief.shaping.sections.columns import never_shown
from tradebrief.shaping.sections.positions import positions_section
from tradebrief.strategist.brief import Brief
from tradebrief.strategist.contract import Digest
from tradebrief.strategist.sections import priorities

_NEAR_PEERS = 30
_MOST_FILLS = 12


def risk_limits(brief: Brief) -> Section:
    envelope = brief.briefing.envelope
    return derive(envelope, "limits", partial(limits.limits_section, envelope))


def account(brief: Brief) -> Section | None:
    if not brief.account:
        return None
    section = portfolio.account_section(brief.account)
    return changed(section, minor_kinds=(section.kind,))


def limit_use(brief: Brief) -> Section | None:
    """The room in the account and for the symbols being decided, and every breach."""
    account, focus, envelope = brief.account, brief.focus, brief.briefing.envelope
    held = _held(brief)
    uses = headroom.account_uses(account, held, envelope) if account else []
    uses += brief.briefing.limit_use or ()
    each = [use for ranked in headroom.position_uses(held or (), envelope) for use in ranked]
    if focus and (account or held):
        own = None if held is None else [h for h in held if h.symbol == focus.symbol]
        exposure = headroom.symbol_use(focus.symbol, own, envelope)
        uses += filter(None, [exposure])
        uses += [use for use in each if use.subject == focus.symbol and use != exposure]
        each = [use for use in each if use.subject != focus.symbol]
    uses += [use for use in each if use.is_breached]
    if not focus:
        uses += [use for use in each if not use.is_breached]
    return limits.use_section(uses, brief.origin("positions"), priorities.LIMIT_USE)


def _held(brief: Brief) -> Sequence[Holding] | None:
    """The positions that this prompt may see, or None if they were not given."""
    if brief.briefing.positions_given is False:
        return None
    return brief.account.positions if brief.account else brief.decided[0].holdings or ()


def positions(brief: Brief) -> Section | None:
    held = _held(brief)
    if not (held or brief.account):
        return None
    return positions_section(
        held,
        brief.origin("positions"),
        brief.briefing.decision_time,
        first=(brief.focus and brief.focus.holdings) or (),
    )


def orders(brief: Brief) -> Section | None:
    own = [order for one in brief.decided for order in one.orders or ()]
    return trading.orders_section(own, brief.orders, brief.origin("orders"), priorities.TERMS)


def fills(brief: Brief) -> Section | None:
    """The newest fills, so that the model learns of a position that its stop just closed."""
    if not brief.briefing.fills:
        return None
    symbol = brief.focus.symbol if brief.focus else None
    newest = sorted(brief.briefing.fills, key=lambda fill: fill.symbol == symbol)[::-1]
    header, line = trading.fill_table(listed := newest[:_MOST_FILLS])
    items = [
        Item(partial(line, fill), priority=priorities.OWN_FILLS if fill.symbol == symbol else None)
        for fill in listed
    ]
    return Section(
        "fills",
        [*items, *never_shown(len(newest) - len(items), priorities.PEERS)],
        title="Recent fills",
        header=header,
        counted=True,
        priority=priorities.PEERS,
        kind="fills",
        pointer=brief.origin("fills"),
        max_items=_MOST_FILLS,
        contiguous=True,
        dedupe=False,
    )


def peers(brief: Brief) -> Section | None:
    if brief.focus is None:
        return None
    items = [
        Item(
            partial(portfolio.peer_line, peer),
            priority=priorities.PEERS if rank < _NEAR_PEERS else priorities.FAR_PEERS,
            id=peer.symbol,
        )
        for rank, peer in enumerate(brief.peers)
    ]
    return Section(
        "peers",
        items,
        title="Peers",
        header=portfolio.PEER_COLUMNS,
        counted=True,
        kind="peers",
        pointer=brief.origin("markets"),
        contiguous=True,
        dedupe=False,
    )


def report(brief: Brief) -> Section:
    return _digest("daily_report", "Previous day", brief.briefing.report, priorities.REPORT)


def memory(brief: Brief) -> Section:
    return _digest("memory", "Track record", brief.briefing.memory, priorities.MEMORY)


def _digest(name: str, title: str, digest: Digest, priority: int) -> Section:
    def make() -> Section:
        return notes.notes_section(
            name,
            title,
            digest.notes,
            priority=priority,
            pointer=digest.pointer,
            withheld=digest.withheld,
        )

    return derive(digest, name, make)


def other_context(brief: Brief) -> Section | None:
    if not brief.other:
        return None
    return notes.other_context(brief.other, priority=priorities.OTHER_CONTEXT)
