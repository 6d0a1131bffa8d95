"""`tradebrief check`: say whether a model's reply can be used, and why not."""

import argparse
import json
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.data.files import place_of, read_json, read_text
from tradebrief.judge.check_recommendation import check_recommendation
from tradebrief.judge.check_verdict import check_verdict
from tradebrief.llm.findings import Checked
from tradebrief.strategist.check import check_plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=("plan", "verdict", "recommendation"))
    parser.add_argument("reply", metavar="REPLY", help="a file with the reply; - is standard input")
    parser.add_argument("--state", metavar="FILE", help="the state that the prompt was built from")
    parser.add_argument("--symbol", metavar="S", help="the one symbol that the reply may decide on")
    parser.add_argument("--json", action="store_true", help="print the findings and value as JSON")
    parser.epilog = "Exits with 0 for a valid reply, 1 for any other, and 2 for bad usage."


def run(args: argparse.Namespace) -> int:
    if args.reply == args.state == "-":
        raise InputError("--state", "standard input holds the reply; give the state as a file")
    if args.kind == "recommendation" and args.symbol is not None:
        raise InputError("--symbol", "a recommendation covers the whole portfolio; leave it out")
    reply = read_text(args.reply)
    state = None if args.state is None else read_json(args.state)
    if args.state is not None and not isinstance(state, dict):
        raise InputError(place_of(args.state), "should hold one JSON object, the state")
    checked: Checked[Any]
    if args.kind == "recommendation":
        checked = check_recommendation(reply, state)
    else:
        check = check_plan if args.kind == "plan" else check_verdict
        checked = check(reply, state, symbol=args.symbol)
    print(json.dumps(checked.to_dict(), indent=2) if args.json else _report(args.kind, checked))
    return 0 if checked.valid else 1


def _report(kind: str, checked: Checked[Any]) -> str:
    counts = {"error": len(checked.errors), "warning": len(checked.warnings)}
    tally = ", ".join(f"{count} {name}{'s' * (count != 1)}" for name, count in counts.items())
    outcome = f"{kind}: {checked.status.replace('_', ' ')} ({tally})"
    return "\n".join([*map(str, checked.findings), outcome])
