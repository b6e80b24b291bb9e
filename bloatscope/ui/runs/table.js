// Draws the rows from table.py. Trace text is only ever appended as text nodes.

const OUTCOMES = { success: "✓ Succeeded", failure: "✕ Failed" };

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function sparkline(sizes) {
  const peak = Math.max(1, ...sizes);
  const bars = sizes.map((size) => element("i", { style: `height: ${Math.max(5, (100 * size) / peak)}%` }));
  return element("span", { className: "rt-spark", role: "img", ariaLabel: `From ${sizes[0]} to ${sizes.at(-1)} tokens` }, ...bars);
}

function badges(row) {
  const shown = row.badges.map(([title, harm]) => element("span", { className: `rt-badge rt-harm-${harm}` }, title));
  const more = row.more.length && element("span", { className: "rt-more", title: row.more.join("\n") }, `+${row.more.length}`);
  return element("span", {}, ...shown, more);
}

function name(row) {
  const link = element("a", { href: row.url }, row.name);
  return element("span", { title: row.origin }, link, row.opening && element("span", { className: "rt-faint" }, ` ${row.opening}`));
}

function excerpt([place, before, match, after], colSpan) {
  const label = element("b", {}, `${place}: `);
  return element("tr", { className: "rt-excerpt" }, element("td", {}), element("td", { colSpan, className: "rt-faint" }, label, before, element("mark", {}, match), after));
}

// Sort key, heading, class, and how a cell is drawn.
const COLUMNS = [
  ["name", "Run", "rt-name", name],
  ["outcome", "Outcome", "", (row) => row.outcome && element("span", { className: `rt-${row.outcome}` }, OUTCOMES[row.outcome])],
  ["findings", "Findings", "", badges],
  ["calls", "Calls", "rt-number", (row) => row.calls],
  ["peak", "Peak tokens", "rt-number", (row) => row.peak],
  [null, "Growth", "", (row) => sparkline(row.growth)],
  ["waste", "Waste", "rt-number", (row) => element("span", { title: row.wasted }, row.waste)],
  ["cost", "Cost", "rt-number", (row) => row.cost],
  ["model", "Model", "rt-model", (row) => row.model && element("span", { title: row.model }, row.model)],
  ["service", "Service", "rt-model", (row) => row.service && element("span", { title: row.service }, row.service)],
  ["started", "Started (UTC)", "", (row) => row.started],
];

export default function ({ data, parentElement, setTriggerValue }) {
  const before = parentElement.querySelector(":scope > .rt-runs");
  // A tick made while the server was answering the last one must not be undone.
  const known = before?.version === data.version ? before.boxes : [];
  const isTicked = (id) => known.find((box) => box.name === id)?.checked ?? data.ticked.includes(id);
  const onchange = () => setTriggerValue("tick", { ids: boxes.filter((box) => box.checked).map((box) => box.name) });
  const boxes = data.rows.map((row) =>
    element("input", { type: "checkbox", name: row.id, ariaLabel: `Tick ${row.name}`, checked: isTicked(row.id), onchange }),
  );
  const all = element("input", { type: "checkbox", name: "all", ariaLabel: "Tick this page", checked: boxes.every((box) => box.checked) });
  all.onchange = () => {
    for (const box of boxes) box.checked = all.checked;
    onchange();
  };
  const tickCell = (tag, box) =>
    element(tag, { className: "rt-tick", onclick: (event) => event.stopPropagation() }, element("label", {}, box));
  const columns = COLUMNS.filter(([key, , , draw]) => key === data.order || data.rows.some(draw));
  const headings = columns.map(([key, title, className]) => {
    const sorted = key === data.order && (data.descending ? "descending" : "ascending");
    const label = title + { descending: " ↓", ascending: " ↑", false: "" }[sorted];
    const onclick = () => setTriggerValue("sort", key);
    const content = key ? element("button", { type: "button", name: key, onclick }, label) : label;
    return element("th", { className, scope: "col", ariaSort: sorted || null }, content);
  });
  const rows = data.rows.map((row, place) => {
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      // Streamlit follows the history without a reload. Its switch_page would add a stray step for the Back button.
      history.pushState({}, "", row.url);
      dispatchEvent(new PopStateEvent("popstate"));
    };
    const cells = columns.map(([, , className, draw]) => element("td", { className }, draw(row) || "–"));
    const figures = element("tr", {}, tickCell("td", boxes[place]), ...cells);
    return element("tbody", { onclick }, figures, row.excerpt && excerpt(row.excerpt, cells.length));
  });
  const table = element("table", { ariaLabel: "Runs" }, element("thead", {}, element("tr", {}, tickCell("th", all), ...headings)), ...rows);
  const focused = before?.contains(document.activeElement) && document.activeElement.name;
  before?.remove();
  parentElement.append(element("div", { className: "rt-runs", version: data.version, boxes }, table));
  if (focused) table.querySelector(`[name="${CSS.escape(focused)}"]`)?.focus();
}
