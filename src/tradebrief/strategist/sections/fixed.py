"""The providers of the fixed prefix."""

from functools import cache

import tradebrief.strategist.instructions as fixed
from tradebrief.prompts.instructions import fixed_section
from tradebrief.prompts.schema import SchemaName, reply_contract
from tradebrief.prompts.section import Section
from tradebrief.strategist.brief import Brief
from tradebrief.strategist.plan import Plan


def instructions(_: Brief) -> Section:
    return _instructions()


def schema(brief: Brief) -> Section:
    return _schema(brief.schema)


@cache
def _instructions() -> Section:
    return fixed_section("instructions", fixed.instructions())


@cache
def _schema(name: SchemaName) -> Section:
    return fixed_section("schema", reply_contract(Plan, name))
