"""The whole loop in backtesting.py, on a year of one stock's real prices.

    pip install backtesting '.[candles]'
    python examples/backtest.py [--symbol AAPL] [--model NAME] [--out FOLDER]

Each week a judge and the monitor review the desk, and the strategist plans under their mandates.
Each day that plan is run as signals. With no --model, fixed rules stand in for all three.
"""

import argparse
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
from backtesting import Backtest, Strategy

from tradebrief import Desk, judge, llm, monitor, strategist, telemetry

PRICES = Path(__file__).with_name("prices")
LIMITS = {"max_position_risk_pct": 1, "max_symbol_exposure_pct": 40}
CASH, FEE_PCT, WARMUP, WEEK = 100_000, 0.05, 60, timedelta(days=7)


# The glue starts here.
class Agent(Strategy):
    symbol = ask = plan = mandate = planned = None

    def init(self):
        self.fills = []

    def desk(self):
        held = [
            {"symbol": self.symbol, "quantity": t.size, "entry_price": t.entry_price, **t.tag}
            for t in self.trades
        ]
        cash = self.equity - self.position.size * self.data.Close[-1]
        market = {"symbol": self.symbol, "kind": "stock", "lot": 1, "fee_pct": FEE_PCT}
        return Desk(
            time=self.data.index[-1] + timedelta(days=1),  # The day's bar has closed by then.
            account={"equity": self.equity, "cash": cash},
            markets=[market | {"bars": {"1d": self.data.df}}],
            positions=held,
            fills=self.fills,
            triggers=self.plan.triggers if self.plan else (),
            review={"start": self.planned},
            limits=LIMITS,
        )

    def next(self):
        if len(self.data) < WARMUP:
            return
        desk = self.desk()
        if self.planned is None or desk.time >= self.planned + WEEK:
            verdict, advice = self.ask(judge, desk), self.ask(monitor, desk)
            if verdict and advice:  # If a model fails, last week's mandate stays.
                self.mandate = verdict.mandate() & advice.mandate()
            self.plan = self.ask(strategist, desk, mandate=self.mandate) or self.plan
            self.planned = desk.time
        if self.plan:
            for one in strategist.signals(self.plan, desk, mandate=self.mandate).decisions:
                self.trade(one, desk.time)

    def trade(self, one, now):
        buys = one.opens == "long" if one.opens else self.position.is_short
        tag = {"opened_at": now, "stop": one.stop, "target": one.target}
        order = self.buy if buys else self.sell  # An opposite order closes what is held.
        order(size=one.quantity, tag=tag | {"opened_by": one.trigger_id})
        fill = {"time": now, "symbol": self.symbol, "side": "buy" if buys else "sell"}
        fill |= {"quantity": one.quantity, "price": self.data.Close[-1]}
        fee = fill["quantity"] * fill["price"] * FEE_PCT / 100
        self.fills.append(fill | {"fee": fee, "trigger_id": one.trigger_id})


# The glue ends here.


def ask_model(model, run):
    def ask(role, desk, **options):
        try:
            result = role.call(desk, model, **options)
        except llm.ReplyError as error:
            print(f"{desk.time:%Y-%m-%d}: no valid reply: {error}", file=sys.stderr)
            telemetry.append_records(run, error.result.record())
            return None
        telemetry.append_records(run, result.record())
        return result.value

    return ask


def ask_stand_in(run):
    """Fixed rules in place of a model. The prompts are still built, and the replies checked."""
    roles = {
        judge: (stand_in_verdict, judge.check_verdict),
        monitor: (stand_in_recommendation, monitor.check_recommendation),
        strategist: (stand_in_plan, strategist.check_plan),
    }

    def ask(role, desk, **options):
        write, check = roles[role]
        checked = check(write(desk, **options), desk, **options)
        outcome = telemetry.Outcome(checked.status, findings=[f.code for f in checked.findings])
        facts = {"label": "rule-based stand-in", "outcome": outcome, "value": checked.unwrap()}
        telemetry.append_records(run, telemetry.Record.of(role.build(desk, **options), **facts))
        return checked.value

    return ask


def stand_in_verdict(desk):
    """Half size while the account is under what it started with."""
    halved = {desk.markets[0].symbol: 0.5} if desk.account.equity < CASH else {}
    return {"score": 40 if halved else 60, "constraints": {"symbol_risk_multipliers": halved}}


def stand_in_recommendation(desk):
    """Only exits once 5% is lost."""
    halt = [{"kind": "flatten_only", "evidence": ["/account/equity"]}]
    return {"actions": halt if desk.account.equity < 0.95 * CASH else [], "rationale": "By rule."}


def stand_in_plan(desk, mandate):
    """Long above the medium average, with a stop of two ATRs."""
    symbol, halted = desk.markets[0].symbol, mandate.mode == "flatten_only"
    trigger = {
        "id": "trend",
        "symbol": symbol,
        "timeframe": "1d",
        "direction": "long",
        "entry_rule": "false" if halted else "is_flat and close > sma_medium and rsi_14 < 70",
        "exit_rule": "close < sma_medium",
        "stop_anchor_type": "atr",
        "stop_loss_atr_mult": 2,
        "target_anchor_type": "r_multiple_2",
    }
    return {
        "generated_at": desk.time,
        "valid_until": desk.time + 2 * WEEK,
        "regime": "mixed",
        "triggers": [trigger],
        "sizing_rules": [{"symbol": symbol, "sizing_mode": "fixed_fraction", "target_risk_pct": 1}],
    }


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--symbol", default="AAPL", choices=sorted(file.stem for file in PRICES.glob("*.csv")))
    add("--end", help="the last day to trade, such as 2014-06-30")
    add("--model", help="such as claude-haiku-4-5; it is called three times a simulated week")
    add("--base-url", help="a server of your own, such as Ollama")
    add("--window", type=int, help="that model's context window, in tokens")
    add("--out", type=Path, help="a folder for the run and its report (a temporary one)")
    args = parser.parse_args(argv)

    out = args.out or Path(mkdtemp(prefix="tradebrief-"))
    out.mkdir(parents=True, exist_ok=True)
    run, page = out / "run.jsonl", out / "report.html"
    if run.exists():
        parser.error(f"{run} holds an earlier run; name another folder")
    if args.model:
        ask = ask_model(llm.Model(args.model, base_url=args.base_url, window=args.window), run)
    else:
        print("No --model, so a rule-based stand-in writes the plans and verdicts.")
        ask = ask_stand_in(run)

    bars = pd.read_csv(PRICES / f"{args.symbol}.csv", index_col="date", parse_dates=True)
    bars = bars.rename(columns=str.title).loc[: args.end]
    if len(bars) <= WARMUP:
        parser.error(f"the indicators need over {WARMUP} days; give a later --end")
    settings = {"cash": CASH, "commission": FEE_PCT / 100, "trade_on_close": True}
    backtest = Backtest(bars, Agent, finalize_trades=True, **settings)
    stats = backtest.run(symbol=args.symbol, ask=ask)

    page.write_text(telemetry.report_html(run), encoding="utf-8")
    summary = telemetry.summarize(run)
    print(f"{args.symbol}: {stats['# Trades']} trades, a return of {stats['Return [%]']:.2f}%")
    print(f"{summary['prompts']} prompts, {summary['over_budget']} over budget: {run}, {page}")
    return stats


if __name__ == "__main__":
    main()
