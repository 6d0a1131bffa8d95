"""An agent with a table of fundamentals and its own reply schema. All of its data is synthetic."""

from typing import Literal

from pydantic import BaseModel, Field

from tradebrief import Role, fit, sections


class Rating(BaseModel):
    ticker: str
    action: Literal["buy", "hold", "sell"]
    conviction: float = Field(ge=0, le=1)
    reasons: list[str]


FUNDAMENTALS = "ticker,market_cap,pe,margin_pct\n" + "".join(
    f"CO{n},{n * 7919 % 1009 * 1e8},{8 + n % 23 * 1.37},{n % 31 * 0.9}\n" for n in range(500)
)

ANALYST = (
    Role[str]("analyst", {})
    .add("task", sections.instructions("task", "Rate the best value among these companies."))
    .add("reply", sections.reply_schema(Rating))
    .add("fundamentals", lambda csv: sections.table("fundamentals", csv, rank_by="market_cap"))
    .add("macro", sections.record("macro", {"policy_rate_pct": 5.25}, priority=1))
    .switch(macro=False)  # Off for this agent, unless a task turns it on.
)

prompt = fit(ANALYST.sections(FUNDAMENTALS, flags={"macro": True}), budget=800)
for message in prompt.messages:
    print(f"--- {message['role']}\n{message['content']}")

# Send prompt.messages to any chat API. This stands in for its reply.
reply = '{"ticker": "CO277", "action": "buy", "conviction": 0.6, "reasons": ["low pe"]}'
print(repr(Rating.model_validate_json(reply)))
