// Asks for its fragment to be run again, whenever that is due and the page is at rest.

const POLL_MS = 250;
// The server takes a moment to say that it has begun on a click.
const REST_MS = 750;
const BUSY = "[data-testid=stApp]:not([data-test-script-state=notRunning]), [data-testid=stDialog]";
const ACTS = ["pointerdown", "click", "keydown", "popstate"];

// Streamlit sends a trigger on a timer. What the user did meanwhile would go with it, and redraw only the fragment.
function sendAtOnce(trigger) {
  const { setTimeout } = window;
  window.setTimeout = (send) => queueMicrotask(send);
  try {
    trigger();
  } finally {
    window.setTimeout = setTimeout;
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  parentElement.stopTicking?.();
  let due = performance.now() + 1000 * data.seconds;
  const postpone = (ms) => (due = Math.max(due, performance.now() + ms));
  const listening = new AbortController();
  for (const type of ACTS) addEventListener(type, () => postpone(REST_MS), { capture: true, signal: listening.signal });
  const timer = setInterval(() => {
    if (document.querySelector(BUSY)) postpone(1.5 * POLL_MS);
    if (performance.now() < due) return;
    postpone(1000 * data.seconds);
    sendAtOnce(() => setTriggerValue("tick", true));
  }, POLL_MS);
  parentElement.stopTicking = () => {
    clearInterval(timer);
    listening.abort();
  };
  return parentElement.stopTicking;
}
