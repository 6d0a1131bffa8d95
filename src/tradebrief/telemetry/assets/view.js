// What the reader has chosen to look at. It is kept in the address, so a reload or a link keeps it.

const CHOICES = ["role", "symbol", "zoom", "section", "show", "order", "open"];
const view = {};
const watchers = [];

function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  for (const name of CHOICES) view[name] = query.get(name);
}

/** Change some choices, where null is the default, and redraw. */
function choose(changes) {
  Object.assign(view, changes);
  for (const watcher of watchers) watcher(changes);
  const query = new URLSearchParams(Object.entries(view).filter(([, value]) => value != null)).toString();
  try {
    history.replaceState(null, "", location.href.split("#")[0] + (query && `#${query}`));
  } catch {
    // A sandboxed frame has no address to change, and Safari limits how often one may.
  }
}

/** A menu for one choice. `options` are `[value, text]`, the default first. */
function menu(label, name, options) {
  const select = h("select", { "aria-label": label }, options.map(([, text]) => h("option", {}, text)));
  select.addEventListener("change", () => choose({ [name]: options[select.selectedIndex][0] }));
  watchers.push(() => (select.selectedIndex = Math.max(0, options.findIndex(([value]) => value === view[name]))));
  return select;
}

/** Each zoom is a range of rows such as `10-49`. The last one is in force. */
const zooms = () => view.zoom?.match(/\d+-\d+/g) ?? [];
const zoomTo = (ranges) => choose({ zoom: ranges.join("_") || null });
const changesRows = (changes) => ["role", "symbol", "zoom"].some((name) => name in changes);

/** The rows that the zoom, the role and the symbol leave. */
function rowsInView(rows) {
  const [first, last] = zooms().at(-1)?.split("-").map(Number) ?? [0, Infinity];
  const wanted = (row) => ["role", "symbol"].every((name) => view[name] == null || row[name] === view[name]);
  return rows.slice(first, last + 1).filter(wanted);
}

function followAddress(rows) {
  readAddress();
  // An address may come from the page of another run.
  for (const name of ["role", "symbol"]) if (!rows.some((row) => row[name] === view[name])) view[name] = null;
  choose({ ...view });
}
