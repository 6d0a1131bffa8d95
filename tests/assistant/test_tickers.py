import pytest

from tradebrief.assistant.tickers import named_in

WORDS = ["A", "ALL", "ARE", "E", "KEY", "NOW", "ON", "WELL"]
OTHERS = ["AAPL", "NVDA", "005930.KS", "ETH-USD", "SOLUSDT", "NYSE:IBM", "^VIX", "茅台"]


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("我想知道NVDA和AAPL哪个好", ["NVDA", "AAPL"]),
        ("NVDA를 005930보다 먼저 살까요?", ["NVDA", "005930.KS"]),
        ("\uff2e\uff36\uff24\uff21は買いですか", ["NVDA"]),
        ("茅台怎么样", ["茅台"]),
        ("Are all my key stops on, now that nvda fell?", ["NVDA"]),
        ("ARE ALL STOPS SET FOR AAPL?", ["AAPL"]),
        ("A word on aapl's P/E, and we'll see about NOW", ["NOW", "AAPL"]),
        ("Is $key or A cheaper?", ["KEY", "A"]),
        ("how is key doing", ["KEY"]),
        ("AAPL/NVDA spread", ["AAPL", "NVDA"]),
        ("eth usd, sol, IBM or VIX?", ["^VIX", "NYSE:IBM", "ETH-USD", "SOLUSDT"]),
        ("Anything on today?", []),
    ],
)
def test_a_ticker_is_found_in_any_script_and_outranks_a_word(question, named):
    assert named_in(question, WORDS + OTHERS) == named


def test_a_contract_is_found_by_its_pair_or_its_base_after_the_exact_name():
    symbols = ["BTC/USDT:USDT", "BTC/USDT", "BTC/EUR", "ES=F", "ES"]
    assert named_in("btc/usdt?", symbols) == ["BTC/USDT", "BTC/USDT:USDT"]
    assert named_in("BTC?", symbols[:1]) == named_in("BTC/USDT:USDT?", symbols) == symbols[:1]
    assert named_in("ES?", symbols) == ["ES", "ES=F"]
    assert named_in("ES=F?", symbols) == ["ES=F"]
