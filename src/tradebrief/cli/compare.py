"""`tradebrief compare`: set two runs side by side, and fail on a regression."""

import argparse
import json
from collections.abc import Callable, Iterator
from typing import Any

from tradebrief.cli.report import label, percent, table
from tradebrief.prompts.numbers import format_number
from tradebrief.telemetry.comparison import METRICS, compare

_UNITS: dict[str, tuple[Callable[[float], str], str]] = {
    "count": ("{:,}".format, ""),
    "tokens": ("{:,.0f}".format, "%"),
    "share": (percent, " pt"),
    "usd": (lambda usd: f"${format_number(usd)}", "%"),
    "seconds": (lambda seconds: f"{format_number(1000 * seconds)} ms", "%"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="RUN_A", help="the baseline")
    parser.add_argument("b", metavar="RUN_B", help="the run to judge against it")
    parser.add_argument("--check", action="store_true", help="exit with 1 on a regression")
    parser.add_argument(
        "--allow",
        metavar="METRIC=AMOUNT",
        type=_allowance,
        action="append",
        default=[],
        help=f"how much worse passes, as in tokens=10; implies --check. Of {', '.join(METRICS)}",
    )
    parser.add_argument("--model", help="price both runs for this model, such as gpt-5")
    parser.add_argument("--json", action="store_true", help="print the comparison as JSON")


def _allowance(text: str) -> tuple[str, float]:
    name, _, amount = text.partition("=")
    try:
        return name.strip().lower().replace("-", "_"), float(amount.removesuffix("%"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"write it as in tokens=10, not {text!r}") from None


def run(args: argparse.Namespace) -> int:
    result = compare(args.a, args.b, model=args.model, allow=dict(args.allow))
    print(json.dumps(result, indent=2) if args.json else "\n".join(_text(result)))
    return int(bool(result["regressions"] and (args.check or args.allow)))


def _text(result: dict[str, Any]) -> Iterator[str]:
    yield from table([["", "A", "B", "change", "allowed", ""], *_metric_rows(result["metrics"])])
    yield ""
    heads = ["section", "tokens A", "tokens B", "change", "cut A", "cut B", ""]
    yield from table([heads, *_section_rows(result["sections"])])
    yield ""
    for side in "ab":
        if damaged := result[side]["damaged_lines"]:
            yield f"Damaged lines skipped in {side.upper()}: {damaged:,}."
    yield f"{result['identical']:,} of {result['paired']:,} paired prompts are identical."
    worse = ", ".join(result["regressions"])
    yield f"Regressions: {worse}." if worse else "No regression."


def _metric_rows(metrics: dict[str, Any]) -> Iterator[list[str]]:
    for name, row in metrics.items():
        if row["a"] is None and row["b"] is None:
            continue
        metric = METRICS[name]
        write, suffix = _UNITS[metric.unit]
        sides = ["-" if row[side] is None else write(row[side]) for side in "ab"]
        allowed = "" if row["allowed"] is None else _signed(row["allowed"] * metric.worse, suffix)
        verdict = "regression" if row["regression"] else ""
        yield [metric.label, *sides, _signed(row["change"], suffix), allowed, verdict]


def _section_rows(sections: list[dict[str, Any]]) -> Iterator[list[str]]:
    for section in sections:
        sides = section["a"], section["b"]
        a, b = (side["mean_tokens"] if side else 0 for side in sides)
        tokens = (f"{side['mean_tokens']:,.0f}" if side else "-" for side in sides)
        cut = (percent(side and side["cut_share"]) for side in sides)
        yield [label(section, sections), *tokens, _signed(round(b - a), ""), *cut, ""]


def _signed(change: float | None, suffix: str) -> str:
    if change is None:
        return "-"
    return f"{change:+,.2f}".rstrip("0").rstrip(".") + suffix if round(change, 2) else "0"
