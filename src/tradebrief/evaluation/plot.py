"""Facts kept against budget, as a picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tradebrief.data.errors import InputError, import_extra

# Colours that stay apart for colour-blind readers, and a marker each for print.
_STYLES: dict[str, dict[str, Any]] = {
    "tradebrief": {"color": "#0072b2", "marker": "o", "linewidth": 2.5, "zorder": 3},
    "cut JSON": {"color": "#777777", "marker": "x"},
    "ranked JSON": {"color": "#d55e00", "marker": "s"},
    "TOON": {"color": "#009e73", "marker": "^"},
    "priompt": {"color": "#cc79a7", "marker": "v"},
}
_FORMATS = (".svg", ".png", ".pdf")


def check_plot(path: Path, budgets: Sequence[int | str]) -> None:
    """Refuse before a long run what `plot` would refuse after it."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(str(path), f"end the name with one of {', '.join(_FORMATS)}")
    if not any(isinstance(budget, int) for budget in budgets):
        raise InputError("budgets", "a plot needs totals in tokens, such as 2000,3000,4000")
    import_extra("matplotlib", "plot")


def plot(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Draw the rows of a sweep whose budget is a total, in a panel for each role."""
    rows = [r for r in rows if isinstance(r["budget"], int) and r["facts_kept"] is not None]
    roles = list(dict.fromkeys(row["role"] for row in rows)) or ["no facts"]
    figure = import_extra("matplotlib.figure", "plot").Figure(
        figsize=(2 + 4.5 * len(roles), 4), layout="constrained"
    )
    for role, axes in zip(roles, figure.subplots(1, len(roles), squeeze=False)[0], strict=True):
        for layout, style in _STYLES.items():
            own = (row for row in rows if (row["role"], row["layout"]) == (role, layout))
            if points := sorted((row["budget"], 100 * row["facts_kept"]) for row in own):
                axes.plot(*zip(*points, strict=True), label=layout, markersize=5, **style)
        axes.set(title=role.capitalize(), ylim=(-3, 103), ylabel="Facts kept (%)")
        axes.set_xlabel("Budget in tokens, instructions included")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right", frameon=False)
    # With no date and fixed ids, the same figures give the same file.
    undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}.get(path.suffix.lower())
    settings = {"svg.hashsalt": "tradebrief", "svg.fonttype": "none"}
    path.parent.mkdir(parents=True, exist_ok=True)
    with import_extra("matplotlib", "plot").rc_context(settings):
        figure.savefig(path, dpi=150, metadata=undated)
