"""What a replay does with each line, wherever it runs."""

import hashlib
import inspect
import json
import os
import pickle
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tradebrief import judge, strategist
from tradebrief.backtest.lines import Line
from tradebrief.prompts.errors import InputError, MissingExtraError, TradebriefError
from tradebrief.prompts.files import parse_json
from tradebrief.prompts.profiles import budget_for
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.role import Role
from tradebrief.retrieval import Store
from tradebrief.shaping.state import State
from tradebrief.telemetry import Record, count_raw

BUILDERS: Mapping[str, Callable[..., Prompt]] = {
    "strategist": strategist.build,
    "judge": judge.build,
    "monitor": judge.monitor.build,
}


@dataclass(frozen=True)
class Job:
    """Everything that decides a line's records. It travels to the workers with each batch."""

    role: str
    options: Mapping[str, Any]
    every_symbol: bool
    text: bool

    @classmethod
    def of(
        cls, role: str | Role[Any], options: Mapping[str, Any], every_symbol: bool, text: bool
    ) -> "Job":
        """Refuse now what would fail on every line, and settle what depends on this machine."""
        options = {name: value for name, value in options.items() if value is not None}
        if isinstance(role, Role):
            role, options["role"] = role.name, role
        if role not in BUILDERS:
            raise InputError("role", f"{role!r} is unknown; give one of {', '.join(BUILDERS)}")
        inspect.signature(BUILDERS[role]).bind(None, **options)
        if every_symbol and (
            role == "monitor" or "symbol" in options or "multi" in options.get("mode", "")
        ):
            problem = "goes with neither a symbol, a multi-symbol mode nor the monitor; drop one"
            raise InputError("--every-symbol", problem)
        options["budget"] = budget_for(role, options.get("budget"))
        for name in ("store", "files"):
            if isinstance(path := options.get(name), str | os.PathLike):
                options[name] = Path(path).resolve(strict=True)
        return cls(role, options, every_symbol, text)

    def fingerprint(self) -> str:
        """Equal for two jobs that give the same records."""
        described = json.dumps([version("tradebrief"), self], sort_keys=True, default=_describe)
        return hashlib.sha256(described.encode()).hexdigest()[:12]

    def require_picklable(self) -> None:
        try:
            pickle.dumps(self)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            problem = f"an option cannot be sent to other processes ({error})"
            raise InputError("workers", f"{problem}; use one process, or Dask") from None

    def records(self, line: Line, source: str, skip: int = 0) -> Iterator[Record]:
        """The line's records after the first `skip`: one, or one for each symbol."""
        place: dict[str, Any] = {"source": source, "line": line.number}
        try:
            state = _parse(line)
            symbols = self._symbols(state)
        except TradebriefError as error:
            yield from [Record.failure(self.role, error, **place)][skip:]
            return
        raw = None
        for symbol in symbols[skip:]:
            options = {**self.options, "symbol": symbol} if symbol else self.options
            started = time.perf_counter()
            try:
                prompt = BUILDERS[self.role](state, **options)
            except MissingExtraError:
                raise
            except TradebriefError as error:
                yield Record.failure(self.role, error, symbol=symbol, **place)
                continue
            seconds = time.perf_counter() - started
            raw = raw or count_raw(state, prompt.budget.counter)
            yield Record.of(prompt, text=self.text, raw_tokens=raw, build_seconds=seconds, **place)

    def _symbols(self, state: object) -> list[str | None]:
        if not self.every_symbol:
            return [None]
        if self.role == "strategist":
            return list(State(state).assets)
        if names := [review.symbol for review in judge.read(state).symbols]:
            return list(names)
        raise InputError("/summary", "names no symbol; replay it without --every-symbol")


def _parse(line: Line) -> Any:
    if line.fault:
        raise InputError("", line.fault)
    try:
        return parse_json(line.text, "")
    except InputError as error:  # Its "line 1" would be at odds with the line's own number.
        raise InputError(
            "", error.problem.replace("line 1, ", "").partition("; give one")[0]
        ) from None


def _describe(value: Any) -> object:
    """An option as JSON that is the same in every process, which a `repr` seldom is."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Store):
        return value.place
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if inspect.isfunction(value):
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__qualname__, [c for c in captured if is_dataclass(c) or isinstance(c, str)]]
    return type(value).__qualname__ if " at 0x" in str(value) else str(value)
