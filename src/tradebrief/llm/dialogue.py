"""The rounds of one call. It does no waiting, so the plain and the async loop share it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypedDict

from tradebrief.data.errors import BudgetError
from tradebrief.data.files import valid_utf8
from tradebrief.llm.apis.common import Completion, ToolCall
from tradebrief.llm.errors import (
    CutOffError,
    ModelError,
    ProviderError,
    RefusedError,
    TruncatedPromptError,
    UnparsableError,
)
from tradebrief.llm.findings import Checked, Finding, error, failure_of
from tradebrief.llm.followups import Continued, repair_round, tool_round
from tradebrief.llm.model import Model, require_count, with_fallbacks
from tradebrief.llm.reply import Reply, read_text
from tradebrief.llm.requests import Build, Requests
from tradebrief.llm.results import Result, Round
from tradebrief.llm.tokenizers import exact_counter
from tradebrief.llm.tools import Tool, answer_call
from tradebrief.prompts.budget import Budget
from tradebrief.prompts.prompt import Prompt
from tradebrief.prompts.section import Item, Section
from tradebrief.telemetry import ModelCall, Outcome, Status
from tradebrief.telemetry.costs import price

_MOST_CALLS = 8  # In one round.
# The least share of our count that a server may report: of the model's own, or of the budget's.
_OF_EXACT, _OF_OTHER = 0.9, 0.7
_STATUSES: dict[type[ModelError], Status] = {
    RefusedError: "refused",
    CutOffError: "cut_off",
    UnparsableError: "unparsable",
}


class Limits(TypedDict, total=False):
    """How far a call may go."""

    repairs: int
    """Rounds that send a faulty reply back with its findings. 1 by default."""
    tool_rounds: int
    """Rounds in which the model may call tools. 2 by default."""
    tool_tokens: int
    """Tokens for all tool results together. 1,200 by default."""


DEFAULTS: Limits = {"repairs": 1, "tool_rounds": 2, "tool_tokens": 1_200}


class Dialogue:
    """`start` with a model, then send each `request` and `take` its answer, until a result."""

    requests: Requests

    def __init__(
        self,
        build: Build,
        budget: Budget,
        model: Model,
        reply: Reply[Any] | None,
        tools: Sequence[Tool],
        limits: Limits,
    ) -> None:
        if unknown := limits.keys() - DEFAULTS.keys():
            raise TypeError(f"call() got an unexpected keyword argument {min(unknown)!r}")
        self.limits = DEFAULTS | limits
        for name, limit in self.limits.items():
            require_count(name, limit)
        self.budget, self.reply, self.tools = budget, reply, tools
        self.models = with_fallbacks(model)
        self._build, self._whole = build, build(budget)
        self.role = str(self._whole.meta.get("role") or "")
        for each in self.models:  # A fallback that cannot work must not wait for an outage to show.
            self._require_usable(each)
        self.rounds: list[Round] = []
        self.warnings: list[str] = []
        self.repairs = 0

    def _require_usable(self, model: Model) -> None:
        """Each of these raises if the window or the tokenizer will not do."""
        _ = model.capacity, exact_counter(model)
        if model is not self.models[0] and model.tokenizer != "provider":
            Requests(model, self.budget, self.reply, self.tools).fit(self.build)

    def build(self, budget: Budget) -> Prompt:
        return self._whole if budget == self.budget else self._build(budget)

    def start(self, model: Model, ask_count: Callable[[dict[str, Any]], int]) -> None:
        self.requests = Requests(model, self.budget, self.reply, self.tools, ask_count)
        self._first: Prompt | None = None
        self._lookups: list[Item] = []
        self._calls: list[ToolCall] = []
        self._faulty: tuple[str, Checked[Any]] | None = None
        self._repairs_left = self.limits["repairs"]
        self._tokens_left = self.limits["tool_tokens"]
        self._outcome = Outcome("error")
        self._warn(self.requests.schema[1])

    @property
    def _must_answer(self) -> bool:
        spent = len(self._lookups) >= self.limits["tool_rounds"] or self._tokens_left <= 0
        return spent or not self.tools or self._faulty is not None

    def request(self) -> dict[str, Any]:
        """The next request's keywords, within the budget and the window."""
        model = self.requests.model
        if self._first is None:
            prompt, size = self.requests.fit(self.build)
            self._first = prompt
            if prompt is not self._whole:
                tokens = f"{self._whole.tokens.total} to {prompt.tokens.total} tokens"
                self._warn(f"the window of {model.name} shrank the prompt from {tokens}")
        else:
            prompt, size = self._later_round(self._first)
        self.rounds.append(Round(model.name, prompt, size, self.requests.estimated))
        return self.requests.keywords(prompt, must_answer=self._must_answer)

    def _later_round(self, first: Prompt) -> tuple[Prompt, int]:
        if self._calls:
            answered = [(call, answer_call(call, self.tools)) for call in self._calls]
            item, used = tool_round(answered, self._tokens_left, self.budget)
            self._lookups.append(item)
            self._calls, self._tokens_left = [], self._tokens_left - used
        sections = [Section("tool_results", self._lookups, dedupe=False)]
        sections += repair_round(*self._faulty, self.role) if self._faulty else ()
        try:
            fitted = self.requests.fit(Continued(self.build, first, sections))
        except BudgetError as short:
            remedy = f"raise the {short.limit} budget to {short.minimum} or more"
            if self._faulty is None:
                found = error("no_room", "", "the tool results do not fit", remedy)
                raise ModelError([found]) from None
            self._warn(f"there is no room for a repair round; {remedy}")
            raise failure_of(self._faulty[1]) from None
        if self._faulty:
            self.repairs, self._repairs_left = self.repairs + 1, self._repairs_left - 1
        self._outcome = Outcome("error")
        return fitted

    def take(self, answer: Completion, span: ModelCall) -> Result[Any] | None:
        """The result if this answer is valid, None if there is another round, or else an error."""
        text = valid_utf8(answer.text)
        asked = tuple(valid_utf8(f"{call.name}({call.arguments})") for call in answer.calls)
        model = self.requests.model
        cost = answer.usage and price(model.name, answer.usage, model.server)
        self._note(text=text, tool_calls=asked, usage=answer.usage, cost=cost)
        span.usage, span.response_model = answer.usage, answer.model and str(answer.model)
        try:
            self._require_whole(answer)
        except ModelError as failure:
            self._outcome = Outcome(_STATUSES.get(type(failure), "error"))
            span.outcome = self._outcome.status
            raise
        if answer.calls:
            self._calls = self._named(answer.calls)
            return None
        checked = self._check(text)
        self._note(findings=checked.findings)
        span.outcome = checked.status
        if checked.valid:
            return self._result(checked.value, checked.findings)
        if self.reply is None or checked.status == "cut_off" or not self._repairs_left:
            raise failure_of(checked)
        self._faulty = text, checked
        return None

    def _require_whole(self, answer: Completion) -> None:
        if answer.ending == "failed":
            remedy = "try again, or name a fallback model"
            raise ProviderError([error("failed", "", f"no reply: {answer.reason}", remedy)])
        if answer.ending == "refused":
            remedy = "change the prompt, or name a fallback model"
            raise RefusedError([error("refused", "", f"declined: {answer.reason}", remedy)])
        self._compare_counts(answer)
        if answer.ending == "cut_off":
            message = f"the reply stops before its end ({answer.reason})"
            remedy = f"raise the reserve from {self.requests.reserve} tokens"
            raise CutOffError([error("cut_off", "", message, remedy)])
        if answer.calls and self._must_answer:
            message = "the model called a tool when it had to answer"
            raise UnparsableError([error("tool_limit", "", message, "allow more tool rounds")])

    def _compare_counts(self, answer: Completion) -> None:
        model, prompt = self.requests.model, self.rounds[-1].prompt
        if not (reported := answer.usage.input_tokens if answer.usage else 0):
            self._warn(f"{model.name} reported no usage, so a cut prompt would go unnoticed")
            return
        # Only plain text is sure to reach the model as we counted it.
        counter = exact_counter(model)
        sent = sum((counter or self.budget.counter)(m["content"] or "") for m in prompt.messages)
        if reported > self.rounds[-1].counted and not self.requests.asks_provider:
            self._warn(
                f"{model.name} counted {reported} tokens, over our {self.rounds[-1].counted}"
            )
        if reported < sent * (_OF_EXACT if counter else _OF_OTHER):
            message = f"{model.name} read {reported} tokens of about {sent}, so the prompt was cut"
            remedy = "state its real window, or use --allow-shortfall if it only miscounts"
            if not model.allow_shortfall:
                raise TruncatedPromptError([error("prompt_truncated", "", message, remedy)])
            self._warn(message)

    def _named(self, calls: Sequence[ToolCall]) -> list[ToolCall]:
        if len(calls) > _MOST_CALLS:
            self._warn(f"of {len(calls)} tool calls in one round, the first {_MOST_CALLS} were run")
        return [
            call._replace(id=call.id or f"call_{len(self.rounds)}_{place}")
            for place, call in enumerate(ToolCall(*map(valid_utf8, c)) for c in calls[:_MOST_CALLS])
        ]

    def _check(self, text: str) -> Checked[Any]:
        checked: Checked[Any] = self.reply.read(text) if self.reply else read_text(text)
        tally = self.reply and self.reply.outcome
        self._outcome = tally(checked) if tally else Outcome(checked.status)
        return checked

    def failed(self, failure: ModelError) -> None:
        """Go on to the fallback, or raise the failure with the account of the whole call."""
        model = self.requests.model
        if self.rounds and self._first is not None and not self.rounds[-1].findings:
            self._note(findings=failure.findings)
        if model is self.models[-1]:
            failure.result = self._result(None, failure.findings)
            raise failure
        self._warn(f"fell back from {model.name}: {failure}")

    def _result(self, value: Any, findings: tuple[Finding, ...]) -> Result[Any]:
        outcome = replace(self._outcome, repairs=self.repairs)
        model, prompt = self.requests.model.name, self._first or self._whole
        warnings = tuple(self.warnings)
        return Result(value, outcome, model, prompt, tuple(self.rounds), findings, warnings)

    def _note(self, **learned: Any) -> None:
        self.rounds[-1] = replace(self.rounds[-1], **learned)

    def _warn(self, warning: str) -> None:
        if warning and warning not in self.warnings:
            self.warnings.append(warning)
