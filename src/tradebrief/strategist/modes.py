"""Choosing the mode, and with it the contract that a prompt is built from."""

from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from tradebrief.data.errors import InputError
from tradebrief.desk.symbols import Symbols
from tradebrief.profiles import refuse_control_plane
from tradebrief.shaping.state import State
from tradebrief.strategist.contract import (
    Contract,
    FocusStrategistPromptInput,
    InstrumentStrategistPromptInput,
    Mode,
)
from tradebrief.strategist.reading import read_focus, read_local, read_multi

_ONE_SYMBOL = ("symbol_local_preferred", "symbol_local")


def read(
    state: object,
    *,
    symbol: str | None = None,
    mode: Mode | None = None,
    at: datetime | str | None = None,
    escalate: Sequence[str] = (),
) -> Contract:
    """The typed contract that `build` would read from `state`, to store, send or change."""
    contract, _ = contract_for(state, symbol, mode, at, escalate)
    return contract.model_copy(deep=True)  # It shares parts with the state and with other builds.


def contract_for(
    state: object,
    symbol: str | None,
    mode: Mode | None,
    at: datetime | str | None,
    escalate: Sequence[str],
) -> tuple[Contract, Mode]:
    if mode is not None and mode not in get_args(Mode):
        refuse_control_plane(str(mode))
        raise InputError("mode", f"{mode!r} is unknown; use one of {', '.join(get_args(Mode))}")
    if isinstance(state, Contract):
        if at is not None or escalate:
            raise InputError("state", "a contract is already read; set at and escalate in read()")
        return _given(state, symbol, mode)
    raw = state if isinstance(state, State) else State(state, at)
    symbol = _symbol(raw, symbol, needed=mode in (None, *_ONE_SYMBOL))
    mode = mode or ("symbol_local_preferred" if symbol else "multi_symbol_compact")
    named = raw.symbols.require_each(escalate, "escalate")
    if mode not in _ONE_SYMBOL:
        return read_multi(raw, symbol, tests=mode == "multi_symbol_full"), mode
    if symbol is None:
        raise InputError("symbol", f"{mode} needs a symbol and none is recommended; give one")
    return (read_local if mode == "symbol_local" else read_focus)(raw, symbol, named), mode


def _symbol(state: State, symbol: str | None, *, needed: bool) -> str | None:
    if symbol is not None:
        return state.symbols.require(symbol)
    if state.recommended:
        return (state.symbols.require if needed else state.symbols.find)(*state.recommended)
    return next(iter(state.assets)) if len(state.assets) == 1 else None


def _given(contract: Contract, symbol: str | None, mode: Mode | None) -> tuple[Contract, Mode]:
    allowed: tuple[Mode, ...]
    if isinstance(contract, InstrumentStrategistPromptInput):
        allowed, names = ("symbol_local",), [contract.instrument.symbol]
    elif isinstance(contract, FocusStrategistPromptInput):
        allowed, names = ("symbol_local_preferred",), [contract.focus.instrument.symbol]
    else:
        allowed = ("multi_symbol_compact", "multi_symbol_full")
        names = [instrument.symbol for instrument in contract.instruments]
    if symbol is not None:
        Symbols(names).require(symbol)
    if mode is not None and mode not in allowed:
        raise InputError("mode", f"a {type(contract).__name__} builds only {' or '.join(allowed)}")
    return contract, mode or allowed[0]
