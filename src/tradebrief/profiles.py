"""Named sets of budgets, built in or read from TOML."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tradebrief.data.errors import InputError
from tradebrief.data.files import read_text
from tradebrief.prompts.budget import Budget

BudgetLike = Budget | int | str | os.PathLike[str] | None
"""A `Budget`, a total in tokens, a profile's name, a TOML file, or None for the default."""

PROFILES: Mapping[str, Mapping[str, Budget]] = {
    "lean": {
        "strategist": Budget(system=2_000, user=3_500),
        "judge": Budget(system=1_000, user=2_000),
        "monitor": Budget(system=1_000, user=2_000),
        "assistant": Budget(6_000),
    },
    "stretch": {
        "strategist": Budget(system=3_000, user=4_000),
        "judge": Budget(4_500),
        "monitor": Budget(system=2_000, user=3_500),
        "assistant": Budget(8_000),
    },
    "standard": {
        "strategist": Budget(system=4_500, user=6_000),
        "judge": Budget(6_000),
        "monitor": Budget(system=2_500, user=5_000),
        "assistant": Budget(12_000),
    },
}

NO_CONTROL_PLANE = (
    "the portfolio control plane never gets a prompt, because limits and allocations must be "
    "enforced by deterministic code; for a model's advice on the portfolio, use the monitor"
)

_KEYS = ("total", "system", "user", "reserve", "warn_at", "warn_section")
_LARGEST_FILE = 1 << 20


def budget_for(role: str, budget: BudgetLike = None) -> Budget:
    """The `Budget` that `budget` stands for when building a prompt for `role`."""
    refuse_control_plane(role)
    if isinstance(budget, Budget):
        return budget
    if budget is not None and not isinstance(budget, str | os.PathLike):
        return Budget(budget)
    profile = load_profile("lean" if budget is None else budget)
    if role not in profile:
        raise InputError("budget", f"profiles have no budget for {role!r}; give one in tokens")
    return profile[role]


def is_built_in(budget: Budget) -> bool:
    """Whether `budget` came from a named profile, not from a caller with the same limits."""
    return any(budget is ours for profile in PROFILES.values() for ours in profile.values())


def refuse_control_plane(name: str) -> None:
    """Say why, to anyone who asks for a role or a mode that means the control plane."""
    if "control" in name.lower():
        raise InputError("role", NO_CONTROL_PLANE)


def load_profile(source: str | os.PathLike[str]) -> Mapping[str, Budget]:
    """Budgets by role, from a built-in profile's name or a TOML file with a table per role.

    Roles that a file leaves out keep their `lean` budgets.
    """
    name = os.fspath(source)
    if name.lower() in PROFILES:
        return PROFILES[name.lower()]
    if not (name.lower().endswith(".toml") or os.path.isfile(name)):  # noqa: PTH113 (never raises)
        known = ", ".join(PROFILES)
        raise InputError("profile", f"{name!r} is unknown; give one of {known}, or a TOML file")
    try:
        tables = tomllib.loads(read_text(Path(name), limit=_LARGEST_FILE))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(name, f"not valid TOML: {error}") from None
    if not tables:
        raise InputError(name, "holds no budget; add a table such as [strategist]")
    budgets = {role.lower(): _read_budget(name, role, table) for role, table in tables.items()}
    return {**PROFILES["lean"], **budgets}


def _read_budget(file: str, role: str, table: object) -> Budget:
    place = f"{file}: [{role}]"
    if role.lower() not in PROFILES["lean"] or not isinstance(table, dict):
        raise InputError(place, f"expected a table named one of {', '.join(PROFILES['lean'])}")
    fields = {key.lower(): value for key, value in table.items()}
    if unknown := sorted(fields.keys() - set(_KEYS)):
        raise InputError(place, f"unknown key {unknown[0]!r}; the keys are {', '.join(_KEYS)}")
    lean = PROFILES["lean"][role.lower()]
    try:
        return Budget(**fields) if "total" in fields else replace(lean, **fields)
    except InputError as error:
        raise InputError(place, str(error)) from None
