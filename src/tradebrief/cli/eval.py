"""`tradebrief eval`: measure what prompts keep, and how a model does on them."""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tradebrief.cli.report import percent, table
from tradebrief.evaluation.layouts import LAYOUTS, WITHOUT_EXTRAS
from tradebrief.evaluation.plot import check_plot, plot
from tradebrief.evaluation.states import cases_of, read_states
from tradebrief.evaluation.sweep import BUDGETS, sweep
from tradebrief.prompts.errors import InputError
from tradebrief.prompts.profiles import budget_for
from tradebrief.prompts.text import escape

Rows = Sequence[dict[str, Any]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="states, as JSON or JSON Lines, gzipped or not")
    add("--budgets", type=_budgets, metavar="LIST", help="totals and profiles, such as 2000,lean")
    add("--symbol", metavar="S", help="measure this symbol's prompts")
    add("--peers", action="store_true", help="also measure TOON and priompt (the bench extra)")
    add("--plot", metavar="FILE", type=Path, help="draw facts kept against budget (the plot extra)")
    add("--json", action="store_true", help="print the results as JSON")


def _budgets(text: str) -> list[int | str]:
    budgets: list[int | str] = []
    for word in dict.fromkeys(map(str.strip, text.split(","))):
        budgets.append(int(word) if word.isdecimal() and len(word) < 10 else word)
        try:
            if not budgets[-1]:
                raise InputError("", "give positive numbers of tokens, or profiles, between commas")
            budget_for("strategist", budgets[-1])
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
    return budgets


def run(args: argparse.Namespace) -> int:
    budgets = args.budgets or BUDGETS
    if args.plot:
        check_plot(args.plot, budgets)
    cases = cases_of(read_states(args.files), args.symbol)
    layouts = tuple(LAYOUTS) if args.peers else WITHOUT_EXTRAS
    rows = sweep(tqdm(cases, unit=" prompts", disable=None, leave=False), budgets, layouts)
    print(json.dumps({"fidelity": rows}, indent=2) if args.json else "\n".join(_fidelity(rows)))
    if args.plot:
        plot(rows, args.plot)
    return 0


def _fidelity(rows: Rows) -> Iterator[str]:
    for place, role in enumerate(dict.fromkeys(row["role"] for row in rows)):
        own = [row for row in rows if row["role"] == role]
        sizes = ", ".join(f"{name} {own[0][name]:,}" for name in ("prompts", "facts", "rules"))
        yield "\n" * bool(place) + f"{role}: {sizes}"
        heads = ["layout", "budget", "tokens", "facts kept", "rules agreed", "lost"]
        by_layout = sorted(own, key=lambda row: list(LAYOUTS).index(row["layout"]))
        yield from table([heads, *map(_fidelity_row, by_layout)])
        last = [row for row in own if row["layout"] == "tradebrief"][-1]
        if last["examples"]:
            yield f"The first losses at {last['budget']}:"
            yield from (f"  {escape(example)}" for example in last["examples"])


def _fidelity_row(row: dict[str, Any]) -> list[str]:
    faults = [f"{row[name]:,} {name}" for name in ("refused", "overruns") if row[name]]
    if row["refused"] < row["prompts"]:
        faults += [f"{lost:,} {kind}" for kind, lost in row["lost_by_kind"].items()]
    tokens = "-" if row["mean_tokens"] is None else f"{row['mean_tokens']:,}"
    shares = map(percent, (row["facts_kept"], row["rules_agreed"]))
    return [row["layout"], str(row["budget"]), tokens, *shares, ", ".join(faults)]
