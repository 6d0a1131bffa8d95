"""The ways in which a model gives nothing to act on. None of them is ever a decision."""

from collections.abc import Iterable

from tradebrief.data.errors import TradebriefError
from tradebrief.llm.finding import Finding
from tradebrief.llm.results import Result
from tradebrief.telemetry.replies import Usage


class ModelError(TradebriefError):
    """A model gave nothing that can be acted on. `findings` says why."""

    result: Result[None] | None = None
    """The account of the call, which has no value. Always set when a call raises the error."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings)

    @property
    def usage(self) -> Usage | None:
        """What the failed call used, as far as the provider reported it."""
        return self.result.usage if self.result else None

    def __str__(self) -> str:
        first, *rest = self.findings or ("the reply cannot be used",)
        return f"{first} (and {len(rest)} more)" if rest else str(first)


class ProviderError(ModelError):
    """The request failed, after the SDK's own retries."""

    status_code: int | None = None
    """The HTTP status, if there was an answer."""


class ModelTimeoutError(ProviderError):
    """No answer came in time."""


class TruncatedPromptError(ModelError):
    """The server reports far fewer input tokens than were sent, so it cut the prompt."""


class ReplyError(ModelError):
    """A reply that must not be acted on."""


class RefusedError(ReplyError):
    """The model, or a filter before it, declined to answer."""


class CutOffError(ReplyError):
    """The reply stops before its end."""


class UnparsableError(ReplyError):
    """No one answer can be read from the reply."""


class InvalidReplyError(ReplyError):
    """The answer was read, and breaks the schema or a rule."""
