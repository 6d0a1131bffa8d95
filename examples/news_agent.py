"""An agent with candles, news and a bull-and-bear debate. All of its data is synthetic."""

import math
from datetime import UTC, datetime, timedelta

from tradebrief import fit, sections

HOUR = timedelta(hours=1)
NOW = datetime(2024, 3, 1, 12, tzinfo=UTC)

candles = [
    {"time": NOW + n * HOUR, "close": 180 + 9 * math.sin(n / 40), "volume": 900 + n % 7 * 50}
    for n in range(-2_000, 24)  # A backtest's data runs past the decision time.
]
news = [
    {"time": NOW + n * 5 * HOUR, "headline": f"ACME update {n}", "body": "Orders rose. " * 80}
    for n in range(-60, 5)
]
news.append({"time": NOW - HOUR, "known_at": NOW + HOUR, "headline": "The chief has resigned"})
debate = [
    {"role": side, "content": f"Round {n}: the {side} case holds while orders decide the trend."}
    for n in range(1, 41)
    for side in ("bull", "bear")
]

prompt = fit(
    [
        sections.instructions("task", "You trade ACME. Answer buy, hold or sell, and say why."),
        sections.record("position", {"side": "long", "shares": 120, "entry": 176.4}, required=True),
        sections.series("candles", candles, now=NOW, known_after=HOUR),
        sections.dated("news", news, now=NOW),
        sections.conversation("debate", debate, quote=True),
    ],
    budget=2_000,
)
for message in prompt.messages:
    print(f"--- {message['role']}\n{message['content']}")
print(prompt.tokens)
