"""The flags that say which prompt to build, shared by every command that builds one."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from tradebrief.data.errors import InputError
from tradebrief.profiles import budget_for, refuse_control_plane
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.prompt import Prompt

ROLES = ("strategist", "judge", "monitor")
MODES = ("symbol_local_preferred", "symbol_local", "multi_symbol_compact", "multi_symbol_full")

# The flags that each role takes, beside the budget's.
_FLAGS = {
    "strategist": (
        *("symbol", "mode", "at", "timeframes", "escalate", "schema", "store", "files", "without"),
    ),
    "judge": ("symbol", "at", "schema", "without"),
    "monitor": ("at", "escalate", "schema", "without"),
    "assistant": ("at", "store", "files", "without"),
}


def role_name(text: str) -> str:
    """An argparse type that explains itself to anyone who asks for the control plane."""
    try:
        refuse_control_plane(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(error.problem) from None
    return text.lower()


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def add_prompt_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the prompt").add_argument
    add("--symbol", metavar="S", help="the symbol to decide on or to judge")
    add("--mode", type=role_name, choices=MODES, metavar="M", help=f"one of {', '.join(MODES)}")
    add("--profile", metavar="P", help="lean (the default), stretch, standard or a TOML file")
    add("--budget", type=int, metavar="N", help="total input tokens, in place of the profile's")
    add("--at", metavar="TIME", help="the decision time, in place of the state's own")
    add("--timeframes", type=_names, metavar="LIST", help="such as 1h,4h; or template")
    add("--escalate", type=_names, metavar="LIST", help="other symbols to show in full")
    add("--schema", choices=("schema_core", "schema_verbose"), help="the reply contract to show")
    add("--store", metavar="STORE", help="a reference store made by `tradebrief index`")
    add("--files", metavar="DIR", help="a folder of documents to search as well")
    add("--without", type=_names, metavar="LIST", help="sections to leave out, such as references")


def budget_of(args: argparse.Namespace) -> Budget:
    budget = budget_for(args.role, args.profile)
    if args.budget is None:
        return budget
    if args.budget < 1:
        raise InputError("--budget", f"give a positive number of tokens, not {args.budget}")
    return replace(budget, total=args.budget, system=None, user=None)


def keywords_of(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for the role's `build`, as plain values that another process can take."""
    given = {name: getattr(args, name) for name in _FLAGS["strategist"]}
    keywords = {name: value for name, value in given.items() if value is not None}
    if strays := sorted(keywords.keys() - set(_FLAGS[args.role])):
        raise InputError(f"--{strays[0]}", f"the {args.role} has no use for it; leave it out")
    if "without" in keywords:
        keywords["flags"] = dict.fromkeys(keywords.pop("without"), False)
    if keywords.get("timeframes") == ["template"]:
        keywords["timeframes"] = "template"
    if "store" in keywords:
        from tradebrief.retrieval.routing import current_store

        # A service carries on without its store, but someone who typed its name wants to know.
        current_store(keywords["store"])
    if "files" in keywords and not Path(keywords["files"]).is_dir():
        raise InputError("--files", f"{keywords['files']} is not a folder; name one that exists")
    return keywords


def role_module(role: str) -> Any:
    return getattr(import_module("tradebrief"), role)


def builder(args: argparse.Namespace, state: object) -> Callable[[Budget], Prompt]:
    """What builds the prompt that the flags describe, within a budget."""
    keywords = keywords_of(args)
    if args.role == "assistant":
        ask: Callable[[Budget], Prompt] = import_module("tradebrief.cli.assistant").builder(
            args, state
        )
        return ask
    build: Callable[..., Prompt] = role_module(args.role).build
    return lambda budget: build(state, budget=budget, **keywords)
