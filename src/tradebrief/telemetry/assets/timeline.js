// Tokens by section over time. Prompts are spaced evenly, as bars are on a price chart.

const HEIGHT = 290;
const EDGE = { left: 46, right: 8, top: 18, bottom: 24 };
const MOST_COLUMNS = 260;
const MOST_LAYERS = 24;
const REST = { name: "other sections", color: "var(--quiet)" };

/** Pool `rows` into columns, each with the mean tokens of every section. */
function columnsOf(rows) {
  const size = Math.min(rows.length, MOST_COLUMNS);
  return Array.from({ length: size }, (_, index) => {
    const edge = (n) => Math.floor((n * rows.length) / size);
    const pooled = rows.slice(edge(index), edge(index + 1));
    const means = new Map();
    for (const { ledger } of pooled) {
      for (let at = 0; at < ledger.length; at += LEDGER) {
        const section = sectionAt[ledger[at]];
        means.set(section, (means.get(section) ?? 0) + ledger[at + 1] / pooled.length);
      }
    }
    const peak = pooled.reduce((top, row) => (row.total > top.total ? row : top));
    return { rows: pooled, means, peak, ceiling: most(pooled, (row) => row.ceiling) };
  });
}

/** The sections to stack, in print order. Past a limit, the smallest are merged. */
function layersOf(columns) {
  const totals = new Map();
  for (const { means } of columns) {
    for (const [section, tokens] of means) totals.set(section, (totals.get(section) ?? 0) + tokens);
  }
  const ranked = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const kept = new Set(ranked.slice(0, MOST_LAYERS));
  const layers = sections.filter((section) => kept.has(section));
  if (kept.size === ranked.length) return layers;
  for (const { means } of columns) means.set(REST, sum([...means], ([s, n]) => (kept.has(s) ? 0 : n)));
  return [...layers, REST];
}

