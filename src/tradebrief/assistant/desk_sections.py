"""The desk's markets and the rest of its state, ranked by what the question asks about."""

from collections import deque
from collections.abc import Collection, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

from tradebrief.assistant.desk import Desk
from tradebrief.data.pointers import child
from tradebrief.data.secrets import scrub
from tradebrief.data.values import entries_of, fields_of
from tradebrief.prompts.markers import Omission
from tradebrief.prompts.numbers import LEVEL_DIGITS
from tradebrief.prompts.section import Item, Section
from tradebrief.prompts.sections.options import MOST_ITEMS, Options, section_of
from tradebrief.prompts.text import cell, clip
from tradebrief.prompts.values import pairs, summarize
from tradebrief.retrieval.lexical import rank, terms
from tradebrief.shaping.account import side_of
from tradebrief.shaping.advice import Note
from tradebrief.shaping.precision import rounding_for
from tradebrief.shaping.sections import structure
from tradebrief.shaping.sections.indicators import KEY_FIELDS, indicator_header, indicator_rows
from tradebrief.shaping.sections.notes import as_notes, note_line
from tradebrief.shaping.sections.portfolio import PEER_COLUMNS, peer_line, peer_rank
from tradebrief.shaping.sections.triggers import trigger_body, trigger_id
from tradebrief.shaping.state import CONTEXT, State

_DETAILED_SYMBOLS = 3
_DEEPEST = 3
_LINE = 400
_NESTED = 6
_FEW_FIELDS = 12
_WIDEST = 200


def judge_notes(state: State, options: Options) -> Section:
    """What the judge last said, its orders first."""
    advice = state.advice
    remarks = sorted(advice.remarks, key=lambda remark: remark.kind not in ("must_fix", "veto"))
    lines = [f"{remark.kind}: {clip(remark.text, _LINE, remark.pointer)}" for remark in remarks]
    if rules := advice.constraints:
        enforced = {
            name: value
            for name, value in rules.model_dump(exclude={"pointer"}).items()
            if value or value == 0
        }
        lines.append(note_line(Note(name="enforced", value=enforced, pointer=rules.pointer)))
    lines += [
        pairs({"score": advice.score, "stance": advice.stance}),
        *map(note_line, advice.other),
    ]
    items = [Item(line) for line in dict.fromkeys(lines) if line]
    return section_of("judge", items, {"pointer": CONTEXT, **options}, kind="judge notes")


def markets(state: State, named: Sequence[str], options: Options) -> Section:
    """A line for each symbol: those named, then those held."""
    peers = sorted(
        map(state.peer, state.assets), key=lambda p: (p.symbol not in named, peer_rank(p))
    )
    return section_of(
        "markets",
        [Item(peer_line(peer), id=peer.symbol[:100]) for peer in peers[:MOST_ITEMS]],
        {"pointer": "/assets", **options},
        total=len(peers),
        header=PEER_COLUMNS,
        kind="symbols",
        counted=True,
        contiguous=True,
    )


def details(state: State, named: Sequence[str], question: str, options: Options) -> Section:
    """Indicators, levels and triggers of the symbols named, or else of the largest position."""
    symbols, queues = _detailed(state, named), []
    withheld: list[Omission] = []
    for place, symbol in enumerate(symbols):
        lines, later = _details_of(state, symbol, set(terms(question)))
        ranked = sorted(enumerate(lines), key=lambda pair: pair[1][0])
        queues.append([Item(text, order=(place << 32) + n) for n, (_, text) in ranked])
        withheld += later
    withheld.append(Omission(len(state.assets) - len(symbols), "other symbols", "/assets"))
    items = [item for turn in zip_longest(*queues) for item in turn if item]
    settings: Options = {"title": "Symbols in detail", "pointer": "/assets", **options}
    return section_of("details", items, settings, kind="lines", contiguous=True, withheld=withheld)


def _detailed(state: State, named: Sequence[str]) -> Sequence[str]:
    held = [symbol for symbol in state.held if symbol in state.assets]
    return named[:_DETAILED_SYMBOLS] or held[:1] or [min(state.assets)]


