"""The account and its recent past."""

from functools import partial

from tradebrief.data.frozen import changed
from tradebrief.data.memo import derive
from tradebrief.prompts.section import Item, Section
from tradebrief.shaping.sections import notes, portfolio
from tradebrief.strategist.brief import Brief
from tradebrief.strategist.contract import Digest
from tradebrief.strategist.sections import priorities

_NEAR_PEERS = 30


def risk_limits(brief: Brief) -> Section:
    envelope = brief.briefing.envelope
    return derive(envelope, "limits", partial(portfolio.limits_section, envelope))


def account(brief: Brief) -> Section | None:
    if not brief.account:
        return None
    section = portfolio.account_section(brief.account)
    return changed(section, minor_kinds=(section.kind,))


def positions(brief: Brief) -> Section | None:
    return (
        portfolio.positions_section(brief.account.positions, brief.origin("positions"))
        if brief.account
        else None
    )


def fills(brief: Brief) -> Section | None:
    """The last bar's fills, so that the model learns of a position that its stop just closed."""
    if not brief.briefing.fills:
        return None
    symbol = brief.focus.symbol if brief.focus else None
    items = [
        Item(portfolio.fill_line(fill), priority=priorities.OWN_FILLS if own else None)
        for own in (True, False)
        for fill in reversed(brief.briefing.fills)
        if (fill.symbol == symbol) == own
    ]
    return Section(
        "fills",
        items,
        title="Recent fills",
        header=portfolio.FILL_COLUMNS,
        counted=True,
        priority=priorities.PEERS,
        kind="fills",
        pointer=brief.origin("fills"),
        max_items=12,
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
