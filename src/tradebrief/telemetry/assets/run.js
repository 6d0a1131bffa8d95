// The run's data.

const data = JSON.parse(document.getElementById("data").textContent);
const { summary } = data;
const LEDGER = 8; // Numbers per section: name, tokens, shown, cut, withheld, shortened, deduplicated, markers.
const manyRoles = Object.keys(summary.roles).length > 1;
let tables; // The details, markers and texts that rows refer to. `loadRows` sets them.

// The largest built-in sections lie side by side in the chart, so their colours are chosen to differ.
const COLORS = new Map(Object.entries({
  instructions: "#8b99b3", schema: "#56657f", references: "#bcc5d6", indicators: "#3d7fe0", structure: "#f0b03f",
  triggers: "#22a79a", positions: "#e4715a", peers: "#9272d8", daily_report: "#6cb850",
}));

/** A colour that depends only on the section's name, so it is the same in every run. System text is greyer. */
function colorOf({ name, message_role: role }) {
  if (COLORS.has(name)) return COLORS.get(name);
  let hash = 0x811c9dc5;
  for (const letter of name) hash = Math.imul(hash ^ letter.codePointAt(0), 0x01000193) >>> 0;
  const [hue, shade] = [(hash >>> 8) % 360, (hash >>> 20) % 3];
  if (role === "system") return `oklch(${0.52 + 0.13 * shade} 0.04 ${220 + (hue % 90)})`;
  return `oklch(${0.62 + 0.09 * shade} 0.125 ${hue})`;
}

/** Sections in print order. Those of one name share a layer of the chart, whatever their role. */
const sections = summary.sections;
const layersByName = new Map();
for (const section of sections) {
  section.color = colorOf(section);
  section.label = manyRoles ? `${section.role}: ${section.name}` : section.name;
  const key = `${section.message_role} ${section.name}`;
  if (!layersByName.has(key)) layersByName.set(key, { name: section.name, color: section.color, role: section.message_role });
  section.layer = layersByName.get(key);
}
const allLayers = [...layersByName.values()].sort((a, b) => (b.role === "system") - (a.role === "system"));

/** The same sections, by the index that ledgers use. */
const sectionAt = (() => {
  const byName = new Map(sections.map((s) => [JSON.stringify([s.role, s.name]), s]));
  return data.names.map((name) => byName.get(JSON.stringify(name)));
})();

function readRow(cells) {
  const [number, time, line, role, symbol, mode, template, status] = cells;
  const [total, ceiling, raw, limits, ledger] = cells.slice(8);
  let cut = 0;
  for (let at = 0; at < ledger.length; at += LEDGER) cut += ledger[at + 3];
  const details = tables.details[number];
  const hasText = Boolean(details?.sections?.some((section) => "text" in section));
  return {
    number, time, line, role, symbol, mode, template, status,
    total, ceiling, raw, limits, ledger, cut, details, hasText,
  };
}

/** The page's JSON list: as it is, or gzipped and in base64 where it is large. */
async function unpack(text) {
  if (text.startsWith("[")) return JSON.parse(text);
  const packed = atob(text);
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Every row, oldest first where all prompts have a time, and else in the input's order. */
async function loadRows() {
  let cells;
  [cells, tables] = await unpack(document.getElementById("bulk").textContent);
  const rows = cells.map(readRow);
  const timed = rows.every((row) => row.total == null || row.time != null);
  const time = (row) => (timed ? (row.time ?? Number.MAX_SAFE_INTEGER) : 0);
  rows.sort((a, b) => time(a) - time(b) || a.line - b.line || a.number - b.number);
  rows.forEach((row, index) => (row.index = index));
  return rows;
}

function placeOf(row) {
  if (row.time != null) return clock(row.time);
  return row.line != null ? `line ${whole(row.line)}` : `record ${whole(row.number + 1)}`;
}

const nameOf = (row) => dotted(row.symbol ?? row.role, placeOf(row));
const isTrouble = (row) => row.status != null && row.status !== "valid";