def _details_of(
    state: State, symbol: str, asked: set[str]
) -> tuple[list[tuple[int, str]], Sequence[Omission]]:
    """Lines in print order, each with its tier: 0 is the last to go."""
    own = state.instrument(symbol)
    rounding = rounding_for(own)
    held = pairs(
        {"position": side_of(own.quantity), "quantity": own.quantity or None}, LEVEL_DIGITS
    )
    lines = [(0, f"### {cell(symbol)} {held}")]
    if own.regime:
        lines.append((3, structure.regime_line(own.regime)))
    if own.structure:
        age = structure.structure_age(own.structure, state.decision_time, own.always_open)
        lines.append((2, f"{structure.nearest_line(own.structure, rounding)} {age}".rstrip()))
        lines += [(4, line) for line in structure.structure_lines(own.structure, rounding, None)]
    if own.factors:
        lines.append((4, structure.factors_line(own.factors)))
    tier = 1 if asked.intersection(terms("trigger stop entry exit rule")) else 4
    lines += [(tier, f"trigger {trigger_id(t)} | {trigger_body(t, None)}") for t in own.triggers]
    lines += [(5, scrub(note_line(note))) for note in as_notes(own.other, own.pointer)]
    if own.snapshots:
        lines.append((0, indicator_header(own.snapshots)))
        for row in indicator_rows(own.snapshots, rounding, frozenset(), 0):
            text = str(row.forms[0])
            names = text.partition(",")[0]
            wanted = any(term in asked and not term.isdigit() for term in terms(names))
            lines.append((1 if wanted else 2 if row.id in KEY_FIELDS else 5, text))
    return lines, own.withheld


class Leaf(NamedTuple):
    path: tuple[object, ...]
    pointer: str
    value: object


def rest(desk: Desk, named: Sequence[str], question: str, options: Options) -> Section:
    """All that has no section of its own, a line for each small part, the most relevant first."""
    shown = set(desk.shown)
    if state := desk.state:
        for symbol in _detailed(state, named):
            shown.update(pointer for _, pointer in state.raw_triggers.get(symbol, ()))
    leaves, unread = _leaves(desk, shown, set(terms(question)))
    lines = [scrub(_line(leaf)) for leaf in leaves]
    scores = dict(rank(question, lines))
    # Whatever the question, an unknown state's positions matter most.
    held = {
        n for n in range(len(lines)) if desk.positions is None and "position" in leaves[n].pointer
    }
    ranked = sorted(range(len(lines)), key=lambda n: (n not in held, -scores.get(n, 0), n))
    title = "State" if desk.positions is None else "Rest of the state"
    return section_of(
        "state",
        [Item(lines[n], order=n) for n in ranked],
        {"title": title, "pointer": "/", **options},
        total=len(leaves) + unread,
        kind="parts of the state",
        contiguous=True,
    )


def _line(leaf: Leaf) -> str:
    """A record's plain fields come first, and what is large within it is only counted."""
    name = cell(".".join(map(str, leaf.path)))
    fields = sorted((fields_of(leaf.value) or {}).items(), key=lambda pair: str(pair[0]))
    nested = {key: value for key, value in fields if fields_of(value) or entries_of(value)}
    if not nested:
        return f"{name}: {summarize(leaf.value, leaf.pointer, _LINE)}"
    flat = {key: value for key, value in fields if key not in nested}
    parts = [summarize(flat, leaf.pointer, _LINE)[1:-1]]
    for key, value in islice(nested.items(), _NESTED):
        text = summarize(value, place := child(leaf.pointer, key), _LINE // 3)
        parts.append(
            f"{cell(str(key))}={summarize(value, place, 0) if '[omitted ' in text else text}"
        )
    if len(nested) > _NESTED:
        parts.append(str(Omission(len(nested) - _NESTED, "fields", leaf.pointer)))
    return f"{name}: ({' '.join(filter(None, parts))})"


def _leaves(desk: Desk, shown: Collection[str], asked: set[str]) -> tuple[list[Leaf], int]:
    """The state in parts that each suit a line, shallow ones first, and how many more it has."""
    queue, unread = deque([Leaf((), "", desk.root)]), 0
    leaves: list[Leaf] = []
    while queue and len(leaves) < MOST_ITEMS:
        leaf = queue.popleft()
        if (parts := _parts(leaf, asked)) is None:
            leaves.append(leaf)
            continue
        unread += len(parts[_WIDEST:])
        for key, value in parts[:_WIDEST]:
            pointer = child(leaf.pointer, key)
            if names := desk.renamed.get(leaf.pointer):
                value = {names.get(k, k): v for k, v in (fields_of(value) or {}).items()}
            empty = value is None or (isinstance(value, dict | list) and not value)
            if not empty and pointer not in shown:
                queue.append(Leaf((*leaf.path, key), pointer, value))
    return leaves, unread + len(queue)


def _parts(leaf: Leaf, asked: set[str]) -> Sequence[tuple[object, object]] | None:
    """The parts of a value that one line would not do justice, the likeliest to matter first."""
    if len(leaf.path) >= _DEEPEST:
        return None
    if (entries := entries_of(leaf.value)) and fields_of(entries[0]):
        return list(enumerate(entries))[::-1]  # The end of a list is usually the newest.
    if (fields := fields_of(leaf.value)) is None:
        return None
    nested = any(fields_of(part) or entries_of(part) for part in fields.values())
    if len(leaf.path) > 1 and len(fields) <= _FEW_FIELDS and not nested:
        return None
    parts = sorted(fields.items(), key=lambda pair: str(pair[0]))
    if len(parts) > _WIDEST:
        parts.sort(key=lambda pair: -len(asked.intersection(terms(str(pair[0])))))
    return parts
