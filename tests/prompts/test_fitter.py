from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradebrief import Budget, BudgetError, InputError, Item, Section, count_tokens, fit
from tradebrief.prompts.markers import MARKER, Omission
from tradebrief.testing import assert_guarantee, assert_sound, budgets, sections

# Counts of pieces add up under the first two. The others merge across joins, or charge for them.
COUNTERS = [count_tokens, len, lambda text: len(text) // 4, lambda text: len(text) ** 2 // 900]
ROWS = [f"row number {n}" for n in range(30)]


def text_of(prompt):
    return "".join(message["content"] for message in prompt.messages)


@given(sections(), budgets(0, 500), st.sampled_from(COUNTERS))
def test_the_guarantee_holds_under_any_counter(parts, budget, counter):
    assert_guarantee(lambda given: fit(parts, given), replace(budget, counter=counter))


@given(sections(), st.integers(0, 400))
def test_shown_and_omitted_make_the_total_in_text_and_ledger(parts, total):
    parts = [replace(part, dedupe=False) for part in parts]
    prompt = assert_guarantee(lambda budget: fit(parts, budget), total)
    for entry in prompt.sections if prompt else ():
        part = next(part for part in parts if part.name == entry.name)
        marked = [int(m[1]) for m in MARKER.finditer(entry.text) if m[3] == part.pointer]
        assert entry.shown + sum(marked) == entry.total == sum(item.count for item in part.items)
        assert not (part.required and entry.omitted)


@given(sections(), st.integers(30, 400))
def test_nothing_is_omitted_that_its_caps_allow_and_that_would_fit(parts, total):
    parts = [
        replace(part, dedupe=False, items=[i.but(id=str(n)) for n, i in enumerate(part.items)])
        for part in parts
    ]
    prompt = assert_guarantee(lambda budget: fit(parts, budget), total)
    for entry in prompt.sections if prompt else ():
        part = next(part for part in parts if part.name == entry.name)
        if part.max_items is not None and len(entry.kept) >= part.max_items:
            continue
        for name in entry.dropped[:1] if part.contiguous else entry.dropped:
            # Requiring this item beside those shown gives the least that showing it could cost.
            forced = [
                replace(p, items=[i.but(required=i.id in wanted) for i in p.items])
                for p in parts
                if (shown := prompt.section(p.name))
                for wanted in [{*shown.kept, *([name] if p is part else [])}]
            ]
            with pytest.raises(BudgetError):
                fit(forced, total)


@given(st.lists(st.integers(1, 600), max_size=9), st.integers(0, 200), st.sampled_from(COUNTERS))
def test_a_short_kind_counts_what_is_shown_in_a_shorter_form(counts, total, counter):
    items = [Item(f"whole {n}" + " and more" * 8, f"half {n}", count=n) for n in counts]
    rows = Section("rows", items, short_kind="halves", dedupe=False)
    prompt = assert_guarantee(lambda budget: fit([rows], budget), Budget(total, counter=counter))
    text = text_of(prompt) if prompt else ""
    halves = [int(line[5:]) for line in text.splitlines() if line.startswith("half ")]
    assert sum(int(m[1]) for m in MARKER.finditer(text) if m[2] == "halves") == sum(halves)


@given(sections())
def test_the_minimum_in_a_refusal_is_the_least_budget_that_works(parts):
    parts = [replace(part, cap=None, item_cap=None, required=True) for part in parts]
    with pytest.raises(BudgetError) as refusal:
        fit(parts, 2)
    assert fit(parts, refusal.value.minimum).tokens.total == refusal.value.minimum


def test_a_refusal_names_the_section_its_need_and_the_budget():
    rules = Section("rules", ROWS, required=True)
    with pytest.raises(BudgetError, match=r"'rules' needs 150 tokens and the total budget is 40"):
        fit([Section("small", ["hi"]), rules], 40)


def test_sections_print_in_declared_order_and_go_in_priority_order():
    parts = [
        Section(name, [f"{name} " * 30], priority=p) for name, p in [("a", 1), ("b", 3), ("c", 2)]
    ]
    seen = []
    for total in range(120, 30, -1):
        shown = "".join(entry.name for entry in fit(parts, total).sections if entry.shown)
        seen += [shown] if shown not in seen else []
    assert seen == ["abc", "bc", "b", ""]


def test_one_large_item_evicts_nothing_else():
    prompt = fit([Section("news", ["long " * 500, "short one", "short two"], kind="stories")], 40)
    assert text_of(prompt) == "short one\nshort two\n[omitted 1 stories]\n"


def test_every_item_is_admitted_before_any_is_upgraded():
    items = [Item(f"{name} in full " + "word " * 20, f"{name} in brief") for name in "abc"]
    prompt = fit([Section("notes", items)], 45)
    assert [line[:9] for line in text_of(prompt).splitlines()] == [
        "a in full",
        "b in brie",
        "c in brie",
    ]
    assert (prompt.sections[0].form, prompt.sections[0].shortened) == ("compact", 2)


def test_a_budget_is_a_ceiling_and_never_padded():
    assert fit([Section("a", ["one"])], 10**6).messages == [{"role": "user", "content": "one\n"}]


def test_a_title_counts_the_rows_that_are_shown():
    rows = Section("rows", ROWS, title="Rows", counted=True, kind="rows", pointer="/rows")
    assert text_of(fit([rows], 999)).startswith("## Rows (30)\n")
    lines = text_of(fit([replace(rows, max_items=2)], 999)).splitlines()
    assert lines == ["## Rows (2 of 30)", *ROWS[:2], "[omitted 28 rows: /rows]"]


def test_forms_past_a_stop_are_never_rendered():
    def explode():
        raise AssertionError("rendered")

    for settings in ({"max_items": 1}, {"contiguous": True}):
        items = ["first", "big " * 999, *[Item(explode)] * 99]
        assert fit([Section("a", items, dedupe=False, **settings)], 50).sections[0].shown == 1


def test_a_tail_totals_what_is_omitted():
    rows = Section("rows", ROWS, contiguous=True, tail=lambda shown: f"sum={sum(range(shown, 30))}")
    prompt = fit([rows], 40)
    shown = prompt.sections[0].shown
    assert text_of(prompt).endswith(f"[omitted {30 - shown} items] sum={sum(range(shown, 30))}\n")


def test_what_a_provider_withholds_is_marked_and_counted():
    prompt = fit([Section("a", ["x"], withheld=[Omission(3, "late bars", "/bars")])], 99)
    assert text_of(prompt) == "x\n[omitted 3 late bars: /bars]\n"
    [entry] = prompt.sections
    assert (entry.omitted, entry.cut, entry.total) == (3, 0, 4)


def test_whole_messages_are_charged_with_their_framing():
    turn = ({"role": "user", "content": "why?"}, {"role": "assistant", "content": "Because."})
    parts = [Section("rules", ["Be brief."], role="system"), Section("talk", [Item(turn)] * 9)]
    for total in range(25, 150, 7):
        assert_sound(fit(parts, total))
    assert fit(parts, 999).tokens.history == 9 * count_tokens("Because.")


def test_the_prefix_is_the_leading_fixed_text():
    fixed = Section("rules", ["Be brief."], role="system", fixed=True)
    prompt = fit([fixed, Section("today", ["It rains."], role="system")], 99)
    assert prompt.prefix == "Be brief.\n"
    assert prompt.messages[0]["content"] == "Be brief.\nIt rains.\n"


def test_warnings_come_at_thresholds():
    rows = [Section("rows", ROWS)]
    assert fit(rows, Budget(user=999)).warnings == ()
    assert "user tokens are at 100%" in fit(rows, Budget(user=150)).warnings[0]
    assert "'rows' takes 150 tokens" in fit(rows, Budget(999, warn_section=100)).warnings[0]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Budget(),
        lambda: Budget(-1),
        lambda: Budget("9"),
        lambda: Budget(9, warn_at=2),
        lambda: Item(),
        lambda: Section("a", [], role="tool"),
        lambda: fit([Section("a", ["x"]), Section("a", ["y"])], 99),
        lambda: fit([Section("a", [7])], 99),
    ],
)
def test_mistakes_are_typed_errors(mistake):
    with pytest.raises(InputError):
        mistake()


def test_the_assertions_catch_a_prompt_that_breaks_the_guarantee():
    prompt = fit([Section("rows", ROWS)], 60)
    silent = [{"role": "user", "content": MARKER.sub("", text_of(prompt))}]
    for broken in (replace(prompt, budget=Budget(20)), replace(prompt, messages=silent)):
        with pytest.raises(AssertionError):
            assert_sound(broken)
    ticks = iter(range(9))
    with pytest.raises(AssertionError, match="second build"):
        assert_guarantee(lambda budget: fit([Section("a", [str(next(ticks))])], budget), 60)
