"""How a state or a saved contract enters a role."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tradebrief.adapters.states import to_desk
from tradebrief.data.errors import InputError
from tradebrief.data.sieve import Sieve
from tradebrief.desk.mandate import Mandate
from tradebrief.desk.view import View
from tradebrief.prompts.schema import SchemaName
from tradebrief.runner.job import Options


class DeskOptions(Options, total=False):
    """What the strategist, the judge and the monitor all take."""

    at: datetime | str | None
    """The decision time, in place of the state's own. Later data is dropped and counted."""
    mandate: Mandate | Mapping[str, Any] | None
    """What binds this decision, on top of the desk's own mandate."""
    schema: SchemaName


def entered(
    state: Any,
    role: str,
    contracts: Any,
    *,
    at: datetime | str | None = None,
    mandate: object = None,
    **choices: object,
) -> Any:
    """The view of a state, or else a contract of one of the types in `contracts`.

    `choices` are the further arguments that a contract has already settled. One that an older
    release saved may hold later records or credentials, so it is sieved again.
    """
    if isinstance(state, View):
        return state
    if not isinstance(state, contracts):
        return View(to_desk(state, role), at, mandate)
    if at is not None or any(choices.values()):
        names = " and ".join(("at", *choices))
        raise InputError("state", f"a contract is already read; set {names} in read()")
    return state.under(mandate).sealed(Sieve(state.decision_time))
