// Draws a BlockList (see block_list.py). Trace text is only ever appended as text nodes.

const CHUNK = 20000; // characters; the browser lays out only the chunks in view
const LONG_MARK = 120;
const LONG_VALUE = 300; // characters; a longer value starts folded
const SMALL_TREE = 24; // values; a smaller tree starts unfolded
const count = (number) => number.toLocaleString("en-US");

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

const ESCAPES = { "\\n": "\n", "\\t": "\t", '\\"': '"', "\\\\": "\\" };
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

// Makes readable the one-line JSON that is not drawn as a tree. It keeps its state, since a highlight can cut a string.
function jsonLayout(indented) {
  let depth = 0, quoted = false;
  const line = () => "\n" + "  ".repeat(Math.min(Math.max(depth, 0), 12));
  return (text) => text.replace(/\\.|"|\{\}|\[\]|[{[] ?|[}\]]|, ?/g, (token) => {
    if (token === '"') quoted = !quoted;
    if (!indented || quoted || /^(\\|"|\{\}|\[\])/.test(token)) return ESCAPES[token] ?? token;
    if ("}]".includes(token)) return depth--, line() + token;
    if (token[0] !== ",") depth++;
    return token[0] + line();
  });
}

function marked(node, pieces, layOut = (text) => text) {
  for (const [raw, style, note] of pieces) {
    const text = layOut(raw).replace(TERMINAL_CODES, "");
    const long = text.length > LONG_MARK ? " bs-long" : "";
    if (style) node.append(element({ old: "del", gap: "span" }[style] ?? "mark", `bs-${style}${long}`, text));
    else if (text.length <= CHUNK) node.append(text);
    else node.append(...chunks(text).map((chunk) => element("div", "bs-chunk", chunk)));
    if (note) node.append(element("span", "bs-note", note));
  }
  return node;
}

function body(row) {
  if (row.fields.length) return tree(row);
  if (!row.text.length) return !row.media.length && element("div", "bs-gap", "No text is recorded.");
  const isJson = /^[{[]\s*["{[]/.test(row.text[0][0]);
  const node = element("div", isJson || row.kind.startsWith("tool") ? "bs-text bs-code" : "bs-text");
  return marked(node, row.text, isJson && !row.text.some(([text]) => text.includes("\n")) ? jsonLayout(row.open) : undefined);
}

// A field is [name, tokens, used, value, inner fields].
const leaves = (field) => (field[4].length ? field[4].flatMap(leaves) : [field]);
const plain = (field) => field[3].map(([text]) => text).join("");

function tree(row) {
  const values = row.fields.flatMap(leaves);
  const used = values.filter(([, , isUsed]) => isUsed).length;
  const key = ["tool-result", "document"].includes(row.kind) && `${count(used)} of ${count(values.length)} values used in later replies`;
  return element("div", "bs-tree",
    key && element("div", "bs-key", element("span", "", key), element("span", "", "tokens")),
    ...branches(row.fields, row));
}

function branches(fields, row) {
  const unfolded = fields.length === 1 || fields.flatMap(leaves).length <= SMALL_TREE;
  return fields.map((field) => branch(field, row, unfolded));
}

function branch(field, row, unfolded) {
  const [name, tokens, used, value, inner] = field;
  const values = leaves(field);
  const line = (tag, ...middle) => {
    const node = element(tag, "bs-field", element("span", "bs-field-name", name), ...middle,
      used && element("span", "bs-used", inner.length ? `${values.filter((leaf) => leaf[2]).length} used` : "used"),
      tokens < row.tokens && Object.assign(element("span", "bs-tokens", count(tokens)), { title: `About ${count(tokens)} tokens` }));
    node.style.setProperty("--share", `${(100 * tokens) / (row.tokens || 1)}%`);
    return node;
  };
  const text = () => marked(element("div", "bs-text"), value);
  if (!inner.length && plain(field).length <= LONG_VALUE) return line("div", text());
  const peek = element("span", "bs-peek", values.slice(0, 8).map((leaf) => plain(leaf).slice(0, 120)).join(", "));
  const node = element("details", "", line("summary", peek));
  // What is inside is made only when it is first unfolded, since a result can hold thousands of values.
  const fill = () =>
    node.children.length > 1 || node.append(element("div", "bs-inner", ...(inner.length ? branches(inner, row) : [text()])));
  node.ontoggle = fill;
  node.open = (unfolded && inner.length > 0) || values.some((leaf) => leaf[3].some(([, style]) => style));
  if (node.open) fill();
  return node;
}

function chunks(text) {
  const found = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = start + (text.slice(start, start + CHUNK).lastIndexOf("\n") + 1 || CHUNK);
    found.push(text.slice(start, end));
  }
  return found;
}

function toggle(row, view, className, ...children) {
  const node = button(className, () => view.act(row.open ? "fold" : "open", row.at), ...children);
  return Object.assign(node, { name: `${className} ${row.at}`, ariaExpanded: row.open });
}

const isCut = (row) => row.text.some(([, style]) => style === "gap");

function block(row, view) {
  const head = element("header", "bs-head",
    element("b", "", row.label),
    row.name && element("span", "bs-name", row.name, row.asked && ` · ${row.asked}`),
    ...row.badges.map(([title, harm]) => element("span", `bs-badge bs-harm-${harm}`, title)),
    element("span", "bs-meta",
      row.age && element("span", row.age.startsWith("re-") ? "" : "bs-fresh", row.age),
      element("span", "bs-tokens", `${count(row.tokens)} token${row.tokens === 1 ? "" : "s"}`),
      row.open !== null && toggle(row, view, "bs-fold", row.open ? "Fold" : isCut(row) ? "Open in full" : "Show fields")));
  const node = element("article", "bs-block", head,
    ...row.media.map((label) => element("span", "bs-media", label)),
    body(row));
  node.classList.toggle("bs-dropped", row.age === "dropped");
  return placed(node, row, view);
}

function placed(node, row, view) {
  node.dataset.at = row.at;
  node.style.setProperty("--source", view.data.colours[row.source]);
  node.classList.toggle("bs-focus", row.at === view.data.focus);
  return node;
}

function schemas(rows, view, heading) {
  const chips = rows.map((row) => {
    const chip = toggle(row, view, row.unused ? "bs-chip bs-unused" : "bs-chip",
      element("span", "bs-name", row.name ?? row.label),
      element("span", "bs-tokens", count(row.tokens) + (row.unused ? ` · unused · ${row.unused}` : "")));
    chip.title = `${count(row.tokens)} tokens, ${row.age}` + (row.unused ? `. Unused: ${row.unused} over the run` : "");
    return placed(chip, row, view);
  });
  const dropped = rows[0].age === "dropped" && element("span", "bs-fresh", "dropped");
  const node = element("article", "bs-block",
    element("header", "bs-head", element("b", "", "Tool schemas"), heading && element("span", "", heading),
      element("span", "bs-meta", dropped,
        element("span", "bs-tokens", `${count(rows.reduce((sum, row) => sum + row.tokens, 0))} tokens`))),
    element("div", "bs-chips", ...chips),
    ...rows.filter((row) => row.open || row.text.some(([, style]) => style === "match")).map((row) => block(row, view)));
  node.style.setProperty("--source", view.data.colours.tools);
  return node;
}

function unrecorded({ data }) {
  const node = element("article", "bs-block bs-dropped",
    element("header", "bs-head", element("b", "", "Not in the log"),
      data.unrecorded > 0 && element("span", "bs-meta bs-tokens", `${count(data.unrecorded)} tokens`)),
    element("div", "bs-text", data.gap ?? "The provider billed more than the log shows."));
  node.style.setProperty("--source", data.colours.unrecorded);
  return node;
}

function strip(view) {
  const { data } = view;
  const hidden = data.unrecorded ? [[null, "unrecorded", data.unrecorded, false, "Not in the log"]] : [];
  const segments = [...hidden, ...data.strip];
  const bar = element("div", "bs-strip", ...segments.map(([at, source, tokens, flagged, label]) => {
    const node = element("span", flagged ? "bs-flagged" : "");
    node.style.cssText = `flex: ${tokens} 0 1px; background-color: ${data.colours[source]}`;
    node.title = `${label}: ${count(tokens)} tokens`;
    node.onclick = () => at !== null && view.act("jump", at);
    return node;
  }));
  const share = data.cacheable / (data.tokens || 1);
  const prefix = element("div", "bs-prefix");
  prefix.style.width = `${100 * share}%`;
  const key = element("div", "bs-key",
    element("span", "", share ? `Cacheable prefix: ${count(data.cacheable)} tokens, the same as in the call before` : ""),
    segments.some((segment) => segment[3]) && element("span", "", "Hatched: has a finding"));
  return element("div", "bs-map", bar, prefix, key);
}

const find = (list, at) => list.querySelector(`article[data-at="${at}"]`) ?? list.querySelector(`[data-at="${at}"]`);

// Scrolls a block, or its first mark, into view, and returns what should be seen.
function reveal(list, target) {
  const mark = target.querySelector(".bs-match") ?? target.querySelector("del, mark");
  const inView = Math.min(list.clientHeight, Math.max(240, innerHeight - list.getBoundingClientRect().top - 16));
  const below = (node) => node.getBoundingClientRect().top - list.getBoundingClientRect().top + list.scrollTop;
  const end = below(list.lastChild) + list.lastChild.offsetHeight;
  const opening = target.previousSibling?.matches(".bs-border") ? target.previousSibling : target;
  const top = Math.min(Math.max(below(opening) - 2, mark ? below(mark) - 200 : 0), end - inView);
  // The list runs past the foot of the screen, so its last blocks need room under them to come into view.
  if (end > list.clientHeight) list.style.setProperty("--room", `${Math.max(0, top + list.clientHeight - end)}px`);
  list.scrollTop = top;
  return mark ?? target.firstElementChild;
}

// A block that has not changed keeps its element, and so what the reader has unfolded in it.
function rowsOf(view, drawn) {
  const groups = [];
  for (const row of view.data.rows) {
    const last = groups.at(-1)?.[0];
    const joins = row.kind === "tool-schema" && last?.kind === row.kind;
    if (joins && (last.age === "dropped") === (row.age === "dropped")) groups.at(-1).push(row);
    else groups.push([row]);
  }
  const first = groups.find((rows) => rows[0].kind === "tool-schema");
  return new Map(groups.map((rows) => {
    const heading = rows === first && view.data.schemas;
    const key = JSON.stringify([rows, heading, rows.find((row) => row.at === view.data.focus)?.at]);
    return [key, drawn?.get(key) ?? (rows[0].kind === "tool-schema" ? schemas(rows, view, heading) : block(rows[0], view))];
  }));
}

export default function ({ data, parentElement, setTriggerValue }) {
  const before = parentElement.querySelector(":scope > .bs-blocks");
  const kept = before?.view.data.place === data.place && before.querySelector(".bs-list");
  const [top, room] = kept ? [kept.scrollTop, kept.style.cssText] : [0, ""];
  const focused = before?.contains(document.activeElement) && document.activeElement;
  const view = Object.assign(before?.view ?? {}, { data, act: (...action) => setTriggerValue("action", action) });
  const more = (hidden, word) =>
    hidden && button("bs-more", () => view.act("jump", hidden.nearest), `Show ${word} blocks (${count(hidden.blocks)} more)`);
  view.drawn = rowsOf(view, view.drawn);
  const first = more(data.earlier, "earlier") || ((data.gap || data.unrecorded) && unrecorded(view));
  const list = element("div", "bs-list", first, ...view.drawn.values(), more(data.later, "later"));
  find(list, data.new)?.before(element("div", "bs-border", "New in this call"));
  Object.assign(list, { tabIndex: 0, role: "region", ariaLabel: data.name, style: room });
  list.dataset.keepsScroll = data.name;
  const root = element("div", data.compact ? "bs-blocks bs-compact" : "bs-blocks", data.strip.length && strip(view), list);
  root.style.setProperty("--alert", data.colours.alert);
  root.view = view;
  before ? before.replaceWith(root) : parentElement.append(root);
  list.scrollTop = top;
  const again = focused && kept && list.querySelector(`[name="${focused.name}"]`);
  if (focused) (again || list).focus({ preventScroll: !again });
  if (data.start !== null && !kept) {
    requestAnimationFrame(() => {
      const shown = reveal(list, find(list, data.start));
      // The page itself moves only for what the reader asked to see.
      if (data.start === data.focus && (before || shown.matches(".bs-match"))) shown.scrollIntoView({ block: "nearest" });
    });
  }
}
