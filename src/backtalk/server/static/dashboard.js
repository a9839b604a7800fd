// The dashboard's buttons and forms.
//
// A button or form with `data-post` sends a request to that path. A button's body is `data-body`, and a form's is its
// fields. `data-confirm` is a question to ask first, and `data-go` is the page to open afterwards.

import { call, Failure, inProject } from "./api.js";
import { button, byId, h, withCode } from "./dom.js";
import { keepLive, refresh } from "./live.js";

const pending = new WeakSet();

function fieldsOf(form, submitter) {
  const fields = new FormData(form, submitter);
  if (!form.dataset.limit) return Object.fromEntries([...fields].filter(([, value]) => value !== ""));
  // The server may close the connection on a body that is too large, and the browser then hides the reason.
  if (fields.getAll("files").reduce((size, file) => size + file.size, 0) > form.dataset.limit) {
    throw new Failure(`An upload may have up to ${form.dataset.limit / 1e6} MB. Compress the file with gzip, or split it.`, 413);
  }
  return fields;
}

/** Show a message just below the button's row. */
function say(row, tone, message, details = [], ...more) {
  byId("message")?.remove();
  const list = details.length > 0 && h("ul", {}, details.map((detail) => h("li", {}, withCode(detail))));
  const attributes = { id: "message", class: `notice lines ${tone}`, role: tone === "bad" ? "alert" : "status" };
  const notice = h("div", { ...attributes, "data-since": Date.now() }, withCode(message), list, more);
  row.after(notice);
  notice.scrollIntoView({ block: "nearest" });
}

function showFailure(row, failure) {
  const reload = button(failure.status === 401 ? "Sign in" : "Reload the page", () => location.reload());
  const known = { 401: "You are signed out.", undefined: "The server did not answer. Reload the page to see whether this took effect." };
  if (failure.message?.includes("the option “")) row.closest("form")?.querySelector("details")?.setAttribute("open", "");
  say(row, "bad", known[failure.status] ?? failure.message, [], [401, 404, 409, undefined].includes(failure.status) && reload);
}

function showLinks(links) {
  const rows = Object.entries(links).map(([name, path]) => {
    const field = h("input", { readonly: true, value: location.origin + path, onfocus: () => field.select() });
    // Browsers offer the clipboard only over HTTPS and on localhost.
    const copy = navigator.clipboard && button("Copy", () => navigator.clipboard.writeText(field.value).then(() => (copy.textContent = "Copied"), () => field.focus()));
    return h("div", { class: "copy" }, h("label", { class: "field" }, name, field), copy);
  });
  const advice = h("p", { class: "soft" }, "Send each person their own link. It is shown only once, but you can get another, and this one keeps working.");
  const done = h("div", { class: "actions" }, button("Done", () => dialog.close(), "primary"));
  const dialog = h("dialog", { class: "card", "aria-labelledby": "links", onclose: () => dialog.remove() }, h("h2", { id: "links" }, "Annotators' links"), advice, rows, done);
  document.body.append(dialog);
  dialog.showModal();
}

async function send(source, pressed, body) {
  if (pending.has(source) || (source.dataset.confirm && !confirm(source.dataset.confirm))) return;
  const [row, owner] = [pressed.closest(".actions") ?? pressed, pressed.closest("[id]").id];
  byId("message")?.remove();
  pending.add(source);
  pressed.setAttribute("aria-busy", "true");
  try {
    const answer = await call("POST", source.dataset.post, body());
    pressed.removeAttribute("aria-busy");
    if (answer.links) return showLinks(answer.links);
    if (source.dataset.go && source.dataset.go !== location.pathname) return location.assign(inProject(source.dataset.go));
    await refresh(pressed);
    // The update may have replaced the button, or removed its whole card.
    const anchor = row.isConnected ? row : ([...(byId(owner)?.querySelectorAll(".actions") ?? [])].at(-1) ?? byId("offline"));
    const onward = answer.changes_next_step && h("a", { class: "button", href: inProject("/dashboard") }, "Go to the next step");
    if (answer.message) say(anchor, answer.tone, answer.message, answer.details, onward);
    else if (!row.isConnected) byId("run")?.scrollIntoView({ block: "nearest" });
  } catch (failure) {
    showFailure(row, failure);
  } finally {
    pending.delete(source);
    pressed.removeAttribute("aria-busy");
  }
}

addEventListener("click", (event) => {
  const pressed = event.target.closest("button[data-post]");
  // The second click of a double click could hit a button that the first has put there.
  if (pressed && event.detail < 2) send(pressed, pressed, () => JSON.parse(pressed.dataset.body ?? "{}"));
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  send(form, event.submitter ?? form.querySelector("button"), () => fieldsOf(form, event.submitter));
});

async function showAudit() {
  byId("audit").replaceChildren(h("p", { class: "soft" }, "Auditing…"));
  try {
    const audit = await call("GET", "/v1/audit");
    const tone = { reliable: "good", noisy: "bad", unknown: "open" }[audit.verdict];
    Object.assign(byId("verdict"), { textContent: audit.verdict, className: `badge ${tone}`, hidden: false });
    byId("audit").replaceChildren(...audit.reasons.map((reason) => h("p", {}, withCode(reason))), h("a", { href: inProject("/dashboard/audit") }, "The whole audit"));
  } catch (failure) {
    byId("audit").replaceChildren(h("p", { class: "notice bad" }, failure.message));
  }
}

keepLive();
const auditButton = document.querySelector("#audit button");
if (auditButton) auditButton.addEventListener("click", showAudit);
else if (byId("audit")) showAudit();
