// Draws the rows of side_by_side.py. Trace text is only ever appended as text nodes.

const BATCH = 60; // groups or rows drawn at a time
const count = (number) => number.toLocaleString("en-US");
const tokens = (number) => `${count(number)} token${number === 1 ? "" : "s"}`;
const sum = (rows, side) => rows.reduce((total, row) => total + row.tokens[side], 0);

function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function press(label, onclick, name) {
  const node = Object.assign(make("button", "", label), { type: "button", onclick });
  if (name) node.setAttribute("aria-label", name);
  return node;
}

function totals(side, most, sources) {
  const whole = side.shares.reduce((total, [, share]) => total + share, 0);
  const bar = make("div", "rp-bar");
  bar.style.width = `${(100 * side.tokens) / most}%`;
  const key = make("div", "rp-key");
  for (const [source, share] of side.shares) {
    const [label, colour] = sources[source];
    const [part, entry] = [make("span", ""), make("span", "", `${label} ${count(share)}`)];
    part.style.cssText = `flex: ${share / whole}; background: ${colour}`;
    entry.style.setProperty("--source", colour);
    bar.append(part);
    key.append(entry);
  }
  const figures = make("span", "rp-faint", side.cost);
  return make("div", "rp-total", make("div", "rp-head", make("b", "", side.name), `about ${tokens(side.tokens)}`, figures), bar, key);
}

function cell(row, side, { sources, act }) {
  const absent = row.state === (side ? "removed" : "added");
  const node = make("div", absent ? "rp-cell rp-absent" : `rp-cell rp-${row.state}`);
  node.style.setProperty("--source", sources[row.source][1]);
  const head = make("div", "rp-head");
  if (absent) head.append(side ? `Removed ${row.by}` : "Not in the original");
  else {
    const change = side && row.state !== "same" && make("span", "rp-change", row.state === "added" ? "Added" : `Changed ${row.by}`);
    head.append(make("b", "", row.label), make("span", "rp-faint", tokens(row.tokens[side])), change || "");
  }
  if (side && row.position !== null) {
    const action = (label, name) => press(label, () => act([name, row.position]), `${label}: ${row.label}`);
    head.append(make("span", "rp-actions", row.undo && action("Put back", "undo"), !absent && action("Switch off", "off"), action("Open", "open")));
  }
  node.append(head);
  if (absent) return node;
  const stretches = row.texts[row.state === "same" ? 0 : side];
  const parts = stretches.map(([text, differs]) => (differs ? make(side ? "ins" : "del", "", text) : text));
  node.append(make("div", row.code ? "rp-text rp-code" : "rp-text", ...parts));
  return node;
}

const pair = (row, context) => make("div", "rp-pair", cell(row, 0, context), cell(row, 1, context));

// Appends items a batch at a time, so that a call of thousands of blocks draws at once.
function paged(parent, items, draw, from = 0) {
  parent.append(...items.slice(from, from + BATCH).map(draw));
  if (from + BATCH >= items.length) return;
  const more = press(`Show more (${count(items.length - from - BATCH)} left)`, () => {
    more.remove();
    paged(parent, items, draw, from + BATCH);
  });
  more.className = "rp-more";
  parent.append(more);
}

function fold(rows, context) {
  const [first] = rows;
  const schemas = rows.every((row) => row.schema);
  const what = `${count(rows.length)} ${schemas ? "tool schema" : "block"}${rows.length > 1 ? "s" : ""}`;
  const names = schemas && first.state !== "same" ? `: ${rows.slice(0, 20).map((row) => row.schema).join(", ")}` : "";
  const title = first.state === "same" ? `${what} unchanged` : `${what} removed ${first.by}`;
  const summary = make("summary", "", make("b", "", title), make("span", "rp-faint", ` · ${tokens(sum(rows, 0))}${names}`));
  const node = make("details", `rp-fold rp-fold-${first.state}`, summary);
  const draw = () => node.children.length > 1 || paged(node, rows, (row) => pair(row, context));
  node.ontoggle = draw;
  // Only what the user opened or worked in stays open when the rows change.
  node.onclick = () => setTimeout(() => rows.forEach((row) => context.opened[node.open ? "add" : "delete"](row.position)));
  if ((node.open = context.all || rows.some((row) => context.opened.has(row.position)))) draw();
  return node;
}

// Runs of unchanged or removed blocks fold. Schemas form two groups, however they are interleaved.
function grouped(rows) {
  const schemas = rows.filter((row) => row.schema);
  const ordered = [...schemas.filter((row) => row.state !== "same"), ...schemas.filter((row) => row.state === "same"), ...rows.filter((row) => !row.schema)];
  const groups = [];
  for (const row of ordered) {
    const [last] = groups.at(-1) ?? [];
    const alike = last && last.state === row.state && last.by === row.by && !last.schema === !row.schema;
    if (alike && ["same", "removed"].includes(row.state)) groups.at(-1).push(row);
    else groups.push([row]);
  }
  return groups;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const previous = parentElement.querySelector(".rp-inputs");
  const drawn = JSON.stringify(data);
  if (previous?.drawn === drawn) return;
  const opened = previous?.opened ?? new Set();
  const context = { sources: data.sources, opened, act: (action) => setTriggerValue("action", action) };
  const unchanged = data.rows.every((row) => row.state === "same");
  const list = make("div", "rp-list");
  paged(list, grouped(data.rows), (rows) => {
    if (rows[0].state !== "same" && rows.length < 4) return make("div", "", ...rows.map((row) => pair(row, context)));
    return fold(rows, { ...context, all: unchanged && !rows[0].schema });
  });
  const most = Math.max(1, ...data.sides.map((side) => side.tokens));
  const heads = make("div", "rp-pair rp-totals", ...data.sides.map((side) => totals(side, most, data.sources)));
  const root = Object.assign(make("div", "rp-inputs", heads, list), { opened, drawn });
  root.style.setProperty("--alert", data.alert);
  const scrolled = previous?.querySelector(".rp-list").scrollTop ?? 0;
  previous ? previous.replaceWith(root) : parentElement.append(root);
  list.scrollTop = scrolled;
}
