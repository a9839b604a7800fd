// The questions at the end of a campaign.

import { button, h, present } from "./dom.js";
import { same } from "./session.js";

/** Returns the form, and `update` to call when the session changes. */
export function survey(session) {
  const fields = session.campaign.questions.map(({ name, text, options }) =>
    h("label", { class: "stack tight" }, text, options.length ? h("select", { name }, ["", ...options].map((option) => h("option", {}, option))) : h("textarea", { name, dir: "auto" })),
  );
  const read = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const state = h("div", { role: "status" });
  const form = h(
    "form",
    { class: "stack", oninput: () => session.editSurvey(read()) },
    h("p", {}, "Would you answer a few questions about the task? Each is optional."),
    fields,
    h("div", { class: "actions" }, h("button", { class: "primary" }, "Send")),
    state,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    session.submitSurvey(read());
  });

  function describe(draft) {
    const refusal = session.outbox.refusal("survey");
    if (draft?.outdated) return ["open", "These answers came from another device. This browser has other answers, which were never sent. ", button("Show the unsent answers", () => session.editSurvey(draft.said))];
    if (draft) return ["open", "These answers are not sent yet."];
    if (refusal) return ["bad", `The survey was not saved. ${refusal}`];
    if (session.outbox.waiting.get("survey")) return ["open", session.outbox.offline ? "These answers will be sent when the server can be reached." : "Sending…"];
    return session.survey ? ["good", "Thank you for your answers."] : [];
  }

  function update() {
    const draft = session.surveyDraft;
    const answers = (draft && !draft.outdated ? draft.said : session.survey) ?? {};
    if (!same(answers, read())) for (const field of form.querySelectorAll("[name]")) field.value = answers[field.name] ?? "";
    const [tone, ...words] = describe(draft);
    const notice = tone && h("p", { class: `notice ${tone}` }, words);
    if (state.textContent !== (notice?.textContent ?? "")) state.replaceChildren(...present([notice]));
  }

  return { element: form, update };
}
