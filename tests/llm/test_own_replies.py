"""Replies of a caller's own shape: lists, reasoning around them, and numbers that are none."""

import json
import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, BeforeValidator, Field, RootModel, create_model
from sample_replies import found

from tradebrief import Section, fit, llm
from tradebrief.prompts.schema import schema_core, schema_verbose

QUESTION = fit([Section("question", ["What now?"])], 2_000)


class Order(BaseModel):
    symbol: str
    size: float


Orders = RootModel[list[Order]]
ORDERS = [{"symbol": "A[1]", "size": 1.0}, {"symbol": "[/THINK]", "size": 2.0}]
LIST, DRAFT = json.dumps(ORDERS), '{"symbol": "DRAFT", "size": 40}'


@pytest.mark.parametrize(
    "layout",
    [
        "@",
        "```json\n@\n```",
        "RSI [61, 58] lies in [0, 100), so @ it is [1].",
        '{"items": @}',
        'So: {"items": @} and no more',
        f"Yesterday's {DRAFT} was filled.\n@\n- [ ] review",
        f"[THINK][{DRAFT}][/THINK]@",
        "Not [] today:\n@",
    ],
)
def test_a_list_is_found_whole(layout):
    checked = llm.Reply(Orders).read(layout.replace("@", LIST))
    assert (checked.unwrap().model_dump(), found(checked)) == (ORDERS, [])


@pytest.mark.parametrize(
    "text", ["[]", '{"items": []}', "Nothing to do, so [].", f"Draft: [{DRAFT}]\nFinal: []"]
)
def test_an_empty_list_is_an_answer(text):
    assert llm.Reply(Orders).read(text).unwrap().root == []


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        ("No trade; RSI is [61, 58].", "unparsable"),
        ("I would give [] if I knew.", "unparsable"),
        (f"Maybe [{DRAFT}], but [] is wiser.", "ambiguous_reply"),
        (f"[{DRAFT}], {DRAFT}]", "ambiguous_reply"),
        (f'[{DRAFT}], {{"symbol": "B"}}]', "unparsable"),
        (f"[{DRAFT}, ...]", "unparsable"),
        (DRAFT, "bad_value"),
        (f'{{"rejected": [{DRAFT}]}}', "bad_value"),
        (f'[{DRAFT}, {{"symbol": "B"}}]', "missing_field /1/size"),
    ],
)
def test_what_is_not_plainly_the_list_is_no_answer(text, finding):
    assert found(llm.Reply(Orders).read(text)) == [f"error {finding}"]


@pytest.mark.parametrize("whole", [LIST, f'{{"items": {LIST}}}'])
def test_every_cut_of_a_list_is_cut_off(whole):
    statuses = {
        llm.Reply(Orders).read(f"So:\n{whole[:end]}").status for end in range(1, len(whole))
    }
    assert statuses == {"cut_off"}


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (list[str], 'RSI is [61, 58], so ["A", "B"].', ["A", "B"]),
        (list[float], "As [1] says:\n[0.25, 0.75]\nSee [2].", [0.25, 0.75]),
        (list[float], "Take [0.25, 0.75], see [2].", None),
        (dict[str, float], 'The weights are {"A": 1} today.', {"A": 1}),
        (Order, f"So {DRAFT} it is.", json.loads(DRAFT)),
    ],
)
def test_other_roots_are_found_by_their_kind_and_place(kind, text, value):
    assert llm.Reply(RootModel[kind]).read(text).to_dict()["value"] == value


def test_a_list_is_never_read_as_its_last_entry():
    assert found(llm.Reply(Order).read(LIST)) == ["error ambiguous_reply"]
    assert llm.Reply(Order).read(f"[{DRAFT}]").valid


PIECES = [
    *'{}[]:,"\n\uff3b\uff3d1',
    '"items"',
    "[THINK]",
    "[/THINK]",
    "<|channel|>final",
    "x",
    DRAFT,
]


@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_gives_a_list_or_findings(text):
    for model in (Orders, RootModel[list[int]], RootModel[dict[str, int]]):
        checked = llm.Reply(model).read(text)
        assert checked.valid != bool(checked.errors)


def test_a_list_travels_under_one_key_and_is_repaired(serve, api):
    server = serve({"items": [{"symbol": "A"}]}, {"items": ORDERS})
    assert llm.call(QUESTION, server.model(api), Orders).to_dict()["value"] == ORDERS
    assert '"required": ["items"]' in json.dumps(server.requests[0].body)
    assert "missing_field at /0/size" in server.requests[1].text


def test_a_contract_says_that_the_reply_is_a_list():
    assert schema_core(Orders) == "Reply = [Order]\nOrder {symbol: str, size: num}"
    assert schema_verbose(Orders).startswith("Reply = [Order]\nOrder {\n")


REASONING = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|start|>assistant<|channel|>commentary<|message|>", "<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
    ("\u25c1think\u25b7", "\u25c1/think\u25b7"),
]


@pytest.mark.parametrize(("opening", "closing"), REASONING, ids=ascii)
def test_reasoning_is_never_the_answer(serve, opening, closing):
    read, musing = llm.Reply(Order).read, f"Perhaps {DRAFT}? No."
    assert read(f"{opening}{musing}").status == "cut_off"
    for thought in (f"{opening}{musing}{closing}", f"{musing}{closing}"):
        assert read(f"{thought}No trade today.").status == "unparsable"
        assert read(thought + json.dumps(ORDERS[1])).unwrap().size == 2
    server = serve(f"{opening}{musing}{closing}No trade today.", f"{opening}{musing}")
    assert llm.call(QUESTION, server.model()).value == "No trade today."
    with pytest.raises(llm.CutOffError):
        llm.call(QUESTION, server.model())


def test_plain_text_may_speak_of_the_marks(serve):
    said = "It writes <think> and </think> around a draft.\n"
    assert llm.call(QUESTION, serve(said).model()).value == said


@dataclass
class Leg:
    size: float
    cap: float = math.inf


@pytest.mark.parametrize(
    "number", ["NaN", "-Infinity", "1e999", '"nan"', '"inf"', '"+Infinity"', '"1e999"', "9" * 400]
)
@pytest.mark.parametrize(
    ("kind", "layout", "path"),
    [
        (float | None, "@", ""),
        (list[Order], '[{"symbol": "A", "size": @}]', "/0/size"),
        (dict[str, tuple[float, ...]], '{"A": [1, @]}', "/A/1"),
        (Leg, '{"size": @}', "/size"),
    ],
)
def test_a_number_that_is_not_finite_is_invalid_however_spelled(kind, layout, path, number):
    model = create_model("Own", field=(kind, Field(alias="Field")), most=(float, math.inf))
    read, text = llm.Reply(model).read, f'{{"Field": {layout}}}'
    assert read(text.replace("@", "2")).valid
    checked = read(text.replace("@", number))
    assert (checked.value, found(checked)) == (None, [f"error bad_value /Field{path}"])


@pytest.mark.parametrize(
    "kind",
    [
        Any,
        Annotated[Decimal, Field(allow_inf_nan=True)],
        Annotated[float, BeforeValidator(lambda size: max(0, size))],
    ],
)
def test_no_field_lets_a_nan_through(kind):
    assert not llm.Reply(create_model("Own", size=(kind, ...))).read('{"size": NaN}')


def test_a_check_of_your_own_cannot_pass_a_nan():
    reply = llm.Reply(Order, lambda text: llm.Checked(Order.model_validate_json(text)))
    assert found(reply.read('{"symbol": "NaN", "size": NaN}')) == ["error bad_value /size"]
