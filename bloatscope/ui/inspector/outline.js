// Draws the outline or the matches (see outline.py). Trace text is only ever appended as text nodes.

const SIGNS = { error: "✕", incident: "✚", thread: "↳" };
const MOVES = { ArrowUp: -1, ArrowDown: 1 };

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function link(line, run, className, ...children) {
  const node = element("a", className, ...children);
  const query = { run, call: line.call, ...(line.at !== null && { at: line.at }) };
  return Object.assign(node, { href: `?${new URLSearchParams(query)}`, tabIndex: -1, line });
}

function step(line, above, run) {
  const numbered = line.kind !== "pause" && (line.call !== above?.call || ["pause", "thread"].includes(above.kind));
  const words = element("span", "ol-words",
    element("b", "", SIGNS[line.kind] && `${SIGNS[line.kind]} `, line.label), " ", element("span", "", line.text));
  const node = link(line, run, `ol-line ol-${line.kind}${line.nested ? " ol-nested" : ""}`,
    element("span", "ol-call", numbered && `${line.call}`), " ", words, " ", element("span", "ol-size", line.size));
  return Object.assign(node, { title: `Call ${line.call}: ${line.label} ${line.text}` });
}

function match(hit, run) {
  const [before, words, after] = hit.excerpt;
  return link(hit, run, "ol-match",
    element("span", "ol-words", element("b", "", `Call ${hit.call}`), ` · ${hit.label}`), " ",
    element("span", "ol-excerpt", before, words && element("mark", "", words), after));
}

function draw(data) {
  const more = (lines) => lines.map((line) => link(line, data.run, "ol-more", line.label));
  const lines = data.lines.map((line, place) => (line.excerpt ? match(line, data.run) : step(line, data.lines[place - 1], data.run)));
  const heading = element("div", "ol-heading", ...data.heading.map((words) => element("span", "", words)));
  return Object.assign(element("nav", "ol-list", heading, ...more(data.earlier), ...lines, ...more(data.later)), { ariaLabel: data.name });
}

export default function ({ data, parentElement, setTriggerValue }) {
  const before = parentElement.querySelector(":scope > .ol-list");
  const content = JSON.stringify([data.run, data.heading, data.lines]);
  const [top, focused] = [before?.scrollTop ?? 0, before?.contains(document.activeElement)];
  const list = before?.content === content ? before : Object.assign(draw(data), { content });
  if (list !== before) before ? before.replaceWith(list) : parentElement.append(list);
  list.dataset.keepsScroll = data.name;
  list.scrollTop = top;

  const links = [...list.querySelectorAll("a")];
  const isCurrent = ({ line }) => (line.excerpt ? line.at === data.at : line.call === data.call && !["pause", "thread"].includes(line.kind));
  const own = links.filter(isCurrent);
  const current = own.find(({ line }) => line.at === data.at) ?? own[0];
  // The list is one stop for the Tab key, and the arrow keys move within it.
  for (const node of links) Object.assign(node, { ariaCurrent: isCurrent(node) || null, tabIndex: node === (current ?? links[0]) ? 0 : -1 });
  list.onkeydown = (event) => {
    const target = { Home: links[0], End: links.at(-1) }[event.key] ?? links[links.indexOf(event.target) + MOVES[event.key]];
    if (!target) return;
    event.preventDefault();
    target.focus();
  };
  list.onclick = (event) => {
    const line = event.target.closest("a")?.line;
    if (!line || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    setTriggerValue("go", [line.call, line.at]);
  };
  if (focused && list !== before) (current ?? links[0])?.focus({ preventScroll: true });
  requestAnimationFrame(() => {
    const offset = current ? current.offsetTop - list.scrollTop : 0;
    if (offset < 24 || offset > list.clientHeight - 40) list.scrollTop += offset - list.clientHeight / 3;
  });
}
