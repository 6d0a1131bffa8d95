import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradebrief import Item, Section, fit

RULE = "Never add to a losing position before the close."
SPELLINGS = [
    RULE,
    f"  {RULE.replace(' ', '   ')}\n\n",
    RULE.replace(" losing ", "\nlosing\t"),
    f"## Guidance\n{RULE}",
    f"## Guidance\n## Guidance\n\n{RULE}",
    f"STRATEGY GUIDANCE:\n{RULE}",
    f"> {RULE}",
    f"- {RULE}",
    f"An opening paragraph.\n\n{RULE}\n\nA closing paragraph.",
    f"{RULE}\n\n{RULE}",
]


def words(prompt):
    return " ".join(" ".join(message["content"] for message in prompt.messages).split())


@given(
    st.lists(st.tuples(st.sampled_from(SPELLINGS), st.integers(0, 2), st.booleans()), min_size=1)
)
def test_identical_guidance_appears_once_whichever_routes_it_came_by(routes):
    parts = [
        Section(f"s{n}", [text], priority=priority, role="system" if system else "user")
        for n, (text, priority, system) in enumerate(routes)
    ]
    assert words(fit(parts, 10**5)).count(RULE) == 1


def test_the_copy_that_stays_is_the_one_least_likely_to_be_cut():
    prompt = fit([Section("low", [RULE]), Section("high", [RULE], priority=9)], 99)
    assert [(e.shown, e.deduplicated) for e in prompt.sections] == [(0, 1), (1, 0)]


def test_an_emptied_section_does_not_split_a_message():
    parts = [
        Section("a", [RULE], priority=1),
        Section("b", [RULE], role="system"),
        Section("c", ["More."]),
    ]
    assert fit(parts, 99).messages == [{"role": "user", "content": f"{RULE}\nMore.\n"}]


def test_a_key_finds_the_same_words_under_another_label():
    parts = [Section("a", [Item(f"veto: {RULE}", key=RULE)], priority=1), Section("b", [RULE])]
    assert words(fit(parts, 99)) == f"veto: {RULE}"


@pytest.mark.parametrize(
    "texts", [["BUY NOW", "SELL NOW"], ["1. wait", "2. act"], ["- 5 is the floor", "5 is the cap"]]
)
def test_different_texts_all_stay(texts):
    assert fit([Section("a", texts)], 99).sections[0].shown == 2


def test_rows_may_repeat_where_deduplication_is_off():
    assert fit([Section("fills", ["buy,1,100"] * 3, dedupe=False)], 99).sections[0].shown == 3
