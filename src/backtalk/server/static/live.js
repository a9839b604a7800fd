// Keeping a page up to date: fetching it again, and replacing the elements with `data-live` that have changed.
//
// Those with `data-live="manual"` are updated only after an action. With `data-busy` anywhere, updates are more frequent.

import { byId, h } from "./dom.js";

const [BUSY_MS, IDLE_MS, MESSAGE_MS, TIMEOUT_MS] = [1500, 5000, 30_000, 60_000];
const CONTROLS = "a, button, summary, input, select";
/** What the server last sent for each element, by its id. */
const received = new Map([...document.querySelectorAll("[data-live]")].map((each) => [each.id, each.innerHTML]));
let latestRequest = 0;
let timer;

/** Whether the user is typing in the element, waits for one of its buttons, or may be reading its message. */
function isInUse(element) {
  const message = element.querySelector("#message");
  const typing = element.contains(document.activeElement) && document.activeElement.matches("input, select, textarea");
  return typing || element.querySelector("[aria-busy]") || (message && Date.now() - message.dataset.since < MESSAGE_MS);
}

const purposeOf = (control) => control && [control.tagName, control.dataset.post, control.dataset.body, control.href].join();

function replace(element, fresh) {
  const opened = [...element.querySelectorAll("details")].map((each) => each.open);
  const focused = [...element.querySelectorAll(CONTROLS)].indexOf(document.activeElement);
  const purpose = purposeOf(document.activeElement);
  received.set(element.id, fresh.innerHTML);
  element.replaceChildren(...fresh.childNodes);
  element.querySelectorAll("details").forEach((each, at) => (each.open = opened[at] ?? false));
  if (focused < 0) return;
  // The focus must not move to a button that does something else.
  const control = element.querySelectorAll(CONTROLS)[focused];
  (purposeOf(control) === purpose ? control : Object.assign(element, { tabIndex: -1 })).focus({ preventScroll: true });
}

function showProblem(...content) {
  byId("offline").hidden = !content.length;
  if (byId("offline").textContent !== h("p", {}, content.map((each) => each.textContent ?? each)).textContent) byId("offline").replaceChildren(...content);
}

/** `pressed` is the button whose action has just succeeded, if there is one. */
export async function refresh(pressed) {
  const request = ++latestRequest;
  clearTimeout(timer);
  try {
    const response = await fetch(location.href, { headers: { Accept: "text/html", "X-Refresh": "true" }, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.redirected) return showProblem("You are signed out, so this page no longer updates. ", h("a", { href: response.url }, "Sign in"));
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (request !== latestRequest) return;
    for (const element of document.querySelectorAll(pressed ? "[data-live]" : '[data-live=""]')) {
      const fresh = page.getElementById(element.id);
      // A record that no longer matches the search stays in its place, so that the list does not jump.
      if (!fresh && pressed && element.contains(pressed)) pressed.closest(".actions").replaceChildren(h("span", { class: "badge" }, "done"));
      if (fresh && fresh.innerHTML !== received.get(element.id) && (pressed || !isInUse(element))) replace(element, fresh);
    }
    showProblem();
  } catch {
    showProblem("The server does not answer, so this page may be out of date. It keeps trying.");
  } finally {
    if (request === latestRequest) keepLive();
  }
}

export function keepLive() {
  clearTimeout(timer);
  if (!document.querySelector('[data-live=""]')) return;
  timer = setTimeout(() => (document.hidden ? keepLive() : refresh()), document.querySelector("[data-busy]") ? BUSY_MS : IDLE_MS);
}
