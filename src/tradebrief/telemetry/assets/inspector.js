// One prompt, section by section, and the list to choose it from.

const PAGE = 50;
const MARKER = /(\[omitted \d+ [^\]\n]+\])/;

function ledgerOf(row) {
  return Array.from({ length: row.ledger.length / LEDGER }, (_, index) => {
    const [name, tokens, shown, cut, withheld, shortened, deduplicated] = row.ledger.slice(index * LEDGER);
    const { text, ...more } = row.details?.sections[index] ?? {};
    const counts = { tokens, shown, cut, withheld, shortened, deduplicated };
    return { ...more, ...counts, section: sectionAt[name], text: data.texts[text] };
  });
}

function statusPill(row) {
  return row.status && pill(isTrouble(row) ? "bad" : "good", words(row.status));
}

function sectionView(entry, largest, opened) {
  const { section, text, cut, shown, markers = [], dropped = [] } = entry;
  const marked = (part, index) => (index % 2 ? h("mark", {}, part) : part);
  const body = [
    text && h("pre", { tabindex: 0 }, text.trimEnd().split(MARKER).map(marked)),
    text == null && markers.length && h("pre", {}, markers.map((marker) => [h("mark", {}, marker), "\n"])),
    dropped.length && h("p.dropped", {}, "Dropped ", dropped.map((id) => h("code", {}, id))),
  ].filter(Boolean);
  const head = h("summary", {},
    h("span.label", {}, swatch(section.color), section.name, h("small", {}, section.message_role)),
    h("span.flags", {},
      cut && pill("warn", `${whole(cut)} of ${whole(shown + cut)} cut`),
      entry.withheld && pill("plain", `${whole(entry.withheld)} withheld`),
      entry.shortened && pill("plain", `${whole(entry.shortened)} shortened`),
      entry.deduplicated && pill("plain", `${whole(entry.deduplicated)} deduplicated`)),
    bar([entry.tokens / largest, section.color]),
    h("span.value", {}, whole(entry.tokens), entry.cap != null && h("small", {}, `/ ${whole(entry.cap)}`)));
  // What the reader opened stays open from one prompt to the next.
  const open = body.length > 0 && (opened.get(section) ?? (cut > 0 || (data.single && section.message_role !== "system")));
  const node = h(body.length ? "details" : "details.bare", { open }, head, body);
  head.addEventListener("click", () => opened.set(section, !node.open));
  return node;
}

function promptView(row, opened) {
  const { details = {} } = row;
  const { outcome, usage } = details;
  const title = h("h3", {}, dotted(row.symbol ?? row.role, (row.time != null || !data.single) && placeOf(row)), statusPill(row));
  if (row.total == null) {
    return [title, h("p.warning", {}, details.error ?? `This input gave no prompt. ${narrower(row)}`)];
  }
  const ledger = ledgerOf(row);
  const largest = most(ledger, (entry) => entry.tokens);
  const room = Math.max(row.total, row.ceiling);
  const nodes = ledger.map((entry) => sectionView(entry, largest, opened));
  const setAll = (open) => () => nodes.forEach((node, i) => opened.set(ledger[i].section, (node.open = open)));
  const meter = ([name, used, limit]) => h("span", {}, h("b", {}, whole(used)), ` of ${whole(limit)} ${name}`);
  return [
    title,
    note(dotted(row.symbol != null && row.role, row.mode, row.template,
      row.line != null && row.time != null && `line ${whole(row.line)}`,
      row.raw != null && `${whole(row.raw)} raw tokens`, details.model,
      usage && `billed ${whole(usage.input_tokens ?? 0)} in, ${whole(usage.output_tokens ?? 0)} out`,
      outcome?.template && `replied with ${outcome.template}`,
      outcome?.rejected_triggers && count(outcome.rejected_triggers, "rejected trigger"),
      outcome?.repairs && count(outcome.repairs, "repair"))),
    h("div.stack", {}, bar(...ledger.map((entry) => [entry.tokens / room, entry.section.color]))),
    h("div.meters", {}, h("span", {}, h("b", {}, whole(row.total)), " tokens"), row.limits.map(meter),
      row.hasText && h("div.controls", {},
        h("button", { onclick: setAll(true) }, "Open all"), h("button", { onclick: setAll(false) }, "Close all"))),
    details.warnings?.map((warning) => h("p.warning", {}, warning)),
    !row.hasText && note(row.details ? "This record was written without the prompt's text."
      : `The page holds the text of a sample of prompts. ${narrower(row)}`),
    nodes,
  ];
}

