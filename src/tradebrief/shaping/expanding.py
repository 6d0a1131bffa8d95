"""Following a marker's pointer into a state, as that state was known at its decision time."""

from collections.abc import Collection, Container
from datetime import datetime

from tradebrief.adapters.host import Kind
from tradebrief.adapters.states import any_desk, host_kind, plain_desk
from tradebrief.data.dating import is_later
from tradebrief.data.errors import InputError
from tradebrief.data.pointers import child, replaced
from tradebrief.data.sieve import HIDDEN, LATER, Sieve, Sifted
from tradebrief.data.times import read_time
from tradebrief.data.values import fields_of
from tradebrief.desk.view import View
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.expand import pointed_at
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.prompt import Prompt
from tradebrief.shaping.visibility import Visibility


def expand(
    document: object,
    pointer: str,
    *,
    budget: Budget | int = 4_000,
    skip: int = 0,
    at: datetime | str | None = None,
) -> Prompt:
    """What `pointer` names in `document`, as one user message within `budget`.

    Records from after the decision time, which `at` may set, are only counted, and credentials are
    redacted. `skip` passes over that many entries, fields or characters, to page through a value.
    """
    if skip < 0:
        raise InputError("skip", f"give 0 or more, not {skip}")
    return fit([pointed_at("expanded", sifted(document, at), pointer, skip)], budget)


def sifted(document: object, at: datetime | str | None) -> Sifted:
    """A state, a desk or any other value, as it was known."""
    if fields_of(document) is not None:
        return known_document(any_view(document, at, ("strategist", "judge")))
    sieve = Sieve(None if at is None else read_time(at, "at"))
    known = sieve.value(document, "")
    return Sifted([] if known is LATER else known, document, sieve.later, sieve.warnings)


def any_view(state: object, at: datetime | str | None, lenient: Container[Kind]) -> View:
    """A view of any object. A malformed host's state of a `lenient` kind is read as plain data."""
    if (kind := host_kind(state)) not in lenient:
        return View(any_desk(state), at)
    try:
        view = View(any_desk(state), at)
        # A desk is read lazily, so read here what will be needed.
        _later_pointers(view)
        if kind == "judge":
            _ = view.holdings
    except InputError as fault:
        view = View(plain_desk(state, fault), at)
        # With no time nothing is cut, and only the reader knows which labels a later bar gave.
        if view.now is None or (kind == "strategist" and known_document(view).later):
            raise
    return view


def known_document(view: View) -> Sifted:
    """All that the user passed, under the same cut as the prompt."""
    raw = view.source.plain_document
    exact = {
        *map(view.source.origin, ("fills", "orders")),
        f"{view.source.origin('review')}/equity",
    }
    typed = ("bars", "structure/recent_tests")
    exact.update(f"{market.pointer}/{part}" for market in view.markets.values() for part in typed)
    sieve = Sieve(view.now, view.source.containers, exact - {"/"})
    changes = {**_session_ends(view), **dict.fromkeys(_later_pointers(view), HIDDEN)}
    known = sieve.fields(replaced(raw, changes), "")
    return Sifted(known, raw, sieve.later, sieve.warnings)


def share_of(view: View, own: Collection[str] | None, *, account: bool = True) -> Sifted:
    """What `expand` may show a prompt that sees only the symbols in `own`, or with None all."""
    whole, source = known_document(view), view.source
    if own is None:
        return whole
    # A judge's state keeps its markets in the same object as its account.
    apart = source.origin("account") != source.origin("markets")
    hidden = (source.origin("account")[1:],) if apart and not account else ()
    fields = {key: part for key, part in whole.value.items() if key not in hidden}
    frames = [pointer[1:] for pointer in source.containers]
    shared = source.portfolio_keys if account else ()
    return whole._replace(value=Visibility(own, view.symbols.names, shared, frames).of(fields))


def _session_ends(view: View) -> dict[str, object]:
    """Each snapshot's time as its calendar reads it, since a bare date may end before midnight."""
    readers = [market.given for market in view.markets.values() if market.terms.calendar]
    return {
        f"{reader.find('snapshots')[1]}/{n}/as_of": close.as_of
        for reader in readers
        for n, close in enumerate(reader.closes)
    }


def _later_pointers(view: View) -> list[str]:
    """What the desk knows to be later, though its own keys do not say so."""
    found: list[str] = []
    for market in view.markets.values():
        found += market.later_parts()
        for timeframe, places in market.derived.unfinished.items() if market.derived else ():
            found += [child(child(f"{market.pointer}/bars", timeframe), n) for n in places]
    source = view.source
    # A review that an adapter gathers from other keys has no time of its own, so it is not read.
    review = source.review if source.count_given(["review"]) else None
    typed = (*(source.positions or ()), review)
    found += [record.pointer for record in typed if record and is_later(record.known, view.now)]
    if source.preferred and source.screening and not view.screening:
        found.append(source.preferred.pointer)
    return found
