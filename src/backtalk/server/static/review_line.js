// The parts of the review page that show one line.

import { changes } from "./changes.js";
import { captioned, h, text } from "./dom.js";

const MARKUP = /<\/?[A-Za-z][^<>]*>|\{\{?\s*\w+\s*\}\}?|%(?:\d+\$|\(\w+\))?[sd]/g;

export const reasonList = (reasons) => h("ul", { class: "reasons" }, reasons.map((reason) => h("li", { class: "badge" }, reason)));

/** Name the tags and placeholders that only one of the two texts has. */
export function markupProblem(source, correction) {
  const plain = (each) => each.replace(/[\s"']|\/(?=>)/g, "");
  const [lost, added] = [source.match(MARKUP) ?? [], []];
  for (const each of correction.match(MARKUP) ?? []) {
    const at = lost.findIndex((other) => plain(other) === plain(each));
    if (at < 0) added.push(each);
    else lost.splice(at, 1);
  }
  const problems = [lost.length && `lacks ${lost.join(" ")}`, added.length && `adds ${added.join(" ")}`].filter(Boolean);
  return problems.length ? `Compared with the source, this text ${problems.join(" and ")}.` : null;
}

export function suggestionButton(item, at, chosen, onclick) {
  const suggestion = item.suggestions[at];
  const isCorrection = suggestion.correction !== null;
  const details = [
    ["For the source", "source", suggestion.source !== item.source && suggestion.source],
    ["Translation", "target", !isCorrection && suggestion.translation],
    ["Other translation", "target", suggestion.other],
    ["Query", "target", suggestion.query],
    ["Query, translated", "source", suggestion.query_translation],
  ];
  return h(
    "button",
    { type: "button", class: "suggestion", "aria-pressed": at === chosen, onclick },
    h("span", { class: "soft" }, item.suggestions.length > 1 && [h("kbd", {}, String(at + 1)), " "], suggestion.reasons.join("; ")),
    isCorrection && text("target", changes(item.translation, suggestion.correction), "span"),
    details.map(([caption, side, content]) => content && captioned(caption, text(side, content, "span"))),
  );
}