function narrower(row) {
  if (row.line == null) return "To see more, report on a part of the run.";
  return `To see this one, run the report with --lines ${row.line}.`;
}

function inspectorCard() {
  const orders = [
    [null, "Oldest first"],
    [(a, b) => b.total - a.total, "Largest first"],
    [(a, b) => b.cut - a.cut, "Most cut first"],
  ];
  const filters = [
    [() => true, "All prompts"],
    [(row) => row.hasText, "With text"],
    [(row) => row.cut > 0, "Cut to fit"],
    [isTrouble, "Problems"],
  ];
  const state = { order: null, filter: filters[0][0], rows: [], listed: [], at: 0 };
  const [list, pager, shown] = [h("div.list"), h("div.pager"), h("article.prompt")];
  const opened = new Map();

  function change(changes) {
    Object.assign(state, changes);
    state.listed = state.rows.filter(state.filter);
    if (state.order) state.listed.sort(state.order);
    select(state.order ? 0 : Math.max(0, state.listed.findIndex((row) => row.hasText)));
  }

  function select(at, focus = false) {
    const { listed } = state;
    state.at = at = Math.max(0, Math.min(at, listed.length - 1));
    const first = at - (at % PAGE);
    const rows = listed.slice(first, first + PAGE);
    const item = (row, i) => h("button",
      { "aria-current": String(first + i === at), tabindex: first + i === at ? 0 : -1, onclick: () => select(first + i, true) },
      h("span.label", {}, h("b", {}, row.symbol ?? row.role), h("small", {}, placeOf(row))),
      isTrouble(row) && statusPill(row),
      row.total != null && h("span.value", {}, whole(row.total), h("small", {}, row.cut ? `${whole(row.cut)} cut` : "tokens")));
    const scrolled = list.scrollTop;
    replace(list, rows.map(item));
    const turn = (label, text, to, disabled) =>
      h("button", { "aria-label": label, disabled, onclick: () => select(to, true) }, text);
    replace(pager,
      turn("Previous page", "‹", first - PAGE, !first),
      h("span", {}, listed.length ? `${whole(first + 1)}–${whole(first + rows.length)} of ${whole(listed.length)}` : "0 of 0"),
      turn("Next page", "›", first + PAGE, first + PAGE >= listed.length));
    replace(shown, listed.length ? promptView(listed[at], opened) : h("p.empty", {}, "No prompt matches."));
    const current = list.children[at - first];
    if (!current) return;
    const lowest = current.offsetTop + current.offsetHeight - list.clientHeight;
    list.scrollTop = Math.max(lowest, Math.min(scrolled, current.offsetTop));
    if (focus) current.focus({ preventScroll: true });
  }

  list.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE, PageUp: -PAGE }[event.key];
    if (step) event.preventDefault(), select(state.at + step, true);
  });
  const filter = choice("Show", filters, (filter) => change({ filter }));
  const controls = h("div.controls", {}, filter, choice("Order", orders, (order) => change({ order })));
  const node = card("inspector", "Inspector", "The prompts in the chart above, section by section",
    h("div.split", {}, h("nav", { "aria-label": "Prompts" }, controls, list, pager), shown));

  function pick(row) {
    if (!state.filter(row)) (filter.selectedIndex = 0), change({ filter: filters[0][0] });
    select(state.listed.indexOf(row), true);
    node.scrollIntoView();
  }
  return { node, pick, show: (rows) => change({ rows }) };
}