function niceStep(range) {
  const power = 10 ** Math.floor(Math.log10(Math.max(range / 5, 1)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= range / 6);
}

function drawChart(columns, layers, wide, alone) {
  const height = (column) => (alone ? column.means.get(alone) : Math.max(column.peak.total, column.ceiling));
  const top = Math.max(1, most(columns, height)) * 1.03;
  const x = (index) => EDGE.left + (index * (wide - EDGE.left - EDGE.right)) / columns.length;
  const y = (tokens) => HEIGHT - EDGE.bottom - (tokens * (HEIGHT - EDGE.top - EDGE.bottom)) / top;
  const steps = (values) => values.flatMap((value, i) => [`${x(i)},${y(value)}`, `${x(i + 1)},${y(value)}`]);
  const marks = [];
  for (let tokens = 0; tokens <= top; tokens += niceStep(top)) {
    marks.push(
      svg("line", { class: "grid", x1: x(0), x2: x(columns.length), y1: y(tokens), y2: y(tokens) }),
      svg("text", { x: x(0) - 8, y: y(tokens) + 4, "text-anchor": "end" }, brief(tokens)));
  }
  let floor = columns.map(() => 0);
  for (const layer of alone ? [alone] : layers) {
    const roof = columns.map((column, i) => floor[i] + (column.means.get(layer) ?? 0));
    const points = [...steps(roof), ...steps(floor).reverse()].join(" ");
    marks.push(svg("polygon", { class: "layer", points, style: { fill: layer.color } }));
    floor = roof;
  }
  const line = (kind, of) => svg("polyline", { class: kind, points: steps(columns.map(of)).join(" ") });
  if (!alone && columns.some((column) => column.rows.length > 1)) marks.push(line("peak", (c) => c.peak.total));
  if (!alone && columns.every((column) => column.ceiling)) {
    const { ceiling } = columns.at(-1);
    const place = { class: "limit", x: x(columns.length), y: y(ceiling) - 6, "text-anchor": "end" };
    marks.push(line("budget", (c) => c.ceiling), svg("text", place, `budget ${whole(ceiling)}`));
  }
  const every = Math.ceil((columns.length * 170) / wide);
  for (let i = 0; i < columns.length && (i === 0 || x(i) < wide - 110); i += every) {
    marks.push(
      svg("line", { class: "grid", x1: x(i), x2: x(i), y1: y(0), y2: y(0) + 18 }),
      svg("text", { x: x(i) + 5, y: HEIGHT - 8 }, placeOf(columns[i].rows[0])));
  }
  const label = "Tokens by section over time";
  return { x, chart: svg("svg", { width: wide, height: HEIGHT, role: "img", "aria-label": label }, marks) };
}

function tooltip(column, layers) {
  const { rows, means, peak } = column;
  const line = (label, tokens) => h("div", {}, h("span", {}, label), h("b", {}, whole(tokens)));
  return [
    h("strong", {}, dotted(placeOf(rows[0]), rows.length > 1 ? `mean of ${whole(rows.length)}` : peak.symbol)),
    layers.filter((s) => means.get(s)).reverse().map((s) => line([swatch(s.color), s.name], means.get(s))),
    h("hr"),
    line(rows.length > 1 ? "largest prompt" : "total, with framing", peak.total),
  ];
}

/** The chart's card. `onView` gets the rows that the filters leave, and `onPick` a clicked one. */
function timelineCard(everything, onView, onPick) {
  const roles = Object.keys(summary.roles);
  const view = { role: roles[0], symbol: null, zoom: null, alone: null };
  const [plot, legend, cursor, tip] = ["plot", "legend", "cursor", "tip"].map((name) => h(`div.${name}`));
  const reset = h("button", { hidden: true, onclick: () => change({ zoom: null }) }, "Reset zoom");
  let columns, layers, x, dragged;

  function change(changes) {
    Object.assign(view, changes);
    const wanted = (row) =>
      (row.role === view.role || !roles.includes(row.role)) && (view.symbol == null || row.symbol === view.symbol);
    const rows = (view.zoom ?? everything).filter(wanted);
    columns = columnsOf(rows.filter((row) => row.total != null));
    layers = layersOf(columns);
    reset.hidden = !view.zoom;
    view.alone = null;
    draw();
    onView(rows);
  }

  function draw() {
    const isolate = (layer) => () => ((view.alone = view.alone === layer ? null : layer), draw());
    replace(legend, layers.map((layer) => h("button",
      { "aria-pressed": String(view.alone === layer), onclick: isolate(layer) }, swatch(layer.color), layer.name)));
    const pooled = most(columns, (column) => column.rows.length);
    if (pooled > 1) legend.append(note(`Means of up to ${whole(pooled)} prompts; the thin line is the largest.`));
    if (!columns.length) return replace(plot, h("p.empty", {}, "No prompt matches."));
    const drawn = drawChart(columns, layers, plot.clientWidth, view.alone);
    x = drawn.x;
    cursor.hidden = tip.hidden = true;
    replace(plot, drawn.chart, cursor, tip);
  }

  function spanTo(event) {
    const left = event.clientX - plot.getBoundingClientRect().left;
    const at = Math.max(0, Math.min(columns.length - 1, Math.floor((left - x(0)) / (x(1) - x(0)))));
    return { at, from: Math.min(at, dragged ?? at), to: Math.max(at, dragged ?? at) + 1 };
  }

  const on = (name, act) => plot.addEventListener(name, (event) => columns.length && act(spanTo(event), event));
  on("pointerdown", ({ at }, event) => {
    if (event.button) return;
    dragged = at;
    plot.setPointerCapture(event.pointerId);
  });
  on("pointermove", ({ at, from, to }) => {
    cursor.hidden = tip.hidden = false;
    Object.assign(cursor.style, { left: `${x(from)}px`, width: `${x(to) - x(from)}px` });
    replace(tip, tooltip(columns[at], layers));
    const left = at < columns.length / 2 ? x(at + 1) + 12 : x(at) - tip.offsetWidth - 12;
    tip.style.left = `${Math.max(0, Math.min(left, plot.clientWidth - tip.offsetWidth))}px`;
  });
  on("pointerup", ({ from, to }) => {
    if (dragged == null) return;
    dragged = null;
    if (to - from > 1) change({ zoom: columns.slice(from, to).flatMap((column) => column.rows) });
    else onPick(columns[from].rows.find((row) => row.hasText) ?? columns[from].peak);
  });
  on("pointerleave", () => ((cursor.hidden = tip.hidden = true), (dragged = null)));

  const symbols = [...new Set(everything.map((row) => row.symbol))].filter((name) => name != null).sort();
  const named = (names) => names.map((name) => [name, name]);
  const node = card("timeline", "Where the tokens went",
    "Drag to zoom, click to inspect a prompt, or pick a section to see it alone", plot, legend);
  node.firstChild.append(h("div.controls", {}, reset,
    roles.length > 1 && choice("Role", named(roles), (role) => change({ role, zoom: null })),
    symbols.length > 1 &&
      choice("Symbol", [[null, "All symbols"], ...named(symbols)], (symbol) => change({ symbol, zoom: null }))));
  addEventListener("resize", draw);
  return { node, start: () => change({}) };
}
