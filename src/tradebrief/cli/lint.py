"""`tradebrief lint`: hold instructions and references to the inline policy."""

import argparse
import json
from pathlib import Path

import tradebrief
from tradebrief.retrieval.lint import lint


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", nargs="?", help="your own files (default: tradebrief's text)"
    )
    parser.add_argument("--budget", type=int, help="the most tokens of fixed text for each role")
    parser.add_argument(
        "--known", action="append", default=[], metavar="NAME", help="an indicator of your own"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    ours = args.folder is None
    folder = Path(tradebrief.__file__).parent if ours else args.folder
    fixed = _fixed_texts() if ours else None
    files, costs, problems = lint(folder, budget=args.budget, fixed=fixed, known=args.known)
    if args.json:
        found = [problem._asdict() for problem in problems]
        print(json.dumps({"files": files, "fixed_tokens": costs, "problems": found}, indent=2))
    else:
        for problem in problems:
            print(problem)
        for role, cost in costs.items():
            print(f"{role}: {cost} tokens of fixed text")
        print(f"files: {files}, problems: {len(problems)}")
    return 1 if problems else 0


def _fixed_texts() -> dict[str, str]:
    """What each role really sends, with the contract derived from its reply model."""
    from tradebrief.judge import instructions as judge
    from tradebrief.strategist import instructions as strategist

    judges = {role: judge.fixed_text(role) for role in ("judge", "monitor")}
    return {"strategist": strategist.fixed_text(), **judges}
