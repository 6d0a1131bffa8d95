"""The assistant's part of `build` and `call`.

Every role's command imports this, so the assistant itself loads only when it is asked.
"""

import argparse
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tradebrief.cli.options import keywords_of
from tradebrief.data.errors import InputError
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.prompt import Prompt

if TYPE_CHECKING:
    from tradebrief.assistant.building import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("assistant")
    group.add_argument("--question", metavar="Q", help="what the operator asks")
    group.add_argument(
        "--docs", action="append", metavar="FILE", help="a document such as llms.txt; may repeat"
    )
    group.add_argument("--history", metavar="FILE", help="a JSON list of {role, content}")
    group.add_argument("--style", metavar="S", help="such as concise; formal by default")
    group.add_argument("--timezone", metavar="TZ", help="the operator's zone; UTC by default")
    control = group.add_mutually_exclusive_group().add_argument
    control("--baseline", action="store_true", help="the control, without documents or live state")
    control("--compare", action="store_true", help="set the prompt beside its baseline")


def builder(args: argparse.Namespace, state: object) -> Callable[[Budget], Prompt]:
    from tradebrief import assistant

    question, options = _request(args)
    return lambda budget: assistant.build(
        state, question, baseline=args.baseline, budget=budget, **options
    )


def print_comparison(args: argparse.Namespace, state: object, budget: Budget) -> None:
    """What `build --compare` prints in place of the prompt."""
    from tradebrief import assistant

    if args.html:
        raise InputError("--html", "shows one prompt; leave out --compare")
    question, options = _request(args)
    comparison = assistant.compare(state, question, budget=budget, **options)
    print(json.dumps(comparison.to_dict(), indent=2) if args.json else comparison)


def refuse_for_other_roles(args: argparse.Namespace) -> None:
    """A flag that the role would ignore is a mistake."""
    for name in ("question", "docs", "history", "style", "timezone", "baseline", "compare"):
        if args.role != "assistant" and getattr(args, name) not in (None, False):
            raise InputError(f"--{name}", f"the {args.role} has no use for it; leave it out")


def _request(args: argparse.Namespace) -> tuple[str, "Options"]:
    from tradebrief.assistant.building import with_files_read

    if args.question is None:
        raise InputError("--question", "is missing; say what to ask the assistant")
    keywords: Any = keywords_of(args)
    keywords["now"] = keywords.pop("at", None)
    keywords |= {name: getattr(args, name) for name in ("docs", "history", "style", "timezone")}
    return args.question, with_files_read(keywords)
