// Draws the chart of calls and the controls that pick one (see call_bar.py).

const HEADROOM = 1.14;
const LABELS = 10;
const MARKS = { risk: "▼", incident: "✚" };
const PATIENCE_MS = 1500;
const OWN_ARROWS = "input, textarea, select, [role=tab], [role=radio], [role=dialog], [data-testid=stButtonGroup]";

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const total = (bar) => bar.parts.reduce((sum, part) => sum + part, 0);
const percent = (share) => `${(100 * share).toFixed(2)}%`;

function grid(top, money) {
  const power = 10 ** Math.floor(Math.log10(top / 5));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= top / 5);
  const style = { notation: "compact", maximumSignificantDigits: 3, ...(money && { style: "currency", currency: "USD" }) };
  const format = new Intl.NumberFormat("en-US", style);
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, place) =>
    element("div", { className: "cb-rule", style: `bottom: ${percent((place * step) / top)}` },
      element("span", {}, format.format(place * step).replace("K", "k"))));
}

function column(bar, place, data, top, pick) {
  let below = 0;
  const stops = bar.parts.map((part, index) => `${data.colours[index]} 0 ${percent((below += part) / (total(bar) || 1))}`);
  const stack = element("i", { style: `height: ${percent(total(bar) / top)}; background: linear-gradient(0deg, ${stops})` });
  const node = element("div", { className: "cb-column", onclick: () => pick(bar.call) }, bar.harm && element("b", {}, MARKS[bar.harm]), stack);
  Object.assign(node.dataset, { call: bar.call, tip: bar.tip });
  node.classList.toggle("cb-current", bar.call === data.call);
  node.classList.toggle("cb-labelled", place % Math.ceil(data.bars.length / LABELS) === 0);
  node.classList.toggle("cb-right", 2 * place >= data.bars.length);
  return node;
}

function plot(data, pick) {
  const top = HEADROOM * Math.max(...data.bars.map(total), ...data.lines.map(([tokens]) => tokens)) || 1;
  const lines = data.lines.map(([tokens, label]) => element("div", { className: "cb-limit", style: `bottom: ${percent(tokens / top)}` }, element("span", {}, label)));
  return element("div", { className: "cb-plot", role: "img", ariaLabel: data.title },
    ...grid(top, data.chart === "Cost"), ...data.bars.map((bar, place) => column(bar, place, data, top, pick)), ...lines);
}

function bill(data) {
  const [, most] = data.billed.at(-1);
  const points = data.billed.map(([, tokens], place) => [(place + 1) / data.billed.length, tokens / (most || 1)]);
  const area = (corners, className) => {
    const outline = [[0, 0], ...corners, [corners.at(-1)[0], 0]].map(([x, y]) => `${percent(x)} ${percent(1 - y)}`);
    return element("i", { className, style: `clip-path: polygon(${outline})` });
  };
  const soFar = points.slice(0, data.billed.findIndex(([call]) => call === data.call) + 1);
  return element("div", { className: "cb-bill" },
    element("div", { className: "cb-caption" }, `Billed so far: ${data.billedSoFar}`),
    element("div", { className: "cb-areas", role: "img", ariaLabel: `${data.billedSoFar} input tokens billed up to this call` },
      area(points, ""), area(soFar, "cb-so-far")));
}

function caption(data, choose) {
  const charts = data.charts.map((name) =>
    element("button", { type: "button", name, ariaPressed: name === data.chart, onclick: () => choose(name) }, name));
  const legend = data.legend.map(([name, colour]) => element("span", {}, element("b", { style: `color: ${colour}` }, "■ "), name));
  const marks = Object.entries(MARKS).filter(([harm]) => data.bars.some((bar) => bar.harm === harm));
  const words = [!legend.length && data.title, data.note, marks.map(([harm, mark]) => `${mark} ${harm}`).join(", ")];
  return element("div", { className: "cb-caption" }, ...charts, ...legend, element("span", {}, words.filter(Boolean).join(" · ")));
}

// The controls outlast each redraw, so that the focus and what is being typed stay.
function controls() {
  const step = (name, arrow) => element("button", { type: "button", name }, name, element("kbd", { ariaHidden: true }, arrow));
  const parts = {
    chart: element("div", { className: "cb-charts" }),
    box: element("input", { type: "number", name: "call", min: 1, ariaLabel: "Call" }),
    of: element("b", {}),
    previous: step("Previous", "←"),
    next: step("Next", "→"),
    size: element("span", { ariaLive: "polite" }),
  };
  const row = element("div", { className: "cb-row" }, element("b", {}, "Call"), parts.box, parts.of, parts.previous, parts.next, parts.size);
  return element("div", { className: "cb-root", parts }, parts.chart, row);
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(":scope > .cb-root") ?? parentElement.appendChild(controls());
  const { chart, box, of, previous, next, size } = root.parts;
  const pick = (call) => {
    root.asked = { call, at: performance.now() };
    setTriggerValue("call", call);
  };
  // Keys that are pressed faster than the page is drawn count on from the last one.
  const step = (by) => {
    const from = performance.now() - root.asked?.at < PATIENCE_MS ? root.asked.call : data.call;
    const call = data.near.includes(from) && data.near[data.near.indexOf(from) + by];
    if (call) pick(call);
  };
  if (root.asked?.call === data.call) root.asked = null;

  const focused = chart.contains(document.activeElement) && document.activeElement.name;
  const choose = (name) => setTriggerValue("chart", name);
  chart.replaceChildren(element("div", {}, caption(data, choose), plot(data, pick)), bill(data));
  if (focused) chart.querySelector(`[name=${focused}]`)?.focus();

  if (root.shown !== data.call || document.activeElement !== box) box.value = data.call;
  root.shown = data.call;
  box.max = data.total;
  box.onchange = () => {
    box.value = box.value ? Math.min(Math.max(Math.round(box.value), 1), data.total) : data.call;
    pick(box.valueAsNumber);
  };
  of.textContent = `of ${data.total.toLocaleString("en-US")}`;
  size.textContent = data.size;
  Object.assign(previous, { ariaDisabled: data.call === data.near[0], onclick: () => step(-1) });
  Object.assign(next, { ariaDisabled: data.call === data.near.at(-1), onclick: () => step(1) });
  root.style.setProperty("--alert", data.alert);

  root.keys?.abort();
  root.keys = new AbortController();
  addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const plain = !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey);
    if (by && plain && !event.target.closest(OWN_ARROWS)) step(by);
  }, { signal: root.keys.signal });
  return () => root.keys.abort();
}
