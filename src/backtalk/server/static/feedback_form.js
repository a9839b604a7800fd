// A translation, and three ways to say what is wrong with it: stars or a thumb, marks and a correction.

import { call, newId } from "./api.js";
import { correctionProblem, editor, stars, thumbs } from "./controls.js";
import { button, h, text } from "./dom.js";
import { ignoreSecondClick } from "./double_click.js";
import { effort, measure } from "./effort.js";
import { marker } from "./marker.js";

const list = new Intl.ListFormat("en-GB");
const words = (sentence) => sentence.normalize().trim().replace(/[ \t\r]+/g, " ");

/**
 * Returns the element, and `unsent()`, which names the feedback that is not stored yet, if any. `replace` is called with
 * another translation, if the user has asked for one.
 */
export function feedbackForm({ id, source, translation, version }, replace) {
  const entered = { rating: undefined, errors: [], correction: translation };
  // Every attempt has the same id, so feedback is stored once even if the reply to an attempt was lost.
  let recordId = newId();
  let attempt = null;
  let stored = false;

  /** No marks, or an unchanged text, would be stored as "this translation is correct". Nobody meant that. */
  function feedback() {
    const { rating, errors, correction } = entered;
    return { ...(rating && { rating }), ...(errors.length > 0 && { errors }), ...(words(correction) !== words(translation) && { correction }) };
  }

  function unsent() {
    const names = { rating: "rating", errors: "marks", correction: "correction" };
    return stored ? "" : list.format(Object.keys(feedback()).map((name) => names[name]));
  }

  async function post() {
    const what = JSON.stringify(feedback());
    if (attempt?.what !== what) attempt = { what, record: { ...feedback(), ...effort() } };
    const about = (fields) => call("POST", "/v1/feedback", { id: recordId, ...attempt.record, ...fields });
    // The server may keep no log of what it showed.
    return about({ translation_id: id }).catch((failure) =>
      failure.status === 404 ? about({ source, translation, system: `version ${version}` }) : Promise.reject(failure),
    );
  }

  function explain(failure) {
    if (!failure.status) return "The server did not answer, so your feedback may not be stored. Send it again.";
    if (failure.status !== 409) return `Your feedback was not stored. ${failure.message}`;
    recordId = newId();
    return "Your earlier attempt was stored after all, without your latest changes. Send again to add this feedback too.";
  }

  const refuse = (message) => Object.assign(refusal, { textContent: message, hidden: false });

  async function send() {
    const problem = correctionProblem(translation, feedback().correction);
    if (problem) return refuse(problem);
    element.inert = submit.disabled = true;
    try {
      const receipt = await post();
      const thanks = receipt.awaits_approval ? "Thank you. A reviewer will check your suggestion." : "Thank you. Your feedback is stored.";
      stored = true;
      ignoreSecondClick();
      element.replaceChildren(text("target", entered.correction), h("p", { class: "notice good", role: "status" }, thanks));
      if (receipt.can_retry && !feedback().correction) element.append(h("div", { class: "actions" }, another), refusal);
    } catch (failure) {
      refuse(explain(failure));
    }
    element.inert = submit.disabled = false;
    (stored ? another : submit).focus();
  }

  async function tryAnother() {
    another.disabled = refusal.hidden = true;
    try {
      replace(await call("POST", "/v1/retry", { translation_id: id }));
    } catch (failure) {
      refuse(failure.status === 409 ? "There is no other translation to try." : failure.message);
      another.disabled = !failure.passing;
    }
  }

  function enter(fields) {
    Object.assign(entered, fields);
    submit.disabled = !unsent();
    Object.assign(summary, { textContent: `Not sent yet: your ${unsent()}.`, hidden: !unsent() });
    refusal.hidden = true;
  }

  function open(chosen, build) {
    const on = chosen.getAttribute("aria-pressed") !== "true";
    for (const each of ways) each.setAttribute("aria-pressed", on && each === chosen);
    const control = on ? build() : { element: text("target", entered.correction) };
    place.replaceChildren(control.element);
    control.focus?.();
  }

  const way = (label, build) => h("button", { type: "button", "aria-pressed": false, onclick: (event) => open(event.currentTarget, build) }, label);
  const ways = [
    way("Mark errors", () => marker(translation, entered.errors, (errors) => enter({ errors }))),
    way("Correct it", () => editor(translation, entered.correction, (correction) => enter({ correction }))),
  ];
  const place = h("div", {}, text("target", translation));
  const submit = button("Send feedback", send, "primary");
  const another = button("Try another", tryAnother, "primary");
  const summary = h("p", { class: "soft" });
  const refusal = h("p", { class: "notice bad", role: "alert" });
  const rating = h("div", { class: "rating" });

  /** Stars and thumbs are two ways to give one rating, so choosing one clears the other. */
  function rate(value) {
    (typeof value === "number" ? rating.lastChild : rating.firstChild).replaceWith(typeof value === "number" ? thumbs(rate) : stars(null, rate).element);
    enter({ rating: value });
  }

  rating.append(stars(null, rate).element, thumbs(rate));
  const element = h("div", { class: "stack" }, place, rating, h("div", { class: "actions footer" }, ways, submit), refusal, summary);
  enter({});
  measure({});
  return { element, unsent };
}
