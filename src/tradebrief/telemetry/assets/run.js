// The run's data, and the part of it that the reader has chosen to look at.

const data = JSON.parse(document.getElementById("data").textContent);
const { summary } = data;
const LEDGER = 7; // Numbers per section: name, tokens, shown, cut, withheld, shortened, deduplicated.

const SYSTEM_COLORS = ["#8b99b3", "#56657f", "#bcc5d6", "#75708f"];
const USER_COLORS = [
  "#3d7fe0", "#22a79a", "#f0b03f", "#e4715a", "#9272d8", "#6cb850", "#e07bb0", "#55bde6",
  "#b98a58", "#2f6f9f", "#c4c64c", "#b0506d", "#7fd0b5", "#c6a8f0", "#f3a683", "#3f8f62",
];

/** Sections in print order, and the same by the index that ledgers use. */
const sections = summary.sections;
const sectionAt = (() => {
  const taken = new Map();
  // The largest sections get the first, clearest colours.
  for (const section of [...sections].sort((a, b) => b.tokens - a.tokens)) {
    const palette = section.message_role === "system" ? SYSTEM_COLORS : USER_COLORS;
    const group = `${section.message_role} ${section.role}`;
    const turn = taken.get(group) ?? 0;
    taken.set(group, turn + 1);
    section.color = palette[turn % palette.length];
    const alone = Object.keys(summary.roles).length < 2;
    section.label = alone ? section.name : `${section.role}: ${section.name}`;
  }
  const byName = new Map(sections.map((s) => [JSON.stringify([s.role, s.name]), s]));
  return data.names.map((name) => byName.get(JSON.stringify(name)));
})();

function readRow(cells) {
  const [number, time, line, role, symbol, mode, template, status] = cells;
  const [total, ceiling, raw, limits, ledger] = cells.slice(8);
  let cut = 0;
  for (let at = 0; at < ledger.length; at += LEDGER) cut += ledger[at + 3];
  const details = data.details[number];
  const hasText = Boolean(details?.sections?.some((section) => "text" in section));
  return {
    number, time, line, role, symbol, mode, template, status,
    total, ceiling, raw, limits, ledger, cut, details, hasText,
  };
}

/** Every row, oldest first where all prompts have a time, and else in the input's order. */
async function loadRows() {
  const packed = atob(document.getElementById("rows").textContent);
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const rows = (await new Response(stream).json()).map(readRow);
  const timed = rows.every((row) => row.total == null || row.time != null);
  const time = (row) => (timed ? (row.time ?? Number.MAX_SAFE_INTEGER) : 0);
  return rows.sort((a, b) => time(a) - time(b) || a.line - b.line || a.number - b.number);
}

function placeOf(row) {
  if (row.time != null) return clock(row.time);
  return row.line != null ? `line ${whole(row.line)}` : `record ${whole(row.number + 1)}`;
}

const isTrouble = (row) => row.status != null && row.status !== "valid";
