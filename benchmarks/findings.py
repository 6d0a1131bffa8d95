"""The tables and targets that the parts of run.py fill in."""

from collections.abc import Mapping
from typing import Any

States = list[dict[str, Any]]


class Findings:
    def __init__(self) -> None:
        self.tables: dict[str, list[Mapping[str, str]]] = {"Targets": []}
        self.missed = False

    def row(self, table: str, cells: Mapping[str, str]) -> None:
        self.tables.setdefault(table, []).append(cells)

    def target(self, target: str, states: str, measured: str, met: bool) -> None:
        self.missed |= not met
        result = "met" if met else "**missed**"
        cells = {"Target": target, "States": states, "Measured": measured, "Result": result}
        self.row("Targets", cells)
        self.tables["Targets"].sort(key=lambda row: row["Target"])

    def markdown(self) -> str:
        lines = []
        for title, rows in self.tables.items():
            cells = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
            lines += [f"### {title}", "", *(f"| {' | '.join(row)} |" for row in cells), ""]
        return "\n".join(lines)
