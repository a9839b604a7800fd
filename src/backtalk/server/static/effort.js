// Measuring the effort of an answer: seconds without pauses, keystrokes and clicks.

// Time with no input for longer than this counts as a break.
const IDLE_MS = 60_000;
const MODIFIERS = new Set(["Shift", "Control", "Alt", "AltGraph", "Meta"]);

let tally = null;
let last = null;

function tick() {
  const now = performance.now();
  if (tally && last !== null) tally.seconds += Math.min(now - last, IDLE_MS) / 1000;
  last = document.hidden ? null : now;
}

/** Continue counting from the effort `earlier`. With no argument, pause. */
export function measure(earlier) {
  tally = earlier ? { seconds: earlier.seconds ?? 0, keystrokes: earlier.keystrokes ?? 0, clicks: earlier.clicks ?? 0 } : null;
  last = performance.now();
}

export function effort() {
  tick();
  return tally && { ...tally, seconds: Math.round(tally.seconds * 100) / 100 };
}

addEventListener("keydown", (event) => tally && !MODIFIERS.has(event.key) && tally.keystrokes++, true);
// Listen on the document, so that a click which the window filters out is not counted.
document.addEventListener("mousedown", () => tally && tally.clicks++, true);
for (const name of ["keydown", "pointerdown", "pointermove", "scroll", "visibilitychange"]) addEventListener(name, tick, true);
