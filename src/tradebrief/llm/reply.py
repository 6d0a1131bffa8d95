"""What a call expects back."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

from pydantic import BaseModel

from tradebrief.data.errors import InputError
from tradebrief.llm.errors import ReplyError
from tradebrief.llm.extract import M, extract, read
from tradebrief.llm.findings import Checked
from tradebrief.llm.schemas import with_maps
from tradebrief.telemetry.replies import Outcome


@dataclass(frozen=True)
class Reply(Generic[M]):
    """A pydantic model, with the check that says whether a reply of that shape can be used."""

    model: type[M]
    check: Callable[[str], Checked[M]] | None = None
    """From the reply's text to its value and findings. By default the model alone decides."""
    outcome: Callable[[Checked[M]], Outcome] | None = None
    """What a run's record says of a checked reply, beside its status."""

    def __post_init__(self) -> None:
        if not (isinstance(self.model, type) and issubclass(self.model, BaseModel)):
            raise InputError("reply", "give a pydantic model's class, or None for plain text")

    def read(self, text: str) -> Checked[M]:
        """Check a reply to one of our requests, whose schema has lists of pairs for maps."""
        try:
            answer = extract(text, self.model)
        except ReplyError:
            return self._check(text)
        if (data := with_maps(answer.data, self.model)) == answer.data:
            return self._check(text)
        checked = self._check(answer.preface + json.dumps(data))
        return Checked.of(checked.value, [*checked.findings, *answer.findings])

    def _check(self, text: str) -> Checked[M]:
        checked = self.check(text) if self.check else read(text, self.model)[0]
        if not isinstance(checked, Checked):
            raise InputError(
                "check", "it has to return a Checked, as Checked.of(value, findings) does"
            )
        return checked


Expected = Reply[Any] | type[BaseModel] | None


def as_reply(reply: "Reply[M] | type[M] | None") -> "Reply[M] | None":
    return reply if reply is None or isinstance(reply, Reply) else Reply(reply)
