"""The assistant's part of `build` and `call`."""

import argparse
import json
from collections.abc import Callable
from functools import partial

from tradebrief import assistant
from tradebrief.assistant.building import read_documents, read_history
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.errors import InputError
from tradebrief.prompts.prompt import Prompt


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("assistant")
    group.add_argument("--question", metavar="Q", help="what the operator asks")
    group.add_argument(
        "--docs", action="append", metavar="FILE", help="a document such as llms.txt; may repeat"
    )
    group.add_argument("--history", metavar="FILE", help="a JSON list of {role, content}")
    group.add_argument("--style", metavar="S", help=f"one of {', '.join(assistant.STYLES)}")
    group.add_argument("--timezone", metavar="TZ", help="the operator's zone; UTC by default")
    group.add_argument("--now", metavar="TIME", help="the time; the state's own by default")
    group.add_argument(
        "--baseline", action="store_true", help="the control, without documents or live state"
    )
    group.add_argument("--compare", action="store_true", help="set the prompt beside its baseline")


def builder(
    args: argparse.Namespace, state: object, *, baseline: bool | None = None
) -> Callable[[Budget], Prompt]:
    """Read the files once, for a call that may build at several budgets."""
    if args.question is None:
        raise InputError("--question", "is missing; say what to ask the assistant")
    build = partial(
        assistant.build,
        state,
        args.question,
        baseline=args.baseline if baseline is None else baseline,
        docs=read_documents(args.docs),
        history=read_history(args.history),
        style=args.style,
        timezone=args.timezone,
        now=args.now or getattr(args, "at", None),
        store=getattr(args, "store", None),
        files=getattr(args, "files", None),
    )
    return lambda budget: build(budget=budget)
