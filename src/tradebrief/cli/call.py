"""`tradebrief call`, and the flags that name a model, for every command that calls one."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from tradebrief import llm
from tradebrief.cli import assistant, options
from tradebrief.llm.model import Api, Model
from tradebrief.llm.reply_model import as_json
from tradebrief.llm.results import Result
from tradebrief.llm.tools import Tool
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.errors import InputError
from tradebrief.prompts.files import parse_json, read_json
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.text import escape

_FIELDS = ("base_url", "api", "window", "reserve", "tokenizer", "key_env", "timeout", "retries")


def add_model_arguments(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    """The flags that `model_of` and `limits_of` read."""
    add = parser.add_argument_group("the model").add_argument
    add("--model", metavar="M", required=required, help="such as gpt-5-mini or claude-haiku-4-5")
    add("--base-url", metavar="U", help="another server, such as http://127.0.0.1:11434/v1")
    add("--api", choices=get_args(Api), help="by default it follows from the name and the URL")
    add("--window", type=int, metavar="N", help="its context window; needed for unknown models")
    add("--reserve", type=int, metavar="N", help="most tokens for the reply; 2,000 by default")
    add("--tokenizer", metavar="T", help="a Hugging Face name or path, or provider")
    add("--key-env", metavar="VAR", help="the variable with the key; a base URL gets none without")
    add("--timeout", type=float, metavar="S", help="seconds for each try; 120 by default")
    add("--retries", type=int, metavar="N", help="the SDK's retries; 2 by default")
    add("--set", action="append", metavar="KEY=JSON", help="such as temperature=0; may repeat")
    add("--no-structured", action="store_true", help="send no JSON Schema")
    add("--allow-shortfall", action="store_true", help="only warn if the prompt seems to be cut")
    add("--fallback", metavar="M", help="a model to ask if the first gives no valid reply")
    add("--repairs", type=int, metavar="N", help="rounds to mend a faulty reply; 1 by default")
    add(
        "--tools",
        nargs="?",
        const="all",
        metavar="LIST",
        help="offer read-only tools: all, or some of expand,search_references,search_files",
    )
    add("--tool-rounds", type=int, metavar="N", help="rounds of tool calls; 2 by default")
    add("--tool-tokens", type=int, metavar="N", help="tokens of tool results; 1,200 by default")


def model_of(args: argparse.Namespace) -> Model:
    """The model that the flags describe. At a base URL, the fallback shares all its settings."""
    fields = {name: value for name in _FIELDS if (value := getattr(args, name)) is not None}
    fields |= {"structured": not args.no_structured, "allow_shortfall": args.allow_shortfall}
    model = Model(args.model, settings=dict(map(_setting, args.set or ())), **fields)
    if args.fallback is None:
        return model
    if args.base_url is not None:
        return replace(model, fallback=replace(model, name=args.fallback))
    shared = {name: fields[name] for name in ("reserve", "timeout", "retries") if name in fields}
    return replace(model, fallback=Model(args.fallback, **shared))


def limits_of(args: argparse.Namespace) -> dict[str, Any]:
    """`repairs`, `tools` and the tools' limits, as plain keywords for a role's `call`."""
    names = ("repairs", "tool_rounds", "tool_tokens")
    limits = {name: value for name in names if (value := getattr(args, name)) is not None}
    if args.tools is not None:
        limits["tools"] = args.tools == "all" or [name.strip() for name in args.tools.split(",")]
    return limits


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise InputError("--set", "give a key and a value, such as temperature=0")
    try:
        return key, parse_json(value, "--set")
    except InputError:
        if value.lstrip().startswith(("{", "[")):
            raise
        return key, value  # A bare word, as in reasoning_effort=low.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("role", type=options.role_name, choices=(*options.ROLES, "assistant"))
    parser.add_argument("file", metavar="FILE", help="the state as JSON; - reads standard input")
    parser.add_argument("--json", action="store_true", help="print the whole account as JSON")
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write the inspector page")
    add_model_arguments(parser, required=True)
    options.add_prompt_arguments(parser)
    assistant.add_arguments(parser)
    parser.epilog = "Exits with 0 for a valid reply, 1 for any other, and 2 for bad usage."


def run(args: argparse.Namespace) -> int:
    assistant.refuse_for_other_roles(args)
    model, budget, state = model_of(args), options.budget_of(args), read_json(args.file)
    variants = {"baseline": True, "grounded": False} if args.compare else {"": args.baseline}
    results = {
        name: _ask(argparse.Namespace(**vars(args) | {"baseline": baseline}), state, model, budget)
        for name, baseline in variants.items()
    }
    if args.json:
        accounts = {name: result.to_dict() for name, result in results.items()}
        print(json.dumps(accounts if args.compare else accounts[""], indent=2))
    else:
        for name, result in results.items():
            _print(result, heading=name)
    if args.html:
        _inspect([*results.values()][-1].prompt, args.html)
    return 0 if all(result.outcome.status == "valid" for result in results.values()) else 1


def _ask(args: argparse.Namespace, state: object, model: Model, budget: Budget) -> Result[Any]:
    """The call's account, whether or not its reply is valid."""
    limits = limits_of(args)
    try:
        if args.role == "assistant":
            tools = _assistant_tools(limits.pop("tools", False), args)
            build = options.builder(args, state)
            return llm.call(build, model, budget=budget, tools=tools, **limits)
        call: Callable[..., Result[Any]] = options.role_module(args.role).call
        return call(state, model, budget=budget, **options.keywords_of(args), **limits)
    except llm.ModelError as failure:
        if failure.result is None:
            raise
        return failure.result


def _assistant_tools(choice: Any, args: argparse.Namespace) -> list[Tool]:
    """Only the references: the state and files may hold secrets, which its prompt takes out."""
    if choice not in (True, False, ["search_references"]):
        raise InputError("--tools", "the assistant has only search_references")
    return llm.read_only_tools(not args.baseline and choice, store=args.store)


def _inspect(prompt: Prompt, path: Path) -> None:
    from tradebrief.telemetry.page import inspector_html

    path.write_text(inspector_html(prompt), encoding="utf-8")


def _print(result: Result[Any], heading: str) -> None:
    """Only a valid reply goes to standard output, so no pipe takes a failure for a decision."""
    if heading:
        print(f"# {heading}", flush=True)
    if isinstance(result.value, str):
        print(result.value, flush=True)
    elif result.value is not None:
        print(json.dumps(as_json(result.value), indent=2), flush=True)
    lines = [f"warning: {warning}" for warning in (*result.prompt.warnings, *result.warnings)]
    if result.value is None and result.text:
        lines.append(f"the reply was: {escape(result.text[:2_000])}")
    lines += map(str, result.findings)
    facts = [f"requests {len(result.rounds)}", f"repairs {result.repairs}"]
    if usage := result.usage:
        cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
        facts.append(f"tokens in {usage.input_tokens:,}{cached}, out {usage.output_tokens:,}")
    lines.append(f"{result.model}: {result.outcome.status.replace('_', ' ')}; {', '.join(facts)}")
    print("\n".join(lines), file=sys.stderr)
