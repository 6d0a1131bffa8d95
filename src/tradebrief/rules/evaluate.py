"""Turning a tree into a function of the values, with the host's treatment of nulls."""

import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from typing import Any

from tradebrief.rules.tree import Node

Getter = Callable[[Mapping[str, object]], Any]

_NUMBERS = (Real, Decimal)  # Covers NumPy's numbers too.
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "in": lambda item, items: item in items,
    "not in": lambda item, items: item not in items,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def getter(node: Node) -> Getter:
    """A function that gives the node's value, which is None where the host has a null."""
    kind, value, parts = node
    if kind == "name":
        # NaN is unequal to itself, so it reads as None.
        return lambda values: found if (found := values.get(value)) == found else None
    if kind == "value":
        return lambda _: value
    if kind == "sign":
        return getter(Node("sum", (value,), (Node("value", 0), *parts)))
    inner = [getter(part) for part in parts]
    if kind == "compare":
        return _all([_compare(op, *pair) for op, pair in zip(value, pairwise(inner), strict=True)])
    if kind in ("sum", "product"):
        return _arithmetic(value, inner)
    if kind == "lookup":
        return lambda values: _look_up(inner[0](values), value)
    if kind == "list":
        return lambda values: [get(values) for get in inner]
    if kind == "not":
        return lambda values: not inner[0](values)
    if kind == "or":
        return lambda values: any(get(values) for get in inner)
    return _all(inner)


def _all(tests: list[Getter]) -> Getter:
    def holds(values: Mapping[str, object]) -> bool:
        for test in tests:  # noqa: SIM110 (a generator costs more than the tests do)
            if not test(values):
                return False
        return True

    return holds if len(tests) > 1 else tests[0]


def _compare(symbol: str, get_left: Getter, get_right: Getter) -> Getter:
    compare = _OPERATORS[symbol]

    def holds(values: Mapping[str, object]) -> Any:
        left, right = get_left(values), get_right(values)
        try:
            return left is not None and right is not None and compare(left, right)
        except TypeError:
            return False

    return holds


def _arithmetic(symbols: tuple[str, ...], operands: list[Getter]) -> Getter:
    first = operands[0]
    steps = [(_OPERATORS[op], get) for op, get in zip(symbols, operands[1:], strict=True)]

    def result(values: Mapping[str, object]) -> Any:
        total = first(values)
        for apply, get in steps:
            operand = get(values)
            if not (isinstance(total, (int, float)) and isinstance(operand, (int, float))):
                if total is None or operand is None:  # Fast path: skip the slow `isinstance` below.
                    return None
                if not (isinstance(total, _NUMBERS) and isinstance(operand, _NUMBERS)):
                    return None
                total, operand = float(total), float(operand)
            try:
                total = apply(total, operand)
            except ArithmeticError:
                return None
        return total if total == total else None

    return result


def _look_up(holder: object, key: str | int) -> Any:
    """Only data is reached: a field is a mapping's key, never an object's attribute."""
    found = None
    if isinstance(holder, Mapping):
        found = holder.get(key)
    elif isinstance(holder, (list, tuple, str)) and isinstance(key, int) and key < len(holder):
        found = holder[key]
    return found if found == found else None
