"""`tradebrief build`."""

import argparse
import json
import sys
from pathlib import Path

from tradebrief.cli import assistant, options
from tradebrief.cli.ledger import ledger_table, messages_text
from tradebrief.cli.pages import check_page, write_page
from tradebrief.data.files import read_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("role", type=options.role_name, choices=(*options.ROLES, "assistant"))
    parser.add_argument("file", metavar="FILE", help="the state as JSON; - reads standard input")
    parser.add_argument("--json", action="store_true", help="print the messages and ledger as JSON")
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write the inspector page")
    options.add_prompt_arguments(parser)
    assistant.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    budget = options.budget_of(args)
    assistant.refuse_for_other_roles(args)
    check_page(args.html, args.file)
    state = read_json(args.file)
    if args.compare:
        assistant.print_comparison(args, state, budget)
        return 0
    prompt = options.builder(args, state)(budget)
    if args.html:
        from tradebrief.telemetry.page import inspector_html

        write_page(args.html, inspector_html(prompt))
    if args.json:
        print(json.dumps(prompt.to_dict(), indent=2))
    else:
        print(messages_text(prompt), flush=True)
        print(ledger_table(prompt), file=sys.stderr)
    return 0
