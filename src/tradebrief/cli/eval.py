"""`tradebrief eval`: measure what prompts keep, and how a model does on them."""

import argparse
import json
import math
import sys
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tradebrief.cli import model_flags
from tradebrief.cli.report import percent, table
from tradebrief.data.errors import InputError
from tradebrief.evaluation.cache import Cache
from tradebrief.evaluation.layouts import LAYOUTS, WITHOUT_EXTRAS
from tradebrief.evaluation.outcomes import summarize
from tradebrief.evaluation.plot import check_plot, plot
from tradebrief.evaluation.states import Case, cases_of, read_states
from tradebrief.evaluation.sweep import BUDGETS, sweep
from tradebrief.evaluation.trials import JSON, OURS, Answer, Decision, OutOfTimeError, Trials
from tradebrief.llm.errors import ModelError
from tradebrief.llm.model import require_count
from tradebrief.profiles import budget_for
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
    model_flags.add_model_arguments(parser)
    add = parser.add_argument_group("with a model").add_argument
    add("--questions", type=int, default=20, metavar="N", help="look-ups a prompt; 20 by default")
    add("--decisions", type=int, metavar="N", help="ask only the first N for a plan or a verdict")
    add("--answer-tokens", type=int, default=1_000, metavar="N", help="most tokens for a look-up")
    add("--minutes", type=float, metavar="M", help="then stop and report; 0 reads only the cache")
    add("--cache", type=Path, default=Path("eval-cache.jsonl"), metavar="FILE", help="%(default)s")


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
    cases = cases_of(read_states(args.files), args.symbol)
    if args.model:
        return _with_model(args, cases)
    if args.base_url:
        raise InputError("--base-url", "name the model too, with --model")
    budgets = args.budgets or BUDGETS
    if args.plot:
        check_plot(args.plot, budgets)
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


def _with_model(args: argparse.Namespace, cases: Iterator[Case]) -> int:
    trials, status = _trials(args), 0
    results: list[Answer | Decision] = []
    try:
        for batch in tqdm(trials.run(cases), unit=" batches", disable=None, leave=False):
            results += batch
    except OutOfTimeError:  # Whatever stops the run, what is done so far is still a result.
        _say("stopped: the time is up. Run it again with more --minutes to resume.")
    except (ModelError, KeyboardInterrupt) as stop:
        _say(f"stopped: {str(stop) or 'interrupted'}. Run it again to resume.")
        status = 1 if isinstance(stop, ModelError) else 130
    summary = {"model": args.model, "budget": trials.budget or "lean", **summarize(results)}
    print(json.dumps(summary, indent=2) if args.json else "\n".join(_quality(summary)))
    return status


def _say(text: str) -> None:
    tqdm.write(text, file=sys.stderr)


def _trials(args: argparse.Namespace) -> Trials:
    for name in ("peers", "plot", "tools", "fallback"):
        if getattr(args, name):
            raise InputError(f"--{name}", "has no part in measuring one model; leave it out")
    budget, *more = args.budgets or [None]
    if more:
        raise InputError("--budgets", "a model is measured at one budget; give one")
    for name, least in (("questions", 0), ("decisions", 0), ("answer_tokens", 1)):
        if (value := getattr(args, name)) is not None:
            require_count(f"--{name.replace('_', '-')}", value, least)
    if args.questions == args.decisions == 0:
        raise InputError("--questions", "with --decisions 0 too, nothing is asked; raise one")
    if args.minutes is not None and not args.minutes >= 0:
        raise InputError("--minutes", f"give a number, 0 or more, not {args.minutes:g}")
    return Trials(
        model_flags.model_of(args),
        Cache(args.cache),
        budget,
        questions=args.questions,
        decisions=math.inf if args.decisions is None else args.decisions,
        answer_tokens=args.answer_tokens,
        repairs=1 if args.repairs is None else args.repairs,
        deadline=math.inf if args.minutes is None else time.monotonic() + 60 * args.minutes,
        warn=cache(lambda text: _say(f"warning: {text}")),  # Once, not for every prompt.
    )


def _quality(summary: dict[str, Any]) -> Iterator[str]:
    yield f"{escape(summary['model'])} at budget {summary['budget']}, with 95% intervals"
    if not (summary["look_ups"] or summary["decisions"]):
        yield "No prompt has been answered in every arm yet."
    if summary["look_ups"]:
        yield ""
        heads = ["look-ups", "prompts", OURS, JSON, "our lead, in points"]
        yield from table([heads, *map(_look_up_row, summary["look_ups"])])
    if summary["decisions"]:
        yield ""
        heads = ["replies", "valid", "template followed", "triggers rejected", "repairs", ""]
        yield from table([heads, *map(_decision_row, summary["decisions"])])


def _look_up_row(row: dict[str, Any]) -> list[str]:
    lead = row["lead"]
    interval = " ({:+.0f} to {:+.0f})" if lead["interval"] else ""
    points = ("{:+.0f}" + interval).format(
        *(100 * n for n in (lead["share"], *(lead["interval"] or ())))
    )
    return [row["questions"], str(lead["cases"]), *map(_rate, row["arms"].values()), points]


def _decision_row(row: dict[str, Any]) -> list[str]:
    rates = (_rate(row[name]) for name in ("valid", "template_followed", "triggers_rejected"))
    statuses = ", ".join(f"{n} {status.replace('_', ' ')}" for status, n in row["statuses"].items())
    return [f"{row['role']}: {row['arm']}", *rates, str(row["repair_rounds"]), statuses]


def _rate(rate: dict[str, Any]) -> str:
    if not rate["of"]:
        return "-"
    low, high = rate["interval"]
    return f"{rate['hits']}/{rate['of']} {rate['share']:.0%} ({abs(low):.0%} to {high:.0%})"
