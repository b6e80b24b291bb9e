// Draws a Listing (see block_list.py). Trace text is only ever appended as text nodes.

const CHUNK = 20000; // characters; the browser lays out only the chunks in view
const LONG_MARK = 120;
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

// Makes one-line JSON readable. It keeps its state, since a highlight can cut a string in two.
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

function body(row, pieces, open) {
  if (!row.characters) return !row.media.length && element("div", "bs-gap", "No text is recorded.");
  const isJson = /^[{[]\s*["{[]/.test(pieces[0]?.[0] ?? "");
  const layOut = isJson && !pieces.some(([text]) => text.includes("\n")) ? jsonLayout(open) : (text) => text;
  const node = element("div", isJson || row.kind.startsWith("tool") ? "bs-text bs-code" : "bs-text");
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

function chunks(text) {
  const found = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = start + (text.slice(start, start + CHUNK).lastIndexOf("\n") + 1 || CHUNK);
    found.push(text.slice(start, end));
  }
  return found;
}

function block(row, view, open = view.opened.has(row.at)) {
  const whole = row.full && (open || !row.preview);
  const toggle = () => {
    whole ? view.opened.delete(row.at) : view.opened.add(row.at);
    if (!row.full) return view.act("open", row.at);
    const fresh = block(row, view);
    node.replaceWith(fresh);
    fresh.querySelector(".bs-fold").focus({ preventScroll: !whole });
  };
  const folds = (row.preview || !row.full) && !(open && row.kind === "tool-schema");
  const head = element("header", "bs-head",
    element("b", "", row.label),
    row.name && element("span", "bs-name", row.name, row.asked && ` · ${row.asked}`),
    ...row.badges.map(([title, harm]) => element("span", `bs-badge bs-harm-${harm}`, title)),
    element("span", "bs-meta",
      row.age && element("span", row.age.startsWith("re-") ? "" : "bs-fresh", row.age),
      element("span", "bs-tokens", `${count(row.tokens)} token${row.tokens === 1 ? "" : "s"}`),
      folds && button("bs-fold", toggle, whole ? "Fold" : "Open in full")));
  const node = element("article", "bs-block", head,
    ...row.media.map((label) => element("span", "bs-media", label)),
    body(row, (whole ? row.full : row.preview) ?? [], whole && (open || row.preview)));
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
  const matched = (row) => (row.full ?? row.preview).some(([, style]) => style === "match");
  const isOpen = (row) => view.opened.has(row.at);
  const chips = rows.map((row) => {
    const toggle = () => {
      view.opened.delete(row.at) || view.opened.add(row.at);
      if (!row.full) return view.act("open", row.at);
      const fresh = schemas(rows, view, heading);
      node.replaceWith(fresh);
      fresh.querySelector(`.bs-chip[data-at="${row.at}"]`).focus();
    };
    const chip = button(row.unused ? "bs-chip bs-unused" : "bs-chip", toggle,
      element("span", "bs-name", row.name ?? row.label),
      element("span", "bs-tokens", count(row.tokens) + (row.unused ? ` · unused · ${row.unused}` : "")));
    chip.setAttribute("aria-expanded", isOpen(row));
    chip.title = `${count(row.tokens)} tokens, ${row.age}` + (row.unused ? `. Unused: ${row.unused} over the run` : "");
    return placed(chip, row, view);
  });
  const dropped = rows[0].age === "dropped" && element("span", "bs-fresh", "dropped");
  const node = element("article", "bs-block",
    element("header", "bs-head", element("b", "", "Tool schemas"), heading && element("span", "", heading),
      element("span", "bs-meta", dropped,
        element("span", "bs-tokens", `${count(rows.reduce((sum, row) => sum + row.tokens, 0))} tokens`))),
    element("div", "bs-chips", ...chips),
    ...rows.filter((row) => isOpen(row) || matched(row)).map((row) => block(row, view)));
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

function strip(view, list) {
  const { data } = view;
  const hidden = data.unrecorded ? [[null, "unrecorded", data.unrecorded, false, "Not in the log"]] : [];
  const segments = [...hidden, ...data.strip];
  const total = segments.reduce((sum, segment) => sum + segment[2], 0) || 1;
  const bar = element("div", "bs-strip", ...segments.map(([at, source, tokens, flagged, label]) => {
    const node = element("span", flagged ? "bs-flagged" : "");
    node.style.cssText = `flex: ${tokens} 0 1px; background-color: ${data.colours[source]}`;
    node.title = `${label}: ${count(tokens)} tokens`;
    node.onclick = () => at === null || reveal(list, at, "smooth") || view.act("jump", at);
    return node;
  }));
  const share = Math.min(1, data.cacheable / total);
  const prefix = element("div", "bs-prefix");
  prefix.style.width = `${100 * share}%`;
  const key = element("div", "bs-key",
    element("span", "", share ? `Cacheable prefix: ${count(data.cacheable)} tokens, the same as in the call before` : ""),
    segments.some((segment) => segment[3]) && element("span", "", "Hatched: has a finding"));
  return element("div", "bs-map", bar, prefix, key);
}

function reveal(list, at, behavior) {
  const target = list.querySelector(`[data-at="${at}"]`);
  const mark = target?.querySelector("del, mark");
  const below = (node) => node.getBoundingClientRect().top - list.getBoundingClientRect().top + list.scrollTop;
  if (target) list.scrollTo({ top: Math.max(below(target) - 2, mark ? below(mark) - 200 : 0), behavior });
  return target;
}

function rowsOf(view) {
  const groups = [];
  for (const row of view.data.rows) {
    const last = groups.at(-1)?.[0];
    const joins = row.kind === "tool-schema" && last?.kind === row.kind;
    if (joins && (last.age === "dropped") === (row.age === "dropped")) groups.at(-1).push(row);
    else groups.push([row]);
  }
  const first = groups.find((rows) => rows[0].kind === "tool-schema");
  return groups.map((rows) => rows[0].kind === "tool-schema"
    ? schemas(rows, view, rows === first && view.data.schemas) : block(rows[0], view));
}

export default function ({ data, parentElement, setTriggerValue }) {
  const before = parentElement.querySelector(":scope > .bs-blocks");
  const kept = before?.view.data.place === data.place;
  const top = kept ? before.querySelector(".bs-list").scrollTop : 0;
  const view = { data, opened: before?.view.opened ?? new Set(), act: (...action) => setTriggerValue("action", action) };
  const more = (blocks, step, word) =>
    blocks > 0 && button("bs-more", () => view.act("page", step), `Show ${word} blocks (${count(blocks)} more)`);
  const first = more(data.earlier, -1, "earlier") || ((data.gap || data.unrecorded) && unrecorded(view));
  const list = element("div", "bs-list", first, ...rowsOf(view), more(data.later, 1, "later"));
  Object.assign(list, { tabIndex: 0, role: "region", ariaLabel: data.name });
  const root = element("div", data.compact ? "bs-blocks bs-compact" : "bs-blocks", data.strip.length && strip(view, list), list);
  root.style.setProperty("--alert", data.colours.alert);
  root.view = view;
  before ? before.replaceWith(root) : parentElement.append(root);
  list.scrollTop = top;
  if (data.focus !== null && !(kept && before.view.data.focus === data.focus)) {
    requestAnimationFrame(() => {
      const target = reveal(list, data.focus, "instant");
      if (before) (target?.querySelector("del, mark") ?? target?.firstChild)?.scrollIntoView({ block: "nearest" });
    });
  }
}
