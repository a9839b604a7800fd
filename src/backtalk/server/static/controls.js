// Stars, thumbs, choices and the editor. Each returns its element, and may offer `focus` and `press(number)`.

import { h, language } from "./dom.js";

const GRADES = ["Very bad", "Bad", "Neither good nor bad", "Good", "Very good"];

/** Enter acts on the button in focus, so the focus must follow an answer that a digit key chose. */
function focusAnswer(button) {
  button.focus({ preventScroll: true });
}

/** Why a correction cannot be sent, or null. */
export function correctionProblem(translation, correction = translation) {
  const empty = correction !== translation && !/[^\s\p{C}]/u.test(correction);
  return empty ? "The correction is empty. Write the translation as it should be, or press “Start over”." : null;
}

export function stars(rating, changed) {
  const said = h("output");
  const buttons = GRADES.map((grade, at) => h("button", { type: "button", class: "answer", "aria-label": `${at + 1} of 5: ${grade}`, onclick: () => press(at + 1) }));

  function show(count) {
    buttons.forEach((button, at) => {
      button.textContent = at < count ? "★" : "☆";
      button.classList.toggle("lit", at < count);
      button.setAttribute("aria-pressed", at + 1 === count);
    });
    said.textContent = GRADES[count - 1] ?? "";
  }

  function press(count) {
    if (!GRADES[count - 1]) return;
    show(count);
    focusAnswer(buttons[count - 1]);
    changed(count);
  }

  show(rating ?? 0);
  return { element: h("div", { class: "stars", role: "group", "aria-label": "Rating" }, buttons, said), press };
}

export function thumbs(changed) {
  const choices = [["up", "Good translation"], ["down", "Bad translation"]];
  const { element } = options(choices.map(([value, name]) => ({ value, content: h("span", { class: value, role: "img", "aria-label": name }) })), null, changed);
  element.className = "thumbs";
  return element;
}

/** Each option has a `value` and `content`, and may have a `class`. */
export function options(list, chosen, changed) {
  const buttons = list.map((option, at) =>
    h("button", { type: "button", class: `answer ${option.class ?? ""}`, "aria-pressed": option.value === chosen, onclick: () => press(at + 1) }, option.content),
  );

  function press(number) {
    if (!list[number - 1]) return;
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", at + 1 === number));
    focusAnswer(buttons[number - 1]);
    changed(list[number - 1].value);
  }

  return { element: h("div", { class: "options" }, buttons), press };
}

export function editor(translation, correction, changed) {
  const area = h("textarea", { class: "text", "aria-label": "The corrected translation", ...language("target") });
  // A text area turns CRLF into LF, which must not count as an edit.
  const report = () => changed(area.value === translation.replace(/\r\n?/g, "\n") ? translation : area.value);
  area.value = correction;
  area.addEventListener("input", report);

  function reset() {
    area.value = translation;
    report();
    area.focus();
  }

  const undo = h("button", { type: "button", onclick: reset }, "Start over");
  return { element: h("div", { class: "stack" }, area, h("div", { class: "actions start" }, undo)), focus: () => area.focus({ preventScroll: true }) };
}
