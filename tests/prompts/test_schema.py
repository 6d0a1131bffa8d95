from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

from tradebrief.prompts.schema import schema_core, schema_verbose


class Side(StrEnum):
    BUY = "buy"
    SELL = "sell"


class Leg(BaseModel):
    side: Side
    size: float | None = Field(gt=0, description="In lots.")
    legs: list["Leg"] = []


class Order(BaseModel):
    kind: Literal["limit"]
    legs: dict[str, Leg]
    note: str | None = Field(None, json_schema_extra={"core": False})


def test_the_core_contract_follows_the_model():
    assert schema_core(Order).splitlines() == [
        "Order {kind: limit, legs: {str: Leg}}",
        "Leg {side: buy|sell, size: num >0|null, legs?: [Leg]}",
    ]


def test_a_model_that_holds_itself_can_be_the_reply():
    assert schema_core(Leg).startswith("Leg {side: buy|sell,")


def test_the_verbose_contract_adds_every_field_and_description():
    assert {"note?: str", "size: num >0|null // In lots."} <= set(
        schema_verbose(Order).splitlines()
    )
