// Marking wrong words and missing ones. Browsers count UTF-16 units, and records count code points.

import { h, language } from "./dom.js";

function segment(text, lang) {
  const pieces = [];
  let start = 0;
  for (const { segment } of new Intl.Segmenter(/^[a-z]{2,3}$/.test(lang) ? lang : "en", { granularity: "word" }).segment(text)) {
    const end = start + [...segment].length;
    pieces.push({ text: segment, start, end });
    start = end;
  }
  return pieces;
}

const isOn = (box) => box.element.getAttribute("aria-checked") === "true";

/** Neighbouring wrong words make one span. A gap is an empty span. */
function spansOf(words, gaps) {
  const spans = [];
  words.forEach((word, at) => {
    if (!isOn(word)) return;
    if (at && isOn(words[at - 1]) && !isOn(gaps[at])) spans.at(-1).end = word.end;
    else spans.push({ start: word.start, end: word.end });
  });
  spans.push(...gaps.filter(isOn).map(({ start }) => ({ start, end: start })));
  return spans.sort((a, b) => a.start - b.start || a.end - b.end);
}

export function marker(translation, errors, changed) {
  const words = [];
  const gaps = [];
  const line = h("div", { class: "text words", role: "group", "aria-label": "The translation, word by word", ...language("target") });
  let cursor = 0;
  let painting = null;

  function set(box, on) {
    box.element.setAttribute("aria-checked", on);
    changed(spansOf(words, gaps));
  }

  function moveTo(at) {
    if (!words[at]) return;
    words[cursor].element.tabIndex = -1;
    cursor = at;
    words[at].element.tabIndex = 0;
    words[at].element.focus();
  }

  function addGap(start, label) {
    const on = errors.some((span) => span.start === start && span.end === start);
    const gap = { start, element: h("span", { class: "gap", role: "checkbox", "aria-checked": on, "aria-label": label }) };
    const before = Math.max(0, words.length - 1);
    gap.element.addEventListener("click", () => {
      moveTo(before);
      set(gap, !isOn(gap));
    });
    gaps.push(gap);
    line.append(gap.element);
  }

  function addWord(piece) {
    const at = words.length;
    const on = errors.some((span) => span.start < piece.end && span.end > piece.start);
    const word = { ...piece, element: h("span", { class: "word", role: "checkbox", "aria-checked": on, tabindex: at ? -1 : 0 }, piece.text) };
    // A tap arrives as mouse events too, and only if it did not scroll. A screen reader may send a click alone.
    word.element.addEventListener("mousedown", (event) => {
      if (event.button) return;
      painting = !isOn(word);
      moveTo(at);
      set(word, painting);
    });
    word.element.addEventListener("click", () => painting === null && set(word, !isOn(word)));
    word.element.addEventListener("mouseenter", (event) => {
      if (painting === null || !(event.buttons & 1)) return;
      for (const passed of words.slice(Math.min(cursor, at), Math.max(cursor, at) + 1)) set(passed, painting);
    });
    words.push(word);
    line.append(word.element);
  }

  addGap(0, "Something is missing at the start");
  for (const piece of segment(translation, line.lang)) {
    if (piece.text.trim()) {
      addWord(piece);
      addGap(piece.end, `Something is missing after ${piece.text}`);
    } else line.append(piece.text);
  }
  for (const name of ["click", "mouseleave"]) line.addEventListener(name, () => (painting = null));

  line.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !words.length) return;
    const forward = getComputedStyle(line).direction === "rtl" ? -1 : 1;
    const to = { ArrowRight: cursor + forward, ArrowLeft: cursor - forward, Home: 0, End: words.length - 1 }[event.key];
    if (to !== undefined) {
      if (event.shiftKey) for (const word of words.slice(Math.max(0, Math.min(cursor, to)), Math.max(cursor, to) + 1)) set(word, true);
      moveTo(to);
    } else if (event.key === " ") set(words[cursor], !isOn(words[cursor]));
    // Match the physical key too, for keyboards of other scripts.
    else if (event.key.toLowerCase() === "m" || event.code === "KeyM") {
      const gap = gaps[cursor + (event.shiftKey ? 0 : 1)];
      set(gap, !isOn(gap));
    } else return;
    event.preventDefault();
  });

  const reveal = h("button", { type: "button", "aria-pressed": false }, "Something is missing");
  reveal.addEventListener("click", () => reveal.setAttribute("aria-pressed", line.classList.toggle("gaps")));
  const key = (name) => h("kbd", {}, name);
  const keys = h("span", { class: "soft keys" }, key("←"), " ", key("→"), " move · ", key("Space"), " mark · ", key("M"), " missing after · ", key("Shift M"), " before");
  return {
    element: h("div", { class: "stack" }, line, h("div", { class: "actions start" }, reveal, keys)),
    focus: () => words[cursor]?.element.focus({ preventScroll: true }),
  };
}
