// Two runs: their figures, and each changed prompt with its two replies.

const data = JSON.parse(document.getElementById("data").textContent);
const MOST_KINDS = 12;
const CONTEXT = 2; // Equal lines to show beside a changed one.

const turn = (a, b) => [h("del", {}, a ?? "none"), " → ", h("ins", {}, b ?? "none")];
const placeOf = (pair) => dotted(pair.symbol ?? pair.role, pair.decision_time, pair.line != null && `line ${whole(pair.line)}`);

/** Rows of two lines. With `fold`, each run of equal lines far from a change becomes a count. */
function sideBySide(rows, fold) {
  const differs = rows.map(([a, b]) => a !== b);
  const cells = [];
  let hidden = 0;
  const flush = () => {
    if (hidden) cells.push(h("span.same", {}, count(hidden, "equal line")));
    hidden = 0;
  };
  rows.forEach(([a, b], at) => {
    if (fold && !differs.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).includes(true)) return hidden++;
    flush();
    const cell = (text, tag) => h(text != null && differs[at] ? tag : "span", {}, text);
    cells.push(cell(a, "del"), cell(b, "ins"));
  });
  flush();
  return h("div.diff", {}, cells);
}

function sideHead(side, index) {
  return h("div", {},
    h("b", {}, `${"AB"[index]}: ${data.names[index]}`),
    h("p.flags", {}, pill("plain", count(side.tokens, "token")),
      side.status && pill(side.status === "valid" ? "good" : "bad", words(side.status)),
      [...new Set(side.findings)].map((code) => pill("warn", code))),
    side.decision && h("p.dropped", {}, decisionChips(side.decision)));
}

function pairView(pair) {
  const size = (counts) => (counts ? `${whole(counts[0])}${counts[1] ? ` (${whole(counts[1])} cut)` : ""}` : "absent");
  const part = (title, about, body) => h(body ? "details" : "details.bare", { open: Boolean(body) },
    h("summary", {}, h("span.label", {}, title), h("small", {}, about)), body);
  const section = ({ name, counts, rows }) =>
    part(name, `tokens: ${counts.map(size).join(" → ")}`, rows.length && sideBySide(rows, true));
  return [
    h("h3", {}, placeOf(pair)),
    pair.changes.map(([topic, a, b]) => h("p.change", {}, `${topic}: `, turn(a, b))),
    h("div.sides", {}, pair.sides.map(sideHead)),
    pair.same_prompt && note("The two prompts are identical."),
    !pair.same_prompt && !pair.sections.some(({ rows }) => rows.length) && note("A run was written without the prompt's text."),
    pair.replies.length && part("reply", "", sideBySide(pair.replies, false)),
    pair.sections.map(section),
  ];
}

function pairsCard() {
  const { pairs } = data;
  if (!pairs.length) return h("p.empty.card", {}, data.paired ? "No prompt or decision changed." : "The runs have no input in common.");
  const shown = h("article.prompt");
  const buttons = pairs.map((pair, index) => h("button", { onclick: () => open(index) },
    h("span.label", {}, h("b", {}, pair.symbol ?? pair.role), h("small", {}, pair.decision_time ?? (pair.line != null && `line ${pair.line}`))),
    pair.changes.length && pill("warn", "decision")));
  let at;
  function open(index) {
    at = Math.max(0, Math.min(index, pairs.length - 1));
    buttons.forEach((button, i) => button.setAttribute("aria-current", i === at));
    replace(shown, pairView(pairs[at]));
  }
  const list = h("div.list", {}, buttons);
  list.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    if (step) event.preventDefault(), open(at + step), buttons[at].focus();
  });
  open(0);
  const about = `${pairs.length < data.changed ? `${whole(pairs.length)} of ` : ""}${count(data.changed, "pair")}, changed decisions first`;
  return card("pairs", "What changed", about, h("div.split", {}, h("nav", { "aria-label": "Pairs" }, list), shown));
}

function decisionsCard() {
  const { decisions } = data;
  if (!decisions) return card("decisions", "Decisions", "No paired prompt records one. Replay with --model.");
  const { changed, compared, changed_on_same_prompt: same, one_sided: lone, kinds } = decisions;
  return card("decisions", "Decisions", `${whole(changed)} of ${whole(compared)} changed`,
    kinds.slice(0, MOST_KINDS).map(({ kind, a, b, count: n }) => h("p.change", {}, h("b", {}, `${whole(n)} × `), `${kind}: `, turn(a, b))),
    kinds.length > MOST_KINDS && note(`And ${count(kinds.length - MOST_KINDS, "rarer change")}.`),
    same && note(`${whole(same)} changed on an identical prompt, so the prompt is not the cause.`),
    lone && note(`Only one run records the decision of ${whole(lone)} more.`));
}

function metricsCard() {
  const [heads, ...rows] = data.metrics;
  return card("metrics", "Figures", null, h("div.scroll", {}, h("table", {},
    h("thead", {}, h("tr", {}, heads.map((head) => h("th", {}, head)))),
    h("tbody", {}, rows.map((row) => h(row.at(-1) ? "tr.bad" : "tr", {}, row.map((cell) => h("td", {}, cell))))))));
}

const page = document.getElementById("page");
replace(page,
  h("header.masthead", {},
    h("div", {}, h("p.brand", {}, "tradebrief"), h("h1", {}, data.names.join(" against "))),
    h("div.verdict", {},
      data.decisions?.changed && pill("warn", `${count(data.decisions.changed, "decision")} changed`),
      data.regressions.length ? pill("bad", `Regressions: ${data.regressions.join(", ")}`) : pill("good", "No regression"))),
  h("div.thirds", {}, metricsCard(), decisionsCard()),
  pairsCard());
page.dataset.ready = "";
