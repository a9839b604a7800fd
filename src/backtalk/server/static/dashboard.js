// The dashboard's buttons, and the parts of the page that load slowly.

import { call } from "./api.js";
import { byId, h, tell, withCode } from "./dom.js";

for (const button of document.querySelectorAll("[data-post]")) {
  button.addEventListener("click", async (event) => {
    // The second click of a double click could hit the page that the first has reloaded.
    if (event.detail > 1) return;
    if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
    button.disabled = true;
    try {
      await call("POST", button.dataset.post);
      location.reload();
    } catch (failure) {
      (button.closest("li > .actions, h2") ?? button).after(byId("message"));
      tell(failure.status ? failure.message : "The server did not answer. Reload the page to see whether this took effect.");
      byId("message").append(h("button", { type: "button", onclick: () => location.reload() }, "Reload the page"));
      button.disabled = false;
    }
  });
}

if ("running" in byId("learner").dataset) {
  setInterval(() => call("GET", "/v1/learn").then((state) => state.running || location.reload(), () => {}), 2000);
}

try {
  const audit = await call("GET", "/v1/audit");
  const tone = { reliable: "good", noisy: "bad", unknown: "open" }[audit.verdict];
  Object.assign(byId("verdict"), { textContent: audit.verdict, className: `badge ${tone}`, hidden: false });
  byId("audit").replaceChildren(
    ...audit.reasons.map((reason) => h("p", {}, reason)),
    h("p", {}, h("strong", {}, "Next: "), withCode(audit.next_step)),
    h("a", { href: "/dashboard/audit" }, "The whole audit"),
  );
} catch (failure) {
  byId("audit").replaceChildren(h("p", { class: "notice bad" }, failure.message));
}
