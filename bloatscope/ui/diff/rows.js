// Draws the rows of rows.py. Trace text is only ever appended as text nodes.

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function text(stretches, className) {
  const parts = stretches.map(([words, differs]) => (differs ? make("mark", {}, words) : words));
  return make("div", { className: `df-text ${className}` }, ...parts);
}

function openInPlace(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState({}, "", event.currentTarget.href);
  dispatchEvent(new PopStateEvent("popstate"));
}

function cell(side) {
  if (!side) return make("td", { className: "df-absent" });
  const failed = side.failed && make("span", { className: "df-failed" }, "✕ Failed");
  const link = side.url && make("a", { href: side.url, onclick: openInPlace }, `Open call ${side.call}`);
  const head = make("div", { className: "df-head" }, make("b", {}, side.label), failed, make("small", {}, side.note), link);
  const result = side.result?.length && [make("small", {}, "Result"), text(side.result, "df-code")];
  return make("td", {}, head, text(side.text, side.code ? "df-code" : ""), ...(result || []));
}

function row(shown, toggle) {
  const label = [shown.step && make("b", {}, `${shown.step} `), shown.relation];
  const button = shown.step && make("button", { type: "button", name: shown.step, ariaExpanded: shown.open }, ...label);
  const kinds = [shown.minor ? "df-minor" : "df-major", shown.step && !shown.open ? "df-closed" : "df-open"];
  const node = make("tr", { className: kinds.join(" ") }, make("th", { scope: "row" }, ...(button ? [button] : label)), ...shown.cells.map(cell));
  // Only its heading closes an open step, so that its text can be selected.
  if (button) (shown.open ? node.firstChild : node).onclick = () => toggle(shown);
  return node;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const before = parentElement.querySelector(".df-rows");
  const drawn = JSON.stringify(data);
  if (before?.drawn === drawn) return;
  const find = (step) => parentElement.querySelector(`button[name="${step}"]`);
  const top = (step) => find(step)?.getBoundingClientRect().top;
  const toggle = ({ step, open }) => {
    list.clicked = { step, top: top(step) };
    setTriggerValue("step", { number: open ? null : step });
  };
  const headings = [data.name === "Steps" ? "Step" : "Change", "A", "B"].map((title) => make("th", { scope: "col" }, title));
  const body = make("tbody", {}, ...data.rows.map((shown) => row(shown, toggle)));
  const table = make("table", { ariaLabel: data.name }, make("thead", {}, make("tr", {}, ...headings)), body);
  const list = make("div", { className: "df-rows", drawn, tabIndex: 0, role: "region", ariaLabel: `${data.name} of both runs` }, table);
  list.dataset.keepsScroll = `diff-${data.name}`;
  const focused = before?.contains(document.activeElement) && document.activeElement.name;
  before ? before.replaceWith(list) : parentElement.append(list);
  if (focused) find(focused)?.focus({ preventScroll: true });
  // A step that was clicked stays where it was. One that the address names comes near the top.
  const { step, top: wanted } = before?.clicked ?? { step: data.focus, top: list.getBoundingClientRect().top + 100 };
  if (find(step)) list.scrollTop += top(step) - wanted;
}
