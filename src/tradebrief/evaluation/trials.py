"""Putting the same states to a model in our layout and in JSON."""

import math
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any, NamedTuple

from tradebrief import judge, llm, strategist
from tradebrief.data.errors import BudgetError, InputError
from tradebrief.evaluation.cache import Cache, Shape
from tradebrief.evaluation.facts import facts_of, is_kept
from tradebrief.evaluation.layouts import Task, build, ours, ranked_json
from tradebrief.evaluation.questions import choose, is_right, question
from tradebrief.evaluation.states import Case
from tradebrief.llm.requests import Build, as_build
from tradebrief.profiles import BudgetLike, budget_for
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.fitter import fit
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.section import Section
from tradebrief.rules.templates import find_template

OURS, JSON, VERBOSE = "tradebrief", "ranked JSON", "schema_verbose"

_LOOK_UP = "Answer the question from the data above it. Reply with the value only."
_LEGEND = re.compile(r"^# Input\n.*\n", re.MULTILINE)
_TRIGGER = re.compile(r"/triggers/(\d+)")
_UNLIMITED = Budget(10**9, warn_section=None)
_ANSWER: Shape = {"text": str}
_COUNTS: Shape = {"status": str, "repairs": int, "triggers": int, "rejected": int}
_DECISION: Shape = {**_COUNTS, "template": str | None}


class Answer(NamedTuple):
    """How one look-up question went."""

    case: int
    arm: str
    kind: str
    shared: bool
    """Whether the texts of both arms hold the fact."""
    right: bool


class Decision(NamedTuple):
    """How one request for a plan or a verdict went."""

    case: int
    arm: str
    role: str
    status: str
    repairs: int
    triggers: int
    rejected: int
    routed: bool | None
    """Whether the plan names the template that its prompt was routed to."""


class OutOfTimeError(Exception):
    """The next answer is not in the cache, and the time is up."""


@dataclass(frozen=True)
class Trials:
    """Asks `model`, through `cache`, until the clock of `time.monotonic` reads `deadline`."""

    model: llm.Model
    cache: Cache
    budget: BudgetLike = None
    questions: int = 20
    decisions: float = math.inf
    """How many of the first cases are also asked for a plan or a verdict."""
    answer_tokens: int = 1_000
    repairs: int = 1
    deadline: float = math.inf
    warn: Callable[[str], object] = warnings.warn

    def run(self, cases: Iterable[Case]) -> Iterator[list[Answer] | list[Decision]]:
        """Results in batches that hold every arm, so that a stop at any time favours none."""
        for number, case in enumerate(cases):
            try:
                if self.questions:
                    yield list(self._look_up(number, case))
                if number < self.decisions:
                    yield list(self._decide(number, case))
            except BudgetError as error:
                raise InputError(case.place, str(error)) from None

    def _look_up(self, number: int, case: Case) -> Iterator[Answer]:
        task = Task(case.state, case.symbol, budget_for(case.role, self.budget), case.instructions)
        texts = {OURS: ours(task), JSON: ranked_json(task)}
        shown = [text.read() for text in texts.values()]
        facts = facts_of(case.state, case.symbol)
        asked = choose(facts, self.questions, Random(repr(sorted(facts.items(), key=str))))
        # The instructions demand a plan, so both arms get only their part on reading the data.
        system = "".join([_LOOK_UP, "\n", *_LEGEND.findall(case.instructions)])
        model = replace(self.model, reserve=self.answer_tokens)
        for arm, text in texts.items():  # One text at a time, so that a server's cache holds it.
            for fact in asked:
                prompt = _prompt(system, f"{text.user.rstrip()}\n\n{question(fact)}")
                reply = self._ask(model, *as_build(prompt, None))["text"]
                shared = all(is_kept(fact, facts[fact], side.get(fact)) for side in shown)
                yield Answer(number, arm, fact.kind, shared, is_right(fact, facts[fact], reply))

    def _decide(self, number: int, case: Case) -> Iterator[Decision]:
        def core(budget: Budget, **options: str) -> Prompt:
            return build(case.state, symbol=case.symbol, budget=budget, **options)

        def in_json(budget: Budget) -> Prompt:
            """Our whole system message, references included, over the state in JSON."""
            prompt = core(budget)
            system = prompt.messages[0]["content"]
            user = ranked_json(Task(case.state, case.symbol, budget, system)).user
            return replace(_prompt(system, user), budget=budget, meta=prompt.meta)

        budget = budget_for(case.role, self.budget)
        arms: dict[str, Build] = {OURS: core, JSON: in_json, VERBOSE: partial(core, schema=VERBOSE)}
        # Built first, so that a budget too small for one arm costs no call.
        routed = find_template(in_json(budget).meta.get("template_id"))
        try:
            arms[VERBOSE](budget)
        except BudgetError as error:
            # A total would leave out only the larger states, and the arms would not compare.
            if error.limit != "system":
                raise
            del arms[VERBOSE]
            self.warn(
                f"the {case.role}'s {VERBOSE} is left out, as it is over the system budget of "
                f"{error.budget:,}; to measure it, give a larger one, as --budgets stretch does"
            )
        for name, arm in arms.items():
            got = self._ask(self.model, arm, budget, _reply(case))
            counts = {key: got[key] for key in _COUNTS}
            followed = routed and find_template(got["template"]) == routed
            yield Decision(number, name, case.role, routed=followed, **counts)

    def _ask(
        self, model: llm.Model, make: Build, budget: Budget, reply: llm.Reply[Any] | None = None
    ) -> dict[str, Any]:
        def ask() -> dict[str, Any]:
            if time.monotonic() > self.deadline:
                raise OutOfTimeError
            try:
                result: llm.Result[Any] | None = llm.call(
                    make, model, reply, budget=budget, repairs=self.repairs
                )
            except llm.ReplyError as failure:  # A fault of the server is no result, and goes up.
                result = failure.result
            assert result is not None
            return _stored(result, reply)

        settings = [model.name, model.base_url, model.speaks, model.window, dict(model.settings)]
        limits = [model.reserve or budget.reserve, reply and [model.structured, self.repairs]]
        request = [settings, limits, make(budget).messages]
        return self.cache.get(request, ask, _DECISION if reply else _ANSWER)


def _prompt(system: str, user: str) -> Prompt:
    sections = [
        Section("instructions", [system], role="system", required=True, fixed=True),
        Section("state", [user], required=True, dedupe=False),
    ]
    return fit(sections, _UNLIMITED)


def _reply(case: Case) -> llm.Reply[Any]:
    about = {"state": case.state, "symbol": case.symbol}
    if case.role == "strategist":
        return llm.Reply(strategist.Plan, partial(strategist.check_plan, **about))
    return llm.Reply(judge.Verdict, partial(judge.check_verdict, **about))


def _stored(result: llm.Result[Any], reply: llm.Reply[Any] | None) -> dict[str, Any]:
    if reply is None:
        return {"text": result.text}
    checked = reply.read(result.text)
    faulty = {found[1] for error in checked.errors if (found := _TRIGGER.match(error.path))}
    plan = checked.value if isinstance(checked.value, strategist.Plan) else None
    return {
        "text": result.text,
        "status": result.outcome.status,
        "repairs": result.repairs,
        "triggers": len(plan.triggers) if plan else 0,
        "rejected": len(faulty) if plan else 0,
        "template": plan and plan.template_id,
    }
