// The translate page: a translation, and three ways to say what is wrong with it.

import { call, newId } from "./api.js";
import { editor, stars } from "./controls.js";
import { byId, h, tell, text } from "./dom.js";
import { effort, measure } from "./effort.js";
import { marker } from "./marker.js";

const form = byId("ask");

function showResult({ id, source, translation, version }) {
  const place = h("div");
  const thanks = h("p", { class: "notice good", role: "status", hidden: true }, "Thank you. Your feedback is stored.");
  // One id for each thing said, so that sending it again after a failure stores it once.
  const ids = new Map();
  let said = {};

  async function send() {
    const what = JSON.stringify(said);
    if (!ids.has(what)) ids.set(what, { id: newId(), ...said, ...effort() });
    const post = (about) => call("POST", "/v1/feedback", { ...ids.get(what), ...about });
    submit.disabled = true;
    try {
      // The server may keep no log of what it showed.
      await post({ translation_id: id }).catch((failure) =>
        failure.status === 404 ? post({ source, translation, system: `version ${version}` }) : Promise.reject(failure),
      );
      tell(null);
      byId("result").replaceChildren(text("target", said.correction ?? translation), thanks);
      thanks.hidden = false;
    } catch (failure) {
      tell(`Your feedback was not stored. ${failure.message}`);
      submit.disabled = false;
    }
  }

  function say(fields) {
    said = { ...said, ...fields };
    submit.disabled = false;
  }

  function open(button, build) {
    const on = button.getAttribute("aria-pressed") !== "true";
    for (const each of ways) each.setAttribute("aria-pressed", on && each === button);
    const control = on ? build() : { element: text("target", said.correction ?? translation) };
    place.replaceChildren(control.element);
    control.focus?.();
  }

  const way = (label, build) => h("button", { type: "button", "aria-pressed": false, onclick: (event) => open(event.currentTarget, build) }, label);
  const ways = [
    way("Mark errors", () => marker(translation, said.errors ?? [], (errors) => say({ errors }))),
    way("Correct it", () => editor(translation, said.correction ?? translation, (correction) => say({ correction }))),
  ];
  const submit = h("button", { type: "button", class: "primary", disabled: true, onclick: send }, "Send feedback");
  place.append(text("target", translation));
  byId("version").textContent = `version ${version}`;
  byId("result").replaceChildren(place, stars(null, (rating) => say({ rating })).element, h("div", { class: "actions footer" }, ways, submit));
  measure({});
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("button");
  if (button.disabled || !byId("text").value.trim()) return;
  button.disabled = true;
  try {
    const { translations } = await call("POST", "/v1/translate", { text: byId("text").value });
    tell(null);
    showResult(translations[0]);
  } catch (failure) {
    tell(failure.message);
  }
  button.disabled = false;
});
form.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());
