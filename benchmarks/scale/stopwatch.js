// Gives the seconds from the page's start, or from the last press of Enter, until its content stopped changing.
(() => {
  const QUIET_MS = 600;
  const APP = "[data-test-script-state]";
  let start = 0, changed = null, ran = null;
  addEventListener("keydown", (event) => {
    if (event.key === "Enter") [start, changed, ran] = [performance.now(), null, null];
  }, true);

  const idle = () => document.querySelector(APP)?.dataset.testScriptState === "notRunning";
  new MutationObserver((records) => {
    // Later runs of the script only look for new data, and draw nothing. A very quick run may never be seen running.
    if (records.some((record) => record.oldValue === "running") && idle()) ran ??= performance.now();
    const inMain = ({ type, target }) => type !== "attributes" && target.parentElement?.closest("[data-testid=stMain]");
    if (records.some(inMain)) {
      changed = performance.now();
      // The change is on screen once the next frame has been painted.
      requestAnimationFrame(() => setTimeout(() => (changed = performance.now())));
    }
  }).observe(document, {
    subtree: true, childList: true, characterData: true, attributeFilter: ["data-test-script-state"], attributeOldValue: true,
  });

  window.secondsToSettle = () => {
    const end = Math.max(changed, ran);
    const drawn = changed && idle() && !document.querySelector("[data-testid=stSkeleton]");
    return drawn && performance.now() - end > QUIET_MS && (end - start) / 1000;
  };

  window.secondsUntil = (shown, gone) => {
    const text = document.querySelector("[data-testid=stMain]")?.textContent ?? "";
    // A text may be missing only because the page is half drawn.
    const isGone = !gone || (idle() && !text.includes(gone));
    return text.includes(shown) && isGone && (performance.now() - start) / 1000;
  };
})();
