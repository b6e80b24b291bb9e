// Reads a page for the walk over its controls: what it shows, and what can be clicked.
({
  // Menus and folds are ways to a control, and ticks choose runs for an action. Neither is part of the view.
  describe() {
    const aside = "details > :not(summary), style, script, .rt-tick, [data-testid=stElementToolbar], [data-testid=stIconMaterial], svg, canvas";
    const lines = [];
    (function read(node) {
      if (node.nodeType === Node.TEXT_NODE) return node.data.trim() && lines.push(node.data.trim());
      if (node.nodeType !== Node.ELEMENT_NODE || node.matches(aside) || getComputedStyle(node).display === "none") return;
      if (node.matches("input, textarea, select")) lines.push(`value: ${/checkbox|radio/.test(node.type) ? node.checked : node.value}`);
      for (const state of ["selected", "checked", "pressed", "current", "sort"]) {
        if (!["false", null].includes(node.getAttribute(`aria-${state}`))) lines.push(`${state}:`);
      }
      node.childNodes.forEach(read);
    })(document.querySelector("[data-testid=stMain]"));
    return lines;
  },

  // Controls that repeat, such as the rows of a list, are of one kind. Each is numbered, so that it can be found again.
  list(scope) {
    const roles = ["button", "tab", "radio", "checkbox", "switch", "combobox", "spinbutton"].map((role) => `[role=${role}]`);
    const controls = `button, a[href], input, textarea, select, summary, ${roles}, .role-mark [role=graphics-symbol]`;
    const chosen = "[aria-selected=true], [aria-current], [role=radio][aria-checked=true], [type=radio]:checked";
    const unusable = `:disabled, [aria-disabled=true], [type=file], [data-testid=stDateInput] :not(button), button[tabindex="-1"]:not([role])`;
    const noView = ["Form", "DownloadButton", "ElementToolbar", "TooltipIcon", "DataFrame", "Code"].map((name) => `[data-testid=st${name}] *`);
    for (const one of document.querySelectorAll("[data-walked]")) delete one.dataset.walked;
    const found = [...(document.querySelector(scope)?.querySelectorAll(controls) ?? [])];
    return found.filter((one) => one.checkVisibility() && !one.matches(`${chosen}, ${unusable}, ${noView}, .rt-tick *`)).map((control, number) => {
      const isCalendar = control.closest("[data-testid=stDateInput]");
      const role = isCalendar ? "calendar" : control.role || (control.localName === "input" ? control.type : control.localName);
      const label = (control.ariaLabel || control.labels?.[0]?.innerText || (control.querySelector("p") ?? control).textContent).trim();
      const group = control.closest("[role=radiogroup], [role=group], [role=toolbar]");
      let kind = control.closest("[data-testid=stElementContainer]")?.className.match(/st-key-(?!url)(\w+)-/)?.[1] ?? label;
      if (control.closest("th")) kind = "heading";
      else if (control.closest("[data-testid^=stBidiComponent]")) kind = `${control.classList[0] ?? ""} in ${control.parentElement.closest("[class]").className}`;
      else if (control.closest("[data-testid=stPagination]")) kind = "page";
      else if (["a", "checkbox", "graphics-symbol"].includes(role)) kind = "";
      else if (group && role !== "combobox") kind = group.ariaLabel ?? label;
      (/checkbox|radio/.test(control.type) ? (control.closest("label") ?? control) : control).dataset.walked = number;
      const isMenu = control.matches("[data-testid=stPopoverButton]");
      return { number, role, label, isMenu, kind: `${role} ${kind.replace(/[\d,.]+|:.*/g, "")}` };
    });
  },
})
