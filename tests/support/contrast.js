// Lists the text on a page whose contrast, as WCAG 2 defines it, is below `least`.
(least) => {
  function parse(colour) {
    const [red, green, blue, alpha = 1] = colour.match(/[\d.]+(e-\d+)?/g).map(Number);
    return [...[red, green, blue].map((part) => (colour.startsWith("color(") ? part : part / 255)), alpha];
  }
  const over = (top, under, alpha = top[3]) => under.map((part, i) => top[i] * alpha + part * (1 - alpha));

  // Paints an element's ancestors from the outside in, with `ink` last, as the browser does.
  function paint([element, ...inner], under, ink) {
    if (!element) return ink ? over(ink, under) : under;
    const style = getComputedStyle(element);
    return over(paint(inner, over(parse(style.backgroundColor), under), ink), under, Number(style.opacity));
  }

  function luminance(colour) {
    const [red, green, blue] = colour.map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  const faint = new Map();
  let measured = 0;
  function measure(element, text, ink) {
    const line = [];
    for (let one = element; one; one = one.parentElement) line.unshift(one);
    const [darker, lighter] = [null, parse(ink)].map((one) => luminance(paint(line, [1, 1, 1], one))).sort((a, b) => a - b);
    const ratio = (lighter + 0.05) / (darker + 0.05);
    const place = element.closest("[data-testid]:not([data-testid=stMarkdownContainer])")?.dataset.testid;
    measured += 1;
    if (ratio < least) faint.set(`${ratio.toFixed(2)} ${ink} in ${place} ${element.getAttribute("class") ?? ""}`, text.trim().slice(0, 30));
  }

  // The rule leaves out what is disabled, and neither an icon nor a lone symbol is text.
  const exempt = ":disabled, [disabled], [aria-disabled=true], [data-disabled], [data-testid=stIconMaterial], [role=img][translate=no]";
  for (const element of document.body.querySelectorAll("*")) {
    if (!element.checkVisibility({ opacityProperty: true, visibilityProperty: true }) || element.closest(exempt)) continue;
    const style = getComputedStyle(element);
    const text = [...element.childNodes].map((node) => (node.nodeType === Node.TEXT_NODE ? node.data : "")).join("");
    if (/[\p{L}\p{N}]/u.test(text)) measure(element, text, element instanceof SVGElement ? style.fill : style.color);
    if (element.placeholder) measure(element, element.placeholder, getComputedStyle(element, "::placeholder").color);
  }
  return { measured, faint: [...faint].map(([where, text]) => `${where}: ${text}`) };
}
