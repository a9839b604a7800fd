// If the first click of a double click changes the screen, the second would hit something that nobody has read yet.

// Not every browser counts taps as it counts clicks.
const DOUBLE_TAP_MS = 400;
const DOUBLE_TAP_PIXELS = 30;

let firstPress = null;
let pointerType = "mouse";
let screenChanged = false;
let ignoring = false;

/** Call this when the screen changes. */
export function ignoreSecondClick() {
  screenChanged = true;
}

function isSecond(press) {
  if (press.detail > 1) return true;
  if (pointerType === "mouse" || !firstPress) return false;
  const distance = Math.hypot(press.clientX - firstPress.clientX, press.clientY - firstPress.clientY);
  return press.timeStamp - firstPress.timeStamp < DOUBLE_TAP_MS && distance < DOUBLE_TAP_PIXELS;
}

function filter(event) {
  if (event.type === "mousedown") {
    ignoring = screenChanged && isSecond(event);
    if (!ignoring) [firstPress, screenChanged] = [event, false];
  }
  // A click that a key or a screen reader makes has a `detail` of 0.
  if (!ignoring || !event.detail) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("pointerdown", (event) => (pointerType = event.pointerType), true);
for (const name of ["mousedown", "click"]) addEventListener(name, filter, true);
