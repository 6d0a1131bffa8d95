import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradebrief import TradebriefError, count_tokens
from tradebrief.prompts.counting import encoder, read_ranks

AWKWARD = st.text(st.sampled_from("ab1/ \t\r\n\n\n.,#['s]\x1c\x85\u2028é价"), max_size=60)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("hello world", [24912, 2375]), ("Hello, world!", [13225, 11, 2375, 0])],
)
def test_the_vocabulary_is_o200k_base(text, tokens):
    assert encoder()(text) == tokens


@given(st.lists(AWKWARD | st.text(), max_size=8), st.sampled_from([1, 80]))
def test_counting_by_cached_pieces_is_exact(parts, times):
    text = "".join(parts) * times
    assert count_tokens(text) == len(encoder()(text))


@given(st.text(st.sampled_from("0123456789009 \t\r\n\n/.,-e_'sA#["), max_size=150))
def test_counting_digits_apart_from_the_gaps_between_them_is_exact(text):
    assert count_tokens(text) == len(encoder()(text))


def test_any_one_to_three_digits_are_one_token():
    numbers = [str(n).zfill(width) for width in (1, 2, 3) for n in range(10**width)]
    assert {len(encoder()(number)) for number in numbers} == {1}


@pytest.mark.parametrize("text", ["1\u00b2345", "12\u06634567", "1,\u00bd22\n"])
def test_digits_of_other_scripts_count_with_ours(text):
    assert count_tokens(text) == len(encoder()(text))


def test_special_tokens_and_lone_surrogates_are_plain_text():
    assert count_tokens("<|endoftext|>") > 1
    assert count_tokens("a\ud800b") == count_tokens("a\ufffdb")


@pytest.mark.parametrize("run", [" ", "\n", "a", "=", " \n", "价"])
def test_a_megabyte_run_does_not_crash_the_tokenizer(run):
    assert count_tokens(run * 1_100_000) == pytest.approx(220 * count_tokens(run * 5_000), rel=0.05)


@pytest.mark.parametrize("start", [0, 1, 4_999, 5_001])
def test_a_run_is_counted_in_parts_wherever_it_starts(start):
    text, end = "1" * start + "abc" * 3_335, start + 10_000
    in_parts = len(encoder()(text[:end])) + len(encoder()(text[end:]))
    assert count_tokens(text) == in_parts != len(encoder()(text))


@pytest.mark.parametrize("packed", [b"", b"not gzip", gzip.compress(b"IQ== 0\n", mtime=0)])
def test_a_damaged_vocabulary_is_refused(packed):
    with pytest.raises(TradebriefError, match="reinstall"):
        read_ranks(packed)
