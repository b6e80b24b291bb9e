// Keeps the browser's history as its user expects: one step for each thing done, and each step scrolled as it was left.
// Streamlit scrolls an element and not the window, so the browser cannot restore that itself.

const MAIN = "[data-testid=stMain]";
const DRAWING = "[data-testid=stApp]:not([data-test-script-state=notRunning]), [data-testid=stSkeleton]";
// Charts take their height a while after the script has ended.
const SETTLE_MS = 1500;

const listScrollers = () => [...document.querySelectorAll(`${MAIN}, [data-keeps-scroll]`)];
const nameOf = (scroller) => scroller.dataset.keepsScroll ?? "page";

function install() {
  const push = history.pushState.bind(history);
  const replace = history.replaceState.bind(history);
  let acted = false;
  let restoring = null;

  function remember() {
    if (restoring) return;
    const scroll = Object.fromEntries(listScrollers().map((one) => [nameOf(one), Math.round(one.scrollTop)]));
    // Browsers limit how often the history may be written.
    if (JSON.stringify(scroll) !== JSON.stringify(history.state?.scroll)) replace({ scroll }, "");
  }

  function restore() {
    const scroll = (restoring = history.state?.scroll ?? null);
    let until = performance.now() + SETTLE_MS;
    (function hold() {
      if (!scroll || restoring !== scroll) return;
      for (const one of listScrollers()) if (nameOf(one) in scroll) one.scrollTo({ top: scroll[nameOf(one)], behavior: "instant" });
      if (document.querySelector(DRAWING)) until = performance.now() + SETTLE_MS;
      if (performance.now() < until) requestAnimationFrame(hold);
      else restoring = null;
    })();
  }

  function act() {
    acted = true;
    restoring = null;
    remember();
  }

  // A default that a page fills in, and the first half of `st.switch_page`, are no steps of their own.
  history.pushState = (state, _, url) => {
    if (acted) push(state, "", url);
    else replace(history.state, "", url);
    acted = false;
  };
  history.replaceState = (state, _, url) => replace({ ...history.state, ...state }, "", url);

  for (const type of ["pointerdown", "click", "keydown", "input"]) addEventListener(type, act, true);
  for (const type of ["wheel", "touchmove"]) addEventListener(type, () => (restoring = null), { capture: true, passive: true });
  addEventListener("scrollend", () => document.querySelector(DRAWING) || remember(), true);
  addEventListener("popstate", () => {
    acted = false;
    restore();
  });
  restore();
}

export default function () {
  if (!Object.hasOwn(history, "pushState")) install();
}
