// What each mode of a campaign asks, and its control.
// `build` gets the task, the answer so far, and a function to call with the new answer. In `choice` it
// also gets `alternative`, with `get` and `set` for the work in the control that is not chosen.

import { editor, options, stars } from "./controls.js";
import { captioned, h, text } from "./dom.js";
import { marker } from "./marker.js";

const key = (name) => h("kbd", {}, name);
const within = (control, ...before) => ({ ...control, element: h("div", { class: "stack" }, before, control.element) });
const translation = (task) => captioned("Translation", text("target", task.translation));
const labelled = (caption, control) => ({ ...control, element: captioned(caption, control.element) });

const marking = {
  question: "Which words are wrong?",
  help: "Click each wrong word, or drag across several. If something was left out, mark the place. If all is well, mark nothing and go on.",
  blank: (task) => ({ errors: task.proposed }),
  build: (task, said, changed) => labelled("Translation", marker(task.translation, said.errors, (errors) => changed({ errors }))),
};

const correction = {
  question: "Correct the translation",
  help: "Change as little as it takes to make the translation right. If all is well, leave it and go on.",
  blank: (task) => ({ correction: task.translation }),
  build: (task, said, changed) => labelled("Translation", editor(task.translation, said.correction, (text) => changed({ correction: text }))),
};

/** Whether the marks or the correction are unchanged since the task began. */
export const isUnedited = (task, said) => said.correction === task.translation || JSON.stringify(said.errors) === JSON.stringify(task.proposed);

function eitherWay(task, said, changed, alternative) {
  const ways = { errors: marking, correction };
  const wayOf = (answer) => Object.keys(ways).find((way) => way in answer);
  const drafts = { errors: marking.blank(task), correction: correction.blank(task) };
  for (const earlier of [alternative.get() ?? {}, said]) if (wayOf(earlier)) drafts[wayOf(earlier)] = earlier;
  const place = h("div", {}, translation(task));
  let control = null;

  function take(way) {
    control = ways[way].build(task, drafts[way], (now) => changed((drafts[way] = now)));
    place.replaceChildren(control.element);
  }

  const first = wayOf(said);
  if (first) take(first);
  const list = [
    { value: "errors", content: h("span", {}, "Mark the errors ", key("1")) },
    { value: "correction", content: h("span", {}, "Correct it ", key("2")) },
  ];
  const choice = options(list, first, (way) => {
    const other = drafts[way === "errors" ? "correction" : "errors"];
    alternative.set(isUnedited(task, other) ? null : other);
    take(way);
    changed(drafts[way]);
    control.focus();
  });
  return { element: h("div", { class: "stack" }, choice.element, place), press: choice.press, focus: () => control?.focus() };
}

function sideBySide(task, said, changed) {
  const side = (value, name, number) => ({ value, content: [h("span", { class: "caption" }, `${name} `, key(number)), text("target", task[value], "span")] });
  const tie = { value: "tie", class: "tie", content: ["No preference ", key("3")] };
  return options([side("translation", "A", "1"), side("other", "B", "2"), tie], said.preferred, (preferred) => changed({ preferred }));
}

function yesOrNo(task, said, changed) {
  const [low, high] = task.scale;
  const given = captioned("A user's rating", h("p", { class: "text" }, h("strong", {}, `${task.rating}`), ` on a scale from ${low} to ${high}`));
  const list = [
    { value: true, content: h("span", {}, "Yes, I agree ", key("1")) },
    { value: false, content: h("span", {}, "No, I disagree ", key("2")) },
  ];
  return within(options(list, said.agrees, (agrees) => changed({ agrees })), translation(task), given);
}

const live = { help: "A translation model is learning from your answers, and chooses what to ask next. Each task says what to do." };

export const MODES = {
  online: live,
  regulated: live,
  stars: {
    question: "How good is the translation?",
    help: "Give one star if it is very bad, and five if it is very good. The keys 1 to 5 work too.",
    build: (task, said, changed) => within(stars(said.rating, (rating) => changed({ rating })), translation(task)),
  },
  ab: { question: "Which translation is better?", help: "Choose the better one, or say that you have no preference. Their order is random.", build: sideBySide },
  marking,
  correction,
  choice: { question: "Mark the errors, or correct them", help: `For each translation, choose the way that suits it. To mark: ${marking.help} To correct: ${correction.help}`, build: eitherWay },
  verify: { question: "Do you agree with this rating?", help: "A user rated this translation. Say whether you find the rating fair.", build: yesOrNo },
};
