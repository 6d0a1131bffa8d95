"""What a program written against a release can depend on, as plain data.

Run `python tests/release_surface.py FOLDER` on a released commit to pin it. Pins are never edited.
"""

import argparse
import contextlib
import dataclasses
import inspect
import io
import json
import re
import sys
import tempfile
import typing
from importlib import import_module
from pathlib import Path

import sample_replies
from fake_model import FakeModel

import tradebrief
from tradebrief import assistant, judge, monitor, strategist
from tradebrief.cli.main import COMMANDS, main
from tradebrief.testing import synthetic_judge_state, synthetic_state

NAMESPACES = [
    *("", ".assistant", ".assistant.providers", ".backtest", ".evaluation", ".judge"),
    *(".judge.monitor", ".llm", ".prompts.sections", ".retrieval", ".rules", ".strategist"),
    *(".telemetry", ".testing"),
]
ROLES = {"strategist": strategist, "judge": judge, "monitor": monitor, "assistant": assistant}
NOTE = "---\ntitle: Washout\ntype: playbook\n---\n# Washout\nBuy only once sellers are spent.\n"


def names():
    """Each public name and member, each keyword, and the place of each positional argument."""
    for space in NAMESPACES:
        module = import_module(f"tradebrief{space}")
        for name in module.__all__:
            value, path = getattr(module, name), f"tradebrief{space}.{name}"
            yield path
            if inspect.isclass(value):
                yield from _members(value, path)
            if inspect.isclass(value) or inspect.isfunction(value):
                yield from _arguments(value, path)


def _members(kind, path):
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    ours = [base for base in kind.__mro__ if base.__module__.startswith("tradebrief")]
    own = {name for base in ours for name in vars(base)}
    for name in {*fields, *getattr(kind, "model_fields", ()), *own}:
        if not name.startswith(("_", "model_")):
            yield f"{path}.{name}"
            if inspect.isfunction(member := getattr(kind, name, None)) or inspect.ismethod(member):
                yield from _arguments(member, f"{path}.{name}")


def _arguments(function, path):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # An exception that takes whatever the built-in one does.
        return
    for place, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_KEYWORD:
            for options in typing.get_args(parameter.annotation):
                for key in options.__annotations__:
                    yield from (f"{path}({key}=)", f"{path}({key}=) is optional")
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            yield f"{path}({parameter.name}=)"
            if parameter.default is not parameter.empty:
                yield f"{path}({parameter.name}=) is optional"
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{path}({parameter.name}=) is argument {place}"


def flags():
    for command in COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"tradebrief.cli.{command}").add_arguments(parser)
        for action in parser._actions:
            for flag in action.option_strings or [action.dest]:
                yield f"{command} {flag}"
                yield from (f"{command} {flag} {choice}" for choice in action.choices or ())


def providers():
    return [f"{role} {name}" for role, module in ROLES.items() for name in module.ROLE.providers]


def finding_codes():
    """The codes that the manual lists."""
    docs = Path(tradebrief.__file__).parents[2] / "docs"
    for page in docs.rglob("*.md"):
        for row in re.findall(r"^\| (`.+?`) \| (?:error|warning)", page.read_text("utf-8"), re.M):
            yield from re.findall(r"`(\w+)`", row)


def run(*words):
    """What a command prints."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        main([str(word) for word in words])
    return out.getvalue()


def json_keys():
    """The path of every key in the JSON that the commands print and store."""
    with tempfile.TemporaryDirectory() as name, FakeModel(sample_replies.plan()) as fake:
        inputs = {
            "state": synthetic_state(),
            "judged": synthetic_judge_state(),
            "small": sample_replies.state(),
            "plan": sample_replies.plan(sample_replies.entry(stop_loss_pct=None)),
        }
        file = {key: Path(name, f"{key}.jsonl") for key in (*inputs, "run")}
        for key, value in inputs.items():
            file[key].write_text(json.dumps(value) + "\n")
        run("replay", file["small"], "--out", file["run"], *fake.flags())
        commands = {
            "build strategist": [file["state"]],
            "build judge": [file["judged"]],
            "build monitor": [file["state"]],
            "build assistant": [file["state"], "--question", "What do we hold?"],
            "call strategist": [file["small"], *fake.flags()],
            "check plan": [file["plan"]],
            "search": ["stop", "--method", "lexical"],
            "lint": [],
            "report": [file["run"]],
            "compare": [file["run"], file["run"]],
            "eval": [file["small"], "--budgets", "3000"],
        }
        texts = {key: run(*key.split(), *rest, "--json") for key, rest in commands.items()}
        texts["record"] = file["run"].read_text().splitlines()[-1]
    return [path for key, text in texts.items() for path in _paths(json.loads(text), f"{key} ")]


def _paths(value, path):
    if isinstance(value, list):
        for entry in value:
            yield from _paths(entry, f"{path}[]")
    # Under these, the keys depend on the input: a reply's fields, and templates' names.
    elif isinstance(value, dict) and not path.endswith(("/value", "/templates")):
        for key, part in value.items():
            yield f"{path}/{key}"
            yield from _paths(part, f"{path}/{key}")


SURFACE = {read.__name__: read for read in (names, flags, providers, finding_codes, json_keys)}


def contracts():
    """One of each contract, from synthetic states."""
    state, judged = synthetic_state(2, ("1h",)), synthetic_judge_state(2)
    modes = ("symbol_local", "symbol_local_preferred", "multi_symbol_compact")
    made = [strategist.read(state, mode=mode) for mode in modes]
    made += [judge.read(judged), judge.read(judged, symbol="BTC-USD"), monitor.read(state)]
    return {type(contract).__name__: contract for contract in made}


def pin(folder):
    (folder / "contracts").mkdir(parents=True)
    for name, read in SURFACE.items():
        (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(set(read()))))
    for name, contract in contracts().items():
        (folder / "contracts" / f"{name}.json").write_text(contract.model_dump_json() + "\n")
    with tempfile.TemporaryDirectory() as name:
        states, notes = Path(name, "states.jsonl"), Path(name, "notes")
        states.write_text(json.dumps(sample_replies.state()) + "\n")
        with FakeModel(sample_replies.plan()) as fake:
            run("replay", states, "--out", Path(name, "run.jsonl"), *fake.flags())
        (folder / "run.jsonl").write_bytes(Path(name, "run.jsonl").read_bytes())
        notes.mkdir()
        (notes / "washout.md").write_text(NOTE)
        run("index", notes, "--store", folder / "store")
    (folder / "profile.toml").write_text("[strategist]\ntotal = 2600\n[judge]\nuser = 1500\n")


if __name__ == "__main__":
    pin(Path(sys.argv[1]))
