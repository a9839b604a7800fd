// The translate page.

import { call, newId } from "./api.js";
import { byId, h, tell } from "./dom.js";
import { feedbackForm } from "./feedback_form.js";
import { BrowserStore } from "./storage.js";

// During a trial, a browser keeps getting the same version.
const store = new BrowserStore("translate");
const visitor = store.get("visitor") ?? newId();
store.set("visitor", visitor);

const [form, input, result] = ["ask", "text", "result"].map(byId);
const submit = form.querySelector("button");
let shown = null;

/** The server counts code points. */
function lengthProblem() {
  const [length, limit] = [[...input.value].length, Number(input.dataset.limit)];
  return length > limit ? `This text has ${length.toLocaleString("en")} characters; the limit is ${limit.toLocaleString("en")}. Translate it in parts.` : null;
}

function show(translated) {
  const { version, trial, match, warnings } = translated;
  // Another translation may arrive after the user has gone on to a new text.
  const own = (shown = feedbackForm(translated, (another) => shown === own && show(another)));
  const basis = !match ? "" : match.kind === "exact" ? ", from a correction" : `, guided by a line that is ${match.score}% alike`;
  // Whoever rates a translation in a trial must not know its version.
  byId("version").textContent = trial ? "one of two versions on trial" : `version ${version}${basis}`;
  byId("warnings").replaceChildren(h("strong", {}, "Check this translation"), h("ul", {}, warnings.map((each) => h("li", {}, each))));
  byId("warnings").hidden = !warnings.length;
  result.replaceChildren(shown.element);
}

async function translate(event) {
  event.preventDefault();
  tell(lengthProblem());
  if (submit.disabled || !input.value.trim() || lengthProblem()) return;
  if (shown?.unsent() && !confirm(`You have not sent your ${shown.unsent()}. Discard this feedback, and translate?`)) return;
  submit.disabled = result.inert = true;
  try {
    const { translations } = await call("POST", "/v1/translate", { text: input.value, visitor });
    show(translations[0]);
  } catch (failure) {
    tell(failure.message);
  }
  submit.disabled = result.inert = false;
}

form.addEventListener("submit", translate);
form.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());
input.addEventListener("input", () => tell(lengthProblem()));
addEventListener("beforeunload", (event) => shown?.unsent() && event.preventDefault());
